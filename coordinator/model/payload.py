"""Values as they pass between tasks.

A payload is JSON text, which is parsed only when something must look inside. Large data stays out of it: wherever
a file belongs, the text holds a `FileReference`.
"""

import contextlib
import json
import os
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from coordinator.model.limits import Limits

NULL = b"null"
SMALL_BYTES = 4096
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_ENCODER = json.JSONEncoder(separators=(",", ":"), default=str)
_NUMBER_MARK = os.urandom(8).hex()
"""Starts a string that stands for a number while it is written. It is random, so that no other text does."""
_EXACT_ENCODER = json.JSONEncoder(separators=(",", ":"), default=lambda number: f"{_NUMBER_MARK}{number}")
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")


class FileReference(msgspec.Struct, frozen=True):
    """A file within a payload. A host sees a local path as its `location`, and a store keeps a name of its own."""

    location: str
    media_type: str
    size: int | None = None

    @classmethod
    def read(cls, value: Any) -> "FileReference | None":
        """The reference that a parsed JSON value is, if it is one."""
        match value:
            case {"$file": str(location), "media_type": str(media_type)}:
                size = value.get("size")
                return cls(location, media_type, size if isinstance(size, int) else None)
        return None

    def as_json(self) -> dict[str, Any]:
        size = {} if self.size is None else {"size": self.size}
        return {"$file": self.location, "media_type": self.media_type, **size}


class Payload(msgspec.Struct, frozen=True):
    """One argument of a try."""

    text: bytes
    producer: str | None = None
    """The id of the task that it came from, if any."""
    is_whole_result: bool = False
    """True if it is all that its producer returned, so that history need not hold it twice."""


def may_hold_files(text: bytes) -> bool:
    return b'"$file"' in text


def is_simple(text: bytes) -> bool:
    """True for a small value with no files, which is the same in a host as in the store."""
    return len(text) <= SMALL_BYTES and not may_hold_files(text)


def with_files(text: bytes, convert: Callable[[FileReference], FileReference]) -> bytes:
    """The JSON text with each of its files replaced. Numbers stay as they are written."""

    def converted(value: Any) -> Any:
        if isinstance(value, list):
            return [converted(item) for item in value]
        if not isinstance(value, dict):
            return value
        if file := FileReference.read(value):
            return convert(file).as_json()
        return {key: converted(item) for key, item in value.items()}

    if not may_hold_files(text):
        return text
    try:
        value = msgspec.json.Decoder(float_hook=msgspec.Raw).decode(text)
    except msgspec.DecodeError as error:
        raise ValueError(f"is not JSON: {error}") from None
    return msgspec.json.encode(converted(value))


def dump(value: Any) -> bytes:
    # Most tries have neither params nor a conf, and the encoder is slow to start.
    return b"{}" if type(value) is dict and not value else _ENCODER.encode(value).encode()


def load_exactly(text: bytes) -> Any:
    """The value, with a `Decimal` for each number that is no integer."""
    return json.loads(text, parse_float=Decimal)


def dump_exactly(value: Any) -> bytes:
    """Writes a `Decimal` as a number with all its digits, which the standard library cannot."""
    text = _EXACT_ENCODER.encode(value)
    return (re.sub(f'"{_NUMBER_MARK}([^"]*)"', r"\1", text) if _NUMBER_MARK in text else text).encode()


def join(items: list[bytes]) -> bytes:
    return b"[" + b",".join(items) + b"]"


def over_limit(value: bytes, limits: Limits) -> str | None:
    """Completes "the value ...", if it is past a limit."""
    if len(value) > limits.max_value_bytes:
        return f"has {len(value):,} bytes, over the limit {limits.cite('max_value_bytes')}"
    if value.count(b"[") + value.count(b"{") > limits.max_nesting:
        structure = value.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_AS_BRACKETS, _NOT_STRUCTURE)
        brackets = re.sub(rb'"[^"]*"', b"", structure.replace(b'""', b""))
        # Each pass removes the innermost level.
        for _ in range(limits.max_nesting):
            brackets = brackets.replace(b"[]", b"")
        if brackets:
            return f"is nested deeper than {limits.cite('max_nesting')}"
    return None


def untag(value: bytes) -> bytes:
    """Plain JSON for a value in which Airflow has tagged tuples, dates and objects with their classes."""
    return dump_exactly(json.loads(value, object_hook=_untagged)) if b'"__classname__"' in value else value


def _untagged(record: dict[str, Any]) -> Any:
    if not {"__classname__", "__data__"} <= record.keys():
        return record
    kind, data = str(record["__classname__"]).rpartition(".")[2].lower(), record["__data__"]
    if kind == "datetime" and isinstance(data, dict) and "timestamp" in data:
        zone = data.get("tz")
        zone = zone[0] if isinstance(zone, list) else zone
        if zone is None:
            return datetime.fromtimestamp(data["timestamp"]).isoformat()
        return datetime.fromtimestamp(data["timestamp"], _zone(zone)).isoformat()
    if record["__classname__"] == "decimal.Decimal" and isinstance(data, str):
        with contextlib.suppress(ArithmeticError):
            return number if (number := Decimal(data)).is_finite() else float(data.replace("sNaN", "NaN"))
    if kind == "timedelta" and isinstance(data, int | float):
        return f"{'-' * (data < 0)}PT{f'{abs(data):.6f}'.rstrip('0').rstrip('.')}S"
    return data


def _zone(zone: Any) -> tzinfo:
    """Airflow writes a name, an offset in seconds, or for a `datetime.timezone` nothing. The instant is kept anyway."""
    try:
        return timezone(timedelta(seconds=zone)) if isinstance(zone, int) else ZoneInfo(zone)
    except (ValueError, LookupError, TypeError, OSError):
        return UTC
