"""Serves the protocol by relaying each try to a worker."""

import queue
import select
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, MutableSequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.message import Message as Proto

from handler_sdk._host.messages import Message, failure
from handler_sdk._host.server.children import Child
from handler_sdk._host.server.pool import LoadFailed, Pool
from handler_sdk._protocol import KEEP_OPEN
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.host_pb2_grpc import add_HostServicer_to_server

_MOST_THREADS = 4096
_SERVER_OPTIONS = (("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1))


def serve(pool: Pool, socket: str) -> grpc.Server:
    threads = ThreadPoolExecutor(_MOST_THREADS)
    server = grpc.server(threads, options=_SERVER_OPTIONS)
    add_HostServicer_to_server(_Front(pool, threads), server)
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    return server


class _Front:
    def __init__(self, pool: Pool, threads: ThreadPoolExecutor) -> None:
        self._pool = pool
        self._threads = threads
        self._description: pb.DescribeResponse | None = None

    def Describe(self, request: pb.DescribeRequest, call: grpc.ServicerContext) -> pb.DescribeResponse:
        if self._description is None:
            try:
                found = self._pool.load(
                    list(request.files), request.import_timeout_seconds, request.isolation, request.extension
                )
            except LoadFailed as error:
                call.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
            sdk = f"handler_sdk on Python {sys.version.split()[0]}"
            self._description = pb.DescribeResponse(
                protocol_version=1, language="python", sdk=sdk, isolates_tries=True, **found
            )
        return self._description

    def Execute(
        self, requests: Iterator[pb.ExecuteRequest], call: grpc.ServicerContext
    ) -> Iterator[pb.ExecuteResponse]:
        tries: queue.SimpleQueue[_Relay | pb.ExecuteResponse | None] = queue.SimpleQueue()
        self._threads.submit(self._listen, requests, tries.put)
        is_kept_open = KEEP_OPEN in call.invocation_metadata()
        for relay in iter(tries.get, None):
            yield (yield from self._see_through(relay)) if isinstance(relay, _Relay) else relay
            if not is_kept_open:
                return

    def _listen(self, requests: Iterator[pb.ExecuteRequest], began: Callable[[Any], None]) -> None:
        """If the coordinator drops the stream while a try runs, the worker is killed."""
        relay = None
        try:
            for request in requests:
                if request.HasField("start"):
                    try:
                        relay = self._begin(request.start)
                        began(relay)
                    except (LoadFailed, OSError) as error:
                        began(_crash(f"no process could be started for the handler: {error}"))
                elif relay:
                    relay.forward(request)
        except grpc.RpcError:
            pass
        finally:
            if relay:
                relay.abandon()
            began(None)

    def _begin(self, start: pb.Start) -> "_Relay":
        worker, must_load = self._pool.take()
        message = as_dict(start) | {"arguments": dict(start.arguments), "is_last": not self._pool.reuses_workers}
        if not must_load:
            worker.send(message)
        return _Relay(worker, message if must_load else None)

    def _see_through(self, relay: "_Relay") -> Generator[pb.ExecuteResponse, None, pb.ExecuteResponse]:
        """The outcome is returned rather than yielded, so that the worker is freed first."""
        is_reusable = False
        try:
            if relay.unsent:
                yield from (pb.ExecuteResponse(log=chunk) for chunk in self._pool.load_worker(relay.worker))
                relay.worker.send(relay.unsent)
            self._pool.fork_ahead()
            outcome = yield from relay.responses()
            is_reusable = self._pool.reuses_workers
        except LoadFailed as error:
            outcome = _crash(f"the bundle could not be imported: {error}")
        finally:
            relay.detach()
            (self._pool.give_back if is_reusable and not relay.spoiled else self._pool.discard)(relay.worker)
        return outcome


class _Relay:
    """Carries one try's messages between the coordinator and a worker."""

    def __init__(self, worker: Child, unsent: Message | None) -> None:
        self.spoiled = False
        self.worker = worker
        self.unsent = unsent
        """The start of the try, if the worker must first import the bundle."""
        self._attached = True
        self._last_request = 0
        self._lock = threading.Lock()

    def forward(self, request: pb.ExecuteRequest) -> None:
        """From the coordinator."""
        with self._lock:
            if self._attached and request.HasField("reply"):
                self.worker.send(as_dict(request.reply))
            elif self._attached and request.HasField("cancel"):
                self._stop(signal.SIGTERM)
                # The signal reaches only the main thread, and another may be waiting for a reply.
                self.worker.send({"id": self._last_request, "error": request.cancel.reason})

    def abandon(self) -> None:
        with self._lock:
            if self._attached:
                self._stop(signal.SIGKILL)

    def responses(self) -> Generator[pb.ExecuteResponse, None, pb.ExecuteResponse]:
        """From the worker. The outcome is returned."""
        worker, control = self.worker, self.worker.control.fileno()
        poller = select.poll()
        for descriptor in (control, worker.output):
            poller.register(descriptor, select.POLLIN)
        # The status pipe tells of the worker's end even if something that it forked holds its socket open.
        poller.register(worker.status, select.POLLIN if worker.pid else 0)
        while True:
            ready = dict(poller.poll())
            if worker.output in ready:
                if (chunk := worker.read_output()) is None:
                    poller.unregister(worker.output)
                else:
                    yield pb.ExecuteResponse(log=chunk)
            if control in ready or worker.status in ready:
                response = self._receive(is_ready=control in ready)
                if chunk := worker.read_output():
                    yield pb.ExecuteResponse(log=chunk)
                if response.HasField("outcome"):
                    return response
                self._last_request = response.request.id
                yield response

    def detach(self) -> None:
        with self._lock:
            self._attached = False

    def _receive(self, *, is_ready: bool) -> pb.ExecuteResponse:
        try:
            if is_ready or self.worker.control.poll():
                return pb.ExecuteResponse(**self.worker.control.recv())
        except (EOFError, OSError):
            pass
        except (TypeError, ValueError) as error:
            self.spoiled = True
            return _crash(f"the handler sent a request that is not valid: {error}")
        self.spoiled = True
        return _crash(f"the handler's process {self.worker.how_it_ended()}")

    def _stop(self, number: int) -> None:
        self.spoiled = True
        self.worker.signal(number)


def _crash(message: str) -> pb.ExecuteResponse:
    outcome: Any = failure(message, retryable=True)
    return pb.ExecuteResponse(outcome=outcome)


def as_dict(message: Proto) -> Message:
    """Every field but the optional ones that are unset."""
    fields = {
        field.name: getattr(message, field.name)
        for field in message.DESCRIPTOR.fields
        if not field.has_presence or message.HasField(field.name)
    }
    return {
        name: as_dict(value) if isinstance(value, Proto) else [*value] if isinstance(value, MutableSequence) else value
        for name, value in fields.items()
    }
