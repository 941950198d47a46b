"""Serves the protocol by relaying each try to a worker."""

import contextlib
import functools
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc

from handler_sdk._host.server.descendants import Descendants
from handler_sdk._host.server.description import description_of, empty_description
from handler_sdk._host.server.loading import LoadFailed
from handler_sdk._host.server.pool import Pool
from handler_sdk._host.server.relay import Doorbell, Relay
from handler_sdk._host.server.settings import Settings
from handler_sdk._protocol import KEEP_OPEN, memory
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
        self._descendants = Descendants(pool, threads)
        self._description: pb.DescribeResponse | None = None

    def Describe(self, request: pb.DescribeRequest, call: grpc.ServicerContext) -> pb.DescribeResponse:
        if self._description is None:
            files, settings = list(request.files), Settings.read(request.extension)
            try:
                if settings.standby:
                    self._pool.stand_by(files, settings)
                    return empty_description()
                loaded = self._pool.load(files, request.import_timeout_seconds, request.isolation, settings)
            except LoadFailed as error:
                call.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
            self._description = description_of(loaded, request.isolation, self._pool.bundle.roots[0], settings)
        return self._description

    def Execute(
        self, requests: Iterator[pb.ExecuteRequest], call: grpc.ServicerContext
    ) -> Iterator[pb.ExecuteResponse]:
        tries: queue.SimpleQueue[Relay | None] = queue.SimpleQueue()
        is_kept_open = KEEP_OPEN in call.invocation_metadata()
        with contextlib.closing(Doorbell()) as doorbell:
            new_relay = functools.partial(
                Relay, self._pool, self._descendants, doorbell=doorbell, may_pause=is_kept_open
            )
            self._threads.submit(self._listen, requests, new_relay, tries.put)
            for relay in iter(tries.get, None):
                yield from relay.responses()
                if not is_kept_open:
                    return

    def _listen(
        self,
        requests: Iterator[pb.ExecuteRequest],
        new_relay: Callable[[pb.Start], Relay],
        began: Callable[[Relay | None], None],
    ) -> None:
        """If the coordinator drops the stream while a try runs, the worker is killed."""
        relay = None
        try:
            for request in requests:
                if request.HasField("start"):
                    relay = new_relay(request.start)
                    # A failure comes again in `responses`, which reports it.
                    with contextlib.suppress(LoadFailed, OSError):
                        relay.begin_if_ready()
                    began(relay)
                elif request.HasField("reply") and not request.reply.id:
                    # Nobody waits for it. One is sent after a large start, to push that out of gRPC's hands.
                    memory.give_back()
                elif relay:
                    relay.forward(request)
                del request  # It may be large, and the next may be long in coming.
        except grpc.RpcError:
            pass
        finally:
            if relay:
                relay.abandon()
            began(None)
