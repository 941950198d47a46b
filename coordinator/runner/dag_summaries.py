"""What `coordinator dags` tells of each Dag. The attributes are the keys of its JSON, and dates are in ISO form."""

import contextlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import DiagnosticError
from coordinator.model.schedule import ScheduledRun
from coordinator.model.whole_preview import preview_of, schedule_of
from coordinator.runner.dag_questions import DagQuestions
from coordinator.runner.results import Refusal
from coordinator.runner.timetables import coming_runs
from coordinator.workspace.checked import CheckedDag, CheckedProject
from coordinator.workspace.needs import Needs
from coordinator.workspace.workspace import Workspace

MOST_COUNTED = 20_000
"""The runs of a catch-up."""


@dataclass(frozen=True)
class DagSummary:
    dag_id: str
    file: str
    schedule: str
    timezone: str
    next_run: str | None
    """When it starts, in the Dag's zone."""
    owners: list[str]
    tags: list[str]


@dataclass(frozen=True)
class ComingRun:
    run_after: str
    """When it starts. This and the interval are in the Dag's zone."""
    logical_date: str
    """In UTC, as templates have it."""
    ds: str
    data_interval: tuple[str, str]


@dataclass(frozen=True)
class DagDetails(DagSummary):
    start_date: str | None
    start_date_moves: bool
    end_date: str | None
    catchup: bool
    catch_up_runs: int
    """How many runs lie between the start date and now, counted up to `MOST_COUNTED`."""
    counts_from_last_run: bool
    """True if its times depend on when it was switched on. They are given as if that were now."""
    runs: list[ComingRun]
    connections: list[str]
    variables: list[str]
    pools: list[str]
    queues: list[str]
    awaited_assets: dict[str, list[str]]
    """Each with the Dags that update it."""
    updated_assets: list[str]
    awaited_dags: list[str]
    triggered_dags: list[str]
    triggered_by: list[str]


def summaries(workspace: Workspace, project: CheckedProject) -> list[DagSummary]:
    dags = [checked for _, checked in sorted(project.dags.items()) if checked.is_loaded]
    now, found = datetime.now(UTC), []
    with DagQuestions(workspace, [each for each in dags if schedule_of(each.dag).kind == "custom"]) as hosts:
        for checked in dags:
            runs = []
            # One timetable that fails must not hide the other Dags. Asking for that Dag alone gives its error.
            with contextlib.suppress(DiagnosticError):
                runs = coming_runs(checked, hosts, now, 1)
            found.append(_summary(checked.dag, runs, project))
    return found


def details(
    workspace: Workspace, project: CheckedProject, checked: CheckedDag, from_date: datetime | None, count: int
) -> DagDetails:
    dag, now = checked.dag, datetime.now(UTC)
    if not checked.is_loaded:
        raise Refusal(checked.errors, dag.dag_id, None, len(checked.errors))
    schedule = schedule_of(dag).as_of(now)
    with DagQuestions(workspace) as hosts:
        runs = coming_runs(checked, hosts, from_date or now, count)
        summary = _summary(dag, coming_runs(checked, hosts, now, 1) if from_date else runs, project)
        if schedule.kind == "custom" and schedule.start_date:
            past = sum(run.run_after <= now for run in coming_runs(checked, hosts, schedule.start_date, MOST_COUNTED))
        else:
            past = schedule.catch_up(now, MOST_COUNTED)

    def local(moment: datetime) -> str:
        return moment.astimezone(schedule.timezone).isoformat()

    def coming(run: ScheduledRun) -> ComingRun:
        date, (start, end) = run.logical_date.astimezone(UTC), run.data_interval
        return ComingRun(local(run.run_after), date.isoformat(), date.date().isoformat(), (local(start), local(end)))

    needs = Needs().of(checked)

    def needed(kind: str) -> list[str]:
        return sorted(name for its, name in needs if its == kind)

    others = [each.dag for _, each in sorted(project.dags.items())]
    return DagDetails(
        **asdict(summary),
        start_date=local(schedule.start_date) if schedule.start_date else None,
        start_date_moves=schedule.moving_start is not None,
        end_date=local(schedule.end_date) if schedule.end_date else None,
        catchup=schedule.catchup,
        catch_up_runs=past,
        counts_from_last_run=schedule.kind == "delta" and not schedule.has_fixed_times,
        runs=list(map(coming, runs)),
        connections=needed("connection"),
        variables=needed("variable"),
        pools=needed("pool"),
        queues=needed("queue"),
        awaited_assets={
            asset.identifiers[0]: [
                other.dag_id for other in others if not _updated(other).isdisjoint(asset.identifiers)
            ]
            for asset in dag.facts.awaited_assets
        },
        updated_assets=sorted({each.identifiers[0] for facts in dag.facts.tasks.values() for each in facts.outlets}),
        awaited_dags=_linked(dag, is_trigger=False),
        triggered_dags=_linked(dag, is_trigger=True),
        triggered_by=[other.dag_id for other in others if dag.dag_id in _linked(other, is_trigger=True)],
    )


def _summary(dag: Dag, runs: Sequence[ScheduledRun], project: CheckedProject) -> DagSummary:
    preview = preview_of(dag, project.config.sensitive_names)
    schedule = preview.schedule
    next_run = runs[0].run_after.astimezone(schedule.timezone).isoformat() if runs else None
    file = dag.location.file.removeprefix(f"{project.config.directory}/")
    return DagSummary(
        dag.dag_id, file, str(schedule), schedule.zone, next_run, list(preview.owners), list(preview.tags)
    )


def _updated(dag: Dag) -> set[str]:
    return {name for facts in dag.facts.tasks.values() for each in facts.outlets for name in each.identifiers}


def _linked(dag: Dag, *, is_trigger: bool) -> list[str]:
    """The Dags that it triggers, or that its sensors wait for."""
    links = (link for facts in dag.facts.tasks.values() if is_trigger or facts.is_sensor for link in facts.links)
    return sorted({link.dag_id.name for link in links if link.is_trigger == is_trigger})
