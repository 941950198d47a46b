"""Reads the classes that pydantic does not know: tables, numpy's values, and subclasses of JSON's types and dates."""

import dataclasses
import functools
import inspect
import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from handler_sdk._codec import attrs_classes, file_types, nodes, tables
from handler_sdk._codec.nodes import Node

_BASES = {
    str: "str",
    int: "int",
    float: "float",
    list: "list",
    tuple: "list",
    set: "list",
    frozenset: "list",
    dict: "dict",
    datetime: "datetime",
    date: "date",
    time: "time",
    timedelta: "timedelta",
    bytes: "bytes",
    bytearray: "bytes",
    Decimal: "str",
    UUID: "str",
    PurePath: "str",
}
_NUMPY_BASES = {"integer": "int", "floating": "float", "bool": "bool", "bool_": "bool", "ndarray": "list"}


def replace(node: Node, *, keep_unknown: bool) -> Node:
    """A node that reads the class of an `is-instance` node from JSON.

    A class with no known form is given plain JSON, unless `keep_unknown` has it refuse everything.
    """
    cls = node["cls"]
    if not isinstance(cls, type):
        return node
    rest = nodes.without(node, "type", "cls")
    if tables.table_class_of(cls):
        return rest | file_types.table_node(cls)
    if hasattr(cls, "__get_pydantic_core_schema__"):
        return node
    if kind := _json_kind(cls):
        return rest | nodes.after(functools.partial(_convert, cls), {"type": kind}) | {"python_class": cls}
    return node if keep_unknown or node.get("is_choice") else rest | {"type": "any", "unknown_class": cls}


def mark_choice(choice: Any) -> Any:
    """In a union, a node that takes any JSON would hide the other members."""
    if isinstance(choice, tuple):
        return mark_choice(choice[0]), choice[1]
    return choice | {"is_choice": True} if choice["type"] == "is-instance" else choice


def may_have_json_form(cls: Any) -> bool:
    """Whether some instance of a class could be written, perhaps as one of a subclass."""
    if isinstance(cls, type) and issubclass(cls, io.IOBase):
        return False
    if not isinstance(cls, type) or inspect.isabstract(cls) or getattr(cls, "_is_protocol", False):
        return True
    is_record = dataclasses.is_dataclass(cls) or attrs_classes.is_attrs(cls) or issubclass(cls, BaseModel)
    if is_record or _json_kind(cls) or hasattr(cls, "__next__") or cls.__module__ == "numpy":
        return True
    return cls is not type and any(map(may_have_json_form, type.__subclasses__(cls)))


def _json_kind(cls: type) -> str | None:
    for base in cls.__mro__:
        if kind := _NUMPY_BASES.get(base.__name__) if base.__module__ == "numpy" else _BASES.get(base):
            return kind
    return None


def _convert(cls: Any, value: Any) -> Any:
    if (cls.__module__, cls.__name__) == ("numpy", "ndarray"):
        return __import__("numpy").array(value)
    if isinstance(value, datetime) and hasattr(cls, "instance"):  # pendulum's
        return cls.instance(value, tz=None)
    if isinstance(value, date | time) and not cls.__module__.startswith("pandas"):  # Its method may drop the zone.
        return cls.fromisoformat(value.isoformat())
    if isinstance(value, timedelta):
        return cls(days=value.days, seconds=value.seconds, microseconds=value.microseconds)
    try:
        return cls(value)
    except (TypeError, ArithmeticError) as error:
        raise ValueError(f"a `{cls.__name__}` cannot be made of it: {error}") from None
