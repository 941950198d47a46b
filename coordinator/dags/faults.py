"""Collects a file's diagnostics, so that one mistake does not hide the next."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from coordinator.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.nodes import Entry, Mapping, Node, Scalar, kind_of


class Faults:
    """`dag_id` and `task_id` say what is being read, and are stamped on each diagnostic."""

    def __init__(self) -> None:
        self.dag_id: str | None = None
        self.task_id: str | None = None
        self._found: dict[tuple[Code, Location | None, str], Diagnostic] = {}

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return list(self._found.values())

    def add(self, diagnostic: Diagnostic | None) -> None:
        """A mistake in a template is reported once, however many tasks extend it."""
        if diagnostic:
            key = diagnostic.code, diagnostic.location, diagnostic.message
            self._found.setdefault(key, replace(diagnostic, dag_id=self.dag_id, task_id=self.task_id))

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except DiagnosticError as error:
            self.add(error.diagnostic)

    def entries(self, node: Node, what: str) -> dict[str, Entry]:
        """A mapping's entries. A key that is not text is reported and left out."""
        if not isinstance(node, Mapping):
            raise wrong(what, "a mapping", node)
        entries = {key: entry for key, entry in node.entries.items() if isinstance(key, str)}
        if len(entries) < len(node.entries):
            for key in (entry.key for name, entry in node.entries.items() if name not in entries):
                message = f"YAML reads the key `{key.unquoted}` as {key.value!r}, but a key must be text"
                self.add(Diagnostic(Code.INVALID_DAG, message, key.location, f'write "{key.unquoted}"'))
        return entries


def wrong(what: str, wanted: str, node: Node, hint: str | None = None) -> DiagnosticError:
    if hint is None and "text" in wanted and isinstance(node, Scalar) and node.unquoted:
        hint = f'write "{node.unquoted}"'
    return DiagnosticError(Code.INVALID_DAG, f"{what} must be {wanted}, not {kind_of(node)}", node.location, hint)
