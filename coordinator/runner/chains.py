"""How one run leads to others: by a task that triggers a Dag, or by updating the assets that Dags wait for."""

import threading
import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.model.assets import AssetEvent
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.run import UNENDED, Cause, Run, State, TaskInstance
from coordinator.runner.dag_run import new_run, run_id_for
from coordinator.runner.dags import Dags
from coordinator.runner.fingerprints import edited_tasks, fingerprints
from coordinator.runner.group import Member, RunGroup
from coordinator.runner.history import History, as_stored
from coordinator.runner.results import Refusal, run_result
from coordinator.runner.resume import restored_conf
from coordinator.runner.run_context import RunSetting
from coordinator.runner.scheduling.pools import Capacity
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.store.runs import RunStore


class Chains:
    """Adds runs to its group. Each is in the store before the task that asked for it goes on."""

    def __init__(self, dags: Dags, store: RunStore, capacity: Capacity) -> None:
        history = History(store, dags, on_wait=self._note_awaited)
        self.group = RunGroup(store, history, capacity, self._trigger, self.follow_assets)
        self.was_cut_short = False
        """True if a run that was due could not be started."""
        self._dags = dags
        self._store = store
        self._began = time.time()
        self._lock = threading.RLock()
        self._led_to: Counter[Member] = Counter()

    def take_up(self, member: Member) -> None:
        """Go on with an earlier run, and with each run that it led to and that did not succeed."""
        run, rerun = member.run, member.rerun or Rerun()
        record = self._store.record(run)
        instances = record.instances()
        if run.state is not State.SUCCESS or rerun.named:
            self.group.add(member)
        else:
            member.result = run_result(record, instances)
            self.group.members.append(member)
            self.follow_assets(member)
        dag = member.setting.checked.dag
        standing = rerun.kept(dag, instances, edited_tasks(run.fingerprints, fingerprints(dag)))
        kept = {(each.task_id, each.map_index) for each in standing}
        for child in [] if rerun.only_tasks else self._store.children(run):
            # A task that runs again triggers again.
            cause = child.cause
            is_wanted = cause and (cause.task_id is None or (cause.task_id, cause.map_index) in kept)
            if is_wanted and child.state not in UNENDED and has_work_left(self._store, child):
                try:
                    self.take_up(self._going_on(child, member, Rerun()))
                except (Refusal, DiagnosticError) as error:
                    self._report(error, member.setting)

    def follow_assets(self, member: Member) -> None:
        """Start each Dag whose condition is now met, if this run updated one of the assets in it."""
        try:
            emitted = self._store.asset_events.of_run(member.run.number) if member.run.origin.follows_assets else []
            dags = self._dags.everything() if emitted else []
        except DiagnosticError as error:
            self._report(error, member.setting)
            return
        for dag in dags:
            try:
                self._start_if_met(dag, member, emitted)
            except (Refusal, DiagnosticError) as error:
                self._report(error, member.setting)

    def _start_if_met(self, dag: Dag, parent: Member, emitted: list[AssetEvent]) -> None:
        def due_events() -> tuple[AssetEvent, ...]:
            events, is_met = unconsumed_events(self._store, dag)
            numbers = {event.number for event in events}
            return events if is_met and any(event.number in numbers for event in emitted) else ()

        if not due_events():
            return
        self._check_limits(parent, dag.dag_id)
        setting = self._setting(dag.dag_id, {})
        with self._lock, self._store.exclusively():
            if events := due_events():
                now = datetime.now(UTC)
                run = replace(
                    self._child_run(setting, parent, None, None),
                    run_id=run_id_for("asset_triggered", now),
                    run_type="asset_triggered",
                    asset_events=events,
                )
                self._store.enqueue(run, consumed=events[-1].number)
                self._add(Member(run, setting, ancestors=[*parent.ancestors, parent]))

    def _trigger(self, parent: Run, instance: TaskInstance, wanted: airflow_messages.TriggerRun) -> bool:
        member = next(member for member in self.group.members if member.run is parent)
        try:
            self._check_limits(member, wanted.dag_id)
            setting = self._setting(wanted.dag_id, wanted.conf)
        except (Refusal, DiagnosticError) as error:
            raise ValueError(f"Dag `{wanted.dag_id}` cannot be triggered: {_summary(error)}") from None
        run = self._child_run(setting, member, instance, wanted.logical_date)
        run.run_id, run.run_type = wanted.run_id, "operator_triggered"
        run.run_after = as_stored(wanted.run_after) or run.run_after
        ancestors = [*member.ancestors, member]
        with self._lock, self._store.exclusively():
            if not (existing := self._store.get(run.dag_id, run.run_id)):
                self._store.enqueue(run)
                self._add(Member(run, setting, ancestors=ancestors))
                return True
            is_from_before_a_resume = existing.cause == run.cause and existing.started < self._began
            if not wanted.reset and not is_from_before_a_resume:
                return False
            if existing.state in UNENDED:
                return True
            existing.origin = run.origin
            rerun = Rerun(tuple(setting.checked.dag.tasks) if wanted.reset else ())
            # As on Airflow, it keeps its conf. The new one may supply the secrets that were not stored.
            conf = wanted.conf if existing.conf == run.conf else existing.conf
            again = Member(existing, msgspec.structs.replace(setting, conf=conf), rerun, ancestors)
            if existing.state is not State.SUCCESS or wanted.reset:
                self._store.requeue(existing)
                self._led_to[ancestors[0]] += 1
            elif any(each.run.number == existing.number for each in self.group.members):
                return True
        # Even after a success, the runs that it led to may have been cut short.
        self.take_up(again)
        return True

    def _child_run(
        self, setting: RunSetting, parent: Member, instance: TaskInstance | None, logical_date: datetime | None
    ) -> Run:
        earlier = parent.run
        run = new_run(setting.checked.dag, setting.conf, logical_date, replace(earlier.origin, ignores_past=False))
        if logical_date is None:
            run.logical_date, run.data_interval = "", ("", "")
        task_id, map_index = (instance.task_id, instance.map_index) if instance else (None, -1)
        run.parent, run.cause = (
            earlier.number,
            Cause(earlier.dag_id, earlier.run_id, task_id, map_index, _depth(parent)),
        )
        return run

    def _going_on(self, run: Run, parent: Member, rerun: Rerun) -> Member:
        conf = restored_conf(run.conf, {}, parent.setting.observer.ask_secret)
        run.origin = replace(parent.run.origin, ignores_past=False)
        return Member(run, self._setting(run.dag_id, conf), rerun, [*parent.ancestors, parent])

    def _setting(self, dag_id: str, conf: dict[str, object]) -> RunSetting:
        setting = self._dags.setting(dag_id, conf)
        for diagnostic in self._dags.load(dag_id)[1]:
            setting.warn(diagnostic)
        return setting

    def _add(self, member: Member) -> None:
        self._led_to[member.ancestors[0]] += 1
        self.group.add(member)

    def _check_limits(self, parent: Member, dag_id: str) -> None:
        limits, chain = self._dags.config.limits, [*parent.ancestors, parent]
        if _depth(parent) > limits.max_trigger_depth:
            last = " > ".join([*(member.run.dag_id for member in chain[-3:]), dag_id])
            problem = f"this chain of runs, which ends {last}, would pass {limits.cite('max_trigger_depth')}"
        elif self._led_to[chain[0]] >= limits.max_triggered_runs:
            problem = f"`{chain[0].run.dag_id}` would lead to more runs than {limits.cite('max_triggered_runs')}"
        else:
            return
        raise DiagnosticError(Code.LIMIT_EXCEEDED, problem, hint="do the Dags start each other in a ring?")

    def _report(self, error: Refusal | DiagnosticError, setting: RunSetting) -> None:
        self.was_cut_short = True
        for diagnostic in _errors(error):
            setting.warn(diagnostic)

    def _note_awaited(self, run: Run) -> None:
        for member in list(self.group.members):
            if member.run.number == run.number:
                member.is_awaited = True


def has_work_left(store: RunStore, run: Run) -> bool:
    """True if it or a run that it led to did not succeed, or if its asset events may not have been followed."""
    if run.state is not State.SUCCESS or (run.origin.follows_assets and store.asset_events.of_run(run.number)):
        return True
    return any(has_work_left(store, child) for child in store.children(run))


def unconsumed_events(store: RunStore, dag: Dag) -> tuple[tuple[AssetEvent, ...], bool]:
    """The events that a Dag waits for and has not had, and whether they meet its condition."""
    if not (condition := dag.run_rules and dag.run_rules.awaits):
        return (), False
    events = tuple(filter(condition.concerns, store.asset_events.unconsumed(dag.dag_id)))
    return events, condition.is_met(events)


def _depth(parent: Member) -> int:
    """Of a run that `parent` would lead to."""
    return (parent.run.cause.depth if parent.run.cause else 0) + 1


def _errors(error: Refusal | DiagnosticError) -> list[Diagnostic]:
    return [each for each in error.diagnostics if each.is_error] if isinstance(error, Refusal) else [error.diagnostic]


def _summary(error: Refusal | DiagnosticError) -> str:
    last = _errors(error)[-1]
    place = f" at {last.location}" if last.location else ""
    return "; ".join(filter(None, [last.message + place, last.hint]))
