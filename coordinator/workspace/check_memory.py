"""Spares a Dag its checks if neither it nor the handlers that it could use have been read again."""

from coordinator.checks.binding import Bindings, HandlerIndex
from coordinator.checks.checker import Checker
from coordinator.model.contract import Handler, HandlerId
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic
from coordinator.readers.python.source import PythonSources
from coordinator.workspace.checked import CheckedProject, FoundDag


class CheckMemory:
    """It goes by identity: a handler that was described anew may have another body, though it is equal."""

    def __init__(self) -> None:
        self._handlers: dict[int, Handler] = {}
        self._load_diagnostics: set[Diagnostic] = set()
        self._known: dict[str, tuple[Dag, Bindings]] = {}

    def check(self, dags: list[FoundDag], index: HandlerIndex, project: CheckedProject) -> list[Bindings]:
        changed = self._changed_handlers(project)
        changed_dags = {handler_id.dag_id for handler_id in changed}
        changed_names = {handler_id.name for handler_id in changed if handler_id.dag_id is None}

        def is_affected(dag: Dag, bindings: Bindings) -> bool:
            # A hint may point at any handler.
            if dag.dag_id in changed_dags or (changed and bindings.diagnostics):
                return True
            return bool(changed_names) and not changed_names.isdisjoint(map(dag.handler_name, dag.tasks.values()))

        checker = Checker(index, PythonSources().handler_body)
        earlier, self._known = self._known, {}
        for found in dags:
            known = earlier.get(found.dag.dag_id)
            if known is None or known[0] is not found.dag or is_affected(*known):
                known = found.dag, checker.check(found.dag, found.bundle.name)
            self._known[found.dag.dag_id] = known
        return [bindings for _, bindings in self._known.values()]

    def _changed_handlers(self, project: CheckedProject) -> set[HandlerId]:
        """Those that have come, gone or been described anew since the last check, or whose errors have."""
        handlers = {id(handler): handler for handler in project.handlers}
        diagnostics = set(project.load_diagnostics)
        either = self._handlers | handlers
        changed = {either[key].id for key in handlers.keys() ^ self._handlers.keys()}
        changed.update(filter(None, map(HandlerId.blamed_by, diagnostics ^ self._load_diagnostics)))
        self._handlers, self._load_diagnostics = handlers, diagnostics
        return changed
