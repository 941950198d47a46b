"""What the server finds at a cursor, whatever the file's language."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from coordinator.model.contract import Handler
from coordinator.model.diagnostics import Location
from coordinator.model.schema import SchemaView


@dataclass(frozen=True)
class Choice:
    """One completion."""

    label: str
    kind: str
    """The name of a `CompletionItemKind`."""
    detail: str = ""
    text: str | None = None
    """What to insert, if it is not the label."""
    is_required: bool = False


@dataclass(frozen=True)
class RenderedField:
    """A field of a task, as the stored preview has it."""

    dag_id: str
    task_id: str
    name: str
    value: Any
    language: str | None


@dataclass(frozen=True)
class AtCursor:
    handlers: list[Handler] = field(default_factory=list)
    """Those that the word stands for. A shared stub may have several."""
    parameter: str | None = None
    """Set if the word is an argument of theirs."""
    task: Location | None = None
    """Set if the word refers to another task, whose handlers they are."""
    choices: list[Choice] = field(default_factory=list)
    start: int = 0
    """The column at which the word starts."""


def parameter_choices(handler: Handler, given: Iterable[str], separator: str) -> Iterator[Choice]:
    taken = set(given)
    for name, parameter in handler.signature.parameters.items():
        if name not in taken:
            kind = SchemaView.of(parameter.schema).name()
            yield Choice(name, "Property", kind, name + separator, parameter.required)


def allowed_values(schema: SchemaView) -> list[Any]:
    """The members of an enum, and the two flags."""
    values: list[Any] = []
    for variant in schema.branches():
        if variant.values is not None:
            values += variant.values
        elif variant.type == "boolean":
            values += (True, False)
    return values
