"""Checks what a program passes to the public API. A mistake raises `DiagnosticError`, which never quotes a value."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import UTC, date, datetime, time
from typing import Any

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.model.payload import over_limit
from coordinator.model.wording import listed
from coordinator.readers.config.environment import CONNECTION_PREFIX, VARIABLE_PREFIX
from coordinator.readers.host_manifest import ISOLATIONS
from handler_sdk import Connection

Connections = Iterable[Connection] | Mapping[str, str | Mapping[str, Any]]
"""`handler_sdk.Connection` objects, or by id a URI or the fields of a connection."""
AssetEvents = Mapping[str, Mapping[str, Any] | list[Mapping[str, Any]]]
"""By an asset's name or URI, the extra of one event or a list of them."""


def json_object(name: str, value: Mapping[str, Any] | None) -> dict[str, Any]:
    """A copy, as it would be had it come from JSON."""
    if not isinstance(value, Mapping | None):
        raise usage(f"`{name}` must be a mapping, not a {type(value).__name__}")
    return dict(json.loads(_as_json(f"`{name}`", dict(value or {}))))


def moment(name: str, value: datetime | date | str | None) -> datetime | None:
    """In UTC unless it has an offset. A date means its midnight."""
    if value is None:
        return None
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value.strip().upper())
        elif not isinstance(value, datetime):
            value = datetime.combine(value, time.min)
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    except (ValueError, TypeError, OverflowError):
        raise usage(f"`{name}` must be a date such as 2026-03-01 or 2026-03-01T06:00:00+01:00") from None


def count(name: str, value: int | None, least: int = 1) -> int | None:
    if value is not None and (type(value) is not int or not least <= value < 2**31):
        raise usage(f"`{name}` must be a whole number from {least} up")
    return value


def text(name: str, value: str) -> str:
    if not isinstance(value, str) or not value:
        raise usage(f"`{name}` must be text that is not empty")
    return value


def isolation(value: str | None) -> str | None:
    if value not in (None, *ISOLATIONS):
        raise usage(f"`isolation` is one of {listed(ISOLATIONS)}")
    return value


def pool_sizes(pools: Mapping[str, int] | None) -> dict[str, int]:
    if not isinstance(pools, Mapping | None):
        raise usage("`pools` must map each pool's name to its number of slots")
    return {
        text("a pool's name", name): count(f"pools[{name!r}]", size or 0) or 1 for name, size in (pools or {}).items()
    }


def environment(variables: Mapping[str, Any] | None, connections: Connections | None) -> dict[str, str]:
    """Both as Airflow reads them from an environment. A variable that is not text is stored as JSON."""
    if not isinstance(variables, Mapping | None):
        raise usage("`variables` must map each variable's key to its value")
    found = {}
    for key, value in (variables or {}).items():
        name = VARIABLE_PREFIX + text("a variable's key", key).upper()
        found[name] = value if isinstance(value, str) else _as_json(f"the variable `{key}`", value)
    for conn_id, value in _by_id(connections or ()).items():
        name = CONNECTION_PREFIX + text("a connection's id", conn_id).upper()
        found[name] = value if isinstance(value, str) else _as_json(f"the connection `{conn_id}`", value)
    return found


def task_ids(name: str, value: str | Iterable[str]) -> tuple[str, ...]:
    if not isinstance(value, Iterable):
        raise usage(f"`{name}` must be a task's id, or a list of them")
    return tuple(text(name, task_id) for task_id in ([value] if isinstance(value, str) else value))


def asset_events(value: AssetEvents | None) -> dict[str, list[dict[str, Any]]]:
    events = {}
    for key, extras in json_object("asset_events", value).items():
        events[key] = extras if isinstance(extras, list) else [extras]
        if not all(isinstance(extra, dict) for extra in events[key]):
            raise usage(
                f"`asset_events` must give `{key}` the extra of an event, which is a mapping, or a list of them"
            )
    return events


def answers(value: Mapping[str, Any] | None) -> dict[str, dict[str, Any]]:
    whole = {}
    for task_id, answer in json_object("answers", value).items():
        parts = answer if isinstance(answer, dict) else {"chosen_options": answer}
        chosen = parts.get("chosen_options", [])
        chosen = [chosen] if isinstance(chosen, str) else chosen
        is_choice = isinstance(chosen, list) and all(isinstance(option, str) for option in chosen)
        is_input = isinstance(parts.get("params_input", {}), dict)
        if not is_choice or not is_input or parts.keys() - {"chosen_options", "params_input"}:
            forms = "an option, a list of options, or a mapping with `chosen_options` and `params_input`"
            raise usage(f"the answer for `{task_id}` must be {forms}")
        whole[task_id] = parts | {"chosen_options": chosen}
    return whole


def fakes(fake: Mapping[Any, Any] | None) -> dict[str | type, Any]:
    if not isinstance(fake, Mapping | None) or not all(isinstance(key, str | type) for key in fake or ()):
        raise usage("`fake` must map tasks' ids, patterns or operators' classes to results, functions or exceptions")
    return dict(fake or {})


def usage(message: str, hint: str | None = None) -> DiagnosticError:
    return DiagnosticError(Code.USAGE, message, hint=hint)


def _by_id(connections: Connections) -> Mapping[str, Any]:
    if isinstance(connections, Mapping):
        return connections
    given = list(connections) if isinstance(connections, Iterable) else [None]
    by_id = {}
    for connection in given:
        if not isinstance(connection, Connection):
            raise usage("`connections` must be a list of `handler_sdk.Connection`, or map each id to a URI")
        fields = {name: value for name, value in asdict(connection).items() if value is not None}
        by_id[fields.pop("conn_id")] = {"conn_type": "generic"} | fields
    return by_id


def _as_json(what: str, value: Any) -> str:
    try:
        encoded = json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise usage(f"{what} is not JSON: {error}") from None
    if problem := over_limit(encoded, Limits()):
        raise usage(f"{what} {problem}")
    return encoded.decode()
