"""The runs that a Dag's timetable has between two dates."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.hosts.airflow_messages import ScheduledRun
from coordinator.hosts.execution import Execution
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.workspace.checked import CheckedDag
from coordinator.workspace.workspace import Workspace
from handler_sdk._protocol import INSTALL_HINT
from handler_sdk._protocol import host_pb2 as pb

_NOT_PERIODIC = ("@once", "@continuous")
_QUARTERLY = "0 0 1 */3 *"


def scheduled_runs(
    workspace: Workspace, checked: CheckedDag, earliest: datetime, latest: datetime
) -> list[ScheduledRun]:
    """Oldest first, with both ends included. Raises `DiagnosticError` if there are none, or too many."""
    dag, limits = checked.dag, workspace.config.limits
    job = airflow_messages.ListRuns(earliest, latest, limits.max_backfill_runs + 1)
    is_cron = checked.loaded_by is None and dag.timetable is None
    runs = list(islice(_by_cron(dag, earliest, latest), job.most)) if is_cron else _by_airflow(workspace, checked, job)
    span = f"from {earliest.isoformat()} to {latest.isoformat()}"
    if not runs:
        hint = "a backfill needs a `schedule` by time; `run --logical-date` runs any date"
        raise DiagnosticError(Code.USAGE, f"the timetable of `{dag.dag_id}` has no run {span}", dag.location, hint)
    if len(runs) > limits.max_backfill_runs:
        message = f"`{dag.dag_id}` has more runs {span} than {limits.cite('max_backfill_runs')}"
        raise DiagnosticError(Code.LIMIT_EXCEEDED, message, hint="backfill a shorter range at a time")
    return runs


def _by_cron(dag: Dag, earliest: datetime, latest: datetime) -> Iterator[ScheduledRun]:
    """For a YAML Dag, which needs no Airflow. Its cron expression is read in the time zone of its `start_date`."""
    from croniter import croniter

    schedule = dag.options.get("schedule")
    if not schedule or schedule in _NOT_PERIODIC:
        return
    zone = getattr(dag.options.get("start_date"), "tzinfo", None) or UTC
    just_before = (earliest - timedelta(seconds=1)).astimezone(zone)
    for local in croniter(_QUARTERLY if schedule == "@quarterly" else schedule, just_before).all_next(datetime):
        moment = local.astimezone(UTC)
        if moment > latest:
            return
        if moment >= earliest:
            yield ScheduledRun(moment, moment, (moment, moment))


def _by_airflow(workspace: Workspace, checked: CheckedDag, job: airflow_messages.ListRuns) -> list[ScheduledRun]:
    dag = checked.dag
    start = pb.Start(context=pb.Context(dag_id=dag.dag_id, map_index=-1), extension=airflow_messages.encode(job))
    with workspace.airflow_for(checked) as host:
        if host is None:
            raise DiagnosticError(Code.USAGE, "the Dag's timetable needs Airflow", dag.location, INSTALL_HINT)
        outcome = host.execute(Execution(start, lambda _: None, lambda _: pb.Reply()))
    if not outcome.HasField("success"):
        message = f"the timetable of `{dag.dag_id}` gave no dates: {outcome.failure.message}"
        raise DiagnosticError(Code.INVALID_DAG, message, dag.location)
    return msgspec.json.decode(outcome.success.value, type=list[ScheduledRun])
