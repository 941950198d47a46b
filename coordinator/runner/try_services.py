"""Serves one try of a local run: its log, variables, connections and XComs, and what it asks about other runs."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Literal

from msgspec.structs import replace

from coordinator.hosts import airflow_messages
from coordinator.hosts.dispatch import Dispatch
from coordinator.hosts.host import Host
from coordinator.model import payload
from coordinator.model.assets import AssetEvent, EventSource
from coordinator.model.connection import Connection
from coordinator.model.dag import RETURN_VALUE, Output
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.run import UNENDED, InstanceKey, TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.environment import VARIABLE_PREFIX, find_connection, find_variable, parse_connection
from coordinator.runner.backends import Backends
from coordinator.runner.run_context import RunContext
from coordinator.runner.store.logs import TryLog
from coordinator.runner.store.run_record import Outputs
from coordinator.runner.try_masking import TryMasker, find_secrets, masked_copies, shown_call
from handler_sdk._protocol import host_pb2 as pb

CallHandler = Callable[[dict[str, str]], airflow_messages.HandlerEnding]


@dataclass
class TryNotes:
    """What a try has said about itself, which takes effect when it ends."""

    skips: list[str] = field(default_factory=list)
    again_at: datetime | None = None
    continues_loop: bool = False
    asset_events: list[AssetEvent] = field(default_factory=list)
    rendered: str | None = None
    arguments: str | None = None
    map_name: str | None = None
    missing: dict[str, str] = field(default_factory=dict)
    """By key, "variable" or "connection" for each that it asked for and that does not exist."""


class TryScope:
    """What one try has of its own, whichever host it is talking to: its secrets, its files, its log and its notes."""

    def __init__(self, context: RunContext, instance: TaskInstance) -> None:
        self.context = context
        self.instance = instance
        self.masker = TryMasker(context.command.masker)
        self.files = context.new_files()
        self.log = TryLog(
            partial(context.record.log_path, instance.key, instance.try_number),
            self.masker,
            partial(context.observer.printed, instance),
            self._note_broken_log,
        )
        self.backends = Backends(context.prepared, self.run_job)
        self.notes = TryNotes()
        self.store_error: DiagnosticError | None = None

    def run_job(self, host: Host, job: airflow_messages.Job) -> pb.Outcome:
        """For a short job on the side, which is not cancelled with the try."""
        dispatch = Dispatch(TaskRunnerServices(self), self.context.command.config.limits)
        return dispatch.run_job(host, self.context.for_protocol(self.instance, 0), job)

    def outputs(self, xcoms: Mapping[str, bytes], events: Iterable[AssetEvent] = ()) -> Outputs:
        """The try's values as they are stored. Raises ValueError if a file of another run cannot be kept."""
        try:
            xcoms = {key: self.files.adopt(text) for key, text in xcoms.items()}
        except (ValueError, OSError) as error:
            raise ValueError(f"a file that another run made cannot be kept: {error}") from None
        find = partial(find_secrets, of_run=self.context.command.masker, declared=self.context.declared_secrets)
        copies = masked_copies(xcoms, self.masker, self.context.record.file_path)
        return Outputs(self.instance, xcoms, copies, events, find)

    @contextlib.contextmanager
    def using_store(self) -> Iterator[None]:
        """A store that fails ends the run, even if the handler catches the error."""
        try:
            yield
        except DiagnosticError as error:
            self.store_error = error
            raise

    def _note_broken_log(self, error: OSError) -> None:
        message = f"the log of `{self.instance.label}` is cut short: {error.strerror}"
        self.context.command.warn(Diagnostic(Code.LOG_INCOMPLETE, message, task_id=self.instance.task_id))


class TaskRunnerServices:
    """The `Services` for Airflow's own code, which takes values as they are stored and asks the backends itself.

    `call_handler` is the body of a stub or a fake, for which the task runner asks between its hooks.
    """

    def __init__(self, scope: TryScope, call_handler: CallHandler | None = None) -> None:
        self.masker = scope.masker
        self.files = scope.files
        self._scope = scope
        self._call_handler = call_handler
        self._context = scope.context
        self._command = scope.context.command
        self._dag = scope.context.dag
        self._instance = scope.instance
        self._notes = scope.notes
        self._has_missed_a_run = False

    def log(self, chunk: bytes) -> None:
        self._scope.log.write(chunk)

    def get_variable(self, key: str) -> str | None:
        text = find_variable(key, self._command.overrides.environment)
        if text is None:
            text = self._from_backend("variable", key)
        if text is None:
            text = find_variable(key, self._command.config.environment)
        if text is None and (text := self._context.variables.get(key)) is None:
            self._notes.missing[key] = "variable"
        return text

    def get_connection(self, conn_id: str) -> Connection | None:
        if given := find_connection(conn_id, self._command.overrides.environment):
            return given
        if text := self._from_backend("connection", conn_id):
            return parse_connection(conn_id, text, f"the secrets backend's connection `{conn_id}`")
        if not (found := find_connection(conn_id, self._command.config.environment)):
            self._notes.missing[conn_id] = "connection"
        return found

    def get_xcom(self, task_id: str, key: str, map_index: int | None) -> bytes | None:
        with self._scope.using_store():
            value = self._read_xcom(task_id, key, map_index)
        self.masker.add_json(key, value or b"")
        return value

    def set_xcom(self, key: str, value: bytes) -> None:
        if not key:
            raise ValueError("the key of an XCom may not be empty")
        with self._scope.using_store():
            self._context.record.save(outputs=[self._scope.outputs({key: self._as_stored(key, value)})])

    def mask_secret(self, secret: str) -> None:
        declared = self._context.declared_secrets
        if not declared.knows(secret):
            declared.add(secret)
            if declared.knows(secret):
                with self._scope.using_store():
                    self._context.record.mark_secret(secret)

    def _from_backend(self, kind: Literal["variable", "connection"], key: str) -> str | None:
        return None

    def _read_xcom(self, task_id: str, key: str, map_index: int | None) -> bytes | None:
        owner = self._context.inputs.owner(task_id, -1 if map_index is None else map_index, self._instance.key)
        if (value := self._context.record.xcom(owner, key)) is None:
            self._note_missing(owner, key)
        return value

    def _as_stored(self, key: str, value: bytes) -> bytes:
        return value

    def answer_airflow(self, question: airflow_messages.Question) -> bytes | None:
        with self._scope.using_store():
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
                    self._context.share_slots(self._instance)
                if not found and question.logical_dates:
                    self._note_no_run(question.dag_id, question.logical_dates[0])
                return airflow_messages.encode(found)
            case airflow_messages.FindEarlierRun():
                return airflow_messages.encode(history.find_earlier_run(question))
            case airflow_messages.FindXComs():
                return payload.join(history.find_xcoms(question, own))
            case airflow_messages.TriggerRun():
                if not (others := self._context.others):
                    problem = "a call leaves the history as it is"
                    raise ValueError(f"the task would trigger Dag `{question.dag_id}`, but {problem}")
                self.masker.share_secrets_in(question.conf)
                return payload.dump(others.trigger(self._context.plan, self._instance, question))

    def _answer_about_this_run(self, question: airflow_messages.Question) -> bytes | None:
        context = self._context
        match question:
            case airflow_messages.ListXComs(task_id, key, of_previous_iteration):
                reader = self._instance.key._replace(iteration=self._instance.iteration - of_previous_iteration)
                if not (found := context.inputs.across(task_id, key, reader)):
                    is_mapped = context.inputs.count_of(task_id, reader) > 0
                    in_loop = task_id in self._dag.tasks and self._dag.tasks[task_id].loop
                    self._note_missing(
                        InstanceKey(task_id, 0 if is_mapped else -1, reader.iteration if in_loop else 0), key
                    )
                for value in found:
                    self.masker.add_json(key, value)
                return payload.join(found)
            case airflow_messages.CountInstances(task_id):
                return payload.dump(context.inputs.count_of(task_id, self._instance.key))
            case airflow_messages.SetVariable(key, value):
                context.variables[key] = value
                self.masker.add_variable(key, value or "")
                if value is None or self.masker.mask(value) == value:
                    context.record.set_variable(key, value)
            case airflow_messages.ListVariables():
                given = (name for name in self._command.overrides.environment if name.startswith(VARIABLE_PREFIX))
                keys = {key for key, value in context.variables.items() if value is not None}
                return payload.dump(sorted(keys | {name.removeprefix(VARIABLE_PREFIX).lower() for name in given}))
            case airflow_messages.SkipTasks(task_ids):
                self._notes.skips += task_ids
            case airflow_messages.ContinueLoop():
                self._notes.continues_loop = True
            case airflow_messages.Reschedule(moment):
                self._notes.again_at = moment
            case airflow_messages.NoteFields(fields, arguments):
                if arguments:
                    self._notes.arguments = shown_call(arguments, self._dag.tasks[self._instance.task_id], self.masker)
                self._notes.rendered = self.masker.mask_json("", payload.dump(fields)).decode()
            case airflow_messages.KeepResult(text):
                self.set_xcom(RETURN_VALUE, text.encode())
            case airflow_messages.NameInstance(name):
                self._notes.map_name = self.masker.mask(name)
            case airflow_messages.EmitAssetEvents(events):
                run, instance = context.record.run, self._instance
                source = EventSource(run.dag_id, run.run_id, *instance.key)
                self._notes.asset_events = [replace(event, source=source, timestamp=time.time()) for event in events]
            case airflow_messages.CallHandler(arguments) if self._call_handler:
                return airflow_messages.encode(self._call_handler(arguments))
            case airflow_messages.Ignored(what):
                task = self._dag.tasks[self._instance.task_id]
                message = f"`{task.task_id}` runs, but {what}"
                self._command.warn(
                    Diagnostic(Code.UNSUPPORTED_FEATURE, message, task.location, None, self._dag.dag_id, task.task_id)
                )
        return None

    def _note_no_run(self, dag_id: str, logical_date: datetime) -> None:
        """No scheduler is going to make it, and a sensor would wait for a week."""
        if not self._has_missed_a_run:
            self._has_missed_a_run = True
            command = f"coordinator run {dag_id} --logical-date {logical_date.isoformat()}"
            self.log(f"`{dag_id}` has no local run for that date; `{command}` makes one\n".encode())

    def _note_missing(self, owner: InstanceKey, key: str) -> None:
        """Airflow gives None for `output["key"]` with a key that was never pushed, and says nothing."""
        reader, task_id = self._instance.task_id, owner.task_id
        for output, location in self._dag.tasks[reader].keyed_reads if reader in self._dag.tasks else ():
            if output == Output(task_id, key) and (pushed := self._context.record.xcoms_of(owner)):
                keys = sorted(pushed.keys() - {RETURN_VALUE})
                otherwise = f"it pushed {listed(keys)}" if keys else "it lacks `multiple_outputs`"
                hint = did_you_mean(key, keys) or otherwise
                message = f"`{reader}` read the key `{key}`, which `{task_id}` did not push"
                self._command.warn(Diagnostic(Code.MISSING_XCOM, message, location, hint, self._dag.dag_id, reader))


class HandlerServices(TaskRunnerServices):
    """The `Services` for a handler, which takes plain JSON, and for which the coordinator asks the backends.

    It answers Airflow's questions too, since a Python handler may use a hook.
    """

    def _from_backend(self, kind: Literal["variable", "connection"], key: str) -> str | None:
        return self._scope.backends.secret(kind, key)

    def _read_xcom(self, task_id: str, key: str, map_index: int | None) -> bytes | None:
        return self._context.inputs.xcom(task_id, key, map_index, self._instance.key)

    def _as_stored(self, key: str, value: bytes) -> bytes:
        return self._scope.backends.store_xcom(key, value)


def run_dag_job(context: RunContext, host: Host, job: airflow_messages.Job) -> pb.Outcome:
    """Have Airflow do a job for the whole Dag. Its output is logged as that of a task with no id."""
    scope = TryScope(context, TaskInstance("", try_number=1))
    try:
        return scope.run_job(host, job)
    finally:
        scope.log.close()
