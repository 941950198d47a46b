"""How one run leads to others: by a task that triggers a Dag, or by updating the assets that Dags wait for."""

import threading
import time
from collections import Counter
from dataclasses import replace
from datetime import datetime

from coordinator.hosts import airflow_messages
from coordinator.model.assets import AssetEvent
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.run import UNENDED, Cause, Run, State, TaskInstance
from coordinator.runner import stored_conf
from coordinator.runner.command import Command, unused_run_id
from coordinator.runner.group import RunGroup
from coordinator.runner.history import as_stored
from coordinator.runner.plan import RunPlan
from coordinator.runner.results import Refusal, run_result
from coordinator.runner.scheduling.pools import Capacity
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.store.runs import RunStore


class Chains:
    """Adds runs to its group. Each is in the store before the task that asked for it goes on."""

    def __init__(self, command: Command, capacity: Capacity) -> None:
        self.group = RunGroup(command, capacity, self, self.follow_assets)
        self.was_cut_short = False
        """True if a run that was due could not be started."""
        self._command = command
        self._store = command.store
        self._began = time.time()
        self._lock = threading.RLock()
        self._led_to: Counter[RunPlan] = Counter()

    def resume(self, plan: RunPlan) -> None:
        """Go on with an earlier run, and with each run that it led to and that did not succeed."""
        run, rerun = plan.run, plan.rerun or Rerun()
        record = self._store.record(run)
        instances = record.instances()
        has_ended = run.state is State.SUCCESS and not rerun.named
        kept = {each.key for each in (instances if has_ended else plan.kept(instances))}
        if has_ended:
            self.group.add_ended(plan, run_result(record, instances))
            self.follow_assets(plan)
        else:
            self.group.add(plan)
        for child in [] if rerun.only_tasks else self._store.children(run):
            # A task that runs again triggers again.
            cause = child.cause
            is_wanted = cause and (cause.task is None or cause.task in kept)
            if is_wanted and child.state not in UNENDED and has_work_left(self._store, child):
                try:
                    self.resume(self._plan_resume(child, self._restored_conf(child, plan), Rerun(), plan))
                except (Refusal, DiagnosticError) as error:
                    self._report(error)

    def follow_assets(self, plan: RunPlan) -> None:
        """Start each Dag whose condition is now met, if this run updated one of the assets in it."""
        try:
            emitted = self._store.asset_events.of_run(plan.run.number) if plan.run.options.follows_assets else []
            dags = self._command.everything() if emitted else []
        except DiagnosticError as error:
            self._report(error)
            return
        for dag in dags:
            try:
                self._start_if_met(dag, plan, emitted)
            except (Refusal, DiagnosticError) as error:
                self._report(error)

    def trigger(self, parent: RunPlan, instance: TaskInstance, wanted: airflow_messages.TriggerRun) -> bool:
        try:
            self._check_limits(parent, wanted.dag_id)
            plan = self._plan_child(parent, wanted.dag_id, wanted.conf, wanted.logical_date, instance)
            return self._trigger(plan, wanted)
        except (Refusal, DiagnosticError) as error:
            if isinstance(error, DiagnosticError) and error.diagnostic.code is Code.STORE_FAILED:
                raise
            raise ValueError(f"Dag `{wanted.dag_id}` cannot be triggered: {_summary(error)}") from None

    def note_awaited(self, run: Run) -> None:
        self.group.awaited.add(run.number)

    def _start_if_met(self, dag: Dag, parent: RunPlan, emitted: list[AssetEvent]) -> None:
        def due_events() -> tuple[AssetEvent, ...]:
            events, is_met = unconsumed_events(self._store, dag)
            numbers = {event.number for event in events}
            return events if is_met and any(event.number in numbers for event in emitted) else ()

        if not due_events():
            return
        self._check_limits(parent, dag.dag_id)
        plan = self._plan_child(parent, dag.dag_id, {}, None, None)
        with self._lock, self._store.exclusively():
            if events := due_events():
                run = plan.run
                run.run_id, run.run_type = unused_run_id(self._store, run.dag_id, "asset_triggered"), "asset_triggered"
                run.asset_events = events
                self._store.enqueue(run, consumed=events[-1].number)
                self._add(plan)

    def _trigger(self, plan: RunPlan, wanted: airflow_messages.TriggerRun) -> bool:
        run, parent = plan.run, plan.ancestors[-1]
        run.run_id, run.run_type = wanted.run_id, "operator_triggered"
        run.run_after = as_stored(wanted.run_after) or run.run_after
        with self._lock:
            with self._store.exclusively():
                if not (existing := self._store.get(run.dag_id, run.run_id)):
                    self._store.enqueue(run)
                    self._add(plan)
                    return True
            is_from_before_a_resume = (
                _triggering_task(existing) == _triggering_task(run) and existing.started < self._began
            )
            if not wanted.reset and not is_from_before_a_resume:
                return False
            if existing.state in UNENDED:
                return True
            # As on Airflow, it keeps its conf. The new one may supply the secrets that were not stored.
            secrets = stored_conf.secrets_of(existing.conf, wanted.conf)
            conf = stored_conf.restored(existing, {}, lambda name: None, secrets)
            rerun = Rerun(tuple(plan.prepared.checked.dag.tasks) if wanted.reset else ())
            again = self._plan_resume(existing, conf, rerun, parent)
            if existing.state is not State.SUCCESS or wanted.reset:
                self._store.requeue(existing)
                self._led_to[plan.ancestors[0]] += 1
            elif any(each.run.number == existing.number for each in self.group.plans):
                return True
        # Even after a success, the runs that it led to may have been cut short.
        self.resume(again)
        return True

    def _plan_child(
        self,
        parent: RunPlan,
        dag_id: str,
        conf: stored_conf.Conf,
        logical_date: datetime | None,
        instance: TaskInstance | None,
    ) -> RunPlan:
        """`instance` is the task that triggers it, if one does."""
        command, earlier = self._command, parent.run
        run = command.new_run(command.runnable(dag_id, conf), conf, logical_date)
        run.conf = stored_conf.concealed(run.conf, command.masker)
        run.options, run.parent = replace(earlier.options, ignores_past=False), earlier.number
        if logical_date is None:
            run.logical_date, run.data_interval = "", ("", "")
        names = {secret: name for name, secret in stored_conf.secrets_of(earlier.conf, parent.conf).items()}
        handed_on = {
            name: names[text] for name, text in stored_conf.secrets_of(run.conf, conf).items() if text in names
        }
        task_id, map_index, iteration = instance.key if instance else (None, -1, 0)
        run.cause = Cause(earlier.dag_id, earlier.run_id, task_id, map_index, _depth(parent), handed_on, iteration)
        return self._plan(run, conf, None, parent)

    def _plan_resume(self, run: Run, conf: stored_conf.Conf, rerun: Rerun, parent: RunPlan) -> RunPlan:
        run.options = replace(parent.run.options, ignores_past=False)
        return self._plan(run, conf, rerun, parent)

    def _plan(self, run: Run, conf: stored_conf.Conf, rerun: Rerun | None, parent: RunPlan) -> RunPlan:
        plan = self._command.plan(run, conf, rerun, parent)
        for diagnostic in self._command.load(run.dag_id)[1]:
            self._command.warn(diagnostic)
        return plan

    def _restored_conf(self, run: Run, parent: RunPlan) -> stored_conf.Conf:
        secrets = stored_conf.secrets_of(parent.run.conf, parent.conf)
        sources = run.cause.secrets if run.cause else {}
        known = {name: secrets[source] for name, source in sources.items() if source in secrets}
        return stored_conf.restored(run, {}, self._command.observer.ask_secret, known)

    def _add(self, plan: RunPlan) -> None:
        self._led_to[plan.ancestors[0]] += 1
        self.group.add(plan)

    def _check_limits(self, parent: RunPlan, dag_id: str) -> None:
        limits, chain = self._command.config.limits, [*parent.ancestors, parent]
        if _depth(parent) > limits.max_trigger_depth:
            last = " > ".join([*(plan.run.dag_id for plan in chain[-3:]), dag_id])
            problem = f"this chain of runs, which ends {last}, would pass {limits.cite('max_trigger_depth')}"
        elif self._led_to[chain[0]] >= limits.max_triggered_runs:
            problem = f"`{chain[0].run.dag_id}` would lead to more runs than {limits.cite('max_triggered_runs')}"
        else:
            return
        raise DiagnosticError(Code.LIMIT_EXCEEDED, problem, hint="do the Dags start each other in a ring?")

    def _report(self, error: Refusal | DiagnosticError) -> None:
        self.was_cut_short = True
        for diagnostic in _errors(error):
            self._command.warn(diagnostic)


def has_work_left(store: RunStore, run: Run) -> bool:
    """True if it or a run that it led to did not succeed, or if its asset events may not have been followed."""
    if run.state is not State.SUCCESS or (run.options.follows_assets and store.asset_events.of_run(run.number)):
        return True
    return any(has_work_left(store, child) for child in store.children(run))


def unconsumed_events(store: RunStore, dag: Dag) -> tuple[tuple[AssetEvent, ...], bool]:
    """The events that a Dag waits for and has not had, and whether they meet its condition."""
    if not (condition := dag.run_rules and dag.run_rules.awaits):
        return (), False
    events = tuple(filter(condition.concerns, store.asset_events.unconsumed(dag.dag_id)))
    return events, condition.is_met(events)


def _triggering_task(run: Run) -> object:
    return run.cause and (run.cause.dag_id, run.cause.run_id, run.cause.task)


def _depth(parent: RunPlan) -> int:
    """Of a run that `parent` would lead to."""
    return (parent.run.cause.depth if parent.run.cause else 0) + 1


def _errors(error: Refusal | DiagnosticError) -> list[Diagnostic]:
    return [each for each in error.diagnostics if each.is_error] if isinstance(error, Refusal) else [error.diagnostic]


def _summary(error: Refusal | DiagnosticError) -> str:
    last = _errors(error)[-1]
    place = f" at {last.location}" if last.location else ""
    return "; ".join(filter(None, [last.message + place, last.hint]))
