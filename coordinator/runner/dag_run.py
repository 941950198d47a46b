"""Starts a run, or takes up an earlier one, and sees it to its end."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.model.dag import Constant, Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.masking import Masker, redact
from coordinator.model.run import Resume, Run, RunOptions, State, TaskInstance
from coordinator.model.wording import listed
from coordinator.runner.arguments import Inputs
from coordinator.runner.fingerprints import describe_change, edited_tasks, fingerprints
from coordinator.runner.history import History, as_stored
from coordinator.runner.loop import Loop
from coordinator.runner.requests import ask_airflow, xcom_loader
from coordinator.runner.run_context import RunContext, RunSetting, Trigger
from coordinator.runner.scheduling.pools import Capacity, Slots
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.scheduling.states import TaskStates
from coordinator.runner.store.run_record import RunRecord
from coordinator.workspace.checked import CheckedDag

DEFAULT_PARALLELISM = 16
"""Airflow's own default for one Dag."""


def new_run(dag: Dag, conf: dict[str, Any], logical_date: datetime | None, origin: RunOptions) -> Run:
    """A manual run."""
    now = datetime.now(UTC)
    moment = as_stored(logical_date or now)
    run_id = run_id_for("manual", now)
    dates = moment, (moment, moment)
    return Run(dag.dag_id, run_id, *dates, redact(conf), origin, fingerprints(dag), now.timestamp(), run_after=moment)


def run_id_for(run_type: str, moment: datetime) -> str:
    """It has no colons, at which bash would split the id while completing it."""
    return f"{run_type}__{moment.astimezone(UTC):%Y%m%dT%H%M%S.%fZ}"


class DagRun:
    """One run. `record` must be claimed. With `rerun`, it is an earlier run that goes on."""

    def __init__(
        self,
        setting: RunSetting,
        record: RunRecord,
        rerun: Rerun | None,
        history: History,
        trigger: Trigger,
        capacity: Capacity,
    ) -> None:
        dag, origin = setting.checked.dag, record.run.origin
        self._setting = setting
        self._dag = dag
        self._rerun = rerun
        self._earlier = _for_resuming(record, dag, rerun) if rerun else []
        self._absent = _outside_their_dates(setting, record.run)
        inputs = Inputs(dag, record, setting.limits, lambda task_id: self._schedule.count_of(task_id))
        self._schedule = TaskStates(dag, inputs.length_of, self._earlier, self._absent)
        self._context = RunContext(
            setting, record, inputs, self._schedule.count_of, history, trigger, record.files_for_try
        )
        inputs.load = xcom_loader(self._context)
        most = dag.max_active_tasks
        parallelism = min(origin.parallelism or most or DEFAULT_PARALLELISM, most or 4096)
        slots = Slots(dag, setting.rules, parallelism, capacity)
        self._context.give_way = slots.give_way
        self._loop = Loop(self._context, self._schedule, slots, parallelism, rerun or Rerun())
        self.interrupt = self._loop.interrupt

    def run(self) -> None:
        """The verdict is left in the record's run. Raises `DiagnosticError` if the store fails."""
        record, dag = self._context.record, self._dag
        run = record.run
        resume = self._resume()
        run.state, run.interrupted, run.ended = State.RUNNING, False, None
        try:
            self._context.variables |= record.variables()
            self._warn_of_absent_tasks()
            if run.logical_date and run.run_type != "backfill" and not self._earlier:
                self._infer_interval()
            record.begin(self._setting.outline, [i for i in self._earlier if i.state is None], resume)
            self._loop.run()
            self._tidy()
            has_failed = self._loop.stop_reason is not None or self._schedule.has_failed()
            run.state, run.ended = State.FAILED if has_failed else State.SUCCESS, time.time()
            run.interrupted = has_failed and self._loop.was_interrupted
            record.save_run(resume and msgspec.structs.replace(resume, ended=run.ended))
        except BaseException:
            run.state, run.interrupted, run.ended = State.FAILED, True, None
            raise
        if (event := "failure" if has_failed else "success") in dag.callbacks and not run.interrupted:
            job = airflow_messages.RunCallbacks(self._context.details, event, self._loop.stop_reason)
            ask_airflow(self._context, job)

    def instances(self) -> list[TaskInstance]:
        """In the Dag's order. After the store has failed, only what it holds is known to have happened."""
        if self._context.record.run.ended:
            return self._schedule.instances
        return [replace(i, state=None) if i.state is State.RUNNING else i for i in self._context.record.instances()]

    def _resume(self) -> Resume | None:
        """What the history will say of this time, unless it is the run's first."""
        run = self._context.record.run
        if not self._earlier or not self._rerun:
            return None
        now = fingerprints(self._dag)
        earlier = run.fingerprints | {task_id: now[task_id] for task_id in self._rerun.named}
        if change := describe_change(earlier, now, self._dag):
            self._setting.warn(change)
        run.fingerprints = now
        kept = [(instance.task_id, instance.map_index) for instance in self._earlier if instance.state]
        return Resume(time.time(), None, run.ended, kept, self._rerun.from_tasks, self._rerun.only_tasks)

    def _warn_of_absent_tasks(self) -> None:
        if not self._absent:
            return
        dag, date = self._dag, self._context.record.run.logical_date
        is_whole = len(self._absent) == len(dag.tasks)
        names = f"every task of `{dag.dag_id}`" if is_whole else listed(self._absent)
        message = f"the logical date {date} is outside the `start_date` and `end_date` of {names}"
        hint = "as on Airflow, such a task has no instance in the run; choose another date with --logical-date"
        location = dag.location if is_whole else dag.tasks[self._absent[0]].location
        self._setting.warn(Diagnostic(Code.OUTSIDE_DATES, message, location, hint, dag.dag_id))

    def _infer_interval(self) -> None:
        run = self._context.record.run
        if cron := self._setting.cron:
            start, end = map(as_stored, cron.manual_interval(datetime.fromisoformat(run.logical_date)))
            run.data_interval = start, end
        if not self._dag.has_intervals:
            return
        outcome = ask_airflow(self._context, airflow_messages.InferInterval())
        if outcome is not None and outcome.HasField("failure"):
            dag = self._dag
            message = f"the timetable of `{dag.dag_id}` gave no data interval: {outcome.failure.message}"
            raise DiagnosticError(Code.INVALID_DAG, message, dag.location)
        if outcome is not None:
            run.data_interval = tuple(json.loads(outcome.success.value))

    def _tidy(self) -> None:
        record = self._context.record
        present = {(instance.task_id, instance.map_index) for instance in self._schedule.instances}
        if gone := [i for i in self._earlier if i.state is None and (i.task_id, i.map_index) not in present]:
            record.forget(gone)
        record.remove_unused_files()


def _for_resuming(record: RunRecord, dag: Dag, rerun: Rerun) -> list[TaskInstance]:
    """The instances that are kept, and blank ones that count on from the last try of all the others."""
    instances = {
        (each.task_id, each.map_index): TaskInstance(each.task_id, each.map_index, try_number=each.number)
        for each in record.tries()
    }
    stored = record.instances()
    kept = set(rerun.kept(dag, stored, edited_tasks(record.run.fingerprints, fingerprints(dag))))
    for instance in stored:
        blank = TaskInstance(instance.task_id, instance.map_index, try_number=instance.try_number)
        instances[instance.task_id, instance.map_index] = instance if instance in kept else blank
    return list(instances.values())


def _outside_their_dates(setting: RunSetting, run: Run) -> list[str]:
    """The tasks that Airflow leaves out of this run. It leaves none out of a backfill."""
    if not run.logical_date or run.run_type == "backfill":
        return []
    date = datetime.fromisoformat(run.logical_date)
    return [task_id for task_id, rules in setting.rules.tasks.items() if not rules.covers(date)]


def learn_secrets(checked: CheckedDag, conf: dict[str, Any], masker: Masker) -> None:
    """Tell a masker the secrets that are written in a Dag, in its hosts' settings and in a run's conf."""
    dag = checked.dag
    for spec in {id(spec): spec for spec in (checked.airflow_host, *checked.hosts.values()) if spec}.values():
        masker.add_environment(spec.env)
    for named in (dag.params, conf):
        masker.add_named("", named)
    for task in dag.tasks.values():
        masker.add_named("", [task.params, task.call and task.call.arguments])
        for name, argument in task.arguments.items():
            if isinstance(argument.source, Constant):
                masker.add_named(name, argument.source.value)
