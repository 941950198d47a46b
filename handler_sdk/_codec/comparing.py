"""Compares a value with what its JSON is read back as. Only a type that can be misread needs this."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from handler_sdk._codec.errors import Path, ValueRefused
from handler_sdk._codec.forms import Form, Slot
from handler_sdk._files import is_reference

_READ_OTHERWISE = (
    "the value would not arrive as it is, since its type reads it otherwise, as when an alias is another field's name"
)
_TAG_THEM = "JSON cannot tell the members of this union apart; give each a `Literal` field, or declare only one"


def compare(sent: Any, read: Any, slot: Slot) -> None:
    """Raises `ValueRefused` where the two differ.

    A type's own validators and serializers may change a value, so what is compared is the member of each union.
    """
    for path, part, read_part, place in _pairs(sent, read, slot, ()):
        if place.must_be_equal and _differ(part, read_part):
            raise ValueRefused.at(path, _READ_OTHERWISE)
        if len(place.forms) > 1 and _are_other_members(part, read_part, place) and _differ(part, read_part):
            names = type(part).__name__, type(read_part).__name__
            raise ValueRefused.at(path, f"a `{names[0]}` would arrive as a `{names[1]}`: {_TAG_THEM}")


def refuse_drift(sent: Any, read: Any, slot: Slot) -> None:
    """Raises `ValueRefused` where a serializer of the type's own has changed a value."""
    for path, part, read_part, place in _pairs(sent, read, slot, ()):
        if any(form.serializer for form in place.forms_of(type(part))) and _differ(part, read_part):
            raise ValueRefused.at(path, "a serializer changes the value, and no validator changes it back; add one")


def is_same_json(one: Any, other: Any) -> bool:
    """Apart from a float's last digits, a file's place, and the order of a list, which may have been a set."""
    if is_reference(one) and is_reference(other):
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_same_json(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return all(map(is_same_json, one, other)) or sorted(map(repr, one)) == sorted(map(repr, other))
    return math.isclose(one, other) if isinstance(one, float) and isinstance(other, float) else bool(one == other)


def _pairs(sent: Any, read: Any, slot: Slot, path: Path) -> Iterator[tuple[Path, Any, Any, Slot]]:
    """Each part of a value, with the same part of the other."""
    yield path, sent, read, slot
    forms, read_forms = slot.forms_of(type(sent)), slot.forms_of(type(read))
    if forms and read_forms and forms[0].cls is read_forms[0].cls:
        for step, part, read_part, inner in _parts(sent, read, forms, path):
            yield from _pairs(part, read_part, inner, (*path, step))


def _are_other_members(sent: Any, read: Any, slot: Slot) -> bool:
    forms, read_forms = slot.forms_of(type(sent)), slot.forms_of(type(read))
    if not forms or not read_forms:
        return False
    is_one_of_several = forms[0].kind == "any" and len(forms) > 1
    return forms[0].cls is not read_forms[0].cls or (is_one_of_several and type(sent) is not type(read))


def _parts(sent: Any, read: Any, forms: list[Form], path: Path) -> Iterator[tuple[Any, Any, Any, Slot]]:
    kind = forms[0].kind
    if kind == "record":
        for name in forms[0].fields:
            if hasattr(sent, name) and hasattr(read, name):
                yield name, getattr(sent, name), getattr(read, name), Slot.merged([f.fields[name] for f in forms])
    elif kind in ("dict", "typed-dict") and any(form.fields for form in forms):
        for key, value in sent.items():
            slots = [form.fields.get(key, form.items) for form in forms if key in form.fields or form.kind == "dict"]
            if slots and key in read:
                yield key, value, read[key], Slot.merged(slots)
            elif slots and len(forms) > 1:
                raise ValueRefused.at((*path, key), f"the field would be lost: {_TAG_THEM}")
    elif kind == "dict" and len(sent) == len(read):
        keys, items = Slot.merged([form.keys for form in forms]), Slot.merged([form.items for form in forms])
        for (key, value), (read_key, read_value) in zip(sent.items(), read.items(), strict=True):
            yield key, key, read_key, keys
            yield key, value, read_value, items
    elif kind == "list" and isinstance(sent, set | frozenset):
        items = Slot.merged([form.items for form in forms])
        if len(items.forms) > 1 and _differ(sent, read) and Counter(map(type, sent)) != Counter(map(type, read)):
            raise ValueRefused.at(path, f"the items of the set would arrive as other types: {_TAG_THEM}")
    elif kind == "list" and len(sent) == len(read):
        for index, (item, read_item) in enumerate(zip(sent, read, strict=True)):
            fitting = [form for form in forms if form.positions is None or len(form.positions) == len(sent)]
            slots = [form.positions[index] if form.positions else form.items for form in fitting]
            yield index, item, read_item, Slot.merged(slots)


def _differ(sent: Any, read: Any) -> bool:
    try:
        return bool(sent != read)
    except (TypeError, ValueError):  # Tables and arrays have no single answer.
        return type(sent) is not type(read)
