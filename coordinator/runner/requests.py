"""Serves one try of a local run: its log, variables, connections and XComs, and what it asks about other runs."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from coordinator.hosts import airflow_messages
from coordinator.hosts.dispatch import Dispatch
from coordinator.hosts.host import Host
from coordinator.model import payload
from coordinator.model.assets import AssetEvent, EventSource
from coordinator.model.connection import Connection
from coordinator.model.dag import RETURN_VALUE, Output
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.run import UNENDED, TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.environment import VARIABLE_PREFIX, find_connection, find_variable, parse_connection
from coordinator.runner.backends import Backends
from coordinator.runner.run_context import RunContext
from coordinator.runner.shown import TryMasker, masked_copies
from coordinator.runner.store.logs import TryLog
from coordinator.runner.store.run_record import Outputs
from handler_sdk._protocol import host_pb2 as pb


@dataclass
class TryNotes:
    """What a try has said about itself, which takes effect when it ends."""

    skips: list[str] = field(default_factory=list)
    again_at: datetime | None = None
    asset_events: list[AssetEvent] = field(default_factory=list)
    rendered: str | None = None
    map_name: str | None = None


class LocalServices:
    """The `Services` of a try."""

    def __init__(self, context: RunContext, instance: TaskInstance) -> None:
        setting, record = context.setting, context.record
        self.masker = TryMasker(setting.masker)
        self.files = context.new_files()
        self.try_log = TryLog(
            partial(record.log_path, instance.task_id, instance.map_index, instance.try_number),
            self.masker,
            partial(setting.observer.printed, instance),
            self._note_broken_log,
        )
        self.backends = Backends(setting, self.run_job)
        self.notes = TryNotes()
        self.store_error: DiagnosticError | None = None
        self.serves_handler = False
        """False while it is Airflow's own code that asks, which wants its own forms and asks the backends itself."""
        self.call_handler: Callable[[dict[str, str]], airflow_messages.HandlerEnding] | None = None
        self._context = context
        self._dag = setting.checked.dag
        self._instance = instance
        self._has_missed_a_run = False

    def run_job(self, host: Host, job: airflow_messages.Job) -> pb.Outcome:
        """For a short job on the side, which is not cancelled with the try."""
        served_handler, self.serves_handler = self.serves_handler, False
        try:
            return Dispatch(self, self._context.setting.limits).run_job(
                host, self._context.for_protocol(self._instance, 0), job
            )
        finally:
            self.serves_handler = served_handler

    def log(self, chunk: bytes) -> None:
        self.try_log.write(chunk)

    def get_variable(self, key: str) -> str | None:
        setting = self._context.setting
        text = find_variable(key, setting.request.environment)
        if text is None and self.serves_handler:
            text = self.backends.secret("variable", key)
        if text is None:
            text = find_variable(key, setting.environment)
        return self._context.variables.get(key) if text is None else text

    def get_connection(self, conn_id: str) -> Connection | None:
        setting = self._context.setting
        if given := find_connection(conn_id, setting.request.environment):
            return given
        if self.serves_handler and (text := self.backends.secret("connection", conn_id)):
            return parse_connection(conn_id, text, f"the secrets backend's connection `{conn_id}`")
        return find_connection(conn_id, setting.environment)

    def get_xcom(self, task_id: str, key: str, map_index: int | None) -> bytes | None:
        with self._using_store():
            if self.serves_handler:
                value = self._context.inputs.xcom(task_id, key, map_index)
            else:
                index = -1 if map_index is None else map_index
                if (value := self._context.record.xcom(task_id, index, key)) is None:
                    self._note_missing(task_id, index, key)
        self.masker.add_json(key, value or b"")
        return value

    def set_xcom(self, key: str, value: bytes) -> None:
        if not key:
            raise ValueError("the key of an XCom may not be empty")
        with self._using_store():
            xcoms = {key: self.backends.store_xcom(key, value) if self.serves_handler else value}
            self._context.record.save(outputs=[Outputs(self._instance, xcoms, masked_copies(xcoms, self.masker))])

    def mask_secret(self, secret: str) -> None:
        """There is no other log to hide it from."""

    def emit(self, events: list[AssetEvent]) -> None:
        """They are stored with the try's success."""
        run, instance = self._context.record.run, self._instance
        source = EventSource(run.dag_id, run.run_id, instance.task_id, instance.map_index)
        self.notes.asset_events = [replace(event, source=source, timestamp=time.time()) for event in events]

    def answer_airflow(self, question: airflow_messages.Question) -> bytes | None:
        with self._using_store():
            if isinstance(question, airflow_messages.HistoryQuestion):
                return self._answer_about_runs(question)
            if isinstance(question, airflow_messages.AssetQuestion):
                return self._context.history.answer_about_assets(question, self._context.supplied_events)
            return self._answer_about_this_run(question)

    def _answer_about_runs(self, question: airflow_messages.HistoryQuestion) -> bytes:
        history, own = self._context.history, self._context.record.run
        match question:
            case airflow_messages.FindRuns():
                found = history.find_runs(question)
                if any(each.run.state in UNENDED and each.run.number != own.number for each in found):
                    self._context.give_way(self._instance)
                if not found and question.logical_dates:
                    self._note_no_run(question.dag_id, question.logical_dates[0])
                return airflow_messages.encode(found)
            case airflow_messages.FindEarlierRun():
                return airflow_messages.encode(history.find_earlier_run(question))
            case airflow_messages.FindXComs():
                return payload.join(history.find_xcoms(question, own))
            case airflow_messages.TriggerRun():
                return payload.dump(self._context.trigger(own, self._instance, question))

    def _answer_about_this_run(self, question: airflow_messages.Question) -> bytes | None:
        context = self._context
        match question:
            case airflow_messages.ListXComs(task_id, key):
                if not (found := context.inputs.across(task_id, key)):
                    self._note_missing(task_id, 0 if context.count_of(task_id) else -1, key)
                for value in found:
                    self.masker.add_json(key, value)
                return payload.join(found)
            case airflow_messages.CountInstances(task_id):
                return payload.dump(context.count_of(task_id))
            case airflow_messages.SetVariable(key, value):
                context.variables[key] = value
                self.masker.add_variable(key, value or "")
                if value is None or self.masker.mask(value) == value:
                    context.record.set_variable(key, value)
            case airflow_messages.ListVariables():
                given = (name for name in context.setting.request.environment if name.startswith(VARIABLE_PREFIX))
                keys = {key for key, value in context.variables.items() if value is not None}
                return payload.dump(sorted(keys | {name.removeprefix(VARIABLE_PREFIX).lower() for name in given}))
            case airflow_messages.SkipTasks(task_ids):
                self.notes.skips += task_ids
            case airflow_messages.Reschedule(moment):
                self.notes.again_at = moment
            case airflow_messages.NoteFields(fields):
                self.notes.rendered = self.masker.mask_json("", payload.dump(fields)).decode()
            case airflow_messages.KeepResult(text):
                self.set_xcom(RETURN_VALUE, text.encode())
            case airflow_messages.NameInstance(name):
                self.notes.map_name = self.masker.mask(name)
            case airflow_messages.EmitAssetEvents(events):
                self.emit(events)
            case airflow_messages.CallHandler(arguments) if self.call_handler:
                return airflow_messages.encode(self.call_handler(arguments))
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

    def _note_no_run(self, dag_id: str, logical_date: datetime) -> None:
        """No scheduler is going to make it, and a sensor would wait for a week."""
        if not self._has_missed_a_run:
            self._has_missed_a_run = True
            command = f"coordinator run {dag_id} --logical-date {logical_date.isoformat()}"
            self.log(f"`{dag_id}` has no local run for that date; `{command}` makes one\n".encode())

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


def ask_airflow(context: RunContext, job: airflow_messages.Job) -> pb.Outcome | None:
    """For a job of the whole Dag. None if the run has no host with Airflow."""
    host = context.setting.hosts.airflow
    return _run_job_for_the_dag(context, host, job) if host else None


def xcom_loader(context: RunContext) -> Callable[[bytes], bytes]:
    """Gives the value for what the XCom backend has stored."""
    return Backends(context.setting, partial(_run_job_for_the_dag, context)).load_xcom


def _run_job_for_the_dag(context: RunContext, host: Host, job: airflow_messages.Job) -> pb.Outcome:
    """Its output is logged as that of a task with no id."""
    services = LocalServices(context, TaskInstance("", try_number=1))
    try:
        return services.run_job(host, job)
    finally:
        services.try_log.close()
