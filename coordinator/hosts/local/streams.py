"""The `Execute` streams to one host process."""

import contextlib
import queue
from typing import Any

import grpc

from coordinator.hosts.countdown import Countdown
from coordinator.hosts.execution import Execution
from handler_sdk._protocol import KEEP_OPEN
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.host_pb2_grpc import HostStub

_CANCEL_GRACE = 2.5
"""Seconds between asking a handler to stop and ending its process."""


class StreamBroken(Exception):
    """A stream ended without an outcome."""


class Stream:
    """One `Execute` call. Iterate over `call` for the responses. Sending None ends our side."""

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

    def run(self, execution: Execution) -> pb.Outcome:
        """Carry an execution to its outcome, or raise `StreamBroken`."""
        stream, timers = self._take(), []

        def ask_to_stop(reason: str) -> None:
            stream.send(pb.ExecuteRequest(cancel=pb.Cancel(reason=reason)))
            timers.append(Countdown(_CANCEL_GRACE, stream.call.cancel))

        stream.send(pb.ExecuteRequest(start=execution.start))
        clock = None
        if timeout := execution.timeout:
            clock = Countdown(timeout.seconds, lambda: execution.cancel(timeout.reason))
            timers.append(clock)
        try:
            with execution.cancelled_by(ask_to_stop):
                outcome = _converse(stream, execution, clock)
        except BaseException:
            stream.call.cancel()
            raise
        finally:
            for timer in timers:
                timer.cancel()
        if self.are_reused and execution.cancel_reason is None:
            self._idle.append(stream)
        else:
            stream.send(None)
        return outcome

    def _take(self) -> Stream:
        with contextlib.suppress(IndexError):
            if (stream := self._idle.pop()).call.is_active():
                return stream
        try:
            return Stream(self._stub, [KEEP_OPEN] if self.are_reused else [])
        except ValueError:
            raise StreamBroken("it was stopped") from None


def _converse(stream: Stream, execution: Execution, clock: Countdown | None) -> pb.Outcome:
    try:
        for response in stream.call:
            match response.WhichOneof("kind"):
                case "log":
                    execution.log(response.log)
                case "request" if response.request.HasField("pause_timeout"):
                    if clock:
                        clock.pause(response.request.pause_timeout)
                    stream.send(pb.ExecuteRequest(reply=pb.Reply(id=response.request.id)))
                case "request":
                    stream.send(execution.reply_to(response.request))
                case "outcome" if response.outcome.WhichOneof("kind"):
                    outcome: pb.Outcome = response.outcome
                    return outcome
    except grpc.RpcError as error:
        raise StreamBroken(error.details() or error.code().name) from None
    raise StreamBroken("the stream ended without an outcome")
