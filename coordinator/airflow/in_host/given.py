"""Notes what a task was given, for people to read later.

Airflow records all of a function's arguments as one field, which it cuts short, and an object as its `repr`.
"""

import dataclasses
import inspect
import json
import math
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from coordinator.airflow.compat import definitions
from coordinator.airflow.compat.stubs import is_stub
from coordinator.model.run import NotedArgument

CALL_FIELDS = ("op_args", "op_kwargs")
_MOST_CHARACTERS = 1 << 16


class _TooLarge(Exception):
    pass


def noted_arguments(task: Any, declared: Any) -> dict[str, NotedArgument] | None:
    """A function's arguments, or what an operator is mapped over besides its templated fields. None if there are none.

    `task` is the rendered copy of `declared` that will run.
    """
    if is_stub(task):
        return None
    if (values := _arguments_of_function(task)) is None:
        mapped = definitions.expansion_of(declared) if isinstance(declared, definitions.MappedOperator) else None
        rows = mapped if isinstance(mapped, list) else [mapped]
        names = {name: None for row in rows if isinstance(row, dict) for name in row}
        values = {name: vars(task)[name] for name in names if name in vars(task) and name not in task.template_fields}
    return {str(name): _Copier().note(value) for name, value in values.items()} or None


def _arguments_of_function(task: Any) -> dict[str, Any] | None:
    function, args, kwargs = (getattr(task, name, None) for name in ("python_callable", *CALL_FIELDS))
    if not callable(function) or args is None or not isinstance(kwargs, Mapping):
        return None
    if not isinstance(args, list | tuple):
        return {"*args": args, **kwargs}
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((f"*{p.name}" for p in parameters if p.kind is p.VAR_POSITIONAL), "*args")
    return (
        dict(zip(names, args, strict=False)) | ({rest: args[len(names) :]} if args[len(names) :] else {}) | {**kwargs}
    )


class _Copier:
    """Makes JSON of one value. It gives up early on a large one, and runs none of the user's code.

    So it leaves out a lazy sequence, such as the result of `.map()`, which would call its function once more.
    """

    def __init__(self) -> None:
        self._left = _MOST_CHARACTERS
        self._left_out: list[Any] = []

    def note(self, value: Any) -> NotedArgument:
        try:
            text = json.dumps(self._copy(value))
        except (_TooLarge, RecursionError, ValueError):
            return NotedArgument(lack="it is too large")
        if self._left_out and self._left_out[0] is value:
            return NotedArgument(lack=f"it is {_kind_of(value)}")
        return NotedArgument(text, lack="parts of it have no JSON form" if self._left_out else None)

    def _copy(self, value: Any) -> Any:
        self._left -= 2 + (len(value) if isinstance(value, str | bytes) else 0)
        if self._left < 0:
            raise _TooLarge
        if isinstance(value, Enum):
            return self._copy(value.value)
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, Decimal | UUID | PurePath | timedelta | bytes):
            return str(value)
        if isinstance(value, list | tuple | set | frozenset):
            return list(map(self._copy, value))
        if (fields := _fields_of(value)) is not None:
            return {str(self._copy(key)): self._copy(item) for key, item in fields}
        self._left_out.append(value)
        return f"<not kept: {_kind_of(value)}>"


def _fields_of(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, BaseModel):
        return vars(value).items()
    if dataclasses.is_dataclass(type(value)):
        return ((field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value))
    return None


def _kind_of(value: Any) -> str:
    kind = type(value)
    if kind.__module__.startswith("airflow.") and hasattr(kind, "__getitem__") and hasattr(kind, "__len__"):
        return "a sequence that Airflow works out only as the task reads it"
    return f"an object of the class {kind.__name__}"
