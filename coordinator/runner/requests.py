"""Serves one try of a local run: its log, variables, connections and XComs."""

import contextlib
from collections import ChainMap
from collections.abc import Iterator
from datetime import datetime
from functools import partial

from coordinator.hosts import airflow_messages
from coordinator.model import payload
from coordinator.model.connection import Connection
from coordinator.model.dag import RETURN_VALUE, Output
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.run import TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.environment import find_connection, find_variable
from coordinator.runner.run_context import RunContext
from coordinator.runner.store.logs import TryLog
from coordinator.runner.store.run_record import Outputs


class LocalServices:
    """The `Services` of a try. `is_operator` is true when Airflow's task runner asks, which wants its own forms."""

    def __init__(self, context: RunContext, instance: TaskInstance, *, is_operator: bool) -> None:
        setting, record = context.setting, context.record
        self.masker = setting.masker
        self.files = record.files_for_try()
        self.try_log = TryLog(
            partial(record.log_path, instance.task_id, instance.map_index, instance.try_number),
            setting.masker,
            partial(setting.observer.printed, instance),
            self._note_broken_log,
        )
        self.skips: list[str] = []
        self.again_at: datetime | None = None
        self.store_error: DiagnosticError | None = None
        self._context = context
        self._dag = setting.checked.dag
        self._environment = ChainMap(setting.own_environment, setting.environment)
        self._instance = instance
        self._is_operator = is_operator

    def log(self, chunk: bytes) -> None:
        self.try_log.write(chunk)

    def get_variable(self, key: str) -> str | None:
        text = find_variable(key, self._environment)
        return self._context.variables.get(key) if text is None else text

    def get_connection(self, conn_id: str) -> Connection | None:
        return find_connection(conn_id, self._environment)

    def get_xcom(self, task_id: str, key: str, map_index: int | None) -> bytes | None:
        with self._using_store():
            if not self._is_operator:
                return self._context.inputs.xcom(task_id, key, map_index)
            index = -1 if map_index is None else map_index
            if (value := self._context.record.xcom(task_id, index, key)) is None:
                self._note_missing(task_id, index, key)
            return value

    def set_xcom(self, key: str, value: bytes) -> None:
        with self._using_store():
            self._context.record.save((), [Outputs(self._instance, {key: value})])

    def mask_secret(self, secret: str) -> None:
        """There is no other log to hide it from."""

    def answer_airflow(self, question: airflow_messages.Question) -> bytes | None:
        with self._using_store():
            return self._answer_airflow(question)

    def _answer_airflow(self, question: airflow_messages.Question) -> bytes | None:
        context = self._context
        match question:
            case airflow_messages.ListXComs(task_id, key):
                if not (found := context.inputs.across(task_id, key)):
                    self._note_missing(task_id, 0 if context.count_of(task_id) else -1, key)
                return payload.join(found)
            case airflow_messages.CountInstances(task_id):
                return payload.dump(context.count_of(task_id))
            case airflow_messages.SetVariable(key, value):
                context.variables[key] = value
                self.masker.add_variable(key, value or "")
                if value is None or self.masker.mask(value) == value:
                    context.record.set_variable(key, value)
            case airflow_messages.SkipTasks(task_ids):
                self.skips += task_ids
            case airflow_messages.Reschedule(moment):
                self.again_at = moment
            case airflow_messages.Ignored(what):
                task = self._dag.tasks[self._instance.task_id]
                message = f"`{task.task_id}` runs, but {what}"
                context.setting.warn(
                    Diagnostic(Code.UNSUPPORTED_FEATURE, message, task.location, None, self._dag.dag_id, task.task_id)
                )
        return None

    @contextlib.contextmanager
    def _using_store(self) -> Iterator[None]:
        """A store that fails ends the run, even if the handler catches the error."""
        try:
            yield
        except DiagnosticError as error:
            self.store_error = error
            raise

    def _note_broken_log(self, error: OSError) -> None:
        message = f"the log of `{self._instance.label}` is cut short: {error.strerror}"
        self._context.setting.warn(Diagnostic(Code.LOG_INCOMPLETE, message, task_id=self._instance.task_id))

    def _note_missing(self, task_id: str, map_index: int, key: str) -> None:
        """Airflow gives None for `output["key"]` with a key that was never pushed, and says nothing."""
        reader = self._instance.task_id
        for output, location in self._dag.tasks[reader].keyed_reads if reader in self._dag.tasks else ():
            if output == Output(task_id, key) and (pushed := self._context.record.xcoms_of(task_id, map_index)):
                keys = sorted(pushed.keys() - {RETURN_VALUE})
                otherwise = f"it pushed {listed(keys)}" if keys else "it lacks `multiple_outputs`"
                hint = did_you_mean(key, keys) or otherwise
                message = f"`{reader}` read the key `{key}`, which `{task_id}` did not push"
                self._context.setting.warn(
                    Diagnostic(Code.MISSING_XCOM, message, location, hint, self._dag.dag_id, reader)
                )
