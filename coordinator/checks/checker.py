"""Runs every family of checks."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from coordinator.checks.arguments import check_arguments
from coordinator.checks.assignability import TypeComparer
from coordinator.checks.between_dags import check_between_dags
from coordinator.checks.binding import Bindings, HandlerIndex
from coordinator.checks.structure import find_cycle, find_duplicates
from coordinator.checks.whole_dag import WholeDagChecker
from coordinator.model.contract import Handler
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.facts import Body


class Checker:
    """Checks Dags against the handlers in an index, and remembers the types that it has compared.

    `read_body` gives what a Python handler's source does, or None. Without it, no handler's body is checked.
    """

    def __init__(self, index: HandlerIndex, read_body: Callable[[Handler], Body | None] = lambda _: None) -> None:
        self._index = index
        self._read_body = read_body
        self._comparer = TypeComparer()

    def check(self, dag: Dag, bundle: str) -> Bindings:
        """All that can be told from one Dag. `bundle` is its own."""
        bindings = self._index.bind(dag, bundle)
        handlers = bindings.handlers
        bodies = {task_id: body for task_id, handler in handlers.items() if (body := self._read_body(handler))}
        diagnostics = [
            *bindings.diagnostics,
            *check_arguments(dag, handlers, self._comparer),
            *WholeDagChecker(dag, handlers, bodies, self._comparer).check(),
        ]
        if cycle := find_cycle(dag):
            diagnostics.insert(0, cycle)
        return replace(bindings, diagnostics=diagnostics)


def check_together(dags: Sequence[Dag]) -> Iterator[Diagnostic]:
    """All that can only be told from several Dags."""
    yield from find_duplicates(dags)
    yield from check_between_dags(dags)
