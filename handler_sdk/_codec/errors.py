"""Says why a value was refused, and where in it the fault is."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

Path = tuple[Any, ...]
HIDDEN_STEP = "\0"
"""Starts the name of a branch that the reader added, which is no part of a path."""
_VALIDATOR_NAME = re.compile(
    rf"{HIDDEN_STEP}|(function-\w+|json|json-or-python|lax-or-strict|tagged-union|chain|nullable)\["
)
_MOST_FAULTS = 5


class ValueRefused(ValueError):
    """A value is not JSON, or does not fit its type."""

    @classmethod
    def at(cls, path: Path, problem: str) -> "ValueRefused":
        return cls(f"at `{show_path(path)}`, {problem}" if path else problem)


@contextlib.contextmanager
def about_xcom(key: str) -> Iterator[None]:
    """Names the XCom in a refusal."""
    try:
        yield
    except ValueRefused as error:
        raise ValueRefused(f"the XCom `{key}` cannot be sent: {error}") from None


def explain(error: ValidationError) -> str:
    faults = []
    for fault in error.errors(include_url=False)[:_MOST_FAULTS]:
        path = tuple(step for step in fault["loc"] if not _VALIDATOR_NAME.match(str(step)))
        if fault["type"] == "missing":
            faults.append(f"the field `{show_path(path)}` is missing")
        else:
            message = fault["msg"].removeprefix("Value error, ")
            faults.append(
                str(ValueRefused.at(path, f"{message[:1].lower()}{message[1:]}, got {_shown(fault['input'])}"))
            )
    more = error.error_count() - len(faults)
    return "; ".join(faults) + (f"; and {more} more" if more else "")


def show_path(path: Path) -> str:
    return "".join(f".{step}" if isinstance(step, str) else f"[{step}]" for step in path).lstrip(".") or "the top"


def _shown(value: Any) -> str:
    """Whole or not at all: part of a secret would escape masking."""
    value = getattr(value, "made_by_validator", value)
    text = repr(value) if isinstance(value, str | int | float | None) else ""
    return text if 0 < len(text) <= 80 else f"a {type(value).__name__}"
