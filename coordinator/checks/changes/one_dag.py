"""Compares two snapshots of one Dag."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from coordinator.checks.changes.renames import with_new_ids
from coordinator.checks.changes.schedules import schedule_changes
from coordinator.checks.changes.values import differences, hidden_differences
from coordinator.model.changes import Change, DagSnapshot, GraphChange
from coordinator.model.preview import Preview, TaskPreview
from coordinator.model.wording import listed

Edge = tuple[str, str]
_ALIKE = (
    {"PythonOperator", "@task"},
    {"BranchPythonOperator", "@task.branch"},
    {"ShortCircuitOperator", "@task.short_circuit"},
    {"PythonVirtualenvOperator", "@task.virtualenv"},
    {"ExternalPythonOperator", "@task.external_python"},
)
"""Two ways of writing one task."""


def dag_changes(
    dag_id: str, old: DagSnapshot, new: DagSnapshot, renamed: Mapping[str, str], now: datetime
) -> Iterator[Change]:
    """`renamed` has the new id of each task that has one."""

    def at(change: Change, *task_ids: str | None) -> Change:
        return replace(change, places=tuple((dag_id, task_id) for task_id in task_ids or [None]))

    old = with_new_ids(old, renamed)
    was, preview = old.preview, new.preview
    yield from map(at, schedule_changes(was.schedule, preview.schedule, now))
    yield from map(at, differences("tags", list(was.tags) or None, list(preview.tags) or None))
    yield from map(at, _of_mappings(was.settings, preview.settings, {}))
    yield from (at(Change("renamed", "task", before, after), after) for before, after in renamed.items())
    for task_id in sorted(was.tasks.keys() - preview.tasks.keys()):
        yield at(Change("removed", "task", before=was.tasks[task_id].operator), task_id)
    for task_id in sorted(preview.tasks.keys() - was.tasks.keys()):
        yield at(_added(task_id, new), task_id)
    yield from map(at, _edge_changes(old, new))
    kept = [task_id for task_id in preview.tasks if task_id in was.tasks]
    defaults = was.defaults | preview.defaults
    for task_id in kept:
        if was.tasks[task_id] != preview.tasks[task_id]:
            yield from (at(each, task_id) for each in _of_task(was.tasks[task_id], preview.tasks[task_id], defaults))
    if edited := [task_id for task_id in kept if was.tasks[task_id].code != preview.tasks[task_id].code]:
        yield at(Change("changed", "code", effect=_edited_code(was, preview)), *edited)


def graph_change(
    old: DagSnapshot, new: DagSnapshot, renamed: Mapping[str, str], changed: set[str]
) -> GraphChange | None:
    """None if it has the same tasks and edges. `changed` are the tasks that differ otherwise."""
    old = with_new_ids(old, renamed)
    before, after = _edges(old), _edges(new)
    if old.upstream.keys() == new.upstream.keys() and before == after:
        return None

    def mark(was_there: bool, is_there: bool) -> str:
        return "" if was_there and is_there else "added" if is_there else "removed"

    ids = sorted(old.upstream | new.upstream)
    tasks = {i: mark(i in old.upstream, i in new.upstream) or "changed" * (i in changed) for i in ids}
    return GraphChange(tasks, {edge: mark(edge in before, edge in after) for edge in sorted(before | after)})


def _added(task_id: str, dag: DagSnapshot) -> Change:
    task = dag.preview.tasks[task_id]
    following = sorted(other for other, ids in dag.upstream.items() if task_id in ids)
    around = (f"{word} {listed(ids)}" for word, ids in (("after", dag.upstream[task_id]), ("before", following)) if ids)
    code = (task.fields[name] for name, language in task.languages.items() if language in ("bash", "sql"))
    lines = (f"+{line}" for text in code if isinstance(text, str) for line in text.strip().split("\n"))
    return Change("added", "task", after=task.operator, effect="; ".join(around), lines=tuple(lines))


def _edge_changes(old: DagSnapshot, new: DagSnapshot) -> Iterator[Change]:
    """Those of an added or a removed task are told with it, and so is an edge that such a task only interrupts."""
    for kind, ours, theirs in (("removed", old, new), ("added", new, old)):
        for first, second in sorted(_edges(ours) - _edges(theirs)):
            if {first, second} <= theirs.upstream.keys() and not _is_bridged(first, second, theirs, ours):
                text = f"{first} >> {second}"
                yield Change("added", "edge", after=text) if kind == "added" else Change("removed", "edge", before=text)


def _is_bridged(first: str, second: str, dag: DagSnapshot, other: DagSnapshot) -> bool:
    """True if tasks that the other Dag lacks lead from the first to the second."""
    between = [each for each in dag.upstream[second] if each not in other.upstream]
    for task_id in between:
        between += (each for each in dag.upstream[task_id] if each not in other.upstream and each not in between)
    return any(first in dag.upstream[task_id] for task_id in between)


def _edges(dag: DagSnapshot) -> set[Edge]:
    return {(each, task_id) for task_id, ids in dag.upstream.items() for each in ids}


def _of_task(old: TaskPreview, new: TaskPreview, defaults: Mapping[str, Any]) -> Iterator[Change]:
    if {old.operator, new.operator} not in _ALIKE:
        yield from differences("operator", old.operator, new.operator)
    yield from _of_mappings(old.options, new.options, defaults)
    before, after = old.arguments | old.fields, new.arguments | new.fields
    for name in before | after:
        language = new.languages.get(name) or old.languages.get(name)
        yield from differences(name, before.get(name), after.get(name), language)
        if before.get(name) == after.get(name):
            yield from hidden_differences(name, old.templates.get(name, ()), new.templates.get(name, ()))


def _of_mappings(old: Mapping[str, Any], new: Mapping[str, Any], defaults: Mapping[str, Any]) -> Iterator[Change]:
    for name in {**old, **new}:
        before, after = old.get(name, defaults.get(name)), new.get(name, defaults.get(name))
        yield from differences(name, before, after) if before or after or [] not in (before, after) else ()


def _edited_code(old: Preview, new: Preview) -> str:
    names = sorted(name for name, digest in new.definitions.items() if old.definitions.get(name, digest) != digest)
    return f"in {listed(names)}" if names else ""
