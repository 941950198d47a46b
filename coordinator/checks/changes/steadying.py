"""Blanks out what differs between two loads of the same code, such as the time of day or a random id."""

import re
from typing import Any

import msgspec

from coordinator.model.changes import DagSnapshot
from coordinator.model.preview import stand_in

_VARIES = stand_in("varies")
_TOKEN = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d[\d-]*[T _]\d[\d:.+-]*Z?|[0-9A-Za-z]+(?:[-:.+]\d+)*|.", re.DOTALL
)
"""An id or a time is one token, so that it does not matter which of its parts happen to differ."""


def steadied(first: DagSnapshot, second: DagSnapshot) -> DagSnapshot:
    if first == second:
        return first
    parts = [msgspec.to_builtins(side) for side in (first, second)]
    for name in ("start_date", "end_date", "events"):
        schedules = [side["preview"].get("schedule", {}) for side in parts]
        if schedules[0].get(name) != schedules[1].get(name):
            for schedule in schedules:
                schedule.pop(name, None)
    try:
        return msgspec.convert(_common(*parts), DagSnapshot)
    except msgspec.ValidationError:
        return second


def _common(first: Any, second: Any) -> Any:
    if first == second:
        return first
    if isinstance(first, str) and isinstance(second, str):
        ours, theirs = _TOKEN.findall(first), _TOKEN.findall(second)
        return (
            "".join(a if a == b else _VARIES for a, b in zip(ours, theirs, strict=True))
            if len(ours) == len(theirs)
            else _VARIES
        )
    if isinstance(first, dict) and isinstance(second, dict) and len(first) == len(second):
        keys = [(key, key) for key in first] if first.keys() == second.keys() else list(zip(first, second, strict=True))
        return {_common(a, b): _common(first[a], second[b]) for a, b in keys}
    if isinstance(first, list | tuple) and isinstance(second, list | tuple) and len(first) == len(second):
        return [_common(a, b) for a, b in zip(first, second, strict=True)]
    return 0 if isinstance(first, int | float) else _VARIES
