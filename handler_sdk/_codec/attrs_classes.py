"""Lets pydantic read and describe attrs classes, which it does not know. Never imports attrs itself."""

import functools
import sys
import typing
from typing import Any

import typing_extensions
from pydantic import GetCoreSchemaHandler

from handler_sdk._codec.nodes import Node, after


def is_attrs(cls: type) -> bool:
    return hasattr(cls, "__attrs_attrs__")


def fields_of(instance: Any) -> dict[str, Any]:
    return {field.alias: getattr(instance, field.name) for field in instance.__attrs_attrs__}


def teach_pydantic(cls: Any, hints: dict[str, Any]) -> None:
    """Give a class the hook through which pydantic learns it, unless it has one of its own."""
    inherited = getattr(cls, "__get_pydantic_core_schema__", None)
    if inherited is None or (isinstance(inherited, _Hook) and inherited.cls is not cls):
        cls.__get_pydantic_core_schema__ = _Hook(cls, hints)


class _Hook:
    """Describes the class through TypedDicts of what it reads and what it writes, so that pydantic ends recursion."""

    def __init__(self, cls: Any, hints: dict[str, Any]) -> None:
        reads: dict[str, Any] = {}
        writes: dict[str, Any] = {}
        for field in cls.__attrs_attrs__:
            hint = writes[field.alias] = hints.get(field.name, field.type or Any)
            is_required = field.init and field.default is sys.modules["attr"].NOTHING
            reads[field.alias] = hint if is_required else typing.NotRequired[hint]
        make: Any = typing_extensions.TypedDict
        self.cls = cls
        self._twins = [make(cls.__name__, fields) for fields in (reads, writes)]
        for twin in self._twins:
            twin.attrs_class = cls

    def __call__(self, source: Any, handler: GetCoreSchemaHandler) -> Node:
        reads, writes = (dict(handler.generate_schema(twin)) for twin in self._twins)
        serializer = {"type": "function-plain", "function": fields_of, "return_schema": writes}
        return after(functools.partial(_make, self.cls), reads) | {"serialization": serializer, "attrs_class": self.cls}


def _make(cls: Any, values: dict[str, Any]) -> Any:
    late = {f.name: values.pop(f.alias) for f in cls.__attrs_attrs__ if not f.init and f.alias in values}
    instance = cls(**values)
    for name, value in late.items():
        object.__setattr__(instance, name, value)
    return instance
