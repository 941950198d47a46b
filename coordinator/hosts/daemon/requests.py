"""The server's side of one connection."""

import json
import queue
import socket
import threading
import time
import traceback
from collections.abc import Callable

from msgspec.structs import replace

from coordinator.hosts import counts
from coordinator.hosts.daemon.bundles import ServedBundles
from coordinator.hosts.daemon.downloads import ClientDownloads
from coordinator.hosts.daemon.framing import (
    CANCELLED,
    AskStatus,
    Borrow,
    BundleRef,
    Describe,
    Discard,
    Downloaded,
    Following,
    FrameSocket,
    Offer,
    Relayed,
    Released,
)
from coordinator.hosts.execution import Execution, failed
from coordinator.hosts.host import Host
from coordinator.hosts.local.pool import LocalHost
from handler_sdk._protocol import host_pb2 as pb

_STOP_SECONDS = 6.0
"""Enough for a cancelled handler to be asked, and then made, to stop."""


def converse(link: FrameSocket, bundles: ServedBundles, log_try: Callable[[str], None] = lambda _: None) -> None:
    """Answer questions, one at a time, until the client closes its end. That cancels a try in progress."""
    responder: _Responder | None = None
    connected_at = time.monotonic()
    while (frame := link.receive()) is not None:
        if isinstance(frame, Describe | Borrow):
            responder = _Responder(frame, link, bundles, log_try, connected_at)
        elif isinstance(frame, AskStatus):
            link.send(bundles.status())
        elif isinstance(frame, Following | Released):
            bundles.note(frame)
        elif isinstance(frame, Discard):
            bundles.discard(frame.bundle)
            link.send(frame)
        elif responder and isinstance(frame, Downloaded):
            responder.downloads.receive(frame)
        elif responder:
            responder.inbox.put(pb.ExecuteRequest.FromString(frame.message) if isinstance(frame, Relayed) else None)
    if responder:
        responder.stop()


class _Responder:
    """Answers one question, in a thread of its own so that the connection's thread can notice the client leaving."""

    def __init__(
        self,
        question: Describe | Borrow,
        link: FrameSocket,
        bundles: ServedBundles,
        log_try: Callable[[str], None],
        connected_at: float,
    ) -> None:
        self.inbox: queue.SimpleQueue[pb.ExecuteRequest | None] = queue.SimpleQueue()
        """None means that the client will send no more."""
        self.downloads = ClientDownloads(link, question.bundle)
        self._link = link
        self._bundles = bundles
        self._log_try = log_try
        self._connected_at = connected_at
        self._execution: Execution | None = None
        self._is_stopped = False
        self._thread = threading.Thread(target=self._work, args=[question], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._is_stopped = True
        self.downloads.close()
        self.inbox.put(None)
        if self._execution:
            self._execution.cancel(CANCELLED)
            self._thread.join(_STOP_SECONDS)

    def _work(self, question: Describe | Borrow) -> None:
        try:
            with self._bundles.using(question.bundle, for_try=isinstance(question, Borrow)) as bundle:
                if isinstance(question, Describe):
                    whole = bundle.describe(starts_all=question.starts_all)
                    is_loaded = question.starts_all or not bundle.has_contract_files
                    offer = Offer.of(whole, bundle.skipped_files_note, is_loaded=is_loaded)
                    # A host that was stopped as it started offers nothing, which says nothing about its commit.
                    self._answer(Discard(question.bundle) if bundle.is_closed else offer)
                    return
                with bundle.borrow(question.handler_ids) as (contract, host):
                    if isinstance(host, LocalHost) and host.started_at > self._connected_at:
                        counts.add("cold_starts")
                    self._answer(Offer.of(contract, bundle.skipped_files_note))
                    if (request := self.inbox.get()) and host:
                        began = time.monotonic()
                        outcome = self._execute(host, request.start)
                        self._log_try(
                            _summary(request.start.context, outcome, time.monotonic() - began, question.bundle)
                        )
                        self._answer(Relayed(pb.ExecuteResponse(outcome=outcome).SerializeToString()))
        except Exception:
            # The client must not be left waiting. It takes this as the end of the server.
            traceback.print_exc()
            self.downloads.close()
            self._link.shut(socket.SHUT_RDWR)

    def _answer(self, frame: Offer | Relayed | Discard) -> None:
        self.downloads.close()
        if not self._is_stopped and not isinstance(frame, Discard):
            frame = replace(frame, counts=counts.take())
        self._link.send(frame)

    def _execute(self, host: Host, start: pb.Start) -> pb.Outcome:
        self._execution = Execution(start, lambda chunk: self._send(pb.ExecuteResponse(log=chunk)), self._ask_client)
        return failed(CANCELLED) if self._is_stopped else host.execute(self._execution)

    def _ask_client(self, request: pb.Request) -> pb.Reply:
        self._send(pb.ExecuteResponse(request=request))
        if (answer := self.inbox.get()) is None:
            self.inbox.put(None)
            return pb.Reply(error=CANCELLED)
        return answer.reply

    def _send(self, response: pb.ExecuteResponse) -> None:
        self._link.send(Relayed(response.SerializeToString()))


def _summary(context: pb.Context, outcome: pb.Outcome, seconds: float, bundle: BundleRef) -> str:
    """One line, with no message in it: only the task's own process knows which secrets to mask."""
    fields = {
        "dag_id": context.dag_id,
        "task_id": context.task_id,
        "run_id": context.run_id,
        "map_index": context.map_index,
        "try_number": context.try_number,
        "bundle": bundle.name,
        "version": bundle.version,
        "outcome": outcome.WhichOneof("kind"),
        "seconds": round(seconds, 3),
    }
    return " ".join(["try", *(f"{name}={json.dumps(value)}" for name, value in fields.items() if value is not None)])
