"""Writes a value as JSON."""

import collections
import io
import json
from typing import Any

from pydantic_core import SchemaSerializer

from handler_sdk import _files
from handler_sdk._codec import attrs_classes, nodes, tables
from handler_sdk._codec.errors import ValueRefused
from handler_sdk._codec.forms import UNTYPED, Slot
from handler_sdk._codec.nodes import Node, Rewriter, Tree
from handler_sdk._codec.survey import Survey

_SCALARS = ("str", "int", "float", "bool", "date", "time", "datetime", "timedelta", "uuid", "decimal", "enum")
_ITEMS_IN_A_PIECE = 4096
_FREE, _IN_UNION = "free", "in-union"


class Writer:
    """With no tree, each value is written as its own class says."""

    def __init__(self, tree: Tree | None = None, *, is_strict: bool = False) -> None:
        """A strict writer refuses a value that is not of its declared class, since no serializer would apply to it."""
        schema = _ForWriting(tree).run(_FREE) if tree else nodes.ANY
        self._serializer = SchemaSerializer(schema, {"ser_json_inf_nan": "constants"})
        self._may_cut_lists = schema["type"] in ("list", "any") and "serialization" not in schema
        self._warnings: Any = "error" if is_strict else False

    def write(self, value: Any, slot: Slot) -> bytes:
        try:
            is_long = self._may_cut_lists and type(value) is list and len(value) > _ITEMS_IN_A_PIECE
            text = self._in_pieces(value) if is_long else self._to_json(value)
        except (ValueError, TypeError, RecursionError) as error:
            Survey(value, slot, judge=_problem_with)
            raise ValueRefused(f"it is not JSON: {' '.join(str(error).split())}") from None
        # The survey cannot see what a generator yields or a serializer returns.
        if b"NaN" in text or b"Infinity" in text:
            Survey(json.loads(text), UNTYPED)
        return text

    def _in_pieces(self, items: list[Any]) -> bytes:
        """Pydantic holds all of a text twice as it returns it."""
        text = io.BytesIO()
        for start in range(0, len(items), _ITEMS_IN_A_PIECE):
            text.write((b"," if start else b"[") + self._to_json(items[start : start + _ITEMS_IN_A_PIECE])[1:-1])
        text.write(b"]")
        return text.getvalue()

    def _to_json(self, value: Any) -> bytes:
        return self._serializer.to_json(value, by_alias=True, warnings=self._warnings, fallback=simplified)


class _ForWriting(Rewriter):
    """Leaves scalars to their own classes, so that numpy's fit, and keeps the keys that a TypedDict does not list."""

    def rewrite(self, node: Node, mode: str) -> Node:
        kind = node.get("type")
        if "serialization" in node or kind in ("union", "tagged-union"):
            mode = _IN_UNION
        if mode == _FREE and (kind in _SCALARS or "python_class" in node):
            return dict(nodes.ANY)
        if kind == "generator" and node.get("items_schema"):  # A result's generator is first made a list.
            node = super().rewrite(node, _IN_UNION)
            return {"type": "union", "choices": [node | {"type": "list"}, node]}
        if mode == _FREE and kind == "typed-dict":
            node = node | {"extra_behavior": "allow"}
        return super().rewrite(node, mode)


def simplified(value: Any) -> Any:
    """What to write for a value whose class pydantic does not know."""
    cls = type(value)
    if isinstance(value, _files.File):
        return _files.send(value)
    if tables.table_class_of(cls):
        return _files.send(tables.write(value))
    if attrs_classes.is_attrs(cls):
        return attrs_classes.fields_of(value)
    if cls.__module__ == "numpy" and hasattr(value, "tolist"):
        return value.tolist()
    # Pydantic 2.11 writes these only where their type is declared.
    if isinstance(value, collections.deque):
        return list(value)
    if cls.__module__ in ("ipaddress", "fractions"):
        return str(value)
    remedy = "; send it as a table, with `.to_frame()`" if hasattr(value, "to_frame") else ""
    raise TypeError(f"a `{cls.__name__}` has no JSON form{remedy}")


def _problem_with(value: Any) -> str | None:
    """Why a single value cannot be written."""
    if isinstance(value, bytes | bytearray):
        if value.decode(errors="ignore").encode() != value:
            return "the bytes are not UTF-8; declare them as `pydantic.Base64Bytes`, or return a `File`"
        return None
    try:
        if isinstance(value, _files.File) or tables.table_class_of(type(value)):
            simplified(value)
        elif not hasattr(value, "__next__"):
            UNTYPED_WRITER._to_json(value)
    except (ValueError, TypeError, OSError, RuntimeError) as error:
        return str(error).removeprefix("Error serializing to JSON: ").removeprefix("TypeError: ")
    return None


UNTYPED_WRITER = Writer()
