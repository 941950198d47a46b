"""Carries one try's messages between the coordinator and a worker."""

import functools
import itertools
import json
import os
import select
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from typing import Any

from google.protobuf.message import Message as Proto

from handler_sdk._host.messages import READY, Message, failure, too_slow
from handler_sdk._host.server.children import Child
from handler_sdk._host.server.descendants import ENDED, Descendants
from handler_sdk._host.server.loading import LoadFailed
from handler_sdk._host.server.pool import Pool
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol import memory
from handler_sdk._protocol.inputs import CONNECTION_PREFIX, VARIABLE_PREFIX

_FIRST_DESCENDANT_ID = 1 << 32
"""A worker numbers its own requests from 1. Nobody waits for the reply to 0."""

_Responses = Generator[pb.ExecuteResponse, None, pb.ExecuteResponse]
"""Yields a try's logs and requests, and returns its outcome."""


class Doorbell:
    """Wakes the thread that polls it. One serves all the tries of a stream."""

    def __init__(self) -> None:
        self.descriptor, self._button = os.pipe()

    def ring(self) -> None:
        os.write(self._button, b"!")

    def clear(self) -> None:
        os.read(self.descriptor, 4096)

    def close(self) -> None:
        os.close(self.descriptor)
        os.close(self._button)


class Relay:
    """One thread iterates over `responses`. Others may call the rest."""

    def __init__(
        self, pool: Pool, descendants: Descendants, start: pb.Start, doorbell: Doorbell, *, may_pause: bool
    ) -> None:
        """With `may_pause`, the time to start a process and import files does not count towards a timeout."""
        self.start = as_dict(start) | {"is_last": not pool.reuses_workers, "may_pause": may_pause}
        self._may_pause = may_pause
        self._pool = pool
        self._descendants = descendants
        self._doorbell = doorbell
        self._steps = pool.steps_for(self.start)
        self._lock = threading.Lock()
        self._worker: Child | None = None
        self._is_over = False
        self._is_spoiled = False
        """The worker must not be used again."""
        self._last_request = 0
        self._ids = itertools.count(_FIRST_DESCENDANT_ID)
        self._unsent: deque[pb.ExecuteResponse] = deque()
        self._replies: dict[int, Future[Message]] = {}

    def begin_if_ready(self) -> None:
        """The usual try starts here, without waiting for the other thread to wake."""
        if self._pool.is_ready_for(self._steps) and not self._pool.looked_up_by(self._steps):
            self._begin(must_import=False)

    def responses(self) -> Iterator[pb.ExecuteResponse]:
        is_reusable = False
        try:
            must_import = self._worker is None
            if must_import:
                if self._may_pause:
                    yield _pause_timeout(True)
                values, have_changed = yield from self._current_values()
                self._begin(must_import=True, values=values, is_outdated=have_changed)
            self._pool.start_ahead(self._steps)
            outcome = yield from self._follow(must_import=must_import)
            is_reusable = not self.start["is_last"]
        except (LoadFailed, OSError) as error:
            outcome = crash(f"no process could be started for the handler: {error}")
        finally:
            self._end(is_reusable=is_reusable)
        yield outcome

    def forward(self, request: pb.ExecuteRequest) -> None:
        """Pass on a reply or a cancel from the coordinator."""
        with self._lock:
            if request.HasField("cancel"):
                self._stop(signal.SIGTERM)
            elif waiting := self._replies.pop(request.reply.id, None):
                waiting.set_result(as_dict(request.reply))
                return
            if self._is_over or self._worker is None:
                return
            if request.HasField("cancel"):
                # The signal reaches only the main thread, and another may be waiting for a reply.
                self._worker.send({"id": self._last_request, "error": request.cancel.reason})
            else:
                self._worker.send(as_dict(request.reply))

    def ask(self, request: Message) -> Message:
        """Put a request to the coordinator for a process that the try has started, and wait for the reply."""
        reply: Future[Message] = Future()
        number = next(self._ids)
        response = pb.ExecuteResponse(request=pb.Request(id=number, **request))
        with self._lock:
            if self._is_over:
                return ENDED
            self._replies[number] = reply
            self._unsent.append(response)
            self._doorbell.ring()
        return reply.result()

    def abandon(self) -> None:
        with self._lock:
            self._stop(signal.SIGKILL)

    def _current_values(self) -> Generator[pb.ExecuteResponse, None, tuple[dict[str, str | None] | None, bool]]:
        """The variables and connections that the try's file reads on import, and whether one has changed since."""
        values: dict[str, str | None] = {}
        have_changed = False
        for name, before in self._pool.looked_up_by(self._steps).items():
            is_variable = name.startswith(VARIABLE_PREFIX)
            key = name.removeprefix(VARIABLE_PREFIX if is_variable else CONNECTION_PREFIX)
            number, reply = next(self._ids), Future[Message]()
            with self._lock:
                if self._is_spoiled:
                    break
                self._replies[number] = reply
            request: Any = {"get_variable" if is_variable else "get_connection": key}
            yield pb.ExecuteResponse(request=pb.Request(id=number, **request))
            if "error" in (answer := reply.result()):
                raise LoadFailed(None, f"`{key}`, which its file reads on import, cannot be read: {answer['error']}")
            values[name.upper()] = answer.get("variable") if is_variable else _as_variable(answer.get("connection"))
            have_changed |= values[name.upper()] != before
        return values or None, have_changed

    def _begin(self, *, must_import: bool, values: Message | None = None, is_outdated: bool = False) -> None:
        if is_outdated and not self._pool.imports_afresh(self._steps):
            worker, self.start["is_last"] = self._pool.take_fresh(), True
        else:
            worker = self._pool.take(self._steps)
        address = self._descendants.admit(worker.number, self)
        with self._lock:
            self._worker = worker
            was_stopped = self._is_spoiled
        if was_stopped:
            worker.signal(signal.SIGKILL)
        else:
            loading = {"steps": self._steps, "must_import": must_import, "current_values": values}
            worker.send(self.start | loading | {"address": address})
        del self.start["arguments"]

    def _follow(self, *, must_import: bool) -> _Responses:
        worker = self._worker
        assert worker
        control = worker.control.fileno()
        poller = select.poll()
        for descriptor in (control, worker.output, self._doorbell.descriptor):
            poller.register(descriptor, select.POLLIN)
        # The status pipe tells of the worker's end even if something that it forked holds its socket open.
        poller.register(worker.status, select.POLLIN if worker.pid else 0)
        limits = _Limits(self._pool, worker.pid, is_importing=must_import)
        while True:
            ready = dict(poller.poll(limits.milliseconds_to_wait()))
            if worker.output in ready:
                if (chunk := worker.read_output()) is None:
                    poller.unregister(worker.output)
                else:
                    yield pb.ExecuteResponse(log=chunk)
            if self._doorbell.descriptor in ready:
                self._doorbell.clear()
                while self._unsent:
                    yield self._unsent.popleft()
            if control in ready or worker.status in ready:
                response = self._receive(worker, is_ready=control in ready)
                if chunk := worker.read_output():
                    yield pb.ExecuteResponse(log=chunk)
                if response is None:
                    limits.import_deadline = None
                    if self._may_pause:
                        yield _pause_timeout(False)
                elif response.HasField("outcome"):
                    return response
                else:
                    self._last_request = response.request.id
                    yield response
            if breach := limits.breach():
                self.abandon()
                return crash(breach)

    def _receive(self, worker: Child, *, is_ready: bool) -> pb.ExecuteResponse | None:
        """The worker's next message, or None if that only says that it has imported what the try needs."""
        try:
            if is_ready or worker.control.poll():
                message = worker.control.recv()
                return None if message == READY else pb.ExecuteResponse(**message)
        except (EOFError, OSError):
            pass
        except (TypeError, ValueError) as error:
            self._is_spoiled = True
            return crash(f"the handler sent a request that is not valid: {error}")
        self._is_spoiled = True
        return crash(f"the handler's process {worker.how_it_ended()}")

    def _stop(self, number: int) -> None:
        if not self._is_over:
            self._is_spoiled = True
            if self._worker:
                self._worker.signal(number)
            else:
                self._end_requests()

    def _end_requests(self) -> None:
        while self._replies:
            self._replies.popitem()[1].set_result(ENDED)

    def _end(self, *, is_reusable: bool) -> None:
        with self._lock:
            self._is_over = True
            self._end_requests()
        if self._worker:
            self._descendants.dismiss(self._worker.number)
            if is_reusable and not self._is_spoiled:
                self._pool.give_back(self._worker)
            else:
                self._pool.discard(self._worker)


class _Limits:
    """The limits that the front enforces on a try: on its memory, and on the time that it takes to import."""

    def __init__(self, pool: Pool, pid: int, *, is_importing: bool) -> None:
        now = time.monotonic()
        self.import_deadline = now + pool.import_limit if is_importing and pool.import_limit else None
        self._next_measurement = now + memory.INTERVAL if pool.settings.memory_limit_bytes and pid else None
        self._pool = pool
        self._pid = pid

    def milliseconds_to_wait(self) -> float | None:
        moments = [moment for moment in (self.import_deadline, self._next_measurement) if moment]
        return max(0, min(moments) - time.monotonic()) * 1000 if moments else None

    def breach(self) -> str | None:
        now = time.monotonic()
        if self.import_deadline and now >= self.import_deadline:
            return f"the task's file could not be loaded: {too_slow(self._pool.bundle.import_timeout)}"
        if self._next_measurement and now >= self._next_measurement:
            self._next_measurement = now + memory.INTERVAL
            return memory.over_limit(self._pid, self._pool.settings.memory_limit_bytes)
        return None


def _as_variable(connection: Message | None) -> str | None:
    """A connection as Airflow reads one from the environment."""
    if connection is None:
        return None
    parts = connection | {"extra": connection["extra"].decode(), "conn_id": None}
    return json.dumps({name: value for name, value in parts.items() if value})


def _pause_timeout(is_paused: bool) -> pb.ExecuteResponse:
    return pb.ExecuteResponse(request=pb.Request(pause_timeout=is_paused))


def crash(message: str) -> pb.ExecuteResponse:
    outcome: Any = failure(message, retryable=True)
    return pb.ExecuteResponse(outcome=outcome)


def as_dict(message: Proto) -> Message:
    """Every field but the optional ones that are unset."""
    fields = dict(_defaults(message.DESCRIPTOR))
    for field, value in message.ListFields():
        if field.message_type:
            value = as_dict(value) if isinstance(value, Proto) else dict(value)
        fields[field.name] = value
    return fields


@functools.cache
def _defaults(kind: Any) -> Message:
    """Of the fields that cannot be unset. The only one that repeats in a `Start` or a `Reply` is a map."""
    plain = [field for field in kind.fields if not field.has_presence]
    return {field.name: {} if field.message_type else field.default_value for field in plain}
