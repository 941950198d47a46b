"""Collects a file's diagnostics, so that one mistake does not hide the next."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.model.wording import Suggestion, did_you_mean
from coordinator.model.yaml_nodes import Entry, Mapping, Node, Scalar, kind_of

_MOST_OF_A_KIND = 100
_MOST_COMPARISONS = 20_000_000
"""Of characters, in a file's searches for near misses."""


class Findings:
    """`dag_id` and `task_id` say what is being read, and are stamped on each diagnostic."""

    def __init__(self) -> None:
        self.dag_id: str | None = None
        self.task_id: str | None = None
        self._found: dict[tuple[Code, Location | None, str], Diagnostic] = {}
        self._counts: Counter[Code] = Counter()
        self._comparisons = 0

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return list(self._found.values())

    def add(self, diagnostic: Diagnostic | None) -> None:
        """A mistake in a template is reported once, however many tasks extend it."""
        if not diagnostic or self._counts[diagnostic.code] == _MOST_OF_A_KIND:
            return
        if (key := (diagnostic.code, diagnostic.location, diagnostic.message)) not in self._found:
            self._counts[diagnostic.code] += 1
            is_last = self._counts[diagnostic.code] == _MOST_OF_A_KIND
            notes = ("any more of this kind in the file are not shown",) * is_last
            self._found[key] = replace(diagnostic, dag_id=self.dag_id, task_id=self.task_id, notes=notes)

    def suggest(self, word: str, candidates: Collection[str], but: str | None = None) -> str | None:
        """Gives up once many mistakes have been sought among many names."""
        self._comparisons += (len(word) + 10) ** 2 * len(candidates)
        if self._comparisons > _MOST_COMPARISONS:
            return None
        return did_you_mean(word, (name for name in candidates if name != but))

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
                self.add(Diagnostic(Code.INVALID_DAG, message, key.location, quoting(key)))
        return entries


def quoting(node: Node) -> Suggestion | None:
    """The hint for a place that takes text, if YAML read what is written there as something else."""
    if isinstance(node, Scalar) and node.unquoted:
        return Suggestion.of(f'write "{node.unquoted}"', node.unquoted, f'"{node.unquoted}"')
    return None


def wrong(what: str, wanted: str, node: Node, hint: str | None = None) -> DiagnosticError:
    return DiagnosticError(Code.INVALID_DAG, f"{what} must be {wanted}, not {kind_of(node)}", node.location, hint)
