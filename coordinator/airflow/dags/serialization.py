"""Finds out whether Airflow can store a Dag.

Airflow's own serialiser has the last word. Importing it loads the database's models, which adds a quarter to a cold
check, so it is asked only about a Dag that has one of the things that it may refuse.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from airflow.sdk import DAG, BaseOperator

from coordinator.airflow.compat import definitions, inspection
from coordinator.airflow.compat.releases import release
from coordinator.airflow.dags.regions import Region
from coordinator.model.facts import Mention
from coordinator.model.wording import clipped

_CLASSES: dict[str, type | tuple[type, ...]] = {"string": str, "boolean": bool, "number": (int, float)}
_WEIGHT_RULES = ("absolute", "downstream", "upstream")


def serialization_error(dag: DAG, region: Region) -> Mention | None:
    """`region` holds the Dag's arguments."""
    if not any(_unusual_parts(dag)):
        return None
    try:
        inspection.serialize(dag)
    except Exception as error:
        cause = str(getattr(error, "message", error)).removeprefix(f"Failed to serialize DAG {dag.dag_id!r}: ")
        schedule = region.inside(r"\bschedule\b", len("schedule")) if "timetable" in cause.lower() else None
        return Mention(clipped(re.sub(r"\s+", " ", cause), 400), schedule or region.location)
    return None


def _unusual_parts(dag: DAG) -> Iterator[bool]:
    yield _has_own_class(dag.timetable) or bool(release.deadline_of(dag))
    yield not type(dag.timezone).__module__.startswith("pendulum.")
    yield any(getattr(asset, "watchers", None) for asset in inspection.awaited_assets(dag))
    yield not isinstance(dag.access_control or {}, dict) or not _is_json([list(dag.tags), dag.owner_links])
    yield not _is_json(inspection.plain_params(dag.params))
    yield any(not isinstance(edge.get("label"), str) for edges in dag.edge_info.values() for edge in edges.values())
    yield _has_wrong_type(dag, "dag")
    yield any(_has_wrong_type(group, "task_group") for group in dag.task_group_dict.values())
    not_templatable = set(inspection.parameters_of(BaseOperator)) - {"email"}
    for task in dag.tasks:
        yield not not_templatable.isdisjoint(task.template_fields) or bool(task.start_from_trigger)
        yield not _is_built_in_rule(task.weight_rule) or not _is_json(inspection.plain_params(task.params))


def _has_own_class(part: Any) -> bool:
    """A timetable may hold another, or a mapper of partitions. Only a plug-in can make such a class known."""
    if not type(part).__module__.startswith("airflow."):
        return True
    inner = getattr(part, "timetable", None)
    return "Partition" in type(part).__name__ or (inner is not None and _has_own_class(inner))


def _has_wrong_type(owner: Any, kind: str) -> bool:
    for name, json_type in inspection.stored_types(kind).items():
        value = getattr(owner, name, None)
        if value is not None and json_type in _CLASSES and not isinstance(value, _CLASSES[json_type]):
            return True
    return False


def _is_built_in_rule(rule: Any) -> bool:
    return rule in _WEIGHT_RULES or (not isinstance(rule, str) and type(rule).__module__.startswith("airflow."))


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value, default=_unless_not_set)
    except (TypeError, ValueError):
        return False
    return True


def _unless_not_set(value: Any) -> None:
    if value is not definitions.NOTSET:
        raise TypeError
