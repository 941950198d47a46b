"""Runs the checks of stubs, and every rule."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from coordinator.checks.arguments import check_arguments
from coordinator.checks.assignability import TypeComparer
from coordinator.checks.binding import Bindings, HandlerIndex
from coordinator.checks.rule import Finding, all_rules
from coordinator.checks.structure import find_cycle, find_duplicates
from coordinator.checks.view import DagView, LoadedDags
from coordinator.model.contract import Handler
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, Related
from coordinator.model.facts import Body
from coordinator.model.masking import SensitiveNames
from coordinator.readers.config.environment import sensitive_names

CheckResults = dict[str, tuple[Dag, list[Handler | None], list[Diagnostic]]]
"""By Dag id, what was found in a Dag whose tasks had these handlers."""


class Checker:
    """Checks Dags against the handlers in an index, and remembers the types that it has compared.

    `read_body` gives what a Python handler's source does, or None. Without it, no handler's body is checked.
    `results` spare a later checker the Dags whose records, and whose handlers' records, are still the same.
    `names` say which values a diagnostic may not quote. They are those of this process's environment by default.
    """

    def __init__(
        self,
        index: HandlerIndex,
        read_body: Callable[[Handler], Body | None] = lambda _: None,
        results: CheckResults | None = None,
        names: SensitiveNames | None = None,
    ) -> None:
        self._results = {} if results is None else results
        self._names = names or sensitive_names()
        self._index = index
        self._read_body = read_body
        self._comparer = TypeComparer()

    def check(self, dag: Dag, bundle: str) -> Bindings:
        """All that can be told from one Dag. `bundle` is its own."""
        bindings = self._index.bind(dag, bundle)
        handlers = list(map(bindings.handlers.get, dag.tasks))
        known = self._results.get(dag.dag_id)
        # Equal handlers may have other bodies, so only the very same will do.
        if not known or known[0] is not dag or not all(map(operator.is_, known[1], handlers)):
            known = self._results[dag.dag_id] = dag, handlers, self._check_bound(dag, bindings.handlers)
        return replace(bindings, diagnostics=[*bindings.diagnostics, *known[2]])

    def _check_bound(self, dag: Dag, handlers: dict[str, Handler]) -> list[Diagnostic]:
        bodies = {task_id: body for task_id, handler in handlers.items() if (body := self._read_body(handler))}
        diagnostics = [
            *check_arguments(dag, handlers, self._comparer, self._names),
            *_apply_rules(
                DagView(dag, handlers, bodies, self._comparer, LoadedDags(), self._names), between_dags=False
            ),
        ]
        if cycle := find_cycle(dag):
            diagnostics.insert(0, cycle)
        return diagnostics


def check_together(dags: Sequence[Dag], variable_names: Iterable[str], names: SensitiveNames) -> Iterator[Diagnostic]:
    """All that can only be told from several Dags, or with the names of the project's environment variables."""
    yield from find_duplicates(dags)
    loaded, comparer = LoadedDags(dags, variable_names), TypeComparer()
    for dag in dags:
        yield from _apply_rules(DagView(dag, {}, {}, comparer, loaded, names), between_dags=True)


def _apply_rules(view: DagView, *, between_dags: bool) -> Iterator[Diagnostic]:
    for rule in all_rules():
        if rule.is_between_dags == between_dags:
            for finding in dict.fromkeys(rule.check(view)):
                yield _as_diagnostic(finding, rule.code, view.dag)


def _as_diagnostic(finding: Finding, code: Code, dag: Dag) -> Diagnostic:
    """One that lies in a function, a template file or a data file also points to its task."""
    at, related = finding.location, finding.related
    task = dag.tasks.get(finding.task_id or "")
    if at == (task or dag).location:
        at = dag.facts.written_at.get(finding.task_id or "", at)
    if task and (at.file, at.line) != (task.location.file, task.location.line):
        related = (Related("task", task.location, task.task_id), *related)
    return Diagnostic(
        code,
        finding.message,
        at,
        finding.hint,
        dag.dag_id,
        finding.task_id,
        finding.notes,
        related,
        always_fails=finding.always_fails,
    )
