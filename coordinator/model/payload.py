"""JSON values as they pass between tasks: bytes, which are parsed only when something must look inside."""

import json
import re
from datetime import UTC, datetime, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo

from coordinator.model.limits import Limits

NULL = b"null"
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")


def dump(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=str).encode()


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
    return dump(json.loads(value, object_hook=_untagged)) if b'"__classname__"' in value else value


def _untagged(record: dict[str, Any]) -> Any:
    if not {"__classname__", "__data__"} <= record.keys():
        return record
    kind, data = str(record["__classname__"]).rpartition(".")[2].lower(), record["__data__"]
    if kind == "datetime" and isinstance(data, dict) and "timestamp" in data:
        zone = data.get("tz")
        zone = zone[0] if isinstance(zone, list) else zone
        if zone is None:
            return datetime.fromtimestamp(data["timestamp"]).isoformat()
        tzinfo = (
            UTC if zone == "UTC" else timezone(timedelta(seconds=zone)) if isinstance(zone, int) else ZoneInfo(zone)
        )
        return datetime.fromtimestamp(data["timestamp"], tzinfo).isoformat()
    if kind == "timedelta" and isinstance(data, int | float):
        return f"{'-' * (data < 0)}PT{f'{abs(data):.6f}'.rstrip('0').rstrip('.')}S"
    return data
