"""Gathers what ties a Dag to others: triggers, sensors and assets."""

import functools
import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from types import FunctionType
from typing import Any

from airflow.sdk import Asset, AssetAlias
from msgspec.structs import replace

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags.functions import sources
from coordinator.airflow.dags.regions import Region
from coordinator.airflow.dags.task_view import TaskView
from coordinator.model.facts import AssetMention, DagLink, Mention
from coordinator.model.preview import OPENING
from coordinator.readers.config.environment import sensitive_names
from coordinator.readers.python.overrides import leaves_dates_alone

MarkedDates = tuple[tuple[datetime, datetime], ...]
_NAMING = {"trigger_dag_id", "external_dag_id", "external_task_id", "external_task_ids", "external_task_group_id"}


def links_of(
    view: TaskView, rendered: Mapping[str, Any], marked_dates: Callable[[TaskView], MarkedDates]
) -> Iterator[DagLink]:
    """`rendered` are its fields in the preview. A mapped task has a link for each id that it is mapped over."""
    is_trigger = view.is_a("TriggerDagRunOperator")
    if not is_trigger and not view.is_a("ExternalTaskSensor", "ExternalTaskMarker"):
        return
    own = {name: rendered.get(name) or view.option(name) for name in _NAMING}
    for row in ({}, *(row for row in view.expansions() if row and not _NAMING.isdisjoint(row))):
        ids = functools.partial(_ids, view, {**own, **row})
        if is_trigger:
            yield from (DagLink(dag_id, conf=_conf(view), is_trigger=True) for dag_id in ids("trigger_dag_id"))
        for dag_id in () if is_trigger else ids("external_dag_id"):
            link = DagLink(dag_id, ids("external_task_id") or ids("external_task_ids"), ids("external_task_group_id"))
            yield _with_dates(link, view, marked_dates)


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
        if isinstance(value, Asset | AssetAlias | inspection.AssetRef):
            identifiers = tuple(filter(None, (getattr(value, "name", None), getattr(value, "uri", None))))
            yield AssetMention(region.quoted(identifiers[0]), identifiers, isinstance(value, AssetAlias))


def _ids(view: TaskView, given: Mapping[str, Any], name: str) -> tuple[Mention, ...]:
    value = given[name]
    values = value if isinstance(value, list | tuple | set) else [value]
    return tuple(view.region_of(name).quoted(id_) for id_ in values if isinstance(id_, str) and _is_fixed(id_))


def _conf(view: TaskView) -> tuple[tuple[Mention, Any], ...] | None:
    conf = view.option("conf") or {}
    if not isinstance(conf, Mapping) or any(row is None or "conf" in row for row in view.expansions()):
        return None
    known = {key: None if _has_secret(str(key), value) else _known_value(value) for key, value in conf.items()}
    return tuple((view.region_of("conf").quoted(str(key)), value) for key, value in known.items())


def _has_secret(key: str, value: Any) -> bool:
    """Such a value is not kept, since facts are written to the file's record."""
    return any(sensitive_names().texts_under(key, value))


def _known_value(value: Any) -> Any:
    try:
        text = json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return None
    return json.loads(text) if _is_fixed(text) else None


def _is_fixed(text: str) -> bool:
    return not any(mark in text for mark in ("{{", "{%", OPENING))
