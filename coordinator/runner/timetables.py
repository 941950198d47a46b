"""The dates and data intervals that a Dag's timetable gives."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.schedule import Schedule, ScheduledRun
from coordinator.model.whole_preview import schedule_of
from coordinator.runner.dag_questions import DagQuestions
from coordinator.workspace.checked import CheckedDag
from coordinator.workspace.workspace import Workspace

_FAR = timedelta(days=36500)
_INTERVALS_BACK = 5


def scheduled_runs(
    workspace: Workspace, checked: CheckedDag, earliest: datetime, latest: datetime
) -> list[ScheduledRun]:
    """Oldest first, with both ends included. Raises `DiagnosticError` if there are none, or too many."""
    dag, limits = checked.dag, workspace.config.limits
    with DagQuestions(workspace) as hosts:
        runs = _runs_between(checked, hosts, airflow_messages.ListRuns(earliest, latest, limits.max_backfill_runs + 1))
    span = f"from {earliest.isoformat()} to {latest.isoformat()}"
    if not runs:
        hint = "a backfill needs a `schedule` by time; `run --logical-date` runs any date"
        raise DiagnosticError(Code.USAGE, f"the timetable of `{dag.dag_id}` has no run {span}", dag.location, hint)
    if len(runs) > limits.max_backfill_runs:
        message = f"`{dag.dag_id}` has more runs {span} than {limits.cite('max_backfill_runs')}"
        raise DiagnosticError(Code.LIMIT_EXCEEDED, message, hint="backfill a shorter range at a time")
    return runs


def scheduled_run(checked: CheckedDag, hosts: DagQuestions, date: datetime) -> ScheduledRun:
    """The one with this logical date. Raises `DiagnosticError` if there is none."""
    dag, schedule = checked.dag, schedule_of(checked.dag)
    with _within_the_calendar(date):
        if schedule.has_fixed_times:
            run = next(schedule.runs_dated(date), None)
        else:
            run = _first_run(checked, hosts, date)
            # A trigger timetable with an interval dates a run before the tick from which Airflow counts.
            if run and run.logical_date < date:
                run = _first_run(checked, hosts, date + (run.run_after - run.logical_date))
    if run and run.logical_date == date:
        return run
    message = f"the timetable of `{dag.dag_id}` has no run with the logical date {date.isoformat()}"
    raise DiagnosticError(Code.USAGE, message, dag.location, f"`coordinator dags {dag.dag_id}` lists its runs")


def manual_run(checked: CheckedDag, hosts: DagQuestions, date: datetime) -> ScheduledRun:
    """The dates that `run` gives a run with this logical date."""
    dag = checked.dag
    if dag.timetable or (checked.loaded_by and dag.has_intervals):
        interval = hosts.ask(checked, airflow_messages.InferInterval(date), tuple[datetime, datetime])
    else:
        interval = manual_interval(schedule_of(dag), date)
    return ScheduledRun(date, date, interval)


def _first_run(checked: CheckedDag, hosts: DagQuestions, earliest: datetime) -> ScheduledRun | None:
    return next(iter(_runs_between(checked, hosts, airflow_messages.ListRuns(earliest, earliest + _FAR, 1))), None)


def _runs_between(checked: CheckedDag, hosts: DagQuestions, job: airflow_messages.ListRuns) -> list[ScheduledRun]:
    if checked.loaded_by or checked.dag.timetable:
        return hosts.ask(checked, job, list[ScheduledRun])
    schedule = msgspec.structs.replace(schedule_of(checked.dag), start_date=None, end_date=job.latest)
    with _within_the_calendar(job.earliest):
        return list(islice(schedule.runs_dated(job.earliest), job.most))


@contextlib.contextmanager
def _within_the_calendar(moment: datetime) -> Iterator[None]:
    try:
        yield
    except (OverflowError, ValueError):
        message = f"the timetable cannot be followed from {moment.isoformat()}"
        hint = "the date is too near the year 1 or 9999"
        raise DiagnosticError(Code.USAGE, message, hint=hint) from None


def manual_interval(schedule: Schedule, moment: datetime) -> tuple[datetime, datetime]:
    with _within_the_calendar(moment):
        return schedule.manual_interval(moment)


def coming_runs(checked: CheckedDag, hosts: DagQuestions, earliest: datetime, count: int) -> list[ScheduledRun]:
    """The first runs that start at `earliest` or later."""
    schedule = schedule_of(checked.dag).as_of(datetime.now(UTC))
    with _within_the_calendar(earliest):
        if schedule.kind != "custom":
            return list(islice(schedule.runs(earliest), count))

        def dated_from(date: datetime, most: int) -> list[ScheduledRun]:
            first, last = max(date, schedule.start_date or date), schedule.end_date or date + _FAR
            return hosts.ask(checked, airflow_messages.ListRuns(first, last, most), list[ScheduledRun])

        runs = dated_from(earliest, count)
        # A run that covers an interval is dated before it starts.
        if lead := max((run.run_after - run.logical_date for run in runs), default=None):
            runs = dated_from(earliest - _INTERVALS_BACK * lead, count + 2 * _INTERVALS_BACK)
        return [run for run in runs if run.run_after >= earliest][:count]


def off_schedule(dag: Dag, date: datetime) -> Diagnostic | None:
    """The warning for a logical date that the Dag's schedule never gives. One outside its dates has another."""
    schedule = schedule_of(dag)
    if date < (schedule.start_date or date):
        return None
    try:
        following = next(schedule.runs_dated(date), None) if schedule.has_fixed_times else None
    except (OverflowError, ValueError):
        return None
    if not following or following.logical_date == date:
        return None
    message = f"the schedule of `{dag.dag_id}`, `{schedule}`, never gives the logical date {date.isoformat()}"
    hint = f"the next that it gives is {following.logical_date.isoformat()}"
    return Diagnostic(Code.OFF_SCHEDULE, message, dag.location, hint, dag.dag_id)
