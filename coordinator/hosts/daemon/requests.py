"""The server's side of one connection."""

import queue
import socket
import threading
import traceback

from coordinator.hosts.daemon.bundles import ServedBundles
from coordinator.hosts.daemon.framing import CANCELLED, Borrow, Describe, FrameSocket, Offer, Relayed
from coordinator.hosts.execution import Execution, failed
from coordinator.hosts.host import Host
from coordinator.model.contract import HandlerId
from handler_sdk._protocol import host_pb2 as pb

_STOP_SECONDS = 6.0
"""Enough for a cancelled handler to be asked, and then made, to stop."""


def converse(link: FrameSocket, bundles: ServedBundles) -> None:
    """Answer questions, one at a time, until the client closes its end. That cancels a try in progress."""
    responder: _Responder | None = None
    while (frame := link.receive()) is not None:
        if isinstance(frame, Describe | Borrow):
            responder = _Responder(frame, link, bundles)
        elif responder:
            responder.inbox.put(pb.ExecuteRequest.FromString(frame.message) if isinstance(frame, Relayed) else None)
    if responder:
        responder.stop()


class _Responder:
    """Answers one question, in a thread of its own so that the connection's thread can notice the client leaving."""

    def __init__(self, question: Describe | Borrow, link: FrameSocket, bundles: ServedBundles) -> None:
        self.inbox: queue.SimpleQueue[pb.ExecuteRequest | None] = queue.SimpleQueue()
        """None means that the client will send no more."""
        self._link = link
        self._bundles = bundles
        self._execution: Execution | None = None
        self._is_stopped = False
        self._thread = threading.Thread(target=self._work, args=[question], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._is_stopped = True
        self.inbox.put(None)
        if self._execution:
            self._execution.cancel(CANCELLED)
            self._thread.join(_STOP_SECONDS)

    def _work(self, question: Describe | Borrow) -> None:
        try:
            with self._bundles.using(question.bundle) as bundle:
                if isinstance(question, Describe):
                    self._link.send(Offer.of(bundle.describe()))
                    return
                with bundle.borrow(question.handler_ids) as (contract, hosts):
                    self._link.send(Offer.of(contract))
                    if request := self.inbox.get():
                        outcome = self._execute(hosts[_handler_of(request.start)], request.start)
                        self._send(pb.ExecuteResponse(outcome=outcome))
        except Exception:
            # The client must not be left waiting. It takes this as the end of the server.
            traceback.print_exc()
            self._link.shut(socket.SHUT_RDWR)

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


def _handler_of(start: pb.Start) -> HandlerId:
    if start.handler_name:
        return HandlerId(None, start.handler_name)
    return HandlerId(start.context.dag_id, start.context.task_id)
