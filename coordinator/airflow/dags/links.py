"""Gathers what ties a Dag to others: triggers, sensors and assets."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from types import FunctionType
from typing import Any

from airflow.sdk import Asset
from msgspec.structs import replace

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags.functions import sources
from coordinator.airflow.dags.regions import Region
from coordinator.airflow.dags.task_view import TaskView
from coordinator.model.facts import AssetMention, DagLink, Mention
from coordinator.readers.python.overrides import leaves_dates_alone

MarkedDates = tuple[tuple[datetime, datetime], ...]


def link_of(view: TaskView, marked_dates: Callable[[TaskView], MarkedDates]) -> DagLink | None:
    if view.is_a("TriggerDagRunOperator"):
        return next(
            (DagLink(dag_id, conf=_conf(view), is_trigger=True) for dag_id in _ids(view, "trigger_dag_id")), None
        )
    if view.is_a("ExternalTaskSensor", "ExternalTaskMarker"):
        task_ids = _ids(view, "external_task_id") or _ids(view, "external_task_ids")
        group_ids = _ids(view, "external_task_group_id")
        for dag_id in _ids(view, "external_dag_id"):
            return _with_dates(DagLink(dag_id, task_ids, group_ids), view, marked_dates)
    return None


def _with_dates(link: DagLink, view: TaskView, marked_dates: Callable[[TaskView], MarkedDates]) -> DagLink:
    """A class of the user's may choose its dates in a way of its own."""
    if view.is_a("ExternalTaskMarker"):
        return link if view.is_mapped or view.own_methods else replace(link, marked_dates=marked_dates(view))
    if view.is_mapped or not all(_leaves_dates_alone(view, name, method) for name, method in view.own_methods):
        return link
    delta = view.option("execution_delta") or timedelta()
    if view.option("execution_date_fn") or not isinstance(delta, timedelta):
        return link
    return replace(link, offset=delta.total_seconds(), offset_place=view.region_of("execution_delta").start)


def _leaves_dates_alone(view: TaskView, name: str, method: FunctionType) -> bool:
    code = inspect.unwrap(method).__code__
    is_override = any(name in vars(base) for base in view.operator.__mro__ if base.__module__.startswith("airflow."))
    if is_override and name not in ("execute", "poke"):
        return False
    found = sources.functions_at(code.co_filename, code.co_firstlineno)
    return len(found) == 1 and leaves_dates_alone(found[0], is_override=is_override)


def assets_among(values: Iterable[Any], region: Region) -> Iterator[AssetMention]:
    for value in values:
        if isinstance(value, Asset | inspection.AssetRef):
            identifiers = tuple(filter(None, (getattr(value, "name", None), getattr(value, "uri", None))))
            yield AssetMention(region.quoted(identifiers[0]), identifiers)


def _ids(view: TaskView, name: str) -> tuple[Mention, ...]:
    value = view.option(name)
    values = value if isinstance(value, list | tuple | set) else [value]
    return tuple(view.region_of(name).quoted(id_) for id_ in values if isinstance(id_, str) and _is_fixed(id_))


def _conf(view: TaskView) -> tuple[tuple[Mention, Any], ...] | None:
    conf = view.option("conf") or {}
    if not isinstance(conf, Mapping) or any(row is None or "conf" in row for row in view.expansions()):
        return None
    return tuple((view.region_of("conf").quoted(str(key)), _known_value(value)) for key, value in conf.items())


def _known_value(value: Any) -> Any:
    try:
        text = json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return None
    return json.loads(text) if _is_fixed(text) else None


def _is_fixed(text: str) -> bool:
    return "{{" not in text and "{%" not in text
