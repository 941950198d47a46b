"""Runs, resumes and calls in one workspace, with no terminal. What it has to say goes to an observer."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, in_order
from coordinator.model.masking import Masker
from coordinator.model.run import RunOptions, TaskInstance
from coordinator.readers.config.environment import masker_for
from coordinator.runner.dag_run import DagRun, learn_secrets, new_run, preflight
from coordinator.runner.observer import Observer
from coordinator.runner.results import Refusal, RunResult, TaskResult, presented, run_result
from coordinator.runner.run_context import RunSetting
from coordinator.runner.single_task import HandlerCall
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.store.runs import RunStore
from coordinator.workspace.checked import CheckedDag, CheckedProject
from coordinator.workspace.workspace import Workspace


@dataclass(frozen=True)
class RunRequest:
    """What is asked of one run or call."""

    dag_id: str
    conf: dict[str, Any] = field(default_factory=dict)
    logical_date: datetime | None = None
    environment: dict[str, str] = field(default_factory=dict)
    """Its own variables and connections, as Airflow reads them from an environment."""
    pools: dict[str, int] = field(default_factory=dict)
    parallelism: int | None = None


class Engine:
    """Raises `Refusal` for what cannot be run, and `DiagnosticError` for whatever else stops it.

    The paths in its diagnostics start from `directory`.
    """

    def __init__(self, workspace: Workspace, observer: Observer, directory: Path) -> None:
        self._workspace = workspace
        self._config = workspace.config
        self._observer = observer
        self._directory = directory

    def run(self, request: RunRequest) -> RunResult:
        options = self._options(request)
        with self._prepared(request, options, None) as (setting, warnings), RunStore(self._config.home) as store:
            record = store.create(new_run(setting.checked.dag, request.conf, request.logical_date, options))
            return self._see_through(setting, record, warnings)

    def resume(self, record: RunRecord, request: RunRequest, *, keeps_bundles: bool) -> RunResult:
        """`record` must be claimed. With `keeps_bundles`, the run goes on remembering where it began."""
        earlier, options = record.run.origin, self._options(request)
        if keeps_bundles:
            options = replace(options, directory=earlier.directory, config=earlier.config, folders=earlier.folders)
        record.run.origin = options
        with self._prepared(request, options, record.run.run_id) as (setting, warnings):
            return self._see_through(setting, record, warnings)

    def call(
        self, request: RunRequest, instance: TaskInstance, arguments: dict[str, Any] | None, earlier: RunRecord | None
    ) -> TaskResult:
        """With `earlier`, `instance` is that run's, and `arguments` override single ones of those that it had."""
        call = self._find_handler(request.dag_id, instance.task_id)
        if earlier:
            arguments = call.recall(earlier, instance, self._config.limits) | (arguments or {})
        call = call.given(call.literals() if arguments is None else arguments)
        diagnostics = list(map(_with_remedy, call.check()))
        if errors := [diagnostic for diagnostic in diagnostics if diagnostic.is_error]:
            raise Refusal(diagnostics, request.dag_id, None, len(errors))
        run = new_run(call.checked.dag, request.conf, request.logical_date, self._options(request))
        if earlier:
            dated = run if request.logical_date else earlier.run
            run = replace(earlier.run, logical_date=dated.logical_date, data_interval=dated.data_interval)
        with self._setting(call.checked, request, None) as setting:
            for diagnostic in diagnostics:
                setting.warn(diagnostic)
            return call.run(setting, run, instance.map_index, earlier)

    def _options(self, request: RunRequest) -> RunOptions:
        config = self._config
        return RunOptions(
            str(config.directory),
            str(config.file) if config.file else None,
            list(map(str, config.folders)),
            {bundle.name: bundle.version for bundle in self._workspace.bundles if bundle.version},
            request.pools,
            request.parallelism,
            self._workspace.isolation,
        )

    @contextlib.contextmanager
    def _prepared(
        self, request: RunRequest, options: RunOptions, run_id: str | None
    ) -> Iterator[tuple[RunSetting, list[Diagnostic]]]:
        """Check the Dag and start its hosts. Gives its warnings too."""
        project = self._workspace.load(request.dag_id)
        checked = find_dag(project, request.dag_id, run_id)
        errors = checked.errors or list(preflight(checked.dag, request.conf, options))
        diagnostics = in_order([*(d for d in project.diagnostics if d.dag_id in (None, request.dag_id)), *errors])
        if errors:
            raise Refusal(diagnostics, request.dag_id, run_id, len(errors))
        with self._setting(checked, request, run_id) as setting:
            yield setting, diagnostics

    @contextlib.contextmanager
    def _setting(self, checked: CheckedDag, request: RunRequest, run_id: str | None) -> Iterator[RunSetting]:
        environment = dict(self._config.environment)
        masker: Masker = masker_for(environment | request.environment)
        learn_secrets(checked, request.conf, masker)
        with self._workspace.hosts_of(checked) as hosts:
            if hosts.errors:
                raise Refusal(hosts.errors, request.dag_id, run_id, len(hosts.errors))
            limits = self._config.limits
            yield RunSetting(
                checked, hosts, request.conf, environment, request.environment, limits, masker, self._observer
            )

    def _see_through(self, setting: RunSetting, record: RunRecord, warnings: list[Diagnostic]) -> RunResult:
        dag_run = DagRun(setting, record)
        with self._observer.running(record.run, setting.checked.dag, setting.masker, dag_run.interrupt):
            for diagnostic in warnings:
                setting.warn(diagnostic)
            try:
                dag_run.run()
            except DiagnosticError as error:
                setting.warn(error.diagnostic)
        diagnostics = presented(list(setting.diagnostics), setting.masker, self._directory)
        return run_result(record, dag_run.instances(), diagnostics)

    def _find_handler(self, dag_id: str, task_id: str) -> HandlerCall:
        project = self._workspace.load(dag_id)
        if dag_id not in project.dags or task_id not in project.dags[dag_id].handlers:
            project = self._workspace.load()
        try:
            return HandlerCall.find(project, dag_id, task_id)
        except DiagnosticError as error:
            suspects = [d for d in project.load_diagnostics if d.is_error and d.dag_id in (None, dag_id)]
            raise Refusal([*suspects, error.diagnostic], dag_id) from None


def find_dag(project: CheckedProject, dag_id: str, run_id: str | None = None) -> CheckedDag:
    """If it is not there, a file that did not load may be the one that holds it, so those are reported too."""
    try:
        return project.find(dag_id)
    except DiagnosticError as error:
        suspects = [diagnostic for diagnostic in project.diagnostics if diagnostic.dag_id not in project.dags]
        raise Refusal([*suspects, error.diagnostic], dag_id, run_id) from None


def _with_remedy(diagnostic: Diagnostic) -> Diagnostic:
    is_missing = diagnostic.code is Code.MISSING_ARGUMENT
    return replace(diagnostic, hint="give it with --args, or use --from-run") if is_missing else diagnostic
