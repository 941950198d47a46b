"""Pairs the stubs of a Dag with the handlers of all the bundles, and explains those that are left over."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec

from coordinator.model.binding import HandlerLookup, Match, ids_serving
from coordinator.model.contract import Handler, Route, Routes
from coordinator.model.dag import Dag, Kind, Task
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.wording import Suggestion, did_you_mean, near_miss

_MOST_CANDIDATES = 100
"""A near miss is looked for among this many names, so that a Dag with no handlers yet is still checked quickly."""
_NO_HANDLERS = HandlerLookup([])


class Bindings(msgspec.Struct, frozen=True):
    """The handlers of one Dag's stubs."""

    handlers: dict[str, Handler] = msgspec.field(default_factory=dict)
    """By task id, for each stub that has exactly one."""
    diagnostics: list[Diagnostic] = msgspec.field(default_factory=list)
    handler_errors: list[Diagnostic] = msgspec.field(default_factory=list)
    """The errors of handlers that its stubs need, which keep the Dag from running."""
    doubts: dict[str, tuple[Diagnostic, ...]] = msgspec.field(default_factory=dict)
    """By task id, the failures of files that may hold a stub's real handler."""


class HandlerIndex:
    """Every handler of every bundle. `load_errors` are the hosts' own, by bundle, and explain some absences."""

    def __init__(
        self, handlers: Iterable[Handler], routes: Routes, load_errors: Iterable[tuple[str, Diagnostic]] = ()
    ) -> None:
        self._routes = routes
        self._by_dag: dict[str | None, dict[str, list[Handler]]] = defaultdict(lambda: defaultdict(list))
        by_bundle: dict[str, tuple[list[Handler], list[Diagnostic]]] = defaultdict(lambda: ([], []))
        for handler in handlers:
            self._by_dag[handler.id.dag_id][handler.id.name].append(handler)
            by_bundle[handler.bundle][0].append(handler)
        for bundle, error in load_errors:
            by_bundle[bundle][1].append(error)
        self._lookups = {bundle: HandlerLookup(*found) for bundle, found in by_bundle.items()}
        self.duplicates = [duplicate for lookup in self._lookups.values() for duplicate in lookup.duplicates]

    def route(self, task: Task) -> Route:
        return self._routes.get(task.queue, Route())

    def match(self, bundle: str, dag_id: str, task_id: str, name: str) -> Match:
        return self._lookups.get(bundle, _NO_HANDLERS).match(ids_serving(dag_id, task_id, name))

    def bind(self, dag: Dag, bundle: str) -> Bindings:
        """`bundle` is the Dag's own."""
        bindings = Bindings()
        stubs = {task_id: task for task_id, task in dag.tasks.items() if task.kind is Kind.STUB}
        spare = [task_id for task_id in self._by_dag.get(dag.dag_id, {}) if task_id not in stubs]
        unresolved: list[str] = []
        for task_id, task in stubs.items():
            route = self.route(task)
            if route.foreign_classpath:
                message = f"`{task_id}` was not checked: its queue is served by `{route.foreign_classpath}`"
                bindings.diagnostics.append(
                    Diagnostic(Code.FOREIGN_QUEUE, message, task.location, None, dag.dag_id, task_id)
                )
                continue
            match = self.match(route.bundle or bundle, dag.dag_id, task_id, dag.handler_name(task))
            if match.doubts:
                bindings.doubts[task_id] = match.doubts
            bindings.handler_errors.extend(match.errors)
            if match.handler:
                bindings.handlers[task_id] = match.handler
            elif not match.errors:
                hint = self._where_else(dag, task, spare) if len(unresolved) < _MOST_CANDIDATES else None
                bindings.diagnostics.append(_unresolved(dag, task, route.bundle or bundle, hint))
                unresolved.append(task_id)
        bindings.diagnostics.extend(self._unused(dag, spare, unresolved))
        return bindings

    def _unused(self, dag: Dag, spare: list[str], unresolved: list[str]) -> Iterator[Diagnostic]:
        for task_id in spare:
            hint: str | None = did_you_mean(task_id, unresolved[:_MOST_CANDIDATES])
            if task_id in dag.tasks:
                hint = "that task is not a stub"
            message = f"Dag `{dag.dag_id}` has no stub `{task_id}`, so this handler never runs"
            for handler in self._by_dag[dag.dag_id][task_id]:
                yield Diagnostic(Code.UNUSED_HANDLER, message, handler.location, hint, dag.dag_id, task_id)

    def _where_else(self, dag: Dag, task: Task, spare: list[str]) -> str | None:
        task_id, name = task.task_id, dag.handler_name(task)
        known, named = self._by_dag.get(dag.dag_id, {}), self._by_dag.get(None, {})
        if elsewhere := known.get(task_id) or named.get(name):
            return f"the bundle `{elsewhere[0].bundle}` has one; route the stub's queue to it"
        for word, names, handlers in ((task_id, spare, known), (name, named, named)):
            if similar := near_miss(word, islice(names, _MOST_CANDIDATES)):
                return Suggestion.of(f"did you mean `{similar}`, at {handlers[similar][0].location}?", word, similar)
        if name in known:
            return (
                f"the handler at {known[name][0].location} serves only the task `{name}`; drop its Dag id to share it"
            )
        others = (other for other, by_task in self._by_dag.items() if other and task_id in by_task)
        if not known and (similar := near_miss(dag.dag_id, islice(others, _MOST_CANDIDATES))):
            return f"there is one for Dag `{similar}`, at {self._by_dag[similar][task_id][0].location}"
        return None


def _unresolved(dag: Dag, task: Task, bundle: str, hint: str | None) -> Diagnostic:
    name = dag.handler_name(task)
    named = "" if name == task.task_id else f", and none named `{name}`"
    message = f"the bundle `{bundle}` has no handler for `{task.task_id}`{named}, so it was not checked"
    return Diagnostic(Code.UNRESOLVED_HANDLER, message, task.location, hint, dag.dag_id, task.task_id)
