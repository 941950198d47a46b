"""Checks the stubs of a Dag while Airflow parses it."""

import logging
import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from airflow.configuration import conf
from airflow.exceptions import AirflowClusterPolicyViolation
from airflow.sdk import get_parsing_context
from airflow.sdk.exceptions import AirflowTaskTimeout

from coordinator.airflow.compat import core
from coordinator.airflow.dags.export import export_dag
from coordinator.airflow.plugin import yaml_loader
from coordinator.airflow.plugin.settings import Deployment, Folder, client, is_stub
from coordinator.checks.binding import HandlerIndex
from coordinator.checks.checker import Checker
from coordinator.model.contract import Contract, HandlerId
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.readers.config.environment import masker_for
from coordinator.readers.yaml_dags.file import read_dag_file
from coordinator.render.diagnostics import Renderer

log = logging.getLogger(__name__)


@dataclass
class _Parse:
    """One parse of one file. Its Dags share the answers of the hosts, and the time allowed for them."""

    process: int
    file: str
    deadline: float
    own: Folder
    dag_ids: set[str] = field(default_factory=set)
    contracts: dict[str, Contract] = field(default_factory=dict)


_latest: _Parse | None = None


def validate(dag: Any) -> None:
    """Raises for a mistake in the Dag or the configuration. Whatever else goes wrong only defers the checks."""
    if get_parsing_context().dag_id not in (None, dag.dag_id):
        return
    try:
        errors, warnings = _diagnose(dag)
    except DiagnosticError as error:
        errors, warnings = [error.diagnostic], []
    except Exception:
        log.exception("The stubs of Dag %s were not checked", dag.dag_id)
        return
    render = Renderer(masker_for()).as_plain_text
    if warnings:
        log.warning("About the stubs of Dag %s:\n%s", dag.dag_id, render(warnings))
    if errors:
        raise AirflowClusterPolicyViolation(f"Dag `{dag.dag_id}` cannot run\n\n{render(errors)}")


def _diagnose(dag: Any) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """What keeps the Dag from loading, and what is only logged."""
    deployment = Deployment()
    routes = deployment.routes
    ours = {t.task_id: route for t in dag.tasks if is_stub(t) and not (route := deployment.route(t)).foreign_classpath}
    if not ours:
        return [], []
    parse = _parse_of(dag, deployment)
    contracts = {}
    for name in dict.fromkeys(route.bundle or parse.own.bundle for route in ours.values()):
        if name not in parse.contracts:
            parse.contracts[name] = _describe(name, parse, deployment)
        contracts[name] = parse.contracts[name]
    handlers = [h for contract in contracts.values() for h in contract.handlers if h.id.dag_id in (dag.dag_id, None)]
    faults = [(name, fault) for name, contract in contracts.items() for fault in contract.diagnostics]
    bindings = Checker(HandlerIndex(handlers, routes, faults)).check(_neutral(dag, deployment), parse.own.bundle)
    foreign = {task.task_id for task in dag.tasks if is_stub(task)} - ours.keys()
    found = [diagnostic for diagnostic in bindings.diagnostics if diagnostic.task_id not in foreign]
    warnings = [diagnostic for diagnostic in found if not diagnostic.is_error]
    if any(warning.code is Code.UNRESOLVED_HANDLER for warning in warnings):
        warnings += (fault for _, fault in faults if HandlerId.blamed_by(fault) is None)
    errors = [*bindings.handler_errors, *(diagnostic for diagnostic in found if diagnostic.is_error)]
    return list(dict.fromkeys(errors)), warnings


def _parse_of(dag: Any, deployment: Deployment) -> _Parse:
    global _latest
    if not _latest or (_latest.process, _latest.file) != (os.getpid(), dag.fileloc) or dag.dag_id in _latest.dag_ids:
        # Airflow kills a parse that takes longer than the whole of this, and the file's own import needs some.
        seconds = conf.getfloat("dag_processor", "dag_file_processor_timeout") / 2
        _latest = _Parse(os.getpid(), dag.fileloc, time.monotonic() + seconds, deployment.own_folder(dag))
    _latest.dag_ids.add(dag.dag_id)
    return _latest


def _describe(name: str, parse: _Parse, deployment: Deployment) -> Contract:
    try:
        with core.timeout(max(parse.deadline - time.monotonic(), 0.001)):
            folder = parse.own if name == parse.own.bundle else Folder(name, deployment.fetch(name).path)
            return client.describe(deployment.socket, deployment.place(folder), lambda text: log.info("%s", text))
    except AirflowTaskTimeout:
        cause = "that takes more than half of `[dag_processor] dag_file_processor_timeout`"
    except Exception as error:
        cause = str(error)
    message = f"the handlers of the bundle `{name}` were not loaded: {cause}"
    return Contract(diagnostics=(Diagnostic(Code.HOST_FAILED, message),))


def _neutral(dag: Any, deployment: Deployment) -> Dag:
    """A YAML Dag is read by our own reader, which knows the line of every value."""
    read = yaml_loader.source_of(dag)
    if read is None and Path(dag.fileloc).suffix.lower() in (".yaml", ".yml"):
        file = read_dag_file(Path(dag.fileloc), deployment.limits)
        if file and not any(diagnostic.is_error for diagnostic in file.diagnostics):
            read = next((found for found in file.dags if found.dag_id == dag.dag_id), None)
    if read is None or read.tasks.keys() != dag.task_dict.keys():
        return export_dag(dag)
    # A cluster policy may have moved a task to another queue.
    return replace(read, tasks={i: replace(task, queue=dag.task_dict[i].queue) for i, task in read.tasks.items()})
