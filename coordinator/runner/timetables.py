"""The dates and data intervals that a Dag's timetable gives."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.hosts.airflow_messages import ScheduledRun
from coordinator.hosts.execution import Execution
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.readers.config.load import Config
from coordinator.workspace.checked import CheckedDag
from coordinator.workspace.workspace import Workspace
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.installed_airflow import install_hint, needs_airflow

_NOT_PERIODIC = (None, "@once", "@continuous")
_QUARTERLY = "0 0 1 */3 *"
_SECOND = timedelta(seconds=1)


class CronTimetable(msgspec.Struct, frozen=True):
    """The timetable of a YAML Dag with a cron expression or a preset, which needs no Airflow. Its dates are in UTC."""

    expression: str
    zone: tzinfo | None
    """None is the machine's own."""
    has_intervals: bool
    """True if a run covers the time from one tick to the next, and false if it stands for a moment."""

    @classmethod
    def of(cls, dag: Dag, config: Config) -> "CronTimetable | None":
        if (schedule := dag.options.get("schedule")) in _NOT_PERIODIC:
            return None
        zone = getattr(dag.options.get("start_date"), "tzinfo", None) or config.timezone
        return cls(_QUARTERLY if schedule == "@quarterly" else str(schedule), zone, config.has_cron_intervals)

    def manual_interval(self, moment: datetime) -> tuple[datetime, datetime]:
        """The last whole interval at a moment."""
        if not self.has_intervals:
            return moment, moment
        with _within_the_calendar(moment):
            end = self._tick(moment.replace(microsecond=0) + _SECOND, forwards=False)
            while end > moment:
                end = self._tick(end - timedelta(hours=1), forwards=False)
            return self._tick(end, forwards=False), end

    def runs(self, earliest: datetime, latest: datetime) -> Iterator[ScheduledRun]:
        with _within_the_calendar(earliest):
            start = self._tick(earliest.replace(microsecond=0) - _SECOND, forwards=True)
        while start <= latest:
            with _within_the_calendar(start):
                following = self._tick(start, forwards=True)
            end = following if self.has_intervals else start
            if start >= earliest:
                yield ScheduledRun(start, end, (start, end))
            start = following

    def _tick(self, moment: datetime, *, forwards: bool) -> datetime:
        """The nearest after or before a moment.

        When the clocks change, Airflow keeps an hourly schedule even, and otherwise takes the later reading of a time.
        """
        from croniter import croniter

        on_the_clock = moment.astimezone(self.zone).replace(tzinfo=None)
        cron = croniter(self.expression, on_the_clock)
        tick: datetime = cron.get_next(datetime) if forwards else cron.get_prev(datetime)
        if cron.expanded[1] == ["*"]:
            return moment + (tick - on_the_clock)
        return max(tick.replace(tzinfo=self.zone, fold=fold).astimezone(UTC) for fold in (0, 1))


def scheduled_runs(
    workspace: Workspace, checked: CheckedDag, earliest: datetime, latest: datetime
) -> list[ScheduledRun]:
    """Oldest first, with both ends included. Raises `DiagnosticError` if there are none, or too many."""
    dag, limits = checked.dag, workspace.config.limits
    job = airflow_messages.ListRuns(earliest, latest, limits.max_backfill_runs + 1)
    if checked.loaded_by or dag.timetable:
        runs = _by_airflow(workspace, checked, job)
    else:
        cron = CronTimetable.of(dag, workspace.config)
        runs = list(islice(cron.runs(earliest, latest), job.most)) if cron else []
    span = f"from {earliest.isoformat()} to {latest.isoformat()}"
    if not runs:
        hint = "a backfill needs a `schedule` by time; `run --logical-date` runs any date"
        raise DiagnosticError(Code.USAGE, f"the timetable of `{dag.dag_id}` has no run {span}", dag.location, hint)
    if len(runs) > limits.max_backfill_runs:
        message = f"`{dag.dag_id}` has more runs {span} than {limits.cite('max_backfill_runs')}"
        raise DiagnosticError(Code.LIMIT_EXCEEDED, message, hint="backfill a shorter range at a time")
    return runs


@contextlib.contextmanager
def _within_the_calendar(moment: datetime) -> Iterator[None]:
    try:
        yield
    except (OverflowError, ValueError):
        message = f"the timetable cannot be followed from {moment.isoformat()}"
        hint = "the date is too near the year 1 or 9999, or the schedule never comes round"
        raise DiagnosticError(Code.USAGE, message, hint=hint) from None


def _by_airflow(workspace: Workspace, checked: CheckedDag, job: airflow_messages.ListRuns) -> list[ScheduledRun]:
    dag = checked.dag
    start = pb.Start(context=pb.Context(dag_id=dag.dag_id, map_index=-1), extension=airflow_messages.encode(job))
    with workspace.airflow_for(checked) as host:
        if host is None:
            raise DiagnosticError(Code.USAGE, needs_airflow("the Dag's timetable"), dag.location, install_hint())
        outcome = host.execute(Execution(start, lambda _: None, lambda _: pb.Reply()))
    if not outcome.HasField("success"):
        message = f"the timetable of `{dag.dag_id}` gave no dates: {outcome.failure.message}"
        raise DiagnosticError(Code.INVALID_DAG, message, dag.location)
    return msgspec.json.decode(outcome.success.value, type=list[ScheduledRun])
