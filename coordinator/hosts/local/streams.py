"""The `Execute` streams to one host process."""

import contextlib
import queue
from typing import Any

from handler_sdk._protocol import KEEP_OPEN
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.host_pb2_grpc import HostStub


class Stream:
    """Iterate over `call` for the responses. Sending None ends our side."""

    def __init__(self, stub: HostStub, metadata: list[tuple[str, str]]) -> None:
        outbox: queue.SimpleQueue[pb.ExecuteRequest | None] = queue.SimpleQueue()
        self.send = outbox.put
        self.call: Any = stub.Execute(iter(outbox.get, None), metadata=metadata)
        # This also holds the call until it ends. A dropped one is reset, and servers take many resets for an attack.
        self.call.add_done_callback(lambda call: outbox.put(None))


class Streams:
    """Our own Python host takes one try after another on a stream, which halves what gRPC costs a quick task."""

    def __init__(self, stub: HostStub) -> None:
        self.are_reused = False
        self._stub = stub
        self._idle: list[Stream] = []

    def take(self) -> Stream:
        """Raises ValueError if the channel is closed."""
        with contextlib.suppress(IndexError):
            if (stream := self._idle.pop()).call.is_active():
                return stream
        return Stream(self._stub, [KEEP_OPEN] if self.are_reused else [])

    def give_back(self, stream: Stream) -> None:
        """For a stream whose try has had its outcome."""
        if self.are_reused:
            self._idle.append(stream)
        else:
            stream.send(None)
