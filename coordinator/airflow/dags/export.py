"""Turns an Airflow Dag into the neutral graph."""

import functools
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from airflow.sdk import DAG
from msgspec.structs import replace

from coordinator.airflow.compat import definitions, inspection
from coordinator.airflow.compat.releases import release
from coordinator.airflow.compat.stubs import is_stub
from coordinator.airflow.dags.call_sites import region_of, site_of
from coordinator.airflow.dags.export_values import axes_of, keyed_outputs, value_of
from coordinator.airflow.dags.task_view import RETURN_THE_FUNCTIONS_RESULT
from coordinator.model.contract import Parameter, Signature, without_keywords
from coordinator.model.dag import Argument, Dag, Kind, Output, Task, TaskGroup, TaskLoop, Unsendable, Value, scheduling
from coordinator.model.diagnostics import Location
from handler_sdk._extension import TypedFunction

_EVENTS = ("execute", "success", "failure", "retry", "skipped")
_WITHOUT_INTERVALS = {"NullTimetable", "OnceTimetable", "AssetTriggeredTimetable", "CronTriggerTimetable"}


def export_dag(dag: DAG) -> Dag:
    """Locations are exact if `record_call_sites` was called before the Dag's file was imported."""
    location = site_of(dag) or Location(dag.fileloc)
    has_setups = any(task.is_setup for task in dag.tasks)
    tasks, groups, loops = {}, {}, {}
    for task in dag.tasks:
        exported = _export_task(task, site_of(task) or location)
        tasks[task.task_id] = _with_setups(exported, task) if has_setups else exported
        if (group := task.get_closest_mapped_task_group()) and group.group_id not in groups:
            groups[str(group.group_id)] = axes_of(group, task)
        if loop := release.loop_of(task):
            loops[loop.group_id] = TaskLoop(loop.max_iterations, loop.gate_task_id)
    params = {name: dag.params.get_param(name) for name in dag.params}
    is_instant = type(dag.timetable).__name__ in _WITHOUT_INTERVALS and not getattr(dag.timetable, "interval", None)
    return Dag(
        dag.dag_id,
        location,
        tasks,
        groups,
        tuple(_task_groups(dag)),
        params=_values(dag.params),
        param_schemas={name: p.schema for name, p in params.items() if p.schema or p.value is definitions.NOTSET},
        max_active_tasks=dag.max_active_tasks,
        timeout=dag.dagrun_timeout.total_seconds() if dag.dagrun_timeout else None,
        fail_fast=dag.fail_fast,
        callbacks=_callbacks(dag),
        has_intervals=not is_instant,
        loops=loops,
    )


def _task_groups(dag: DAG) -> Iterator[TaskGroup]:
    for group in dag.task_group.get_task_group_dict().values():
        if group.group_id and group.parent_group:
            task_ids = tuple(child for child in group.children if child in dag.task_dict)
            yield TaskGroup(group.group_id, str(group.label), group.parent_group.group_id, task_ids)


def _export_task(task: Any, location: Location) -> Task:
    is_mapped = isinstance(task, definitions.MappedOperator)
    given = task.partial_kwargs if is_mapped else vars(task)

    def option(name: str) -> Any:
        return getattr(task, name, given.get(name))

    function = option("python_callable")
    declared = _signature(function, is_stub(task)) if inspect.isfunction(function) else None
    if declared and task.operator_name not in RETURN_THE_FUNCTIONS_RESULT:
        declared = replace(declared, returns=True)
    arguments = _arguments(task, function, option("op_args"), option("op_kwargs")) if declared else ()
    group, loop = task.get_closest_mapped_task_group(), release.loop_of(task)
    kind = _kind(task)
    templated = [option(name) for name in task.template_fields] if kind is not Kind.STUB else []
    keyed = keyed_outputs([templated, definitions.expansion_of(task) if is_mapped and templated else None])
    return Task(
        task.task_id,
        kind,
        location,
        upstream=tuple(sorted(task.upstream_task_ids)),
        arguments={name: Argument(source, location, location) for name, source in arguments},
        declared=declared,
        keyed_reads=tuple((Output(read.operator.task_id, read.key), _key_site(read) or location) for read in keyed),
        axes=axes_of(task, task) if is_mapped else (),
        mapped_group=group.group_id if group else None,
        callbacks=_callbacks(task),
        params=_values(task.params),
        is_setup=task.is_setup,
        is_teardown=task.is_teardown,
        counts_for_run=not task.is_teardown or task.on_failure_fail_dagrun,
        operator=task.operator_name,
        loop=loop.group_id if loop else None,
        group_view=release.group_view(task) if group else "own index",
        **scheduling(option),
    )


def _key_site(read: Any) -> Location | None:
    region = region_of(read)
    return region.quoted(read.key).location if region else None


def _kind(task: Any) -> Kind:
    if is_stub(task):
        return Kind.STUB
    has_effects = _callbacks(task) or task.outlets or task.inlets
    return Kind.EMPTY if task.inherits_from_empty_operator and not has_effects else Kind.OPERATOR


def _arguments(task: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Iterator[tuple[str, Value]]:
    """A classic operator may be given a template or a task's result in place of either collection."""
    parameters = inspect.signature(function).parameters.values()
    positional = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if isinstance(args, list | tuple):
        yield from ((name, value_of(value, task)) for name, value in zip(positional, args, strict=False))
        for rest in (p for p in parameters if p.kind is p.VAR_POSITIONAL and len(args) > len(positional)):
            yield rest.name, Unsendable(f"passed through `*{rest.name}`, so it has no name to bind by")
    if isinstance(kwargs, Mapping):
        yield from ((name, value_of(value, task)) for name, value in kwargs.items())


@functools.cache
def _signature(function: Callable[..., Any], of_stub: bool) -> Signature:
    described = TypedFunction.describe_task(function, is_stub=of_stub)
    parameters = {
        p["name"]: Parameter(
            p["name"],
            json.loads(p["schema"] or "true"),
            p["required"],
            p["default_value"].decode() if "default_value" in p else None,
        )
        for p in described["parameters"]
    }
    returns = json.loads(described["returns"] or "true")
    if not release.rounds_decimals and b"x-rounded" in described["returns"]:
        returns = without_keywords(returns, lambda keyword, _: keyword == "x-rounded")
    return Signature(described["name"], parameters, returns)


def _with_setups(exported: Task, task: Any) -> Task:
    if not task.is_teardown:
        setups = {setup.task_id for setup in task.get_upstreams_only_setups()}
        return replace(exported, indirect_setups=tuple(sorted(setups - task.upstream_task_ids)))
    covered = {
        task_id
        for setup in task.upstream_list
        if setup.is_setup
        for task_id in setup.get_flat_relative_ids(upstream=False)
    }
    indirect = task.get_flat_relative_ids(upstream=True) - task.upstream_task_ids
    return replace(exported, teardown_scope=tuple(sorted(indirect & covered)))


def _callbacks(owner: Any) -> frozenset[str]:
    return frozenset(event for event in _EVENTS if getattr(owner, f"on_{event}_callback", None))


def _values(params: Any) -> dict[str, Any]:
    """The defaults, as plain data, since a class of the user's cannot be loaded outside this host."""
    values = inspection.plain_params(params)
    return dict(json.loads(json.dumps({n: v for n, v in values.items() if v is not definitions.NOTSET}, default=str)))
