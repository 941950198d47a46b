"""A value from a YAML file that remembers where each part of it was written."""

from collections.abc import Iterator
from typing import Any

import msgspec

from coordinator.model.diagnostics import Location


class Scalar(msgspec.Struct, frozen=True):
    value: Any
    location: Location
    unquoted: str | None = None
    """The text as written, if YAML had to guess its type."""


class Sequence(msgspec.Struct, frozen=True):
    items: tuple["Node", ...]
    location: Location


class Entry(msgspec.Struct, frozen=True):
    key: Scalar
    value: "Node"


class Mapping(msgspec.Struct, frozen=True):
    entries: dict[Any, Entry]
    location: Location


Node = Scalar | Sequence | Mapping


def plain(node: Node) -> Any:
    """The node as ordinary lists, dicts and scalars."""
    match node:
        case Sequence():
            return [plain(item) for item in node.items]
        case Mapping():
            return {key: plain(entry.value) for key, entry in node.entries.items()}
    return node.value


def is_empty(node: Node) -> bool:
    return isinstance(node, Scalar) and node.value is None


def kind_of(node: Node) -> str:
    """What a node is, for a message that says it should be something else."""
    match node:
        case Sequence():
            return "a list"
        case Mapping():
            return "a mapping"
        case Scalar(value=None):
            return "nothing"
        case Scalar(value=str()):
            return f"the text {node.value[:60]!r}"
    return f"`{node.unquoted or node.value}`"


def scalars(node: Node) -> Iterator[Scalar]:
    """Every scalar within a node, apart from keys."""
    pending = [node]
    while pending:
        match part := pending.pop():
            case Sequence():
                pending += reversed(part.items)
            case Mapping():
                pending += (entry.value for entry in reversed(part.entries.values()))
            case _:
                yield part
