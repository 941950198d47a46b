"""Checks the stubs of one of Airflow's Dags against what their bundles offer."""

from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from coordinator.airflow.compat.stubs import is_stub
from coordinator.airflow.dags.export import export_dag
from coordinator.airflow.plugin.dag_source import source_of
from coordinator.airflow.plugin.settings import Deployment
from coordinator.checks.binding import HandlerIndex
from coordinator.checks.checker import Checker
from coordinator.hosts.daemon.framing import short
from coordinator.model.contract import Contract, Handler
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.readers.yaml_dags.file import read_dag_file


class Offer(NamedTuple):
    """What one bundle has, at one commit if it has versions."""

    contract: Contract
    skipped_files_note: str | None = None
    version: str | None = None
    is_whole: bool = True
    """False if this node could not load all that others have."""
    is_late: bool = False

    @classmethod
    def failed(cls, bundle: str, cause: str, version: str | None = None) -> "Offer":
        message = f"the handlers of the bundle `{bundle}` were not loaded: {cause}"
        return cls(Contract(diagnostics=(Diagnostic(Code.HOST_FAILED, message),)), None, version, is_whole=False)

    @classmethod
    def late(cls, bundle: str, version: str | None = None) -> "Offer":
        cause = "that takes more than half of `[dag_processor] dag_file_processor_timeout`"
        return cls.failed(bundle, cause, version)._replace(is_late=True)


class Findings(NamedTuple):
    handlers: dict[str, Handler]
    """By task id."""
    diagnostics: list[Diagnostic]
    unresolved: dict[str, str]
    """The bundle of each stub that has no handler."""

    @property
    def errors(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.is_error]

    def misfits(self, bundles: Container[str]) -> list[Diagnostic]:
        """Its errors, and the handlers that these bundles lack."""
        lacking = {task_id for task_id, name in self.unresolved.items() if name in bundles}
        return self.errors + [d for d in self.diagnostics if d.code is Code.UNRESOLVED_HANDLER and d.task_id in lacking]


class StubChecker:
    """Reads the Dag once, so that it can be checked against several commits."""

    def __init__(self, dag: Any, deployment: Deployment, own_bundle: str) -> None:
        routes = {task.task_id: deployment.route(task) for task in dag.tasks if is_stub(task)}
        self._foreign = {task_id for task_id, route in routes.items() if route.foreign_classpath}
        self.bundle_of = {i: route.bundle or own_bundle for i, route in routes.items() if i not in self._foreign}
        self._dag = _neutral(dag, deployment)
        self._routes = deployment.routes
        self._own_bundle = own_bundle

    def check(self, offers: Mapping[str, Offer]) -> Findings:
        """`offers` are by bundle. The stubs of any other have no handler."""
        ids = (self._dag.dag_id, None)
        handlers = [h for offer in offers.values() for h in offer.contract.handlers if h.id.dag_id in ids]
        faults = [(name, fault) for name, offer in offers.items() for fault in offer.contract.diagnostics]
        bindings = Checker(HandlerIndex(handlers, self._routes, faults)).check(self._dag, self._own_bundle)
        found = [*bindings.handler_errors, *(d for d in bindings.diagnostics if d.task_id not in self._foreign)]
        found = [_explained(d, offers.get(self.bundle_of.get(d.task_id or "", ""))) for d in found]
        unresolved = {task_id: name for task_id, name in self.bundle_of.items() if task_id not in bindings.handlers}
        return Findings(bindings.handlers, found, unresolved)


def _explained(diagnostic: Diagnostic, offer: Offer | None) -> Diagnostic:
    """With what only the bundle of its stub can add."""
    if offer is None:
        return diagnostic
    commit = offer.version and short(offer.version)
    if diagnostic.code is not Code.UNRESOLVED_HANDLER:
        notes = [commit and f"commit of the handlers: {commit}"]
    else:
        notes = [offer.skipped_files_note]
        if commit:
            diagnostic = replace(diagnostic, message=f"at commit {commit}, {diagnostic.message}")
    return replace(diagnostic, notes=(*diagnostic.notes, *filter(None, notes)))


def _neutral(dag: Any, deployment: Deployment) -> Dag:
    """A YAML Dag is read by our own reader, which knows the line of every value."""
    source = source_of(dag)
    read = source.dag if source else None
    if read is None and Path(dag.fileloc).suffix.lower() in (".yaml", ".yml"):
        file = read_dag_file(Path(dag.fileloc), deployment.limits)
        if file and not any(diagnostic.is_error for diagnostic in file.diagnostics):
            read = next((found for found in file.dags if found.dag_id == dag.dag_id), None)
    if read is None or read.tasks.keys() != dag.task_dict.keys():
        return export_dag(dag)
    # A cluster policy may have moved a task to another queue.
    tasks = {i: msgspec.structs.replace(task, queue=dag.task_dict[i].queue) for i, task in read.tasks.items()}
    return msgspec.structs.replace(read, tasks=tasks)
