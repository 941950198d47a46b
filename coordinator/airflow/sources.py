"""Reads what a Python Dag passes to a task as the neutral graph's sources."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from airflow.sdk import XComArg

from coordinator.airflow import internals
from coordinator.graph import RETURN_VALUE, Axis, Constant, Derived, GroupItem, Items, Opaque, Output, Row, Source


def source_of(value: Any, task: Any) -> Source:
    match value:
        case internals.PlainXComArg():
            return Output(value.operator.task_id, value.key)
        case internals.MapXComArg():
            return Derived("map", (source_of(value.arg, task),))
        case internals.ZipXComArg():
            parts = tuple(source_of(part, task) for part in value.args)
            return Derived("zip" if value.fillvalue is internals.NOTSET else "zip_longest", parts)
        case internals.ConcatXComArg():
            return Derived("concat", tuple(source_of(part, task) for part in value.args))
        case internals.MappedArgument() if item := internals.group_item(value, task):
            return GroupItem(*item)
    try:
        return Constant(json.loads(json.dumps(value, allow_nan=False, default=_as_json)))
    except _NotJson as error:
        return Opaque(_describe(error.args[0], is_nested=error.args[0] is not value))
    except (TypeError, ValueError, RecursionError) as error:
        return Opaque(f"not JSON: {error}")


def axes_of(mapped: Any, task: Any) -> tuple[Axis, ...]:
    """`mapped` is the task, or a group that holds it."""
    expansion = internals.expansion_of(mapped)
    if isinstance(expansion, Mapping):
        return tuple(Axis(name, _items(values, task)) for name, values in expansion.items())
    if isinstance(expansion, XComArg):
        return (Axis(None, source_of(expansion, task)),)
    rows = (
        Row({name: source_of(value, task) for name, value in row.items()})
        if isinstance(row, Mapping)
        else source_of(row, task)
        for row in expansion
    )
    return (Axis(None, Items(tuple(rows))),)


def keyed_outputs(value: Any) -> Iterator[internals.PlainXComArg]:
    """Each `output["key"]` within a value."""
    if isinstance(value, internals.PlainXComArg):
        if value.key != RETURN_VALUE:
            yield value
    elif isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from keyed_outputs(item)


def _items(values: Any, task: Any) -> Source:
    if isinstance(values, XComArg | internals.MappedArgument):
        return source_of(values, task)
    return Items(tuple(source_of(item, task) for item in (values.items() if isinstance(values, Mapping) else values)))


class _NotJson(Exception):
    pass


def _as_json(value: Any) -> Any:
    if isinstance(value, internals.LiteralValue):
        return value.value
    raise _NotJson(value)


def _describe(value: Any, *, is_nested: bool) -> str:
    if isinstance(value, XComArg | internals.MappedArgument):
        return "a literal with a task's result nested in it"
    if isinstance(value, internals.DagParam):
        what = "one of the Dag's params"
    else:
        what = f"a `{type(value).__name__}`, which is not JSON"
    return f"a literal that holds {what}" if is_nested else what
