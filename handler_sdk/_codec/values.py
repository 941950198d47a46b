"""Python types as JSON Schema, and Python values as JSON, through pydantic."""

import contextlib
import functools
import json
import math
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass
from typing import Any, NoReturn, is_typeddict

import pydantic_core
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic._internal import _decorators, _generate_schema
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from handler_sdk._codec import attrs_classes

if sys.version_info < (3, 12):
    # Pydantic refuses this release's `typing.TypedDict` only because it may not record its base classes. Their
    # fields are inherited all the same.
    _generate_schema._SUPPORTS_TYPEDDICT = True
    _get_bases = _decorators.get_bases
    _decorators.get_bases = lambda tp: getattr(tp, "__orig_bases__", ()) if is_typeddict(tp) else _get_bases(tp)

_MOST_FAULTS = 5


class ValueRefused(ValueError):
    """A value is not JSON, or does not fit its type."""


@dataclass(frozen=True)
class Codec:
    """Moves values of one type across the wire. A type that pydantic cannot handle is not checked."""

    adapter: TypeAdapter[Any] | None = None

    @functools.cached_property
    def accepts(self) -> bytes:
        return self._schema("validation")

    @functools.cached_property
    def produces(self) -> bytes:
        return self._schema("serialization")

    def decode(self, text: bytes) -> Any:
        if self.adapter is None or b"NaN" in text or b"Infinity" in text:
            value = json.loads(text, parse_constant=_refuse_constant)
            if self.adapter is None:
                return value
        try:
            return self.adapter.validate_json(text, strict=True)
        except ValidationError as error:
            raise ValueRefused(_explain(error)) from None

    def encode(self, value: Any) -> bytes:
        """Judges the JSON rather than the object, so a dict may stand for a dataclass and a tuple for a list."""
        text = encode(value)
        try:
            if self.adapter is not None:
                self.decode(text)
        except ValueRefused:
            if not self._fits_as_object(value):
                raise
        return text

    def _fits_as_object(self, value: Any) -> bool:
        """A model with aliases or serializers may write JSON that it would not read back."""
        assert self.adapter
        try:
            self.adapter.validate_python(value, strict=True)
            self.adapter.dump_json(value, warnings="error")
        except ValueError:
            return False
        return _holds_model(value)

    def _schema(self, mode: JsonSchemaMode) -> bytes:
        if self.adapter is not None:
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                return encode(self.adapter.json_schema(mode=mode, schema_generator=_Schemas))
        return b""


def codec_for(annotation: Any) -> Codec:
    try:
        hash(annotation)
    except TypeError:
        return _build.__wrapped__(annotation)
    return _build(annotation)


def encode(value: Any) -> bytes:
    try:
        data = pydantic_core.to_jsonable_python(value, by_alias=True, fallback=_unknown)
        try:
            return json.dumps(data, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode()
        except ValueError as error:
            path = _find_nan(data)
            raise ValueError(error if path is None else f"NaN or infinity at `{_path(path)}`") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueRefused(f"it is not JSON: {error}") from None


@functools.cache
def _build(annotation: Any) -> Codec:
    if annotation is Any:
        return Codec()
    try:
        attrs_classes.teach_pydantic(annotation)
        adapter = TypeAdapter(annotation)
    except Exception:
        return Codec()
    return Codec(adapter if adapter.pydantic_complete else None)


class _Schemas(GenerateJsonSchema):
    def field_is_required(self, field: Any, total: bool) -> bool:
        """An object's field with a default may be left out of an argument, but is always in a result."""
        if self.mode == "serialization" and field["type"] != "typed-dict-field":
            return not field.get("serialization_exclude") and not field.get("serialization_exclude_if")
        return super().field_is_required(field, total)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _refuse_constant(name: str) -> NoReturn:
    raise ValueRefused(f"{name} is not a JSON number")


def _unknown(value: Any) -> Any:
    if attrs_classes.is_attrs(type(value)):
        return attrs_classes.fields_of(value)
    if type(value).__module__ == "numpy":
        return value.tolist()
    raise TypeError(f"a `{type(value).__name__}` has no JSON form")


def _holds_model(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    elif is_dataclass(value):
        value = list(getattr(value, "__dict__", {}).values())
    return any(map(_holds_model, value)) if isinstance(value, list | tuple) else isinstance(value, BaseModel)


def _explain(error: ValidationError) -> str:
    faults = []
    for fault in error.errors(include_url=False)[:_MOST_FAULTS]:
        if fault["type"] == "missing":
            faults.append(f"the field `{_path(fault['loc'])}` is missing")
        else:
            where = f"at `{_path(fault['loc'])}`, " if fault["loc"] else ""
            faults.append(f"{where}{fault['msg'][0].lower()}{fault['msg'][1:]}, got {_shown(fault['input'])}")
    more = error.error_count() - len(faults)
    return "; ".join(faults) + (f"; and {more} more" if more else "")


def _shown(value: Any) -> str:
    """Whole or not at all: part of a secret would escape masking."""
    text = repr(value) if isinstance(value, str | int | float | None) else ""
    return text if 0 < len(text) <= 80 else f"a {type(value).__name__}"


def _path(steps: tuple[int | str, ...]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".") or "the top"


def _find_nan(data: Any) -> tuple[int | str, ...] | None:
    if isinstance(data, float):
        return None if math.isfinite(data) else ()
    children: Iterator[tuple[Any, Any]] = (
        iter(data.items()) if isinstance(data, dict) else enumerate(data if isinstance(data, list) else ())
    )
    return next(((key, *rest) for key, child in children if (rest := _find_nan(child)) is not None), None)
