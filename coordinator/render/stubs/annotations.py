"""Turns shapes into Python annotations, with a `TypedDict` for each record."""

import re
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from coordinator.model.schema import ANY, SchemaView, Variant, json_type
from coordinator.render.stubs.syntax import Namespace, class_name, docstring, is_plain_name, literal, quoted

_SCALARS = {"null": "None", "boolean": "bool", "integer": "int", "number": "float", "string": "str"}
_DEEPEST = 20
_MEDIA_TYPE = re.compile(r"[^/]+/[^/]+")


@dataclass(eq=False)
class Record:
    branch: Variant
    hint: str
    """What to name it after if it has no title: the parameter or the field that holds it."""
    owner: str
    """The task that takes or returns it, which tells it from another record with the same name."""
    fields: dict[str, "Type"] = field(default_factory=dict)
    name: str = ""


@dataclass(frozen=True)
class Option:
    """One member of a union."""

    head: str | Record
    parts: tuple["Type", ...] = ()
    values: tuple[Any, ...] = ()


Type = tuple[Option, ...]
ANYTHING: Type = (Option("Any"),)


class Annotations:
    """Give it every shape with `add`, then call `declare`, which names the records. Only then `spell` the types."""

    def __init__(self) -> None:
        self._records: dict[tuple[int, int], Record] = {}
        self._unread: deque[Record] = deque()

    def add(self, shape: SchemaView, hint: str, owner: str) -> Type:
        added = self._type(shape, hint, owner, ())
        while self._unread:
            record = self._unread.popleft()
            fields, rest = record.branch.fields, record.branch.part("additionalProperties")
            for name in dict.fromkeys([*fields, *record.branch.required]):
                record.fields[name] = self._type(fields.get(name, rest), name, owner, ())
        return added

    def declare(self, names: Namespace) -> list[str]:
        """The source of each distinct record. One with no title takes that of another with the same fields."""
        records = list(self._records.values())
        structures = _structures(records)
        titles = {structures[r]: class_name(r.branch.title) for r in reversed(records) if r.branch.title}
        firsts: dict[tuple[int, str | None], Record] = {}
        for record in sorted(records, key=lambda record: not record.branch.title):
            title = class_name(record.branch.title) if record.branch.title else titles.get(structures[record])
            first = firsts.setdefault((structures[record], title), record)
            wanted = title or class_name(record.hint)
            record.name = first.name or names.claim(wanted, class_name(f"{record.owner} {wanted}"))
        return [_declaration(record) for record in sorted(firsts.values(), key=lambda record: record.name)]

    def _type(self, shape: SchemaView, hint: str, owner: str, within: tuple[int, ...]) -> Type:
        """A list or a dict that holds itself, with no record in between, is cut off with `Any`."""
        branches = shape.declared_branches()
        if not branches or len(within) > _DEEPEST or any(b.type == ANY or id(b.schema) in within for b in branches):
            return ANYTHING
        return tuple(self._option(branch, hint, owner, (*within, id(branch.schema))) for branch in branches)

    def _option(self, branch: Variant, hint: str, owner: str, within: tuple[int, ...]) -> Option:
        def inner(shape: SchemaView) -> Type:
            return self._type(shape, f"{hint} item", owner, within)

        if branch.values and branch.type in ("boolean", "integer", "string"):
            return Option("Literal", values=branch.values)
        if columns := [column for column in branch.columns or () if not column.optional]:
            types = {one.name: one.type + " | None" * (one.nullable is not False) for one in columns}
            return Option(f"Annotated[File, Columns({literal(types)})]")
        if branch.is_file:
            media_type = branch.media_type or ""
            is_usable = _MEDIA_TYPE.fullmatch(media_type.partition(";")[0].strip())
            return Option(f"Annotated[File, MediaType({quoted(media_type)})]" if is_usable else "File")
        if branch.type in _SCALARS:
            return Option(_SCALARS[branch.type])
        if branch.type == "array" and (positions := branch.positions):
            is_fixed = branch.schema.get("maxItems") == len(positions) or branch.schema.get("items") is False
            return Option("tuple", tuple(map(inner, positions))) if is_fixed else Option("list", (ANYTHING,))
        if branch.type == "array":
            return Option("list", (inner(branch.part("items")),))
        if not branch.fields and not branch.required:
            return Option("dict", ((Option("str"),), inner(branch.part("additionalProperties"))))
        if (key := (id(branch.schema), id(branch.root))) not in self._records:
            self._records[key] = Record(branch, hint, owner)
            self._unread.append(self._records[key])
        return Option(self._records[key])


def spell(kind: Type, name_of: Callable[[Record], str] = lambda record: record.name) -> str:
    values = ", ".join(dict.fromkeys(literal(value) for option in kind for value in option.values))
    members = []
    for option in sorted(kind, key=lambda option: option.head == "None"):
        inside = values if option.values else ", ".join(spell(part, name_of) for part in option.parts)
        head = name_of(option.head) if isinstance(option.head, Record) else option.head
        members.append(f"{head}[{inside}]" if inside else head)
    return " | ".join(dict.fromkeys(members))


def typed_literal(value: Any, kind: Type) -> str | None:
    """A JSON value written as that type, or None if a type checker would refuse it."""
    return next(filter(None, (_written_as(value, option) for option in kind)), None)


def typed_dict(name: str, fields: dict[str, str], required: set[str], description: str = "") -> str:
    """`fields` holds each key's annotation."""
    if all(map(is_plain_name, fields)):
        lines = [f"    {key}: {text if key in required else f'NotRequired[{text}]'}" for key, text in fields.items()]
        return "\n".join([f"class {name}(TypedDict):", *([docstring(description), ""] if description else ()), *lines])
    # This form is evaluated at once, when the records that it names may not exist yet.
    lines = [
        f"        {quoted(key)}: {quoted(text) if key in required else f'NotRequired[{quoted(text)}]'},"
        for key, text in fields.items()
    ]
    return "\n".join([f"{name} = TypedDict(", f"    {quoted(name)},", "    {", *lines, "    },", ")"])


def _declaration(record: Record) -> str:
    description = record.branch.schema.get("description")
    fields = {name: spell(kind) for name, kind in record.fields.items()}
    text = description.strip() if isinstance(description, str) else ""
    return typed_dict(record.name, fields, set(record.branch.required), text)


def _structures(records: list[Record]) -> dict[Record, int]:
    """Equal numbers for records with the same fields at every depth. All start as one, and are split until stable."""
    numbers = dict.fromkeys(records, 0)

    def structure(record: Record) -> Hashable:
        fields = ((name, spell(kind, lambda inner: str(numbers[inner]))) for name, kind in record.fields.items())
        return numbers[record], frozenset(fields), frozenset(record.branch.required)

    while True:
        seen: dict[Hashable, int] = {}
        split = {record: seen.setdefault(structure(record), len(seen)) for record in records}
        if split == numbers:
            return numbers
        numbers.update(split)


def _written_as(value: Any, option: Option) -> str | None:
    head, parts = option.head, option.parts
    if isinstance(value, list) and (head == "list" or (head == "tuple" and len(value) == len(parts))):
        items = list(map(typed_literal, value, parts if head == "tuple" else parts * len(value)))
        text = ", ".join(map(str, items))
        return None if None in items else f"[{text}]" if head == "list" else f"({text}{',' * (len(items) == 1)})"
    if isinstance(value, dict) and (head == "dict" or isinstance(head, Record)):
        kinds = head.fields if isinstance(head, Record) else dict.fromkeys(value, parts[1])
        required = set(head.branch.required if isinstance(head, Record) else ())
        entries = {quoted(key): typed_literal(item, kinds.get(key, ())) for key, item in value.items()}
        fits = required <= value.keys() and None not in entries.values()
        return "{" + ", ".join(f"{key}: {item}" for key, item in entries.items()) + "}" if fits else None
    text, own = literal(value), _SCALARS.get(json_type(value))
    return (
        text if head in ("Any", own) or (own, head) == ("int", "float") or text in map(literal, option.values) else None
    )
