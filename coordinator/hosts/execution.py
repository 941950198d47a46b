"""The coordinator's end of one `Execute` stream."""

import threading
from typing import Any, Protocol

import grpc

from coordinator.hosts.local.process import HostProcess
from coordinator.hosts.local.streams import Stream
from handler_sdk._protocol import host_pb2 as pb

_CANCEL_GRACE = 2.5
"""Seconds between asking a handler to stop and ending its process."""


class Services(Protocol):
    """What a try needs from whoever runs it. `log` may be called from another thread."""

    def log(self, chunk: bytes) -> None: ...

    def answer(self, request: pb.Request) -> pb.Reply: ...


def failed(message: str, *, retryable: bool = True, traceback: str = "") -> pb.Outcome:
    return pb.Outcome(failure=pb.Failure(message=message, retryable=retryable, traceback=traceback))


class Execution:
    """Pass one to `Host.execute`. Any thread may cancel it, at any time."""

    def __init__(self, start: pb.Start, services: Services) -> None:
        self.start = start
        self.services = services
        self.cancel_reason: str | None = None
        self.was_answered = False
        self._lock = threading.Lock()
        self._stream: Stream | None = None
        self._timers: list[threading.Timer] = []

    def cancel(self, reason: str) -> None:
        """The try then fails with this reason, whatever the handler does."""
        with self._lock:
            if self.cancel_reason is None:
                self.cancel_reason = reason
                if self._stream:
                    self._stream.send(pb.ExecuteRequest(cancel=pb.Cancel(reason=reason)))
                    self._after(_CANCEL_GRACE, self._stream.call.cancel)

    def run(self, process: HostProcess, timeout: tuple[float, str] | None = None) -> pb.Outcome:
        """`timeout` is how many seconds the try may take, and the reason to give when they have passed."""
        with self._lock:
            if self.cancel_reason is not None:
                return failed(self.cancel_reason)
            try:
                stream = self._stream = process.streams.take()
            except ValueError:
                return failed("the host was stopped")
            stream.send(pb.ExecuteRequest(start=self.start))
            if timeout:
                self._after(timeout[0], self.cancel, timeout[1])
        outcome, details = None, "the stream ended without an outcome"
        try:
            outcome = self._converse(stream)
        except grpc.RpcError as error:
            details = error.details() or error.code().name
        finally:
            with self._lock:
                if outcome is None:
                    stream.call.cancel()
                elif self.cancel_reason is None:
                    process.streams.give_back(stream)
                else:
                    stream.send(None)
                self._stream = None
                for timer in self._timers:
                    timer.cancel()
        self.was_answered = outcome is not None
        if self.cancel_reason is not None:
            return failed(self.cancel_reason, traceback=outcome.failure.traceback if outcome else "")
        return outcome or failed(process.explain_silence(details))

    def _converse(self, stream: Stream) -> pb.Outcome | None:
        for response in stream.call:
            match response.WhichOneof("kind"):
                case "log":
                    self.services.log(response.log)
                case "request":
                    reply = self.services.answer(response.request)
                    reply.id = response.request.id
                    stream.send(pb.ExecuteRequest(reply=reply))
                case "outcome" if response.outcome.WhichOneof("kind"):
                    outcome: pb.Outcome = response.outcome
                    return outcome
        return None

    def _after(self, seconds: float, function: Any, *arguments: object) -> None:
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), function, arguments)
        timer.daemon = True
        timer.start()
        self._timers.append(timer)
