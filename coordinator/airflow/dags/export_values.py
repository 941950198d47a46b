"""Reads what a Python Dag passes to a task as the neutral graph's sources."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from airflow.sdk import XComArg

from coordinator.airflow.compat import definitions
from coordinator.model.dag import (
    RETURN_VALUE,
    Constant,
    Derived,
    GroupItem,
    Items,
    MappedOver,
    Output,
    Row,
    Unsendable,
    Value,
)


def value_of(value: Any, task: Any) -> Value:
    match value:
        case definitions.PlainXComArg():
            return Output(value.operator.task_id, value.key)
        case definitions.MapXComArg():
            return Derived("map", (value_of(value.arg, task),))
        case definitions.ZipXComArg():
            parts = tuple(value_of(part, task) for part in value.args)
            return Derived("zip" if value.fillvalue is definitions.NOTSET else "zip_longest", parts)
        case definitions.ConcatXComArg():
            return Derived("concat", tuple(value_of(part, task) for part in value.args))
        case definitions.MappedArgument() if item := definitions.group_item(value, task):
            return GroupItem(*item)
    try:
        return Constant(json.loads(json.dumps(value, allow_nan=False, default=_as_json)))
    except _NotJson as error:
        return Unsendable(_describe(error.args[0], is_nested=error.args[0] is not value))
    except (TypeError, ValueError, RecursionError) as error:
        return Unsendable(f"not JSON: {error}")


def axes_of(mapped: Any, task: Any) -> tuple[MappedOver, ...]:
    """`mapped` is the task, or a group that holds it."""
    expansion = definitions.expansion_of(mapped)
    if isinstance(expansion, Mapping):
        return tuple(MappedOver(name, _items(values, task)) for name, values in expansion.items())
    if isinstance(expansion, XComArg):
        return (MappedOver(None, value_of(expansion, task)),)
    rows = (
        Row({name: value_of(value, task) for name, value in row.items()})
        if isinstance(row, Mapping)
        else value_of(row, task)
        for row in expansion
    )
    return (MappedOver(None, Items(tuple(rows))),)


def keyed_outputs(value: Any) -> Iterator[definitions.PlainXComArg]:
    """Each `output["key"]` within a value."""
    if isinstance(value, definitions.PlainXComArg):
        if value.key != RETURN_VALUE:
            yield value
    elif isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from keyed_outputs(item)


def _items(values: Any, task: Any) -> Value:
    if isinstance(values, XComArg | definitions.MappedArgument):
        return value_of(values, task)
    return Items(tuple(value_of(item, task) for item in (values.items() if isinstance(values, Mapping) else values)))


class _NotJson(Exception):
    pass


def _as_json(value: Any) -> Any:
    if isinstance(value, definitions.LiteralValue):
        return value.value
    raise _NotJson(value)


def _describe(value: Any, *, is_nested: bool) -> str:
    if isinstance(value, XComArg | definitions.MappedArgument):
        return "a literal with a task's result nested in it"
    if isinstance(value, definitions.DagParam):
        what = "one of the Dag's params"
    else:
        what = f"a `{type(value).__name__}`, which is not JSON"
    return f"a literal that holds {what}" if is_nested else what
