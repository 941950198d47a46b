"""Checks the stubs of a Dag while Airflow parses it."""

import linecache
import logging
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from airflow.configuration import conf
from airflow.exceptions import AirflowClusterPolicySkipDag, AirflowClusterPolicyViolation
from airflow.sdk import get_parsing_context
from airflow.sdk.exceptions import AirflowTaskTimeout

from coordinator.airflow.compat import core, reports
from coordinator.airflow.compat.stubs import is_stub
from coordinator.airflow.dags.export import export_dag
from coordinator.airflow.plugin import yaml_loader
from coordinator.airflow.plugin.commits import Commits
from coordinator.airflow.plugin.files import SETTING, uses_files
from coordinator.airflow.plugin.notices import show_in_ui
from coordinator.airflow.plugin.settings import Deployment, Folder, client
from coordinator.checks.binding import HandlerIndex
from coordinator.checks.checker import Checker
from coordinator.checks.policy import apply_policy
from coordinator.hosts.daemon.framing import short
from coordinator.model.contract import Contract, Handler, HandlerId
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.readers.config.environment import masker_for
from coordinator.readers.yaml_dags.file import read_dag_file
from coordinator.render.diagnostics import Renderer

log = logging.getLogger(__name__)

_ABOUT_CONTRACTS = (Code.INVALID_CONTRACT, Code.OUTDATED_CONTRACT)


class _Offer(NamedTuple):
    """What one bundle has for a parse."""

    contract: Contract
    skipped_files_note: str | None = None
    version: str | None = None
    fallback: str | None = None


@dataclass
class _Parse:
    """One parse of one file. Its Dags share the answers of the hosts, and the time allowed for them."""

    process: int
    file: str
    deadline: float
    own: Folder
    dag_ids: set[str] = field(default_factory=set)
    offers: dict[str, _Offer] = field(default_factory=dict)


_latest: _Parse | None = None


def validate(dag: Any) -> None:
    """Raises for a mistake in the Dag or the configuration. Whatever else goes wrong only defers the checks."""
    if get_parsing_context().dag_id not in (None, dag.dag_id):
        return
    try:
        errors, warnings = _diagnose(dag)
    except DiagnosticError as error:
        errors, warnings = [error.diagnostic], []
    except Exception as error:
        log.exception("The stubs of Dag %s were not checked", dag.dag_id)
        message = f"the stubs were not checked, because of a {type(error).__name__} that the parse's log shows"
        errors, warnings = [], [Diagnostic(Code.UNRESOLVED_HANDLER, message)]
    render = Renderer(masker_for()).as_plain_text
    if warnings:
        log.warning("About the stubs of Dag %s:\n%s", dag.dag_id, render(warnings))
    if errors:
        _refuse(dag, f"Dag `{dag.dag_id}` cannot run\n\n{render(errors)}")
    show_in_ui(dag, warnings)


def _refuse(dag: Any, text: str) -> None:
    source = yaml_loader.source_of(dag)
    if source and reports.add_import_error(source.dag.location.file, str(source.loader), text):
        raise AirflowClusterPolicySkipDag(text)
    raise AirflowClusterPolicyViolation(text)


def _diagnose(dag: Any) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """What keeps the Dag from loading, and what does not."""
    deployment = Deployment()
    routes = deployment.routes
    ours = {t.task_id: route for t in dag.tasks if is_stub(t) and not (route := deployment.route(t)).foreign_classpath}
    if not ours:
        return [], []
    parse = _parse_of(dag, deployment)
    bundle_of = {task_id: route.bundle or parse.own.bundle for task_id, route in ours.items()}
    for name in bundle_of.values():
        if name not in parse.offers:
            parse.offers[name] = _ask(name, dag, parse, deployment)
    offers = {name: parse.offers[name] for name in bundle_of.values()}
    handlers = [h for offer in offers.values() for h in offer.contract.handlers if h.id.dag_id in (dag.dag_id, None)]
    faults = [(name, fault) for name, offer in offers.items() for fault in offer.contract.diagnostics]
    bindings = Checker(HandlerIndex(handlers, routes, faults)).check(_neutral(dag, deployment), parse.own.bundle)
    foreign = {task.task_id for task in dag.tasks if is_stub(task)} - ours.keys()
    found = [*bindings.handler_errors, *(d for d in bindings.diagnostics if d.task_id not in foreign)]
    found = [_explained(d, offers.get(bundle_of.get(d.task_id or "", ""))) for d in found]
    found += (Diagnostic(Code.FALLBACK_VERSION, offer.fallback) for offer in offers.values() if offer.fallback)
    if not deployment.file_store:
        found += _files_with_no_store(dag, bindings.handlers)
    # A project that makes errors of warnings does so for its CI. Here that would stop Dags that can run.
    found = apply_policy(
        dict.fromkeys(found), msgspec.structs.replace(deployment.codes, raised=frozenset()), linecache.getlines
    )
    warnings = [diagnostic for diagnostic in found if not diagnostic.is_error]
    is_unchecked = any(warning.code is Code.UNRESOLVED_HANDLER for warning in warnings)
    for _, fault in faults:
        if HandlerId.blamed_by(fault) is None and (is_unchecked or fault.code in _ABOUT_CONTRACTS):
            warnings.append(fault)
    return [diagnostic for diagnostic in found if diagnostic.is_error], warnings


def _explained(diagnostic: Diagnostic, offer: _Offer | None) -> Diagnostic:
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


def _files_with_no_store(dag: Any, handlers: dict[str, Handler]) -> Iterator[Diagnostic]:
    hint = "set it to a URI of Airflow's object storage, such as `s3://conn_id@bucket/prefix`"
    for task_id, handler in handlers.items():
        if uses_files(handler):
            message = f"`{task_id}` takes or returns a file or a table, and {SETTING} is not set"
            yield Diagnostic(Code.NO_FILE_STORE, message, handler.location, hint, dag.dag_id, task_id)


def _parse_of(dag: Any, deployment: Deployment) -> _Parse:
    global _latest
    if not _latest or (_latest.process, _latest.file) != (os.getpid(), dag.fileloc) or dag.dag_id in _latest.dag_ids:
        # Airflow kills a parse that takes longer than the whole of this, and the file's own import needs some.
        seconds = conf.getfloat("dag_processor", "dag_file_processor_timeout") / 2
        _latest = _Parse(os.getpid(), dag.fileloc, time.monotonic() + seconds, deployment.own_folder(dag))
    _latest.dag_ids.add(dag.dag_id)
    return _latest


def _ask(name: str, dag: Any, parse: _Parse, deployment: Deployment) -> _Offer:
    choice = None
    client.reset()
    try:
        with core.timeout(max(parse.deadline - time.monotonic(), 0.001)):
            folder = parse.own
            if name != parse.own.bundle:
                commits = Commits(name, deployment, _log_line, for_parse=True)
                choice = commits.choose(commits.changed_at(dag)) if commits.has_versions else None
                folder = commits.folder(choice.version if choice else None)
            described = client.describe(deployment.socket, deployment.reference(folder), _log_line)
            return _Offer(*described, *(choice or (None, None)))
    except AirflowTaskTimeout:
        cause = "that takes more than half of `[dag_processor] dag_file_processor_timeout`"
    except Exception as error:
        cause = str(error)
    message = f"the handlers of the bundle `{name}` were not loaded: {cause}"
    return _Offer(Contract(diagnostics=(Diagnostic(Code.HOST_FAILED, message),)), None, *(choice or (None, None)))


def _log_line(text: str) -> None:
    log.info("%s", text)


def _neutral(dag: Any, deployment: Deployment) -> Dag:
    """A YAML Dag is read by our own reader, which knows the line of every value."""
    source = yaml_loader.source_of(dag)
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
