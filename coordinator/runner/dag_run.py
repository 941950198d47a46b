"""Starts a run, or resumes an earlier one, and runs it to its end."""

import json
import time
from dataclasses import replace
from datetime import datetime

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.run import Resume, State, TaskInstance
from coordinator.model.whole_preview import schedule_of
from coordinator.model.wording import listed
from coordinator.runner.command import Command
from coordinator.runner.fingerprints import describe_change
from coordinator.runner.history import as_stored
from coordinator.runner.loop import Loop
from coordinator.runner.observer import Observer
from coordinator.runner.plan import RunPlan
from coordinator.runner.run_context import OtherRuns, RunContext
from coordinator.runner.scheduling.pools import Capacity, Slots
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.scheduling.states import TaskStates
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.timetables import manual_interval
from coordinator.runner.try_services import run_dag_job

DEFAULT_PARALLELISM = 16
"""Airflow's own default for one Dag."""


class DagRun:
    """Carries out one plan, whose run must be claimed."""

    def __init__(
        self, command: Command, plan: RunPlan, observer: Observer, others: OtherRuns, capacity: Capacity
    ) -> None:
        dag, record = plan.prepared.checked.dag, command.store.record(plan.run)
        self._command = command
        self._plan = plan
        self._dag = dag
        self._earlier = _for_resuming(plan, record) if plan.rerun else []
        self._absent = _outside_their_dates(plan)
        most = dag.max_active_tasks
        parallelism = min(plan.run.options.parallelism or most or DEFAULT_PARALLELISM, most or 4096)
        slots = Slots(dag, plan.prepared.rules, parallelism, capacity)
        self._context = RunContext(command, plan, record, observer, run_dag_job, others, slots.share)
        self._schedule = TaskStates(dag, self._context.inputs.expand, self._earlier, self._absent)
        self._loop = Loop(self._context, self._schedule, slots, parallelism, plan.rerun or Rerun())
        self.interrupt = self._loop.interrupt

    def run(self) -> None:
        """The verdict is left in the record's run. Raises `DiagnosticError` if the store fails."""
        record, dag = self._context.record, self._dag
        run = record.run
        resume = self._resume()
        run.state, run.interrupted, run.ended = State.RUNNING, False, None
        try:
            self._recall()
            self._warn_of_absent_tasks()
            if run.logical_date and run.run_type != "backfill" and not self._earlier:
                self._infer_interval()
            record.begin(self._plan.prepared.outline, [i for i in self._earlier if i.state is None], resume)
            self._loop.run()
            self._tidy()
            has_failed = self._loop.stop_reason is not None or self._schedule.has_failed()
            run.state, run.ended = State.FAILED if has_failed else State.SUCCESS, time.time()
            run.interrupted = has_failed and self._loop.was_interrupted
            record.save_run(resume and msgspec.structs.replace(resume, ended=run.ended))
        except BaseException:
            run.state, run.interrupted, run.ended = State.FAILED, True, None
            raise
        event, host = "failure" if has_failed else "success", self._plan.prepared.hosts.airflow
        if host and event in dag.callbacks and not run.interrupted:
            job = airflow_messages.RunCallbacks(self._context.details(), event, self._loop.stop_reason)
            run_dag_job(self._context, host, job)

    def instances(self) -> list[TaskInstance]:
        """In the Dag's order. After the store has failed, only what it holds is known to have happened."""
        if self._context.record.run.ended:
            return self._schedule.instances
        return [replace(i, state=None) if i.state is State.RUNNING else i for i in self._context.record.instances()]

    def _recall(self) -> None:
        """Learn from what the run builds on: its own earlier tasks, its events, and the run that gave it its conf."""
        context, run = self._context, self._plan.run
        if self._earlier:
            context.recall(context.record)
        context.history.note_sources(run.asset_events)
        if run.cause and run.conf:
            context.note_read(run.cause.dag_id, run.cause.run_id)

    def _resume(self) -> Resume | None:
        """What the history will say of this time, unless it is the run's first."""
        run, rerun, now = self._plan.run, self._plan.rerun, self._plan.prepared.fingerprints
        earlier, run.fingerprints = run.fingerprints, now
        if not self._earlier or not rerun:
            return None
        kept = [instance.key for instance in self._earlier if instance.state]
        kept_tasks = {key.task_id for key in kept}
        earlier = earlier | {task_id: now[task_id] for task_id in rerun.named}
        if change := describe_change(earlier, now, self._dag, kept_tasks):
            self._command.warn(change)
        # A kept result stays that of the task as it was, so the next resume says so too.
        run.fingerprints = now | {task_id: earlier[task_id] for task_id in kept_tasks & earlier.keys() & now.keys()}
        return Resume(time.time(), None, run.ended, kept, rerun.from_tasks, rerun.only_tasks)

    def _warn_of_absent_tasks(self) -> None:
        if not self._absent:
            return
        dag, date = self._dag, self._context.record.run.logical_date
        is_whole = len(self._absent) == len(dag.tasks)
        names = f"every task of `{dag.dag_id}`" if is_whole else listed(self._absent)
        message = f"the logical date {date} is outside the `start_date` and `end_date` of {names}"
        hint = "as on Airflow, such a task has no instance in the run; choose another date with --logical-date"
        location = dag.location if is_whole else dag.tasks[self._absent[0]].location
        self._command.warn(Diagnostic(Code.OUTSIDE_DATES, message, location, hint, dag.dag_id))

    def _infer_interval(self) -> None:
        run = self._context.record.run
        date = datetime.fromisoformat(run.logical_date)
        if self._dag.run_rules is None and not self._dag.timetable:
            start, end = map(as_stored, manual_interval(schedule_of(self._dag), date))
            run.data_interval = start, end
        elif self._dag.has_intervals and (host := self._plan.prepared.hosts.airflow):
            outcome = run_dag_job(self._context, host, airflow_messages.InferInterval(date))
            if outcome.HasField("failure"):
                message = f"the timetable of `{run.dag_id}` gave no data interval: {outcome.failure.message}"
                raise DiagnosticError(Code.INVALID_DAG, message, self._dag.location)
            run.data_interval = tuple(json.loads(outcome.success.value))

    def _tidy(self) -> None:
        record = self._context.record
        present = {instance.key for instance in self._schedule.instances}
        # The tasks that the Dag has lost keep their outcomes, but not the iterations that a loop no longer reaches.
        absent = (each for each in self._earlier if each.key not in present)
        if gone := [
            each for each in absent if each.state is None or (each.iteration and each.task_id in self._dag.tasks)
        ]:
            record.forget(gone)
        record.remove_unused_files()


def _for_resuming(plan: RunPlan, record: RunRecord) -> list[TaskInstance]:
    """The instances that are kept, and blank ones that count on from the last try of all the others."""
    stored = record.instances()
    numbers = {each.key: each.number for each in record.tries()} | {each.key: each.try_number for each in stored}
    blank = {
        key: TaskInstance(key.task_id, key.map_index, try_number=number, iteration=key.iteration)
        for key, number in numbers.items()
    }
    return list((blank | {each.key: each for each in plan.kept(stored)}).values())


def _outside_their_dates(plan: RunPlan) -> list[str]:
    """The tasks that Airflow leaves out of this run. It leaves none out of a backfill."""
    if not plan.run.logical_date or plan.run.run_type == "backfill":
        return []
    date = datetime.fromisoformat(plan.run.logical_date)
    return [task_id for task_id, rules in plan.prepared.rules.tasks.items() if not rules.covers(date)]
