"""Finds what a change breaks between Dags."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice

from coordinator.checks.rule import declared_at
from coordinator.checks.view import LoadedDags
from coordinator.model.assets import AssetCondition
from coordinator.model.changes import Snapshot
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.model.facts import DagLink
from coordinator.model.schedule import Schedule
from coordinator.model.wording import listed

_RUNS_TRIED = 100


def broken_assets(old: Snapshot, new: Snapshot) -> Iterator[Diagnostic]:
    """An asset that no Dag updated before is taken to be updated from outside."""
    lost = _updated(old) - _updated(new)
    for dag in new.graphs.values() if lost else ():
        for asset in dag.facts.awaited_assets:
            if asset.identifiers in lost:
                condition = dag.run_rules.awaits if dag.run_rules else None
                has_other_cause = new.dags[dag.dag_id].preview.schedule.kind != "none" or _may_be_met(condition, lost)
                result = f"it no longer starts `{dag.dag_id}`" if has_other_cause else f"`{dag.dag_id}` will never run"
                message = f"nothing updates the asset `{asset.identifiers[0]}` any more, so {result}"
                is_half_there = any((part,) not in lost for part in asset.identifiers)
                hint = "to Airflow, one with another name or URI is another asset" if is_half_there else None
                yield Diagnostic(Code.BREAKING_CHANGE, message, asset.written.location, hint, dag.dag_id)


def _updated(side: Snapshot) -> set[tuple[str, ...]]:
    """Each way to name them. An asset is its name and its URI together, and a reference has one of the two."""
    tasks = (facts for dag in side.graphs.values() for facts in dag.facts.tasks.values())
    whole = {outlet.identifiers for facts in tasks for outlet in facts.outlets}
    return whole | {(part,) for identifiers in whole for part in identifiers}


def broken_links(
    old: Snapshot, new: Snapshot, dag_ids: Mapping[str, str], task_ids: Mapping[str, Mapping[str, str]], now: datetime
) -> Iterator[Diagnostic]:
    """`dag_ids` has the new id of each renamed Dag, and `task_ids` those of the tasks of each Dag."""
    triggered = LoadedDags(list(new.graphs.values())).triggered
    for dag in new.graphs.values():
        links = [(task_id, facts, link) for task_id, facts in dag.facts.tasks.items() for link in facts.links]
        for task_id, facts, link in links:
            if was := old.graphs.get(name := link.dag_id.name):
                verb = "triggers" if link.is_trigger else "waits for" if facts.is_sensor else "marks"
                who = f"`{task_id}` of `{dag.dag_id}` {verb}"
                if other := new.graphs.get(name):
                    found = list(_lost_tasks(link, was, other, who, task_ids.get(name, {})))
                    if name not in triggered and not link.is_trigger:
                        yield from _lost_dates(dag, task_id, link, old, new, now)
                else:
                    hint = f"its id is now `{dag_ids[name]}`" if name in dag_ids else None
                    found = [(f"{who} the Dag `{name}`, which is no longer there", link.dag_id.location, hint)]
                for message, location, hint in found:
                    related = declared_at("dag", other) if other else ()
                    yield Diagnostic(
                        Code.BREAKING_CHANGE, message, location, hint, dag.dag_id, task_id, related=related
                    )


_Found = tuple[str, Location, str | None]


def _lost_tasks(link: DagLink, was: Dag, other: Dag, who: str, renamed: Mapping[str, str]) -> Iterator[_Found]:
    kinds = (
        ("task", link.task_ids, was.tasks, other.tasks),
        ("group", link.group_ids, was.facts.group_roots, other.facts.group_roots),
    )
    for what, named, before, after in kinds:
        for each in (each for each in named if each.name in before and each.name not in after):
            hint = f"its id is now `{renamed[each.name]}`" if each.name in renamed else None
            yield f"{who} the {what} `{each.name}`, which `{other.dag_id}` no longer has", each.location, hint


def _lost_dates(
    dag: Dag, task_id: str, link: DagLink, old: Snapshot, new: Snapshot, now: datetime
) -> Iterator[Diagnostic]:
    """Either all its runs met one of the other Dag and some no longer do, or some did and none does.

    Where its dates cannot be worked out, a change in when either Dag runs is a warning.
    """
    name = link.dag_id.name
    links = old.graphs[dag.dag_id].facts.of(task_id).links if dag.dag_id in old.graphs else ()
    if not (earlier := next((each for each in links if each.dag_id.name == name), None)):
        return
    was, now_ = ((side.dags[dag.dag_id].preview.schedule, side.dags[name].preview.schedule) for side in (old, new))
    if was == now_ and (earlier.offset, earlier.marked_dates) == (link.offset, link.marked_dates):
        return
    before, after = _meetings(earlier, *was, now), _meetings(link, *now_, now)
    dates = f"the dates that `{task_id}` of `{dag.dag_id}` names"
    if not after and list(map(str, was)) != list(map(str, now_)):
        code, message = Code.INCOMPLETE_CHECK, f"only a run can tell whether `{name}` still has a run for {dates}"
    elif before and after and ((all(before) and not all(after)) or (any(before) and not any(after))):
        which = "some" if any(after) else "any"
        code, message = Code.BREAKING_CHANGE, f"`{name}` no longer has a run for {which} of {dates}"
    else:
        return
    place, hint = link.offset_place or dag.tasks[task_id].location, f"the schedules are now {listed(map(str, now_))}"
    yield Diagnostic(code, message, place, hint, dag.dag_id, task_id, related=declared_at("dag", new.graphs[name]))


def _meetings(link: DagLink, own: Schedule, theirs: Schedule, now: datetime) -> list[bool]:
    """For each of some runs, whether the other Dag has the run that it names. Empty if that cannot be known."""
    if not own.has_fixed_times or not (theirs.has_fixed_times or theirs.kind == "none"):
        return []
    if link.offset is None:
        dates = [date for _, date in link.marked_dates if date >= (theirs.start_date or date)]
    else:
        dates = [run.logical_date - timedelta(seconds=link.offset) for run in islice(own.runs(now), _RUNS_TRIED)]
    return list(map(theirs.has_run_dated, dates))


def _may_be_met(condition: AssetCondition | None, lost: set[tuple[str, ...]]) -> bool:
    if condition and condition.kind in ("all", "any"):
        return (all if condition.kind == "all" else any)(_may_be_met(part, lost) for part in condition.parts)
    return condition is not None and tuple(filter(None, (condition.name, condition.uri))) not in lost
