"""Runs, resumes, backfills and calls in one workspace, with no terminal. What it has to say goes to an observer."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from coordinator.model.assets import AssetEvent
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.run import Run, TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.runner import backfill
from coordinator.runner.chains import Chains, has_work_left, unconsumed_events
from coordinator.runner.command import Command, unused_run_id
from coordinator.runner.plan import RunPlan
from coordinator.runner.results import BackfillDate, BackfillResult, Refusal, RunResult, TaskResult, presented
from coordinator.runner.scheduling.pools import Capacity
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.single_task import TaskCall
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.stored_conf import Conf
from coordinator.runner.timetables import off_schedule, scheduled_runs

_SHARED_PARALLELISM = 32
"""Airflow's own default for all Dags together."""

SuppliedEvents = Mapping[str, list[dict[str, Any]]]
"""The extras of the events that a run is given, by the name or the URI of their asset."""


class Engine:
    """Carries out one command. Raises `Refusal` for what cannot be run, and `DiagnosticError` for what else stops it.

    The paths in its diagnostics start from `directory`.
    """

    def __init__(self, command: Command, directory: Path) -> None:
        self._command = command
        self._store = command.store
        self._directory = directory

    def run(self, conf: Conf, logical_date: datetime | None, events: SuppliedEvents) -> RunResult:
        command = self._command
        checked = command.runnable(command.dag_id, conf)
        plan = command.plan(command.new_run(checked, conf, logical_date), conf)
        run, dag = plan.run, checked.dag
        _require_tasks(dag, list(command.overrides.answers), command)
        run.asset_events = tuple(_supplied_events(events, command))
        if run.asset_events and not logical_date:
            run.run_type, run.logical_date, run.data_interval = "asset_triggered", "", ("", "")
        # Its hosts took a while to start.
        run.started = time.time()
        with self._store.exclusively():
            waiting, is_met = ((), False) if run.asset_events else unconsumed_events(self._store, dag)
            run.asset_events += waiting
            run.run_id = unused_run_id(self._store, run.dag_id, run.run_type)
            self._store.create(run, consumed=waiting[-1].number if is_met else None)
        if logical_date and (warning := off_schedule(dag, logical_date)):
            command.warn(warning)
        chains = self._chains(dag)
        chains.group.add(plan)
        return self._result(chains, run, dag)

    def resume(self, run: Run, conf: Conf, rerun: Rerun) -> RunResult:
        """`run` must be claimed."""
        command = self._command
        run.options = replace(command.options, ignores_past=run.options.ignores_past)
        plan = command.plan(run, conf, rerun)
        dag = plan.prepared.checked.dag
        _require_tasks(dag, list(rerun.named), None)
        _require_tasks(dag, list(command.overrides.answers), command)
        chains = self._chains(dag)
        chains.resume(plan)
        return self._result(chains, run, dag)

    def backfill(self, conf: Conf, span: backfill.BackfillRange) -> BackfillResult:
        command, dag_id = self._command, self._command.dag_id
        checked = command.runnable(dag_id, conf)
        scheduled = scheduled_runs(command.workspace, checked, span.earliest, span.latest)
        steps = backfill.plan(self._store, command.new_run(checked, conf, None), conf, scheduled)
        dates = [BackfillDate(run.logical_date, action, run.run_id) for action, run in steps]
        steps = [(action, run) for action, run in steps if action != "skip" or has_work_left(self._store, run)]
        if span.is_dry or not steps:
            warnings = presented(command.load(dag_id)[1], command.masker, self._directory)
            return BackfillResult(dag_id, "success", False, dates, [], warnings)
        chains = self._chains(checked.dag)
        for action, run in steps:
            plan = replace(command.plan(run, conf), max_active_runs=span.max_active_runs)
            if action == "run":
                chains.group.add(plan)
            else:
                chains.resume(replace(plan, rerun=Rerun()))
        command.observer.backfilling(sum(action != "skip" for action, _ in steps))
        self._run_to_completion(chains, None, checked.dag)
        runs, is_interrupted = chains.group.results(), chains.group.was_interrupted
        is_good = not is_interrupted and not chains.was_cut_short and all(run.state == "success" for run in runs)
        state = "success" if is_good else "failed"
        return BackfillResult(dag_id, state, is_interrupted, dates, runs, self._diagnostics())

    def call(
        self,
        instance: TaskInstance,
        arguments: dict[str, Any] | None,
        conf: Conf,
        logical_date: datetime | None,
        earlier: RunRecord | None,
    ) -> TaskResult:
        """With `earlier`, `instance` is that run's, and `arguments` override single ones of those that it had."""
        command = self._command
        call = TaskCall.find(command.workspace, command.dag_id, instance.task_id)
        call = call.given(arguments, earlier, instance, command)
        diagnostics = list(map(_with_remedy, call.check(earlier is not None, command.masker.names)))
        if errors := [diagnostic for diagnostic in diagnostics if diagnostic.is_error]:
            raise Refusal(diagnostics, command.dag_id, None, len(errors))
        run = command.new_run(call.checked, conf, logical_date)
        if earlier:
            dated = run if logical_date else earlier.run
            run = replace(earlier.run, logical_date=dated.logical_date, data_interval=dated.data_interval, fakes={})
        command.learn_conf(run, conf)
        plan = RunPlan(run, command.prepare(call.checked, {}), conf)
        for diagnostic in diagnostics:
            command.warn(diagnostic)
        return call.run(command, plan, instance.key, earlier)

    def _chains(self, dag: Dag) -> Chains:
        options = self._command.options
        parallelism = options.parallelism or max(_SHARED_PARALLELISM, dag.max_active_tasks or 0)
        return Chains(self._command, Capacity(parallelism, options.pools))

    def _result(self, chains: Chains, run: Run, dag: Dag) -> RunResult:
        self._run_to_completion(chains, run, dag)
        first, *others = chains.group.results()
        return replace(first, diagnostics=self._diagnostics(), triggered=others, cut_short=chains.was_cut_short)

    def _run_to_completion(self, chains: Chains, run: Run | None, dag: Dag) -> None:
        """The observer takes over the signals here, so a secret must have been asked for before."""
        command = self._command
        with command.observer.running(run, dag, command.masker, chains.group.interrupt):
            for diagnostic in command.load(dag.dag_id)[1]:
                command.warn(diagnostic)
            chains.group.run()

    def _diagnostics(self) -> list[Diagnostic]:
        return presented(list(self._command.diagnostics), self._command.masker, self._directory)


def _supplied_events(events: SuppliedEvents, command: Command) -> Iterator[AssetEvent]:
    for key, extras in events.items():
        if not (asset := command.find_asset(key, None) or command.find_asset(None, key)):
            rules = filter(None, (dag.run_rules for dag in command.everything()))
            known = sorted({asset.name for each in rules for asset in each.assets})
            hint = did_you_mean(key, known) or (f"the assets are {listed(known)}" if known else None)
            raise DiagnosticError(Code.USAGE, f"no Dag defines an asset with the name or the URI `{key}`", hint=hint)
        yield from (AssetEvent(asset, extra, timestamp=time.time()) for extra in extras)


def _require_tasks(dag: Dag, task_ids: list[str], others: Command | None) -> None:
    """With `others`, a task of any Dag will do, since this one may trigger it."""
    for task_id in task_ids:
        if task_id not in dag.tasks and not (others and any(task_id in each.tasks for each in others.everything())):
            hint = did_you_mean(task_id, dag.tasks) or f"its tasks are {listed(sorted(dag.tasks))}"
            raise DiagnosticError(Code.UNKNOWN_TASK, f"Dag `{dag.dag_id}` has no task `{task_id}`", hint=hint)


def _with_remedy(diagnostic: Diagnostic) -> Diagnostic:
    is_missing = diagnostic.code is Code.MISSING_ARGUMENT
    return replace(diagnostic, hint="give it with --args, or use --from-run") if is_missing else diagnostic
