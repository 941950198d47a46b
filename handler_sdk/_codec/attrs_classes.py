"""Lets pydantic read and describe attrs classes, which it does not know. Never imports attrs itself."""

import contextlib
import functools
import sys
import typing
from typing import Any

import typing_extensions
from pydantic import BaseModel, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema


def is_attrs(cls: type) -> bool:
    return hasattr(cls, "__attrs_attrs__")


def fields_of(instance: Any) -> dict[str, Any]:
    return {field.alias: getattr(instance, field.name) for field in instance.__attrs_attrs__}


def teach_pydantic(annotation: Any) -> None:
    """Give each attrs class within `annotation` the hook through which pydantic learns a class."""
    pending, seen = [annotation] if "attr" in sys.modules else [], {}
    while pending:
        part = pending.pop()
        if id(part) in seen:
            continue
        seen[id(part)] = part
        pending += (typing.get_origin(part), *typing.get_args(part))
        if type(part).__name__ == "TypeAliasType":
            pending.append(part.__value__)
        elif isinstance(part, type) and not issubclass(part, BaseModel):
            with contextlib.suppress(NameError):
                pending += typing.get_type_hints(part).values()
            if is_attrs(part) and not hasattr(part, "__get_pydantic_core_schema__"):
                part.__get_pydantic_core_schema__ = classmethod(_schema)  # type: ignore[attr-defined]


def _schema(cls: Any, _source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    reads, writes = (handler.generate_schema(twin) for twin in _twins(cls))
    return core_schema.no_info_after_validator_function(
        lambda fields: cls(**fields),
        reads,
        serialization=core_schema.plain_serializer_function_ser_schema(fields_of, return_schema=writes),
    )


@functools.cache
def _twins(cls: Any) -> list[Any]:
    """TypedDicts for what the class reads and what it writes. Pydantic handles recursion through them."""
    hints = typing.get_type_hints(cls, include_extras=True)
    reads: dict[str, Any] = {}
    writes: dict[str, Any] = {}
    for field in cls.__attrs_attrs__:
        hint = writes[field.alias] = hints.get(field.name, field.type or Any)
        if field.init:
            has_default = field.default is not sys.modules["attr"].NOTHING
            reads[field.alias] = typing.NotRequired[hint] if has_default else hint
    make: Any = typing_extensions.TypedDict
    return [make(cls.__name__, fields) for fields in (reads, writes)]
