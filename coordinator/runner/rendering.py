"""Renders tasks for a run that is not made."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from coordinator.hosts import airflow_messages
from coordinator.model.dag import Dag, Kind, Output, Task
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.masking import Masker
from coordinator.model.preview import RenderedTask
from coordinator.model.run import InstanceKey
from coordinator.model.schedule import ScheduledRun
from coordinator.model.whole_preview import preview_of, schedule_of
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.environment import masker_for
from coordinator.runner.command import learn_secrets
from coordinator.runner.dag_questions import DagQuestions
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.timetables import coming_runs, manual_run, scheduled_run
from coordinator.workspace.checked import CheckedDag
from coordinator.workspace.workspace import Workspace

if TYPE_CHECKING:
    from coordinator.hosts.in_process.host import InProcessHosts

_LARGEST_XCOM = 1 << 20
"""A larger one stays a stand-in."""
_XComs = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class RenderRequest:
    task_id: str | None = None
    logical_date: datetime | None = None
    conf: dict[str, Any] | None = None
    earlier: RunRecord | None = None
    """The run whose dates, conf and XComs to use."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables and connections that win over the project's."""
    scheduled: bool = False
    """True for the schedule's own run with `logical_date`, in place of a manual one."""


@dataclass(frozen=True)
class RenderResult:
    """A Dag's tasks as they would be rendered for one run. The dates are None for a run that assets start."""

    dag_id: str
    run_type: str
    """As Airflow names it, such as `manual` or `scheduled`."""
    logical_date: str | None
    data_interval: tuple[str, str] | None
    tasks: list[RenderedTask]
    diagnostics: list[Diagnostic]
    """One for each field or task that could not be rendered."""

    def task(self, task_id: str, map_index: int | None = None) -> RenderedTask:
        """By default its first instance. Raises KeyError if there is none."""
        for task in self.tasks:
            if task.task_id == task_id and map_index in (None, task.map_index):
                return task
        raise KeyError(task_id)


def render_dags(
    workspace: Workspace, dags: Sequence[CheckedDag], request: RenderRequest, in_process: "InProcessHosts | None"
) -> list[RenderResult]:
    config = workspace.config
    masker = masker_for({**config.variables, **request.environment})
    masker.add_named("", request.conf)
    for secret in request.earlier.secrets() if request.earlier else ():
        masker.add(json.loads(b'"%s"' % secret))
    results = []
    with DagQuestions(workspace, dags, in_process, request.environment) as hosts:
        for checked in dags:
            learn_secrets(checked, masker)
            results.append(_render(checked, request, hosts, masker, config.limits.max_map_length))
    return results


def _render(
    checked: CheckedDag, request: RenderRequest, hosts: DagQuestions, masker: Masker, most: int
) -> RenderResult:
    dag, earlier = checked.dag, request.earlier
    tasks = _wanted(dag, request.task_id)
    run_type, run, run_id = _run_for(checked, request, hosts)
    xcoms = _xcoms(earlier, dag) if earlier else {}
    conf = earlier.run.conf | (request.conf or {}) if earlier else request.conf
    by_task: dict[str, list[RenderedTask]] = {task.task_id: [] for task in tasks}
    if operators := [task.task_id for task in tasks if task.kind is Kind.OPERATOR and (task.call or checked.loaded_by)]:
        job = airflow_messages.RenderTasks(operators, run, run_id, conf, xcoms, dict(request.environment), most)
        for rendered in hosts.ask(checked, job, list[RenderedTask]):
            by_task[rendered.task_id].append(rendered)
    previews = preview_of(dag, masker.names).tasks
    for task in (task for task in tasks if task.task_id not in operators):
        pulled = {name: each.source for name, each in task.arguments.items() if isinstance(each.source, Output)}
        known = {name: xcoms[o.task_id][o.key] for name, o in pulled.items() if o.key in xcoms.get(o.task_id, ())}
        preview = previews[task.task_id]
        by_task[task.task_id] = [
            RenderedTask(task.task_id, -1, preview.operator, preview.fields | masker.names.redact(known))
        ]
    instances = [_masked(each, masker) for found in by_task.values() for each in found]
    failures = [diagnostic for each in instances for diagnostic in _diagnostics(each, dag)]
    interval = (run.data_interval[0].isoformat(), run.data_interval[1].isoformat()) if run else None
    date = run.logical_date.isoformat() if run else None
    return RenderResult(dag.dag_id, run_type, date, interval, instances, failures)


def _diagnostics(task: RenderedTask, dag: Dag) -> Iterator[Diagnostic]:
    found = [
        (Code("template-fails"), f"`{name}` of `{task.task_id}` cannot be rendered: {error}")
        for name, error in task.errors.items()
    ]
    if task.unrendered:
        found.append((Code.INCOMPLETE_CHECK, f"`{task.task_id}` is not all rendered, since {task.unrendered}"))
    for code, message in found:
        yield Diagnostic(code, message, dag.tasks[task.task_id].location, None, dag.dag_id, task.task_id)


def _wanted(dag: Dag, task_id: str | None) -> list[Task]:
    if task_id is None:
        return list(dag.tasks.values())
    if task_id not in dag.tasks:
        hint = did_you_mean(task_id, dag.tasks) or f"its tasks are {listed(sorted(dag.tasks))}"
        raise DiagnosticError(Code.UNKNOWN_TASK, f"Dag `{dag.dag_id}` has no task `{task_id}`", hint=hint)
    return [dag.tasks[task_id]]


def _run_for(
    checked: CheckedDag, request: RenderRequest, hosts: DagQuestions
) -> tuple[str, ScheduledRun | None, str | None]:
    """With its id, if that is known."""
    date, now = request.logical_date, datetime.now(UTC).replace(microsecond=0)
    if request.scheduled and not date:
        raise DiagnosticError(Code.USAGE, "a scheduled run is chosen by its logical date, and none was given")
    if request.earlier and not date:
        run = request.earlier.run
        if not run.logical_date:
            return run.run_type, None, run.run_id
        dates = (run.logical_date, run.run_after or run.logical_date, *run.data_interval)
        logical_date, run_after, start, end = map(datetime.fromisoformat, dates)
        return run.run_type, ScheduledRun(logical_date, run_after, (start, end)), run.run_id
    if date:
        runs = [scheduled_run(checked, hosts, date)] if request.scheduled else []
    elif schedule_of(checked.dag).is_only_by_assets:
        return "asset_triggered", None, None
    else:
        runs = coming_runs(checked, hosts, now, 1)
    if runs:
        return "scheduled", runs[0], f"scheduled__{runs[0].run_after.isoformat()}"
    return "manual", manual_run(checked, hosts, date or now), None


def _xcoms(earlier: RunRecord, dag: Dag) -> _XComs:
    """By task and key, without their secrets. Those of a mapped task are lists, and a loop's are its last."""
    found: _XComs = {}
    for owner, texts in sorted(earlier.small_xcoms(_LARGEST_XCOM).items(), key=lambda item: _order(item[0])):
        values = found.setdefault(owner.task_id, {})
        for key, text in texts.items():
            # A tagged value is a class of Airflow's or of the user's, which only a run makes of it.
            if text is not None and b'"__classname__"' not in text:
                value = json.loads(text)
                is_later = owner.map_index > 0 and key in values
                values[key] = value if owner.map_index < 0 else [*(values[key] if is_later else ()), value]
    return {task_id: values for task_id, values in found.items() if task_id in dag.tasks}


def _order(owner: InstanceKey) -> tuple[int, int]:
    return owner.iteration, owner.map_index


def _masked(task: RenderedTask, masker: Masker) -> RenderedTask:
    def mask(value: Any) -> Any:
        if isinstance(value, dict):
            return {masker.mask(key): mask(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(mask, value))
        return masker.names.redact_inline(masker.mask(value)) if isinstance(value, str) else value

    return replace(task, fields=mask(task.fields), errors=mask(task.errors), unrendered=mask(task.unrendered))
