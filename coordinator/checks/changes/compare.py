"""Compares two snapshots of a project."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from coordinator.checks.changes.breaks import broken_assets, broken_links
from coordinator.checks.changes.one_dag import dag_changes, graph_change
from coordinator.checks.changes.renames import renamed_dags, renamed_tasks
from coordinator.checks.changes.schedules import runs_to_catch_up
from coordinator.checks.changes.values import differences, edit_of
from coordinator.model.changes import Change, Comparison, GraphChange, Snapshot
from coordinator.model.diagnostics import Code, Diagnostic, Location, in_order
from coordinator.model.schedule import Schedule
from coordinator.model.wording import counted, listed

_NAMED = re.compile(r"`([^`]+)`")
_PLACE = re.compile(r" \(in [^()]+:\d+\)|(?<=\w):\d+\b|\bline \d+")
_TOLD_AS_BREAKS = ("dates-never-meet", "misspelt-asset", "misspelt-dag-id", "unknown-external-task")
_STOP_A_FILE = (Code.IMPORT_FAILED, Code.INVALID_YAML, Code.INVALID_DAG, Code.HOST_FAILED, Code.BUILD_FAILED)


def compare(old: Snapshot, new: Snapshot, now: datetime) -> Comparison:
    """`now` is the moment from which next runs and catch-ups are told."""
    unloaded = {dag_id: error for dag_id in old.dags.keys() - new.dags.keys() if (error := _error_of(dag_id, old, new))}
    dag_ids = renamed_dags(
        {i: dag for i, dag in old.dags.items() if i not in unloaded}, new.dags, (old.files, new.files)
    )
    earlier_ids = {i: i for i in new.dags if i in old.dags} | {after: before for before, after in dag_ids.items()}
    removed = sorted(old.dags.keys() - set(earlier_ids.values()) - unloaded.keys())
    changes = [Change("removed", "Dag", places=((dag_id, None),)) for dag_id in removed]
    graphs: dict[str, GraphChange] = {}
    task_ids: dict[str, dict[str, str]] = {}
    warnings: list[Diagnostic] = []
    for dag_id, dag in sorted(new.dags.items()):
        was = old.dags.get(earlier_id := earlier_ids.get(dag_id, ""))
        if was == dag and earlier_id == dag_id:
            continue
        was_broken = was is None and _error_of(dag_id, new, old) is not None
        if was is None:
            about = (
                f"{dag.preview.schedule}; {counted(len(dag.upstream), 'task')}"
                + "; it did not load before" * was_broken
            )
            changes.append(Change("added", "Dag", effect=about, places=((dag_id, None),)))
        else:
            renamed = task_ids[dag_id] = renamed_tasks(was, dag)
            own = list(dag_changes(dag_id, was, dag, renamed, now))
            if earlier_id != dag_id:
                own.insert(0, Change("renamed", "Dag", earlier_id, dag_id, places=((dag_id, None),)))
            changes += own
            if graph := graph_change(was, dag, renamed, {i for each in own for _, i in each.places if i}):
                graphs[dag_id] = graph
            warnings += _lost_history(new, dag_id, earlier_id, renamed)
        if not was_broken:
            warnings += _catch_up(new, dag_id, was.preview.schedule if was and earlier_id == dag_id else None, now)
    changes += _new_needs(old, new)
    changed_dags = sorted({dag_id for change in changes for dag_id in change.dag_ids} & new.dags.keys())
    for name in sorted(old.contracts | new.contracts):
        changes += differences(f"handler {name}", old.contracts.get(name), new.contracts.get(name))
    breaks = [*_no_longer_loading(unloaded), *broken_assets(old, new), *broken_links(old, new, dag_ids, task_ids, now)]
    broken = {(each.dag_id, each.task_id) for each in breaks}
    brought = _brought(old, new, dag_ids, task_ids)
    others = [d for d in brought if d.code not in _TOLD_AS_BREAKS or (d.dag_id, d.task_id) not in broken]
    failing = [{d.file for d in side.diagnostics if d.code in _STOP_A_FILE and d.file} for side in (old, new)]
    diagnostics = [*in_order(breaks), *in_order([*warnings, *others])]
    return Comparison(_told_once(changes), changed_dags, removed, graphs, diagnostics, sorted(failing[0] & failing[1]))


def _error_of(dag_id: str, having: Snapshot, lacking: Snapshot) -> Diagnostic | None:
    """Why one snapshot lacks a Dag of the other's, if that is an error."""
    files = {having.files[dag_id], having.graphs[dag_id].location.file}
    errors = [each for each in lacking.diagnostics if each.is_error]
    own = (each for each in errors if each.dag_id == dag_id or (each.file in files and each.dag_id not in lacking.dags))
    everywhere = (each for each in errors if each.code in (Code.HOST_FAILED, Code.UNSUPPORTED_AIRFLOW))
    return next(own, None) or (next(everywhere, None) if not lacking.dags else None)


def _no_longer_loading(errors: Mapping[str, Diagnostic]) -> Iterator[Diagnostic]:
    by_file: dict[str | None, list[str]] = {}
    for dag_id in sorted(errors):
        by_file.setdefault(errors[dag_id].file, []).append(dag_id)
    for file, ids in by_file.items():
        message = f"the Dag `{ids[0]}` no longer loads" if len(ids) == 1 else f"the Dags {listed(ids)} no longer load"
        yield Diagnostic(Code.BREAKING_CHANGE, message, Location(file) if file else None, dag_id=ids[0])


def _lost_history(new: Snapshot, dag_id: str, earlier_id: str, renamed: Mapping[str, str]) -> Iterator[Diagnostic]:
    dag = new.graphs[dag_id]
    if earlier_id != dag_id:
        message = f"the Dag `{earlier_id}` is now `{dag_id}`, so Airflow takes it for a new one, with no earlier runs"
        yield Diagnostic(
            Code.LOST_HISTORY, message, dag.location, "to keep them, set `dag_display_name` instead", dag_id
        )
    elif renamed:
        (before, after), more = next(iter(renamed.items())), len(renamed) - 1
        others = f", and {counted(more, 'other task')} of `{dag_id}` too," if more else ""
        message = f"the task `{before}` is now `{after}`{others or ','} so Airflow shows no earlier tries or logs"
        hint = "to keep them, set `task_display_name` instead"
        yield Diagnostic(Code.LOST_HISTORY, message, dag.tasks.get(after, dag).location, hint, dag_id, after)


def _catch_up(new: Snapshot, dag_id: str, was: Schedule | None, now: datetime) -> Iterator[Diagnostic]:
    """Airflow catches up from a Dag's last scheduled run, or from its start date if it has had none."""
    schedule = new.dags[dag_id].preview.schedule
    starts_earlier = was and was.start_date and schedule.start_date and schedule.start_date < was.start_date
    has_never_run = was is None or was.kind == "none"
    if (has_never_run or starts_earlier or not (was and was.catchup)) and (runs := runs_to_catch_up(schedule, now)):
        message = f"`{dag_id}` will catch up with {runs}" + ("" if has_never_run else ", less those up to its last run")
        hint = "if they are not wanted, set `catchup=False` or a later `start_date`"
        yield Diagnostic(Code.CATCH_UP_STARTS, message, new.graphs[dag_id].location, hint, dag_id)


def _new_needs(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    """Those that no Dag had before, and that a deployment may therefore lack."""
    before = {need for needs in old.needs.values() for need in needs}
    for dag_id, needs in sorted(new.needs.items()):
        for kind, name in sorted(needs - before):
            yield Change("added", kind, after=name, effect="newly needed", places=((dag_id, None),))


def _told_once(changes: Iterable[Change]) -> list[Change]:
    alike: dict[object, list[Change]] = {}
    for change in changes:
        # A task that is added to many Dags is one change, and two tasks that are added to one Dag are two.
        task_id = change.places[0][1] if change.subject == "task" else None
        alike.setdefault((change.kind, change.subject, change.effect, task_id, edit_of(change)), []).append(change)
    return [
        replace(first, places=tuple(p for each in (first, *rest) for p in each.places))
        for first, *rest in alike.values()
    ]


def _brought(
    old: Snapshot, new: Snapshot, dag_ids: Mapping[str, str], task_ids: Mapping[str, Mapping[str, str]]
) -> list[Diagnostic]:
    """The new snapshot's diagnostics, less one for each like it that the old had, wherever that was."""

    def key(diagnostic: Diagnostic, is_old: bool) -> object:
        dag_id = dag_ids.get(diagnostic.dag_id or "", diagnostic.dag_id) if is_old else diagnostic.dag_id
        ids = {**dag_ids, **task_ids.get(dag_id or "", {})} if is_old else {}
        message = _NAMED.sub(lambda match: ids.get(match[1], match[1]), _PLACE.sub("", diagnostic.message))
        return diagnostic.code, dag_id, ids.get(diagnostic.task_id or "", diagnostic.task_id), message

    had = Counter(key(each, True) for each in in_order(old.diagnostics))
    brought = []
    for diagnostic in in_order(new.diagnostics):
        had[its := key(diagnostic, False)] -= 1
        if had[its] < 0:
            brought.append(diagnostic)
    return brought
