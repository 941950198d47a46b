"""Pairs stubs with handlers, and checks each pair. The command line and the Airflow plug-in both start here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from coordinator.checks.arguments import check_arguments
from coordinator.checks.fit import Fitter
from coordinator.config.routes import Route, Routes
from coordinator.diagnostics import Code, Diagnostic, did_you_mean, near_miss
from coordinator.graph import Dag, Kind, Task
from coordinator.signatures import Handler

_MOST_CANDIDATES = 100
"""A near miss is looked for among this many names, so that a Dag with no handlers yet is still checked quickly."""


@dataclass(frozen=True)
class Verdict:
    handlers: dict[str, Handler]
    """By task id, for each stub that has exactly one."""
    diagnostics: list[Diagnostic]


class Catalogue:
    """Every handler of every bundle. `load_errors` are the hosts' own, which explain some absences."""

    def __init__(self, handlers: Iterable[Handler], routes: Routes, load_errors: Iterable[Diagnostic] = ()) -> None:
        self._routes = routes
        self._fitter = Fitter()
        self._by_dag: dict[str, dict[str, list[Handler]]] = defaultdict(lambda: defaultdict(list))
        for handler in handlers:
            self._by_dag[handler.dag_id][handler.task_id].append(handler)
        self._refused = {(error.dag_id, error.task_id) for error in load_errors if error.task_id}

    def route(self, task: Task) -> Route:
        return self._routes.get(task.queue, Route())

    def duplicates(self) -> Iterator[Diagnostic]:
        for dag_id, by_task in self._by_dag.items():
            for task_id, handlers in by_task.items():
                firsts: dict[str, Handler] = {}
                for handler in handlers:
                    if (first := firsts.setdefault(handler.bundle, handler)) is not handler:
                        message = (
                            f"`{task_id}` of Dag `{dag_id}` has two handlers: {first.location} and {handler.location}"
                        )
                        yield Diagnostic(
                            Code.DUPLICATE_HANDLER, message, handler.location, "remove one", dag_id, task_id
                        )

    def check(self, dag: Dag, bundle: str) -> Verdict:
        """`bundle` is the Dag's own."""
        known = self._by_dag.get(dag.dag_id, {})
        stubs = {task_id: task for task_id, task in dag.tasks.items() if task.kind is Kind.STUB}
        spare = [task_id for task_id in known if task_id not in stubs]
        handlers, diagnostics = {}, []
        unresolved: list[str] = []
        for task_id, task in stubs.items():
            route = self.route(task)
            found = [handler for handler in known.get(task_id, ()) if handler.bundle == (route.bundle or bundle)]
            if route.foreign_classpath:
                message = f"`{task_id}` was not checked: its queue is served by `{route.foreign_classpath}`"
                diagnostics.append(Diagnostic(Code.FOREIGN_QUEUE, message, task.location, None, dag.dag_id, task_id))
            elif len(found) == 1:
                handlers[task_id] = found[0]
            elif not found and (dag.dag_id, task_id) not in self._refused:
                hint = self._where_else(dag, task_id, spare) if len(unresolved) < _MOST_CANDIDATES else None
                unresolved.append(task_id)
                message = f"the bundle `{route.bundle or bundle}` has no handler for `{task_id}`, so it was not checked"
                diagnostics.append(
                    Diagnostic(Code.UNRESOLVED_HANDLER, message, task.location, hint, dag.dag_id, task_id)
                )
        diagnostics += check_arguments(dag, handlers, self._fitter)
        for task_id in spare:
            hint = did_you_mean(task_id, unresolved[:_MOST_CANDIDATES])
            if task_id in dag.tasks:
                hint = "that task is not a stub"
            message = f"Dag `{dag.dag_id}` has no stub `{task_id}`, so this handler never runs"
            diagnostics += (
                Diagnostic(Code.UNUSED_HANDLER, message, handler.location, hint, dag.dag_id, task_id)
                for handler in known[task_id]
            )
        return Verdict(handlers, diagnostics)

    def _where_else(self, dag: Dag, task_id: str, spare: list[str]) -> str | None:
        known = self._by_dag.get(dag.dag_id, {})
        if task_id in known:
            return f"the bundle `{known[task_id][0].bundle}` has one; route the stub's queue to it"
        if similar := near_miss(task_id, spare[:_MOST_CANDIDATES]):
            return f"did you mean `{similar}`, at {known[similar][0].location}?"
        others = (other for other, by_task in self._by_dag.items() if task_id in by_task)
        if not known and (similar := near_miss(dag.dag_id, islice(others, _MOST_CANDIDATES))):
            return f"there is one for Dag `{similar}`, at {self._by_dag[similar][task_id][0].location}"
        return None
