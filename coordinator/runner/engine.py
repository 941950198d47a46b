"""Runs, resumes, backfills and calls in one workspace, with no terminal. What it has to say goes to an observer."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from coordinator.model.assets import AssetEvent
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.run import Run, RunOptions, TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.runner import backfill
from coordinator.runner.chains import Chains, has_work_left, unconsumed_events
from coordinator.runner.dag_run import new_run
from coordinator.runner.dags import Dags
from coordinator.runner.dags import find_dag as find_dag
from coordinator.runner.group import Member
from coordinator.runner.history import History
from coordinator.runner.observer import Observer
from coordinator.runner.results import BackfillDate, BackfillResult, Refusal, RunResult, TaskResult, presented
from coordinator.runner.run_context import RunRequest, RunSetting
from coordinator.runner.scheduling.pools import Capacity
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.single_task import TaskCall
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.store.runs import RunStore
from coordinator.runner.timetables import scheduled_runs
from coordinator.workspace.workspace import Workspace

_SHARED_PARALLELISM = 32
"""Airflow's own default for all Dags together."""


class Engine:
    """Raises `Refusal` for what cannot be run, and `DiagnosticError` for whatever else stops it.

    The paths in its diagnostics start from `directory`.
    """

    def __init__(self, workspace: Workspace, store: RunStore, observer: Observer, directory: Path) -> None:
        self._workspace = workspace
        self._store = store
        self._observer = observer
        self._directory = directory

    def run(self, request: RunRequest) -> RunResult:
        with Dags(self._workspace, self._observer, request) as dags:
            setting = dags.setting(request.dag_id, request.conf)
            dag = setting.checked.dag
            _require_tasks(dag, list(request.answers), dags)
            run = new_run(dag, request.conf, request.logical_date, self._options(request))
            run.asset_events = tuple(_supplied_events(request, dags))
            with self._store.exclusively():
                waiting, is_met = ((), False) if run.asset_events else unconsumed_events(self._store, dag)
                run.asset_events += waiting
                self._store.create(run, consumed=waiting[-1].number if is_met else None)
            return self._see_through(dags, setting, run, lambda chains: chains.group.add(Member(run, setting)))

    def resume(self, run: Run, request: RunRequest, rerun: Rerun, *, keeps_bundles: bool) -> RunResult:
        """`run` must be claimed. With `keeps_bundles`, it goes on remembering where it began."""
        earlier, options = run.origin, self._options(request)
        if keeps_bundles:
            options = replace(options, directory=earlier.directory, config=earlier.config, folders=earlier.folders)
        run.origin = replace(options, ignores_past=earlier.ignores_past)
        with Dags(self._workspace, self._observer, request) as dags:
            setting = dags.setting(run.dag_id, request.conf, run.run_id)
            _require_tasks(setting.checked.dag, list(rerun.named), None)
            _require_tasks(setting.checked.dag, list(request.answers), dags)
            return self._see_through(dags, setting, run, lambda chains: chains.take_up(Member(run, setting, rerun)))

    def backfill(self, request: RunRequest, span: backfill.BackfillRange) -> BackfillResult:
        with Dags(self._workspace, self._observer, request) as dags:
            checked = dags.runnable(request.dag_id, request.conf)
            scheduled = scheduled_runs(self._workspace, checked, span.earliest, span.latest)
            pattern = new_run(checked.dag, request.conf, None, self._options(request))
            steps = backfill.plan(self._store, pattern, scheduled)
            dates = [BackfillDate(run.logical_date, action, run.run_id) for action, run in steps]
            steps = [(action, run) for action, run in steps if action != "skip" or has_work_left(self._store, run)]
            if span.is_dry or not steps:
                warnings = presented(dags.load(request.dag_id)[1], dags.masker, self._directory)
                return BackfillResult(request.dag_id, "success", False, dates, [], warnings)
            setting = dags.setting(request.dag_id, request.conf)

            def add_runs(chains: Chains) -> None:
                for action, run in steps:
                    member = Member(run, setting, max_active_runs=span.max_active_runs)
                    if action == "run":
                        chains.group.add(member)
                    else:
                        chains.take_up(replace(member, rerun=Rerun()))

            self._observer.backfilling(sum(action != "skip" for action, _ in steps))
            chains = self._run_group(dags, setting, None, add_runs)
            runs, is_interrupted = chains.group.results(), chains.group.was_interrupted
            is_good = not is_interrupted and not chains.was_cut_short and all(run.state == "success" for run in runs)
            state = "success" if is_good else "failed"
            return BackfillResult(request.dag_id, state, is_interrupted, dates, runs, self._diagnostics(dags))

    def call(
        self, request: RunRequest, instance: TaskInstance, arguments: dict[str, Any] | None, earlier: RunRecord | None
    ) -> TaskResult:
        """With `earlier`, `instance` is that run's, and `arguments` override single ones of those that it had."""
        call = TaskCall.find(self._workspace, request.dag_id, instance.task_id)
        call = call.given(arguments, earlier, instance, self._workspace.config.limits)
        diagnostics = list(map(_with_remedy, call.check(earlier is not None)))
        if errors := [diagnostic for diagnostic in diagnostics if diagnostic.is_error]:
            raise Refusal(diagnostics, request.dag_id, None, len(errors))
        run = new_run(call.checked.dag, request.conf, request.logical_date, self._options(request))
        if earlier:
            dated = run if request.logical_date else earlier.run
            run = replace(earlier.run, logical_date=dated.logical_date, data_interval=dated.data_interval)
        with Dags(self._workspace, self._observer, request) as dags:
            setting = dags.setting_of(call.checked, request.conf)
            for diagnostic in diagnostics:
                setting.warn(diagnostic)
            history = History(self._store, dags)
            return call.run(setting, run, instance.map_index, earlier, history, dags.config.home)

    def _options(self, request: RunRequest) -> RunOptions:
        config = self._workspace.config
        return RunOptions(
            str(config.directory),
            str(config.file) if config.file else None,
            list(map(str, config.folders)),
            {bundle.name: bundle.version for bundle in self._workspace.bundles if bundle.version},
            request.pools,
            request.parallelism,
            self._workspace.isolation,
            request.follows_assets,
            env_file=str(config.env_file).removeprefix(f"{config.directory}/") if config.env_file else None,
        )

    def _see_through(self, dags: Dags, setting: RunSetting, run: Run, add_runs: Callable[[Chains], None]) -> RunResult:
        chains = self._run_group(dags, setting, run, add_runs)
        first, *others = chains.group.results()
        return replace(first, diagnostics=self._diagnostics(dags), triggered=others, cut_short=chains.was_cut_short)

    def _run_group(
        self, dags: Dags, setting: RunSetting, run: Run | None, add_runs: Callable[[Chains], None]
    ) -> Chains:
        dag, request = setting.checked.dag, setting.request
        parallelism = request.parallelism or max(_SHARED_PARALLELISM, dag.max_active_tasks or 0)
        chains = Chains(dags, self._store, Capacity(parallelism, request.pools))
        # Before the signals are taken over, since a secret may be asked for.
        add_runs(chains)
        with self._observer.running(run, dag, dags.masker, chains.group.interrupt):
            for diagnostic in dags.load(dag.dag_id)[1]:
                setting.warn(diagnostic)
            chains.group.run()
        return chains

    def _diagnostics(self, dags: Dags) -> list[Diagnostic]:
        return presented(list(dags.diagnostics), dags.masker, self._directory)


def _supplied_events(request: RunRequest, dags: Dags) -> Iterator[AssetEvent]:
    for key, extras in request.asset_events.items():
        if not (asset := dags.find_asset(key, None) or dags.find_asset(None, key)):
            known = sorted({each.name for dag in dags.everything() if dag.run_rules for each in dag.run_rules.assets})
            hint = did_you_mean(key, known) or (f"the assets are {listed(known)}" if known else None)
            raise DiagnosticError(Code.USAGE, f"no Dag defines an asset with the name or the URI `{key}`", hint=hint)
        yield from (AssetEvent(asset, extra, timestamp=time.time()) for extra in extras)


def _require_tasks(dag: Dag, task_ids: list[str], others: Dags | None) -> None:
    """With `others`, a task of any Dag will do, since this one may trigger it."""
    for task_id in task_ids:
        if task_id not in dag.tasks and not (others and any(task_id in each.tasks for each in others.everything())):
            hint = did_you_mean(task_id, dag.tasks) or f"its tasks are {listed(sorted(dag.tasks))}"
            raise DiagnosticError(Code.UNKNOWN_TASK, f"Dag `{dag.dag_id}` has no task `{task_id}`", hint=hint)


def _with_remedy(diagnostic: Diagnostic) -> Diagnostic:
    is_missing = diagnostic.code is Code.MISSING_ARGUMENT
    return replace(diagnostic, hint="give it with --args, or use --from-run") if is_missing else diagnostic
