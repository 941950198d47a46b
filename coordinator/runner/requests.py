"""Serves one try: keeps its log, and answers its requests."""

import contextlib
import threading
from dataclasses import asdict
from datetime import datetime
from typing import Any, BinaryIO

from coordinator.hosts import airflow_messages
from coordinator.model import payload
from coordinator.model.dag import RETURN_VALUE, Output
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.masking import MaskedLines
from coordinator.model.run import TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.environment import find_connection, find_variable
from coordinator.runner.run_context import RunContext
from handler_sdk._protocol import host_pb2 as pb


class TryLog:
    """The file is made on the first line, since most quick tasks print none."""

    def __init__(self, scope: RunContext, instance: TaskInstance) -> None:
        self._scope = scope
        self._instance = instance
        self._lines = MaskedLines(scope.masker)
        self._lock = threading.Lock()
        self._file: BinaryIO | None = None
        self._is_broken = False

    def write(self, chunk: bytes) -> None:
        with self._lock:
            self._emit(self._lines.feed(chunk))

    def close(self, ending: str = "") -> None:
        """`ending` is kept in the file but not shown, because the report shows it."""
        with self._lock:
            self._emit(self._lines.finish())
            self._keep(ending.encode())
            if self._file:
                with contextlib.suppress(OSError):
                    self._file.close()

    def _emit(self, lines: bytes) -> None:
        if lines:
            self._scope.observer.printed(self._instance, lines)
            self._keep(lines)

    def _keep(self, lines: bytes) -> None:
        instance = self._instance
        if not lines or self._is_broken:
            return
        try:
            if self._file is None:
                path = self._scope.record.log_path(instance.task_id, instance.map_index, instance.try_number)
                self._file = path.open("ab")
            self._file.write(lines)
            self._file.flush()
        except OSError as error:
            self._is_broken = True
            message = f"the log of `{instance.label}` is cut short: {error.strerror}"
            self._scope.observer.warned(Diagnostic(Code.LOG_INCOMPLETE, message, task_id=instance.task_id))


class TryServices:
    """`is_operator` is true when Airflow's task runner asks, which wants its values as it wrote them."""

    def __init__(self, scope: RunContext, instance: TaskInstance, *, is_operator: bool) -> None:
        self.try_log = TryLog(scope, instance)
        self.log = self.try_log.write
        self.skips: list[str] = []
        self.again_at: datetime | None = None
        self.store_error: DiagnosticError | None = None
        self._scope = scope
        self._instance = instance
        self._is_operator = is_operator

    def answer(self, request: pb.Request) -> pb.Reply:
        try:
            return self._answer(request)
        except DiagnosticError as error:
            self.store_error = error
            return pb.Reply(error=str(error))
        except ValueError as error:
            return pb.Reply(error=str(error))

    def _answer(self, request: pb.Request) -> pb.Reply:
        scope = self._scope
        match request.WhichOneof("kind"):
            case "get_variable":
                key = request.get_variable
                return pb.Reply(variable=_first(find_variable(key), scope.variables.get(key)))
            case "get_connection":
                if connection := find_connection(request.get_connection):
                    parts: dict[str, Any] = asdict(connection) | {"extra": payload.dump(connection.extra)}
                    return pb.Reply(connection=pb.Connection(**parts))
            case "get_xcom":
                return pb.Reply(value=self._get_xcom(request.get_xcom))
            case "set_xcom":
                key, value = request.set_xcom.key, request.set_xcom.value or payload.NULL
                if problem := payload.over_limit(value, scope.limits):
                    raise ValueError(f"the XCom `{key}` {problem}")
                scope.record.save((), [(self._instance, {key: value})])
            case "mask_secret":
                scope.masker.add(request.mask_secret)
            case "extension" if self._instance.task_id not in scope.loaded.handlers or self._is_python():
                return pb.Reply(value=self._answer_airflow(airflow_messages.unpack(request.extension)))
            case _:
                raise ValueError("this coordinator does not know that request")
        return pb.Reply()

    def _is_python(self) -> bool:
        return bool(self._scope.loaded.hosts[self._instance.task_id].launch.files)

    def _get_xcom(self, wanted: pb.GetXCom) -> bytes | None:
        map_index = wanted.map_index if wanted.HasField("map_index") else None
        if not self._is_operator:
            return self._scope.inputs.xcom(wanted.task_id, wanted.key, map_index)
        value = self._scope.record.xcom(wanted.task_id, -1 if map_index is None else map_index, wanted.key)
        if value is None:
            self._note_missing(wanted.task_id, -1 if map_index is None else map_index, wanted.key)
        return value

    def _answer_airflow(self, question: airflow_messages.Question) -> bytes | None:
        scope = self._scope
        match question:
            case airflow_messages.ListXComs(task_id, key):
                if not (found := scope.inputs.across(task_id, key)):
                    self._note_missing(task_id, 0 if scope.count_of(task_id) else -1, key)
                return payload.join(found)
            case airflow_messages.CountInstances(task_id):
                return payload.dump(scope.count_of(task_id))
            case airflow_messages.SetVariable(key, value):
                scope.variables[key] = value
                scope.masker.add_variable(key, value or "")
                if value is None or scope.masker.mask(value) == value:
                    scope.record.set_variable(key, value)
            case airflow_messages.SkipTasks(task_ids):
                self.skips += task_ids
            case airflow_messages.Reschedule(moment):
                self.again_at = moment
            case airflow_messages.Ignored(what):
                dag, task_id = scope.loaded.dag, self._instance.task_id
                message, location = f"`{task_id}` runs, but {what}", dag.tasks[task_id].location
                scope.observer.warned(
                    Diagnostic(Code.UNSUPPORTED_FEATURE, message, location, None, dag.dag_id, task_id)
                )
        return None

    def _note_missing(self, task_id: str, map_index: int, key: str) -> None:
        """Airflow gives None for `output["key"]` with a key that was never pushed, and says nothing."""
        dag = self._scope.loaded.dag
        task = dag.tasks.get(self._instance.task_id)
        for output, location in task.keyed_reads if task else ():
            if output == Output(task_id, key) and (pushed := self._scope.record.xcoms_of(task_id, map_index)):
                keys = sorted(pushed.keys() - {RETURN_VALUE})
                hint = did_you_mean(key, keys) or (
                    f"it pushed {listed(keys)}" if keys else "it lacks `multiple_outputs`"
                )
                message = f"`{self._instance.task_id}` read the key `{key}`, which `{task_id}` did not push"
                self._scope.observer.warned(
                    Diagnostic(Code.MISSING_XCOM, message, location, hint, dag.dag_id, self._instance.task_id)
                )


def _first(*choices: str | None) -> str | None:
    return next((choice for choice in choices if choice is not None), None)
