"""The gRPC calls to one host process: its `Describe`, and its `Execute` streams."""

import contextlib
import queue
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grpc

from coordinator.hosts.countdown import Countdown
from coordinator.hosts.execution import Execution, StreamBroken
from handler_sdk._protocol import KEEP_OPEN, memory
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.host_pb2_grpc import HostStub

_CANCEL_GRACE = 2.5
"""Seconds between asking a handler to stop and ending its process."""
_LARGE_BYTES = 1 << 20
"""gRPC keeps two copies of a stream's last message until the next, so a larger one than this must not stay the last."""
_FILLER = pb.ExecuteRequest(reply=pb.Reply())
"""A reply to no request, which tells our own host only that a large message has gone before."""
_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # The default is the socket's path, which some HTTP/2 servers refuse.
    ("grpc.default_authority", "localhost"),
    # A socket exists a moment before it listens, and the default back-off is a second. gRPC allows no less than this.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
)


def open_channel(socket: Path) -> grpc.Channel:
    return grpc.insecure_channel(f"unix:{socket}", _CHANNEL_OPTIONS)


class Stream:
    """One `Execute` call. Iterate over `call` for the responses. Sending None ends our side."""

    def __init__(self, stub: HostStub, metadata: list[tuple[str, str]]) -> None:
        outbox: queue.SimpleQueue[pb.ExecuteRequest | None] = queue.SimpleQueue()
        self.send = outbox.put
        self.call: Any = stub.Execute(_requests(outbox), metadata=metadata)
        # This also holds the call until it ends. A dropped one is reset, and servers take many resets for an attack.
        self.call.add_done_callback(lambda call: outbox.put(None))


def _requests(outbox: queue.SimpleQueue[pb.ExecuteRequest | None]) -> Iterator[pb.ExecuteRequest]:
    """gRPC asks for each once it has sent the one before."""
    for request in iter(outbox.get, None):
        yield request
        if request is _FILLER:
            memory.give_back()


class Streams:
    """Our own Python host takes one try after another on a stream, which halves what gRPC costs a quick task."""

    def __init__(self, socket: Path) -> None:
        self.are_reused = False
        self._channel = open_channel(socket)
        self.stub = HostStub(self._channel)
        self._idle: list[Stream] = []

    def describe(self, request: pb.DescribeRequest, while_waiting: Callable[[], None]) -> pb.DescribeResponse:
        """Raises `StreamBroken` if no answer will come, and ValueError after `close`."""
        call = self.stub.Describe.future(request, wait_for_ready=True)
        while True:
            try:
                response: pb.DescribeResponse = call.result(timeout=0.1)
                return response
            except grpc.FutureTimeoutError:
                while_waiting()
            except (grpc.RpcError, grpc.FutureCancelledError):
                raise StreamBroken(call.details() or "") from None

    def close(self) -> None:
        self._channel.close()

    def run(self, execution: Execution) -> pb.Outcome:
        """Carry an execution to its outcome, or raise `StreamBroken`."""
        stream, timers = self._take(), []

        def ask_to_stop(reason: str) -> None:
            stream.send(pb.ExecuteRequest(cancel=pb.Cancel(reason=reason)))
            timers.append(Countdown(_CANCEL_GRACE, stream.call.cancel))

        is_large = sum(map(len, execution.arguments.values())) > _LARGE_BYTES
        stream.send(execution.first_request())
        if self.are_reused and is_large:
            stream.send(_FILLER)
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
        if self.are_reused and execution.cancel_reason is None and len(outcome.success.value) <= _LARGE_BYTES:
            self._idle.append(stream)
        else:
            stream.send(None)
        return outcome

    def _take(self) -> Stream:
        with contextlib.suppress(IndexError):
            if (stream := self._idle.pop()).call.is_active():
                return stream
        try:
            return Stream(self.stub, [KEEP_OPEN] if self.are_reused else [])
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
                case "request" if response.request.extension and not response.request.id:
                    execution.answer(response.request)  # Our own host, which waits for no reply.
                case "request":
                    stream.send(execution.reply_to(response.request))
                case "outcome" if response.outcome.WhichOneof("kind"):
                    outcome: pb.Outcome = response.outcome
                    return outcome
    except grpc.RpcError as error:
        raise StreamBroken(error.details() or error.code().name) from None
    raise StreamBroken("the stream ended without an outcome")
