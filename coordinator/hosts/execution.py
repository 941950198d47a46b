"""One exchange with a host, from its `start` to its outcome. Importing this loads no gRPC."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import msgspec

from handler_sdk._protocol import host_pb2 as pb


class StreamBroken(Exception):
    """A call to a host ended without its answer."""


def failed(message: str, *, retryable: bool = True, traceback: str = "") -> pb.Outcome:
    return pb.Outcome(failure=pb.Failure(message=message, retryable=retryable, traceback=traceback))


class Timeout(msgspec.Struct, frozen=True):
    seconds: float
    reason: str
    """What the try then fails with."""


@dataclass(eq=False)
class Execution:
    """What `Host.execute` takes. Any thread may cancel it, at any time."""

    start: pb.Start
    log: Callable[[bytes], None]
    """It may be called from another thread."""
    answer: Callable[[pb.Request], pb.Reply]
    timeout: Timeout | None = None
    """The time that a process takes to start does not count towards it."""
    arguments: dict[str, bytes] = field(default_factory=dict)
    """For `start`. They are kept apart, so that they need not be held for as long as the try runs."""
    cancel_reason: str | None = None
    _on_cancel: Callable[[str], None] | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def cancel(self, reason: str) -> None:
        """It then fails with this reason, whatever the handler does."""
        with self._lock:
            if self.cancel_reason is None:
                self.cancel_reason = reason
                if self._on_cancel:
                    self._on_cancel(reason)

    @contextlib.contextmanager
    def cancelled_by(self, on_cancel: Callable[[str], None]) -> Iterator[None]:
        """For a host: within this block, a cancel calls `on_cancel`, even one that came earlier."""
        with self._lock:
            self._on_cancel = on_cancel
            if self.cancel_reason is not None:
                on_cancel(self.cancel_reason)
        try:
            yield
        finally:
            with self._lock:
                self._on_cancel = None

    def first_request(self) -> pb.ExecuteRequest:
        """It takes the arguments with it."""
        request = pb.ExecuteRequest(start=self.start)
        request.start.arguments.update(self.arguments)
        self.arguments.clear()
        return request

    def reply_to(self, request: pb.Request) -> pb.ExecuteRequest:
        reply = self.answer(request)
        reply.id = request.id
        return pb.ExecuteRequest(reply=reply)
