"""The `Execute` streams to one host process. Opening and ending them is kept out of a try's own time."""

import contextlib
import queue
from collections import deque
from typing import Any

from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.host_pb2_grpc import HostStub


class Stream:
    """Iterate over `call` for the responses. Sending None ends our side."""

    def __init__(self, stub: HostStub) -> None:
        outbox: queue.SimpleQueue[pb.ExecuteRequest | None] = queue.SimpleQueue()
        self.send = outbox.put
        self.call: Any = stub.Execute(iter(outbox.get, None))
        # This also holds the call until it ends. A dropped one is reset, and servers take many resets for an attack.
        self.call.add_done_callback(lambda call: outbox.put(None))


class Streams:
    def __init__(self, stub: HostStub) -> None:
        self.may_open_ahead = False
        """Only a host that takes many streams at once can be left with an idle one."""
        self._stub = stub
        self._spare: deque[Stream] = deque()

    def take(self) -> Stream:
        """Raises ValueError if the channel is closed."""
        with contextlib.suppress(IndexError):
            if (spare := self._spare.popleft()).call.is_active():
                return spare
        return Stream(self._stub)

    def open_ahead(self) -> None:
        if self.may_open_ahead and not self._spare:
            with contextlib.suppress(ValueError):
                self._spare.append(Stream(self._stub))
