"""What a function takes and returns, in JSON Schema, whatever its language."""

from dataclasses import dataclass
from typing import Any

from coordinator.diagnostics import Location

Schema = dict[str, Any] | bool


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    schema: Schema
    required: bool
    default: str | None = None
    """JSON text, or None if there is no default or it is not known."""


@dataclass(frozen=True, slots=True)
class Signature:
    name: str
    parameters: dict[str, Parameter]
    returns: Schema


@dataclass(frozen=True, slots=True)
class Handler:
    dag_id: str
    task_id: str
    signature: Signature
    location: Location
    language: str
    bundle: str
