"""Renders a Dag's tasks for one run that a user has asked about."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from airflow.sdk import DAG

from coordinator.airflow.compat import definitions
from coordinator.airflow.dags.fields import returned_commands
from coordinator.airflow.dags.functions import function_of
from coordinator.airflow.dags.regions import Region
from coordinator.airflow.dags.task_view import TaskView
from coordinator.airflow.preview.context import Situation
from coordinator.airflow.preview.problems import message_of
from coordinator.airflow.preview.renderer import Renderer, Rendering
from coordinator.airflow.preview.tasks import RETURNED, expansion_to_render, fields_of, languages_of, row_of_stand_ins
from coordinator.airflow.preview.values import masker
from coordinator.hosts.airflow_messages import RenderTasks
from coordinator.model.diagnostics import Location
from coordinator.model.preview import RenderedTask


def render_tasks(dag: DAG, job: RenderTasks) -> list[RenderedTask]:
    situation = Situation(job.run, job.run_id, job.conf or {}, job.xcoms, is_asked=True)
    with Renderer(dag, calls_users_code=True) as renderer:
        views = (TaskView(dag.task_dict[task_id], Region(Location(dag.fileloc), 0)) for task_id in job.task_ids)
        return [each for view in views for each in _instances(renderer, view, situation, job)]


def _instances(renderer: Renderer, view: TaskView, situation: Situation, job: RenderTasks) -> Iterator[RenderedTask]:
    task = view.task
    rows = _rows(definitions.expansion_of(task), situation, job.most_instances) if view.is_mapped else None
    unknown = row_of_stand_ins(task) if view.is_mapped else None
    more = {"expand": expansion_to_render(view)} if view.is_mapped and not rows else {}
    if commands := returned_commands(view, function_of(view)):
        more[RETURNED] = [command.value for command in commands]
    for index, row in enumerate(rows) if rows else [(None, unknown)]:
        rendering = renderer.render(task, situation, row, index, more)
        if rendering.failures and job.conf is None:
            # It may be a Dag that is always given a conf.
            opened = renderer.render(
                task, replace(situation, conf=None, open_params=_to_be_given(task)), row, index, more
            )
            rendering = opened if len(opened.failures) < len(rendering.failures) else rendering
        yield _described(view, -1 if index is None else index, rendering)


def _to_be_given(task: Any) -> frozenset[str]:
    """The params whose default is nothing, in a Dag that only triggers start."""
    if type(task.dag.timetable).__name__ != "NullTimetable":
        return frozenset()
    return frozenset(name for name in task.dag.params if task.dag.params.get_param(name).value in (None, "", [], {}))


def _described(view: TaskView, map_index: int, rendering: Rendering) -> RenderedTask:
    fields = fields_of(view, rendering, None)
    errors = {field: masker().mask(message_of(failure)) for field, failure in reversed(rendering.failures)}
    stopped = masker().mask(rendering.stopped)
    if rendering.met_limit:
        errors[rendering.met_limit], stopped = stopped, ""
    return RenderedTask(
        view.task.task_id, map_index, view.task.operator_name, fields, languages_of(view, fields), errors, stopped
    )


def _rows(expansion: Any, situation: Situation, most: int) -> list[Mapping[str, Any]] | None:
    """The arguments of each instance, in Airflow's order. None unless they are all known."""
    if not isinstance(expansion, Mapping):
        rows = _items(expansion, situation)
        if rows is None or isinstance(expansion, list | tuple):
            return list(rows[:most]) if rows and all(isinstance(row, Mapping) for row in rows) else None
        pulled = [row.value for row in rows[:most]]
        is_known = all(isinstance(row, Mapping) for row in pulled)
        return (
            [{name: definitions.LiteralValue(value) for name, value in row.items()} for row in pulled]
            if is_known
            else None
        )
    axes = [_items(values, situation) for values in expansion.values()]
    if any(axis is None for axis in axes):
        return None
    combinations = itertools.islice(itertools.product(*(axis or () for axis in axes)), most)
    return [dict(zip(expansion, combination, strict=True)) for combination in combinations]


def _items(values: Any, situation: Situation) -> Sequence[Any] | None:
    """What comes from an XCom is not rendered."""
    if isinstance(values, definitions.PlainXComArg):
        pulled = situation.xcom(values.operator.task_id, values.key)
        items = _items(pulled, situation)
        return None if items is None else list(map(definitions.LiteralValue, items))
    if isinstance(values, Mapping):
        return list(values.items())
    return values if isinstance(values, list | tuple) else None
