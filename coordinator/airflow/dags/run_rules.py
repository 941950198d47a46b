"""Exports what a Dag says about dates, assets and its other runs."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import airflow.sdk
from airflow.sdk import DAG, AssetAlias, AssetAll, AssetAny
from msgspec.structs import replace

from coordinator.airflow.compat import definitions, inspection
from coordinator.airflow.compat.stubs import is_stub
from coordinator.model.assets import Asset, AssetCondition
from coordinator.model.run_rules import RunRules, TaskRules, task_rules


def export_rules(dag: DAG) -> RunRules:
    tasks = {task.task_id: _task_rules(task, dag) for task in dag.tasks}
    awaited = inspection.asset_condition(dag)
    mentioned = [awaited, *(asset for task in dag.tasks for asset in (*task.inlets, *task.outlets))]
    return RunRules(
        {task_id: rules for task_id, rules in tasks.items() if rules != TaskRules()},
        dag.max_active_runs,
        bool(dag.catchup),
        _condition(awaited),
        tuple({(asset.name, asset.uri): asset for asset in assets_in(mentioned)}.values()),
    )


def assets_in(values: Iterable[Any]) -> Iterator[Asset]:
    """The assets that are defined among inlets, outlets and conditions. A reference or an alias defines none."""
    for value in values:
        if isinstance(value, AssetAll | AssetAny):
            yield from assets_in(value.objects)
        elif isinstance(value, airflow.sdk.Asset):
            yield Asset(value.name, value.uri, value.group, json.loads(json.dumps(value.extra, default=str)))


def _task_rules(task: Any, dag: DAG) -> TaskRules:
    rules = task_rules(lambda name: getattr(task, name, None), lambda name: getattr(dag, name))
    needs_task_runner = is_stub(task) and bool(
        definitions.has_hooks(task) or task.outlets or task.map_index_template or getattr(task, "retry_policy", None)
    )
    return replace(rules, outlets=tuple(assets_in(task.outlets)), needs_task_runner=needs_task_runner)


def _condition(value: Any) -> AssetCondition | None:
    if isinstance(value, AssetAll | AssetAny):
        parts = tuple(filter(None, map(_condition, value.objects)))
        return AssetCondition("all" if isinstance(value, AssetAll) else "any", parts=parts)
    if isinstance(value, AssetAlias):
        return AssetCondition("alias", value.name)
    if isinstance(value, airflow.sdk.Asset | definitions.AssetRef):
        return AssetCondition("asset", getattr(value, "name", None), getattr(value, "uri", None))
    return None
