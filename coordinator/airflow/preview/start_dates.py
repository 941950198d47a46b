"""Tells from a Dag's source whether its `start_date` is worked out from the clock. Airflow keeps only the value."""

import ast
import re
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo

from coordinator.airflow.dags.functions import sources
from coordinator.airflow.dags.regions import Region
from coordinator.airflow.preview.values import digests
from coordinator.model.schedule import MovingStart

_WRITTEN_OUT = re.compile(r"""\bstart_date["']?\s*[=:]\s*(?:\w+\.)*datetime\(\s*\d+\s*,\s*\d+\s*,\s*\d+\b""")
_CLOCKS = {"now", "utcnow", "today", "yesterday", "tomorrow", "days_ago"}
_OF_LONGER_UNITS = {"year", "month", "day", "months", "years", "weekday", "week", "day_of_week", "previous", "next"}
"""With one of these, a date may stay behind the clock by a span that varies."""
_ROUNDED_TO = 300
"""The seconds between the import and this look at the clock must not show."""


def moving_start(start: datetime, zone: tzinfo | None, region: Region) -> MovingStart | None:
    """`region` holds the Dag's arguments."""
    if not start.microsecond and _WRITTEN_OUT.search(region.text):
        return None
    words = {word for node in _sources_of_start(region) for word in _words(node)}
    if words.isdisjoint(_CLOCKS) and not (start.microsecond and start.microsecond != 999_999):
        return None
    now = datetime.now(UTC)
    if not words.isdisjoint(_OF_LONGER_UNITS) or words.isdisjoint(_CLOCKS):
        return MovingStart()
    if start.microsecond:
        return MovingStart(round((now - start).total_seconds() / _ROUNDED_TO - 0.4) * _ROUNDED_TO)
    if start.astimezone(zone).time() == time.min and words.isdisjoint({"hour", "minute"} - _zeroed(words)):
        days = now.astimezone(zone).date() - start.astimezone(zone).date()
        return MovingStart(days / timedelta(seconds=1), is_by_day=True)
    if "today" in words and words.isdisjoint(("now", "utcnow")):
        midnight = datetime.combine(now.astimezone(zone).date(), time.min, zone)
        return MovingStart((midnight - start) / timedelta(seconds=1), is_by_day=True)
    return MovingStart()


def _zeroed(words: set[str]) -> set[str]:
    """`replace(hour=0, minute=0)` gives a midnight, and `replace(minute=0)` the start of any hour."""
    return {"hour", "minute"} if {"hour", "minute"} <= words else set()


def _sources_of_start(region: Region) -> Iterator[ast.AST]:
    """The expression that gives the start date, and all that it names."""
    file, first, last = region.location.file, region.location.line or 0, region.last_line
    tree = sources.tree(file)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and first <= node.lineno <= last]
    given = {keyword.arg: keyword.value for call in reversed(calls) for keyword in call.keywords}
    if "start_date" in given:
        found = [(file, given["start_date"])]
    else:
        holders = (value for name, value in given.items() if name in ("default_args", None))
        reached = (part for value in holders for part in _reached(file, value))
        found = [(its_file, value) for its_file, node in reached for value in _start_dates_in(node)]
    return (node for its_file, value in found[:1] for _, node in _reached(its_file, value))


def _reached(file: str, expression: ast.expr) -> list[tuple[str, ast.AST]]:
    """A function's own variables are followed too, where one name is assigned once in the file."""
    found = digests().reached_from(file, expression)
    assigned: dict[str, list[ast.expr]] = {}
    for node in ast.walk(sources.tree(file)):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            assigned.setdefault(node.targets[0].id, []).append(node.value)
    for name in (node.id for node in ast.walk(expression) if isinstance(node, ast.Name)):
        if len(values := assigned.get(name, [])) == 1:
            found += digests().reached_from(file, values[0])
    return found


def _start_dates_in(root: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(root):
        if isinstance(node, ast.keyword) and node.arg == "start_date":
            yield node.value
        elif isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            yield from (value for key, value in pairs if getattr(key, "value", None) == "start_date")


def _words(root: ast.AST) -> Iterator[str]:
    """The functions that it calls, and the units that it names."""
    for node in ast.walk(root):
        match node:
            case ast.Call(ast.Name(word) | ast.Attribute(attr=word)):
                yield word
            case ast.Attribute(attr=word) | ast.keyword(str(word)) | ast.Constant(str(word)) if word not in _CLOCKS:
                # `start_of("day")` keeps pace with the days.
                yield "midnight" if isinstance(node, ast.Constant) and word == "day" else word
