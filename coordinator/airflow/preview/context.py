"""The context in which a preview renders a task."""

import contextlib
import copy
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import pendulum

from coordinator.airflow.compat import definitions, inspection, rendering
from coordinator.airflow.compat.releases import release
from coordinator.airflow.preview.stand_ins import PartlyKnown, StandIn, called, is_unknown
from coordinator.airflow.preview.values import masker
from coordinator.model.dag import RETURN_VALUE
from coordinator.model.facts import DATE_KEYS
from coordinator.model.masking import MASK
from coordinator.model.schedule import ScheduledRun
from coordinator.readers.config.environment import find_connection, find_variable

_CONNECTION_FIELDS = ("conn_id", "conn_type", "host", "schema", "login", "port")


@dataclass(frozen=True)
class Situation:
    """What a preview takes as known of a run."""

    run: ScheduledRun | None
    """None for one that has no dates, as when assets start it."""
    run_id: str | None = None
    conf: Mapping[str, Any] | None = None
    xcoms: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By task id and key. Those of a mapped task are lists."""
    is_asked: bool = False
    """If so, the variables and connections that are set are used, and the user's macros are called."""
    guess: bool = True
    """What a stand-in counts as in a condition."""
    open_params: frozenset[str] | None = None
    """The params that are stand-ins. Unless it is None, so is each that is not declared."""

    @cached_property
    def shared(self) -> dict[str, Any]:
        """The part of the context that is the same for every task."""
        unknown = {key: StandIn(key) for key in (*inspection.KNOWN_CONTEXT_KEYS, "loop") if key not in DATE_KEYS}
        return unknown | self.dates | {"macros": _MACROS, "run_id": self.run_id or unknown["run_id"]}

    @cached_property
    def dates(self) -> dict[str, Any]:
        if self.run is None:
            return {}
        date, start, end = (pendulum.instance(_utc(each)) for each in (self.run.logical_date, *self.run.data_interval))
        ds, ts = date.strftime("%Y-%m-%d"), date.isoformat()
        return {key: StandIn(key) for key in DATE_KEYS} | {
            "logical_date": date,
            "data_interval_start": start,
            "data_interval_end": end,
            "ds": ds,
            "ds_nodash": ds.replace("-", ""),
            "ts": ts,
            "ts_nodash": date.strftime("%Y%m%dT%H%M%S"),
            "ts_nodash_with_tz": ts.replace("-", "").replace(":", ""),
        }

    def dag_run(self, dag_id: str) -> PartlyKnown:
        """Its dates are the standard library's, and not Pendulum's as those of the context are."""
        names = ("logical_date", "data_interval_start", "data_interval_end")
        known: dict[str, Any] = dict.fromkeys(names)
        if run := self.run:
            dates = map(_utc, (run.logical_date, *run.data_interval, run.run_after))
            known = dict(zip((*names, "run_after"), dates, strict=True))
        if self.conf is not None:
            known["conf"] = without_secrets("", self.conf)
        return PartlyKnown("dag_run", known | {"dag_id": dag_id, "run_id": self.shared["run_id"]})

    def xcom(self, task_id: str, key: str) -> Any:
        if key in self.xcoms.get(task_id, ()):
            return without_secrets(key, self.xcoms[task_id][key])
        return StandIn(f"xcom {task_id}" if key == RETURN_VALUE else f"xcom {task_id}.{key}")


def context_of(task: Any, situation: Situation, map_index: int | None, used: set[tuple[str, str]]) -> dict[str, Any]:
    """`used` is given the kind and the name of each variable and connection that is looked up."""

    def xcom_pull(
        task_ids: Any = None,
        dag_id: Any = None,
        key: Any = RETURN_VALUE,
        include_prior_dates: Any = False,
        *,
        map_indexes: Any = None,
        default: Any = None,
        run_id: Any = None,
    ) -> Any:
        is_own = dag_id is None or (type(dag_id) is str and dag_id == task.dag_id)
        given = {"include_prior_dates": include_prior_dates or None, "map_indexes": map_indexes, "run_id": run_id}
        others = {name: value for name, value in given.items() if value is not None}
        if is_own and not others and type(key) is str and isinstance(task_ids, Iterable) and not is_unknown(task_ids):
            if isinstance(task_ids, str):
                return situation.xcom(task_ids, key)
            return [situation.xcom(task_id, key) for task_id in task_ids]
        return called("xcom_pull", (task_ids,) if is_own else (task_ids, dag_id), {"key": key, **others})

    xcom_pull.__qualname__ = xcom_pull.__name__
    known = {"task_id": task.task_id, "dag_id": task.dag_id, "run_id": situation.shared["run_id"], "task": task}
    instance = PartlyKnown(
        "ti", known | {"xcom_pull": xcom_pull} | ({} if map_index is None else {"map_index": map_index})
    )
    context = situation.shared | {
        "dag": task.dag,
        "task": task,
        "ti": instance,
        "task_instance": instance,
        "dag_run": situation.dag_run(task.dag_id),
        "inlets": task.inlets,
        "outlets": task.outlets,
        "params": params_of(task, situation),
        "var": {kind: _Store(f"var.{kind}", situation, used) for kind in ("value", "json")},
        "conn": _Store("conn", situation, used),
    }
    if release.loop_of(task):
        context["loop"] = StandIn("loop")
    if situation.run:
        context["task_instance_key_str"] = f"{task.dag_id}__{task.task_id}__{context['ds_nodash']}"
    return context


def params_of(task: Any, situation: Situation, mapped: Any = None) -> Any:
    """`mapped` are those that mapping gives one instance."""
    if isinstance(mapped, StandIn):
        return StandIn("params")
    values = inspection.plain_params(task.dag.params) | inspection.plain_params(task.params)
    values |= inspection.plain_params(mapped) | dict(situation.conf or {})
    params = {} if situation.open_params is None else _OpenParams()
    for name, value in values.items():
        is_open = value is definitions.NOTSET or name in (situation.open_params or ())
        params[name] = StandIn(f"params.{name}") if is_open else without_secrets(name, value)
    return params


def without_secrets(name: str, value: Any) -> Any:
    """A copy in which each secret is a stand-in, so that no filter can show it in another form."""
    if isinstance(value, str):
        return StandIn(MASK) if value and masker().names.is_sensitive(name) else value
    if isinstance(value, dict):
        is_secret = masker().names.is_sensitive(name)
        return {key: without_secrets(name if is_secret else str(key), item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(name, item) for item in value]
    return copy.copy(value) if isinstance(value, set) else value


class _OpenParams(dict[str, Any]):
    def __missing__(self, name: str) -> StandIn:
        return StandIn(f"params.{name}")


class _Store:
    """`var.value`, `var.json` or `conn`. Only the environment is looked in."""

    def __init__(self, name: str, situation: Situation, used: set[tuple[str, str]]) -> None:
        self._name, self._situation, self._used = name, situation, used

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__"):
            raise AttributeError(key)
        return self._find(key, StandIn(f"{self._name}.{key}"))

    def __repr__(self) -> str:
        return self._name

    def get(self, key: Any, *default: Any, **named: Any) -> Any:
        is_plain = type(key) is str and not default and not named
        unknown = StandIn(f"{self._name}.{key}") if is_plain else called(f"{self._name}.get", (key, *default), named)
        return self._find(key, unknown) if isinstance(key, str) and not is_unknown(key) else unknown

    def _find(self, key: str, unknown: StandIn) -> Any:
        self._used.add(("connection" if self._name == "conn" else "variable", key))
        if not self._situation.is_asked:
            return unknown
        if self._name == "conn":
            return _connection(key) or unknown
        if (text := find_variable(key, os.environ)) is None:
            return unknown
        return without_secrets(key, json.loads(text) if self._name == "var.json" else text)


def _connection(conn_id: str) -> PartlyKnown | None:
    with contextlib.suppress(ValueError):
        if found := find_connection(conn_id, os.environ):
            known = {name: getattr(found, name) for name in _CONNECTION_FIELDS}
            hidden = {name: without_secrets(name, getattr(found, name)) for name in ("password", "extra")}
            return PartlyKnown(
                f"conn.{conn_id}", known | {"password": hidden["password"], "extra_dejson": hidden["extra"]}
            )
    return None


def _macro(name: str) -> Any:
    if not hasattr(rendering.macros, name):
        definitions.load_plugins()
    return getattr(rendering.macros, name)


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC)


_MACROS = PartlyKnown("macros", {}, _macro)
