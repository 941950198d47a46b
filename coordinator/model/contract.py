"""What hosts offer: handlers, and what each takes and returns in JSON Schema, whatever its language."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from coordinator.model.diagnostics import Diagnostic, Location

Schema = dict[str, Any] | bool

_KEYED_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_HOLD_VALUES = ("default", "const", "enum", "examples", "x-columns")
_ADDED_BY_SDKS = ("x-aliases", "x-decimal")


def without_keywords(schema: Any, is_dropped: Callable[[str, Any], bool]) -> Any:
    """A copy of a schema, less each keyword that `is_dropped` with its value, at any depth."""
    if isinstance(schema, list):
        return [without_keywords(each, is_dropped) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {}
    for keyword, value in schema.items():
        if keyword in _KEYED_BY_NAME and isinstance(value, dict):
            copy[keyword] = {name: without_keywords(each, is_dropped) for name, each in value.items()}
        elif not is_dropped(keyword, value):
            copy[keyword] = value if keyword in _HOLD_VALUES else without_keywords(value, is_dropped)
    return copy


def without_defaults(schema: Any, is_dropped: Callable[[Any], bool]) -> Any:
    return without_keywords(schema, lambda keyword, value: keyword == "default" and is_dropped(value))


class Parameter(msgspec.Struct, frozen=True):
    name: str
    schema: Schema
    required: bool
    default: str | None = None
    """JSON text, or None if there is no default or it is not known."""


class Signature(msgspec.Struct, frozen=True):
    name: str
    parameters: dict[str, Parameter]
    returns: Schema

    def takes_the_same(self, other: "Signature") -> bool:
        """Defaults do not count, since they may come from the environment or the clock.

        Nor do the keywords that a newer SDK adds to the same code, so that a contract outlives an upgrade.
        """
        if self == other:
            return True
        ignored = {"default", *_ADDED_BY_SDKS}
        if not all("'x-columns'" in repr(signature) for signature in (self, other)):
            ignored |= {"x-columns", "x-more-columns"}
        return self._interface(ignored) == other._interface(ignored)

    def _interface(self, ignored: set[str]) -> object:
        def plain(schema: Schema) -> Any:
            return without_keywords(schema, lambda keyword, _: keyword in ignored)

        return {name: (p.required, plain(p.schema)) for name, p in self.parameters.items()}, plain(self.returns)


class HandlerId(msgspec.Struct, frozen=True):
    """What a handler is registered for: one task of one Dag or, with no Dag id, every stub of that name."""

    dag_id: str | None
    name: str

    def __str__(self) -> str:
        return f"`{self.name}`" if self.dag_id is None else f"`{self.name}` of Dag `{self.dag_id}`"

    @classmethod
    def blamed_by(cls, diagnostic: Diagnostic) -> "HandlerId | None":
        name = diagnostic.handler_name or diagnostic.task_id
        return cls(diagnostic.dag_id, name) if name else None

    def blame(self, diagnostic: Diagnostic) -> Diagnostic:
        """The diagnostic, marked as being about this handler."""
        if self.dag_id is None:
            return replace(diagnostic, handler_name=self.name)
        return replace(diagnostic, dag_id=self.dag_id or None, task_id=self.name or None)


class Handler(msgspec.Struct, frozen=True):
    id: HandlerId
    signature: Signature
    location: Location
    language: str
    bundle: str
    host: str = ""
    """The name of the host that offers it."""
    documentation: str = ""
    loaded_by: str = ""
    """The file whose import registers it, in a host that loads files."""

    def needed_defaults(self, defaults: Mapping[str, str]) -> dict[str, str]:
        """Those of a stub's defaults that it needs: the ones for its parameters that have none."""
        wanted = self.signature.parameters
        return {name: text for name, text in defaults.items() if name in wanted and wanted[name].required}


class Contract(msgspec.Struct, frozen=True):
    """What a host offers. It is a plain value, which outlives the process that gave it."""

    handlers: tuple[Handler, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    """Why some of its handlers, or all of them, did not load."""
    extension: bytes = b""
    """What Airflow's side of a Python host reports. `hosts.airflow_messages` reads it."""
    imported_files: tuple[str, ...] = ()
    """The user's own files that loading read, in the bundle or outside it."""
    file: str = ""
    """The `handler-contract.json` that it was read from, if no process gave it."""

    def lacks(self, handlers: Iterable[Handler]) -> Handler | None:
        """The first of these handlers that it does not offer with the same signature."""
        offered: dict[HandlerId, list[Signature]] = {}
        for handler in self.handlers:
            offered.setdefault(handler.id, []).append(handler.signature)
        for handler in handlers:
            if not any(map(handler.signature.takes_the_same, offered.get(handler.id, ()))):
                return handler
        return None


class Route(msgspec.Struct, frozen=True):
    """Where the stubs of a queue get their handlers."""

    bundle: str | None = None
    """None means the stub's own."""
    foreign_classpath: str | None = None
    """Set if another coordinator serves the queue, and its stubs are to be left alone."""


Routes = Mapping[str | None, Route]
"""By queue. The key None stands for a stub that names none."""
