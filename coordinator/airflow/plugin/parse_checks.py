"""Checks the stubs of a Dag while Airflow parses it."""

import functools
import linecache
import logging
import os
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from airflow.configuration import conf
from airflow.exceptions import AirflowClusterPolicySkipDag, AirflowClusterPolicyViolation
from airflow.sdk import get_parsing_context

from coordinator.airflow.compat import core, reports, variables
from coordinator.airflow.compat.stubs import is_stub
from coordinator.airflow.plugin import metrics
from coordinator.airflow.plugin.dag_source import changed_at, source_digest, source_of
from coordinator.airflow.plugin.files import SETTING, uses_files
from coordinator.airflow.plugin.notices import show_in_ui
from coordinator.airflow.plugin.releases.commits import Commits, TimeIsUp, describe
from coordinator.airflow.plugin.releases.dag_fit import Choices, Fit, Offers, best_fit
from coordinator.airflow.plugin.releases.promotion import Promotion
from coordinator.airflow.plugin.releases.store import DagRelease, NoVariables, ReleaseStore, StoreError
from coordinator.airflow.plugin.settings import Deployment, client
from coordinator.airflow.plugin.stub_checks import Offer, StubChecker
from coordinator.checks.policy import apply_policy
from coordinator.hosts.daemon.framing import short
from coordinator.model.contract import Handler, HandlerId
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.readers.config.environment import masker_for
from coordinator.render.diagnostics import Renderer

log = logging.getLogger(__name__)

_ABOUT_CONTRACTS = (Code.INVALID_CONTRACT, Code.OUTDATED_CONTRACT)


class _Versioned(NamedTuple):
    """A bundle that has releases."""

    store: ReleaseStore
    offers: Offers


class _Parse:
    """One parse of one file. Its Dags share the answers of the hosts, and the time allowed for them."""

    def __init__(self, dag: Any, deployment: Deployment) -> None:
        self.key = os.getpid(), dag.fileloc
        self.own = deployment.own_folder(dag)
        self.dag_ids: set[str] = set()
        self.bundle = functools.cache(self._ask)
        self._deployment = deployment
        self._changed_at = changed_at(dag)
        # Airflow kills a parse that takes longer than the whole of this, and the file's own import needs some.
        self._deadline = time.monotonic() + conf.getfloat("dag_processor", "dag_file_processor_timeout") / 2

    def _ask(self, name: str) -> Offer | _Versioned:
        client.reset()
        try:
            folder = self.own
            if name != self.own.bundle:
                commits = Commits(name, self._deployment, _log_line)
                commits.deadline = self._deadline
                if commits.has_versions:
                    store = _store_of(name)
                    return _Versioned(store, Offers(commits, Promotion(commits, store).settle(self._changed_at)))
                folder = commits.folder(None)
            described = describe(folder, self._deployment, _log_line, self._deadline)
            return Offer(described.contract, described.skipped_files_note)
        except TimeIsUp:
            return Offer.late(name)
        except Exception as error:
            return Offer.failed(name, str(error))


_latest: _Parse | None = None


def validate(dag: Any) -> None:
    """Raises for a mistake in the Dag or the configuration. Whatever else goes wrong only defers the checks."""
    # A callback is run from the version of the Dag that its run has, which the handlers may have left behind.
    if get_parsing_context().dag_id not in (None, dag.dag_id) or core.is_parsing_for_callbacks():
        return
    try:
        errors, warnings = _diagnose(dag)
    except DiagnosticError as error:
        errors, warnings = [error.diagnostic], []
    except Exception as error:
        log.exception("The stubs of Dag %s were not checked", dag.dag_id)
        message = f"the stubs were not checked, because of a {type(error).__name__} that the parse's log shows"
        errors, warnings = [], [Diagnostic(Code.UNRESOLVED_HANDLER, message)]
    metrics.report_counts()
    render = Renderer(masker_for()).as_plain_text
    if warnings:
        log.warning("About the stubs of Dag %s:\n%s", dag.dag_id, render(warnings))
    if errors:
        _refuse(dag, f"Dag `{dag.dag_id}` cannot run\n\n{render(errors)}")
    show_in_ui(dag, warnings)


def _refuse(dag: Any, text: str) -> None:
    source = source_of(dag)
    if source and reports.add_import_error(source.dag.location.file, str(source.loader), text):
        raise AirflowClusterPolicySkipDag(text)
    raise AirflowClusterPolicyViolation(text)


def _diagnose(dag: Any) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """What keeps the Dag from loading, and what does not."""
    deployment = Deployment()
    if all(deployment.route(task).foreign_classpath for task in dag.tasks if is_stub(task)):
        return [], []
    parse = _parse_of(dag, deployment)
    checker = StubChecker(dag, deployment, parse.own.bundle)
    bundles = {name: parse.bundle(name) for name in checker.bundle_of.values()}
    fixed = {name: bundle for name, bundle in bundles.items() if isinstance(bundle, Offer)}
    versioned = {name: bundle for name, bundle in bundles.items() if isinstance(bundle, _Versioned)}
    digest = source_digest(dag) if versioned else ""
    records = {name: bundle.store.dag(dag.dag_id) for name, bundle in versioned.items()}
    choices = {name: _choices(bundle.offers, records[name], digest) for name, bundle in versioned.items()}
    fit = best_fit(choices, lambda offers: checker.check({**fixed, **offers}))
    found = list(fit.findings.diagnostics)
    for name, bundle in versioned.items():
        fallbacks = [bundle.offers.standing.problem, _record_fit(dag.dag_id, digest, fit, name, bundle, records[name])]
        found += (Diagnostic(Code.FALLBACK_VERSION, text) for text in fallbacks if text)
    if not deployment.file_store:
        found += _files_with_no_store(dag, fit.findings.handlers)
    # A project that makes errors of warnings does so for its CI. Here that would stop Dags that can run.
    found = apply_policy(
        dict.fromkeys(found), msgspec.structs.replace(deployment.codes, raised=frozenset()), linecache.getlines
    )
    warnings = [diagnostic for diagnostic in found if not diagnostic.is_error]
    is_unchecked = any(warning.code is Code.UNRESOLVED_HANDLER for warning in warnings)
    for offer in (*fixed.values(), *fit.offers.values()):
        for fault in offer.contract.diagnostics:
            if HandlerId.blamed_by(fault) is None and (is_unchecked or fault.code in _ABOUT_CONTRACTS):
                warnings.append(fault)
    return [diagnostic for diagnostic in found if diagnostic.is_error], warnings


def _choices(offers: Offers, record: DagRelease | None, digest: str) -> Choices:
    """A Dag that has never loaded has nothing to fall back on."""
    earlier = offers.standing.earlier(record) if record else []
    return Choices(offers, earlier, not (record and record.is_about(digest)), offers.standing.unreleased)


def _record_fit(
    dag_id: str, digest: str, fit: Fit, name: str, bundle: _Versioned, record: DagRelease | None
) -> str | None:
    """Note the commit that the Dag fits, for its tasks and for later parses. Returns a warning if it needs one."""
    standing, commit = bundle.offers.standing, str(fit.offers[name].version)
    if fit.findings.errors:
        return None
    if commit == standing.unreleased:
        # With no digest, the Dag's next run checks it for itself, and so has that commit built.
        if not record or record.source_digest:
            last = record or DagRelease(dag_id, standing.commit, standing.commit, "")
            bundle.store.set_dag(msgspec.structs.replace(last, source_digest=""))
        return f"Dag `{dag_id}` needs commit {short(commit)} of the bundle `{name}`, which is not released yet"
    new = DagRelease(dag_id, commit, standing.commit, digest, "" if commit == standing.commit else fit.misfit)
    if fit.is_certain and new != record:
        bundle.store.set_dag(new)
    return new.warning(name)


def _files_with_no_store(dag: Any, handlers: Mapping[str, Handler]) -> Iterator[Diagnostic]:
    hint = "set it to a URI of Airflow's object storage, such as `s3://conn_id@bucket/prefix`"
    for task_id, handler in handlers.items():
        if uses_files(handler):
            message = f"`{task_id}` takes or returns a file or a table, and {SETTING} is not set"
            yield Diagnostic(Code.NO_FILE_STORE, message, handler.location, hint, dag.dag_id, task_id)


def _parse_of(dag: Any, deployment: Deployment) -> _Parse:
    global _latest
    if not _latest or _latest.key != (os.getpid(), dag.fileloc) or dag.dag_id in _latest.dag_ids:
        _latest = _Parse(dag, deployment)
    _latest.dag_ids.add(dag.dag_id)
    return _latest


def _store_of(name: str) -> ReleaseStore:
    """A `DagBag` outside a deployment, as in a project's own tests, is checked against the newest commit."""
    store = ReleaseStore(name)
    if not variables.has_supervisor():
        try:
            store.releases()
        except StoreError:
            return ReleaseStore(name, NoVariables())
    return store


def _log_line(text: str) -> None:
    log.info("%s", text)
