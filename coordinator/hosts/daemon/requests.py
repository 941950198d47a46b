"""The server's side of one connection."""

import queue
import socket
import threading
import traceback

from coordinator.checks.binding import HandlerIndex
from coordinator.hosts.daemon.bundles import Found, WarmBundles
from coordinator.hosts.daemon.framing import ACCEPTED, CANCELLED, Describe, Execute, FrameSocket, Message
from coordinator.hosts.execution import Execution, failed
from coordinator.model import payload
from coordinator.model.masking import Masker
from coordinator.render.diagnostics import Renderer
from handler_sdk._host.server.front import as_dict
from handler_sdk._protocol import host_pb2 as pb

_STOP_SECONDS = 6.0
"""Enough for a cancelled handler to be asked, and then made, to stop."""


def converse(link: FrameSocket, bundles: WarmBundles) -> None:
    """Answer questions, one at a time, until the client closes its end. That cancels a try in progress."""
    answer: _Answer | None = None
    while (message := link.receive()) is not None:
        if isinstance(message, Describe | Execute):
            answer = _Answer(message, link, bundles)
        elif answer:
            answer.replies.put(message)
    if answer:
        answer.stop()


class _Answer:
    """Works in a thread of its own, so that the connection's thread can notice the client leaving."""

    def __init__(self, question: Describe | Execute, link: FrameSocket, bundles: WarmBundles) -> None:
        self.replies: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._link = link
        self._bundles = bundles
        self._execution: Execution | None = None
        self._is_stopped = False
        self._thread = threading.Thread(target=self._work, args=[question], daemon=True)
        self._thread.start()

    def log(self, chunk: bytes) -> None:
        self._link.send({"log": chunk})

    def answer(self, request: pb.Request) -> pb.Reply:
        self._link.send({"request": as_dict(request)})
        if (reply := self.replies.get()) is None:
            self.replies.put(None)
            return pb.Reply(error=CANCELLED)
        try:
            return pb.Reply(**reply)
        except (TypeError, ValueError) as error:
            return pb.Reply(error=f"the answer cannot be sent to the handler: {type(error).__name__}")

    def stop(self) -> None:
        self._is_stopped = True
        self.replies.put(None)
        if self._execution:
            self._execution.cancel(CANCELLED)
            self._thread.join(_STOP_SECONDS)

    def _work(self, question: Describe | Execute) -> None:
        try:
            with self._bundles.using(question.place) as bundle:
                if isinstance(question, Describe):
                    found = bundle.describe()
                    self._link.send({"handlers": found.handlers, "diagnostics": found.diagnostics})
                    return
                with bundle.borrow(question.context["dag_id"], question.context["task_id"]) as found:
                    self._link.send({"outcome": as_dict(self._execute(question, found))})
        except Exception:
            # The client must not be left waiting. It takes this as the end of the server.
            traceback.print_exc()
            self._link.shut(socket.SHUT_RDWR)

    def _execute(self, question: Execute, found: Found) -> pb.Outcome:
        if not found.host:
            return failed(_why_not(question, found))
        limits = question.place.limits
        defaults = found.handlers[0].needed_defaults(question.defaults)
        arguments = {name: text.encode() for name, text in defaults.items()} | question.arguments
        for name, value in arguments.items():
            if problem := payload.over_limit(value, limits):
                return failed(f"the argument `{name}` {problem}", retryable=False)
        start = pb.Start(context=question.context, arguments=arguments, max_value_bytes=limits.max_value_bytes)
        self._execution = Execution(start, self)
        if self._is_stopped:
            return failed(CANCELLED)
        self._link.send(ACCEPTED)
        outcome = found.host.execute(self._execution)
        if problem := payload.over_limit(outcome.success.value, limits):
            return failed(f"the result {problem}", retryable=False)
        return outcome


def _why_not(question: Execute, found: Found) -> str:
    """Worth a retry in any case: the handler may be on its way to this node."""
    dag_id, task_id = question.context["dag_id"], question.context["task_id"]
    render = Renderer(Masker()).as_plain_text
    if found.handlers:
        return render(HandlerIndex(found.handlers, {}).duplicates)
    causes = [d for d in found.diagnostics if d.task_id is None or (d.dag_id, d.task_id) == (dag_id, task_id)]
    message = f"the bundle `{question.place.bundle}` has no handler for `{task_id}` of Dag `{dag_id}`"
    return f"{message}\n\n{render(causes)}".rstrip()
