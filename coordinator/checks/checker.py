"""Runs every family of checks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from coordinator.checks.arguments import check_arguments
from coordinator.checks.assignability import TypeComparer
from coordinator.checks.binding import Bindings, HandlerIndex
from coordinator.checks.structure import find_cycle, find_duplicates
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic


class Checker:
    """Checks Dags against the handlers in an index, and remembers the types that it has compared."""

    def __init__(self, index: HandlerIndex) -> None:
        self._index = index
        self._comparer = TypeComparer()

    def check(self, dag: Dag, bundle: str) -> Bindings:
        """All that can be told from one Dag. `bundle` is its own."""
        bindings = self._index.bind(dag, bundle)
        diagnostics = [*bindings.diagnostics, *check_arguments(dag, bindings.handlers, self._comparer)]
        if cycle := find_cycle(dag):
            diagnostics.insert(0, cycle)
        return replace(bindings, diagnostics=diagnostics)


def check_together(dags: Sequence[Dag]) -> Iterator[Diagnostic]:
    """All that can only be told from several Dags."""
    yield from find_duplicates(dags)
