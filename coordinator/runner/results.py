"""What the public API gives back. The attributes are the keys of the commands' JSON."""

import contextlib
import importlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from coordinator.model import payload
from coordinator.model.dag import RETURN_VALUE
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location, in_order
from coordinator.model.masking import Masker
from coordinator.model.run import InstanceKey, TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.store.runs import RunStore

_MOST_BYTES_HELD = 1 << 16
"""A larger XCom stays in the store until it is asked for."""
_AIRFLOWS_MARK = b'"__classname__"'


class ShownTry(NamedTuple):
    """Those fields of a `TryRecord`."""

    rendered: str | None
    arguments: str | None


class CoordinatorError(Exception):
    """Bad input: a configuration that cannot be read, an unknown id, or a Dag with errors. A failed task is not."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(str(diagnostic) for diagnostic in self.diagnostics if diagnostic.is_error)


class Refusal(CoordinatorError):
    """The project was loaded, but what was asked for is not in it or has errors."""

    def __init__(
        self, diagnostics: Iterable[Diagnostic], dag_id: str = "", run_id: str | None = None, errors: int = 0
    ) -> None:
        super().__init__(diagnostics)
        self.dag_id = dag_id
        self.run_id = run_id
        self.errors = errors
        """How many errors it has, or zero if it was not found."""


@dataclass(frozen=True)
class TaskResult:
    """One task instance, as of its latest try. Times are seconds since the epoch."""

    task_id: str
    map_index: int
    state: str | None
    try_number: int
    error: str | None
    traceback: str | None
    started: float | None
    ended: float | None
    interrupted: bool
    iteration: int | None
    """Counts from 1, for a task in a loop."""
    _read_xcoms: Callable[[], Mapping[str, bytes]] = field(repr=False, compare=False)
    _read_try: Callable[[], ShownTry | None] = field(repr=False, compare=False)

    @property
    def return_value(self) -> Any:
        return self._xcoms.get(RETURN_VALUE)

    @cached_property
    def value(self) -> Any:
        """Its return value, with its tables and files opened, and what Airflow has serialized made again."""
        from handler_sdk._extension import open_files

        value = self.return_value
        if _AIRFLOWS_MARK in self._read_xcoms().get(RETURN_VALUE, b""):
            value = importlib.import_module("coordinator.airflow.in_host.backends").as_objects(value)
        return open_files(value)

    @cached_property
    def rendered(self) -> dict[str, Any]:
        """Its operator's templated fields as they were rendered, or its function's arguments. Secrets are masked."""
        if not (shown := self._read_try()):
            return {}
        arguments = json.loads(shown.arguments or "{}").items()
        fields = {n: v for n, v in json.loads(shown.rendered or "{}").items() if v is not None or not arguments}
        return fields | {n: each["value"] for n, each in arguments if "value" in each}

    @property
    def xcom(self) -> dict[str, Any]:
        """What it pushed besides its return value, by key."""
        return {key: value for key, value in self._xcoms.items() if key != RETURN_VALUE}

    @cached_property
    def _xcoms(self) -> dict[str, Any]:
        return {key: json.loads(text) for key, text in self._read_xcoms().items()}


@dataclass(frozen=True)
class RunResult:
    """A run that has ended."""

    dag_id: str
    run_id: str
    state: str
    interrupted: bool
    tasks: list[TaskResult]
    diagnostics: list[Diagnostic]
    logical_date: str | None = None
    run_type: str = "manual"
    triggered_by: str | None = None
    """The run that led to it, as `DAG_ID/RUN_ID`."""
    triggered: list["RunResult"] = field(default_factory=list)
    """Every run that it led to, directly or not. Theirs are empty, and their diagnostics are this one's."""
    cut_short: bool = False
    """True if it should have led to a run that could not be started. The diagnostics say why."""
    fakes: list[str] = field(default_factory=list)
    """The ids of the tasks that are faked in it."""

    @property
    def runs(self) -> list["RunResult"]:
        """This run, and then each that it led to."""
        return [self, *self.triggered]

    def task(self, task_id: str, map_index: int = -1, iteration: int | None = None) -> TaskResult:
        """In a loop, by default that of the last iteration. Raises `CoordinatorError` if there is none."""
        instances = [task for task in self.tasks if task.task_id == task_id]
        if instances:
            last_iteration = instances[-1].iteration
            instances = [task for task in instances if task.iteration == (iteration or last_iteration)]
            if not instances:
                raise CoordinatorError([no_such_iteration(task_id, iteration, last_iteration)])
        for task in instances:
            if task.map_index == map_index:
                return task
        if instances:
            last = instances[-1].map_index
            message = f"`{task_id}` has no instance with the map index {map_index}"
            hint: str | None = f"its indexes are 0 to {last}" if last >= 0 else "it was not mapped"
        else:
            known = sorted({task.task_id for task in self.tasks})
            message = f"the run has no task `{task_id}`"
            hint = did_you_mean(task_id, known) or f"its tasks are {listed(known)}"
        raise CoordinatorError([Diagnostic(Code.UNKNOWN_TASK, message, hint=hint, dag_id=self.dag_id)])


@dataclass(frozen=True)
class BackfillDate:
    logical_date: str
    action: str
    """`run`, `resume`, or `skip` if it had succeeded already."""
    run_id: str


@dataclass(frozen=True)
class BackfillResult:
    """A backfill that has ended, or the plan of one."""

    dag_id: str
    state: str
    interrupted: bool
    dates: list[BackfillDate]
    runs: list[RunResult]
    """Every run that it made or resumed, those of other Dags too."""
    diagnostics: list[Diagnostic]


def no_such_iteration(task_id: str, wanted: int | None, last: int | None) -> Diagnostic:
    hint = f"its iterations are 1 to {last}" if last else "it is not in a loop"
    return Diagnostic(Code.UNKNOWN_TASK, f"`{task_id}` has no iteration {wanted} in that run", hint=hint)


def task_result(
    instance: TaskInstance, read_xcoms: Callable[[], Mapping[str, bytes]], read_try: Callable[[], ShownTry | None]
) -> TaskResult:
    return TaskResult(
        instance.task_id,
        instance.map_index,
        instance.state and instance.state.value,
        instance.try_number,
        instance.error,
        instance.traceback,
        instance.started,
        instance.ended,
        instance.was_interrupted,
        instance.iteration or None,
        read_xcoms,
        read_try,
    )


def run_result(record: RunRecord, instances: Sequence[TaskInstance]) -> RunResult:
    run, held = record.run, record.small_xcoms(_MOST_BYTES_HELD)

    def read_xcoms(owner: InstanceKey) -> dict[str, bytes]:
        texts = held.get(owner, {})
        if None in texts.values():
            with _opened_again(record) as again:
                texts = dict(again.xcoms_of(owner))
        return {key: with_local_paths(text, record.home) for key, text in texts.items() if text}

    @cache
    def tries() -> dict[tuple[InstanceKey, int], ShownTry]:
        with _opened_again(record) as again:
            return {(each.key, each.number): ShownTry(each.rendered, each.arguments) for each in again.tries()}

    def read_try(owner: InstanceKey, number: int) -> ShownTry | None:
        return tries().get((owner, number))

    tasks = [
        task_result(each, partial(read_xcoms, each.key), partial(read_try, each.key, each.try_number))
        for each in instances
    ]
    triggered_by = f"{run.cause.dag_id}/{run.cause.run_id}" if run.cause else None
    return RunResult(
        run.dag_id,
        run.run_id,
        run.state.value,
        run.interrupted,
        tasks,
        diagnostics=[],
        logical_date=run.logical_date or None,
        run_type=run.run_type,
        triggered_by=triggered_by,
        fakes=sorted(run.fakes),
    )


def with_local_paths(text: bytes, home: Path) -> bytes:
    return payload.with_files(text, lambda file: msgspec.structs.replace(file, location=str(home / file.location)))


def presented(diagnostics: Sequence[Diagnostic], masker: Masker, directory: Path) -> list[Diagnostic]:
    """As a user should get them: in order, with no secrets, and with paths that start from `directory`."""
    prefix = re.compile(rf"(?<![\w./-]){re.escape(str(directory))}/(?!/)")

    def clean(text: str) -> str:
        return prefix.sub("", masker.mask(text))

    def place(location: Location) -> Location:
        return replace(location, file=prefix.sub("", location.file))

    def present(diagnostic: Diagnostic) -> Diagnostic:
        fix = diagnostic.fix
        return replace(
            diagnostic,
            message=clean(diagnostic.message),
            location=diagnostic.location and place(diagnostic.location),
            hint=diagnostic.hint and clean(diagnostic.hint),
            notes=tuple(map(clean, diagnostic.notes)),
            related=tuple(replace(related, location=place(related.location)) for related in diagnostic.related),
            fix=replace(fix, location=place(fix.location)) if fix and masker.mask(fix.old) == fix.old else None,
        )

    return list(map(present, in_order(diagnostics)))


@contextlib.contextmanager
def _opened_again(record: RunRecord) -> Iterator[RunRecord]:
    try:
        with RunStore(record.home) as store:
            yield store.record(store.find(f"{record.run.dag_id}/{record.run.run_id}"))
    except DiagnosticError as error:
        raise CoordinatorError([error.diagnostic]) from None
