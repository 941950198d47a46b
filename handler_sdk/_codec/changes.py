"""Finds what a type's own code changes when a value is read: its validators, converters and `__post_init__`."""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from handler_sdk._codec import tables
from handler_sdk._codec.comparing import is_same_json
from handler_sdk._codec.errors import Path
from handler_sdk._codec.forms import UNTYPED, Form, Slot
from handler_sdk._codec.writing import simplified
from handler_sdk._files import File

_SEQUENCES = (list, tuple, collections.deque)


class Change(NamedTuple):
    path: Path
    is_repeat: bool
    """True within a record that ran its code when it was made. Elsewhere, the code has now run for the first time."""


def changes(sent: Any, read: Any, slot: Slot, path: Path = (), is_repeat: bool = False) -> Iterator[Change]:
    """Where `read` differs from `sent` by more than JSON explains. What a serializer writes is passed over."""
    form = (slot.forms_of(type(read)) or UNTYPED.forms)[0]
    if form.kind in ("custom", "secret") or hasattr(sent, "__next__"):
        return
    if form.kind == "record" and isinstance(sent, dict):
        # It stands for a record, and has yet to be converted. It may hold one that has been.
        for name in form.fields.keys() & sent.keys():
            found = changes(sent[name], getattr(read, name, None), form.fields[name], (*path, name))
            yield from (change for change in found if change.is_repeat)
    elif (parts := _parts(sent, read, form)) is not None:
        for step, part, read_part, inner in parts:
            steps = path if step is None else (*path, step)
            yield from changes(part, read_part, inner, steps, is_repeat or form.converts_when_made)
    elif not _is_same(sent, read):
        yield Change(path, is_repeat)


def _parts(sent: Any, read: Any, form: Form) -> list[tuple[Any, Any, Any, Slot]] | None:
    """None if the two are not containers of one shape."""
    if form.kind == "record" and sent is not None:
        names = [name for name in form.fields if name not in form.computed and hasattr(sent, name)]
        parts = [(name, getattr(sent, name), getattr(read, name, None), form.fields[name]) for name in names]
        if extra := getattr(read, "__pydantic_extra__", None):
            return [*parts, (None, getattr(sent, "__pydantic_extra__", extra), extra, UNTYPED)]
        return [*parts]
    if isinstance(sent, dict) and isinstance(read, dict):
        if form.kind == "typed-dict" or sent.keys() == read.keys():
            return [(key, sent[key], read[key], form.fields.get(key, form.items)) for key in sent if key in read]
        if list(_as_json(dict.fromkeys(sent))) == list(_as_json(dict.fromkeys(read))):
            return [(key, sent[key], item, form.items) for key, item in zip(sent, read.values(), strict=False)]
    if isinstance(sent, _SEQUENCES) and isinstance(read, _SEQUENCES) and len(sent) == len(read):
        slots = form.positions if form.positions and len(form.positions) == len(sent) else [form.items] * len(sent)
        return list(zip(range(len(sent)), sent, read, slots, strict=True))
    return None


def _is_same(sent: Any, read: Any) -> bool:
    if tables.table_class_of(type(sent)):
        return tables.have_same_values(sent, read)
    if isinstance(sent, File) or (isinstance(sent, str) and not isinstance(read, str | None)):
        return True  # A file may have been copied, and text may stand for a date or an address.
    if isinstance(sent, float) and isinstance(read, float):
        return bool(read == sent)
    with contextlib.suppress(ValueError, TypeError):  # An array has no single answer.
        if sent == read:
            return True
    return is_same_json(_as_json(sent), _as_json(read))


def _as_json(value: Any) -> Any:
    try:
        return to_jsonable_python(value, fallback=simplified)
    except (ValueError, TypeError):
        return repr(value)
