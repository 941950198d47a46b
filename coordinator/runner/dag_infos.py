"""The read-only view of a project's Dags that `Project.dags` gives."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from types import MappingProxyType
from typing import Any, Literal

from coordinator.model.dag import Dag, Task
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.masking import SensitiveNames
from coordinator.model.preview import Preview
from coordinator.model.whole_preview import preview_of
from coordinator.model.wording import did_you_mean, listed
from coordinator.runner.results import CoordinatorError


@dataclass(frozen=True)
class TaskInfo:
    """A task as its Dag declares it, after `default_args` and the cluster policies."""

    task_id: str
    kind: Literal["stub", "operator", "empty"]
    operator: str
    """The name of its class, or of its decorator, such as `@task`."""
    upstream: frozenset[str]
    downstream: frozenset[str]
    is_mapped: bool
    owner: str
    retries: int
    retry_delay: timedelta
    execution_timeout: timedelta | None
    trigger_rule: str
    pool: str
    queue: str
    callbacks: frozenset[str]
    """The events, such as "failure", for which it has a callback."""
    options: Mapping[str, Any] = field(repr=False, hash=False)
    """As JSON, each argument that any task may have, where that is not the default."""
    arguments: Mapping[str, Any] = field(repr=False, hash=False)
    """As JSON, those of its operator or its function. Templates are rendered for a sample date."""


@dataclass(frozen=True)
class DagInfo:
    """A Dag that has loaded. Its values are masked as in any output."""

    dag_id: str
    file: str
    schedule: str | None
    start_date: datetime | None
    end_date: datetime | None
    catchup: bool
    owners: frozenset[str]
    tags: frozenset[str]
    callbacks: frozenset[str]
    params: Mapping[str, Any] = field(repr=False, hash=False)
    settings: Mapping[str, Any] = field(repr=False, hash=False)
    """As JSON, its other arguments that have a value, such as `max_active_runs`."""
    tasks: tuple[TaskInfo, ...] = field(repr=False)

    def task(self, task_id: str) -> TaskInfo:
        """Raises `CoordinatorError` if the Dag has no such task."""
        if found := next((task for task in self.tasks if task.task_id == task_id), None):
            return found
        known = [task.task_id for task in self.tasks]
        hint = did_you_mean(task_id, known) or f"its tasks are {listed(known)}"
        message = f"Dag `{self.dag_id}` has no task `{task_id}`"
        raise CoordinatorError([Diagnostic(Code.UNKNOWN_TASK, message, hint=hint, dag_id=self.dag_id)])


class DagInfos(Mapping[str, DagInfo]):
    """While there are `errors`, which may hide a Dag, going through all of them raises: a rule would skip that one."""

    def __init__(
        self, dags: Mapping[str, Dag], errors: list[Diagnostic], directory: str, names: SensitiveNames
    ) -> None:
        self._names = names
        self._dags = dags
        self._errors = errors
        self._directory = directory

    def __getitem__(self, dag_id: str) -> DagInfo:
        if dag_id not in self._dags:
            raise KeyError("\n".join([str(dag_id), *map(str, self._errors)]) if self._errors else dag_id)
        return _dag_info(self._dags[dag_id], self._directory, self._names)

    def __iter__(self) -> Iterator[str]:
        if self._errors:
            raise CoordinatorError(self._errors)
        return iter(sorted(self._dags))

    def __len__(self) -> int:
        return len(self._dags)

    def __repr__(self) -> str:
        return f"<the Dags {sorted(self._dags)}>"


def _dag_info(dag: Dag, directory: str, names: SensitiveNames) -> DagInfo:
    preview = preview_of(dag, names)
    schedule = preview.schedule.as_of(datetime.now(UTC))
    texts = {name: dag.options[name] for name in ("description", "doc_md") if name in dag.options} | dag.facts.texts
    downstream: dict[str, set[str]] = {task_id: set() for task_id in dag.tasks}
    for task in dag.tasks.values():
        for other in task.upstream:
            downstream[other].add(task.task_id)
    return DagInfo(
        dag.dag_id,
        dag.location.file.removeprefix(f"{directory}/"),
        None if schedule.kind == "none" and not schedule.assets else str(schedule),
        schedule.start_date,
        schedule.end_date,
        schedule.catchup,
        frozenset(preview.owners),
        frozenset(preview.tags),
        dag.callbacks,
        _read_only(names.redact(dag.params)),
        _read_only({**preview.settings, **texts}),
        tuple(_task_info(task, dag, preview, frozenset(downstream[i])) for i, task in dag.tasks.items()),
    )


def _task_info(task: Task, dag: Dag, whole: Preview, downstream: frozenset[str]) -> TaskInfo:
    preview = whole.tasks[task.task_id]
    classes = dag.facts.operator_classes.get(task.task_id)
    operator = task.operator or preview.operator
    return TaskInfo(
        task.task_id,
        task.kind.value,
        classes[0].rpartition(".")[2] if task.call and classes else operator,
        frozenset(task.upstream),
        downstream,
        task.is_mapped,
        str(preview.options.get("owner") or whole.defaults.get("owner") or next(iter(whole.owners), "airflow")),
        task.retries.count,
        timedelta(seconds=task.retries.delay),
        None if task.execution_timeout is None else timedelta(seconds=task.execution_timeout),
        task.trigger_rule,
        task.pool,
        task.queue or "default",
        task.callbacks,
        _read_only(preview.options),
        _read_only(preview.arguments | preview.fields),
    )


def _read_only(values: dict[str, Any]) -> Mapping[str, Any]:
    return MappingProxyType(deepcopy(values))
