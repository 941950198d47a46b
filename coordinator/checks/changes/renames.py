"""Tells a task or a Dag with a new id from one that was removed and another that was added."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

import msgspec

from coordinator.model.changes import DagSnapshot
from coordinator.model.preview import CLOSING, TaskPreview

_ALIKE = 0.7
"""The share of their tasks that two Dags must have in common."""


def renamed_tasks(old: DagSnapshot, new: DagSnapshot) -> dict[str, str]:
    """The new id for each old one. A pair must be the only one of its kind."""
    found: dict[str, str] = {}
    downstream = [_downstream(side.upstream) for side in (old, new)]

    def work(side: int, task_id: str) -> Hashable:
        task = (old, new)[side].preview.tasks[task_id]
        return task.digest if task.fields or task.code or task.arguments else None

    def neighbours(side: int, task_id: str) -> Hashable:
        known = found if side == 0 else {}
        around = ((old, new)[side].upstream[task_id], downstream[side][task_id])
        return tuple(frozenset(known.get(each, each) for each in ids) for ids in around)

    def same_code(side: int, task_id: str) -> Hashable:
        task = (old, new)[side].preview.tasks[task_id]
        return (task.operator, task.code, neighbours(side, task_id)) if task.code or not task.fields else None

    def regrouped(side: int, task_id: str) -> Hashable:
        return (old, new)[side].preview.tasks[task_id].operator, task_id.rpartition(".")[2]

    for key in (work, regrouped, same_code, same_code):
        gone = old.upstream.keys() - new.upstream.keys() - found.keys()
        found |= _pairs(gone, new.upstream.keys() - old.upstream.keys() - set(found.values()), key)
    return dict(sorted(found.items()))


def renamed_dags(
    old: Mapping[str, DagSnapshot], new: Mapping[str, DagSnapshot], files: Sequence[Mapping[str, str]]
) -> dict[str, str]:
    """`files` has each Dag's file, on each side."""

    def place(side: int, dag_id: str) -> Hashable:
        """A Dag that is alone in its file, and keeps its schedule, is the same one however it is rewritten."""
        is_alone = list(files[side].values()).count(files[side][dag_id]) == 1
        return (files[side][dag_id], str((old, new)[side][dag_id].preview.schedule)) if is_alone else None

    def work(side: int, dag_id: str) -> Hashable:
        return frozenset(task.digest for task in (old, new)[side][dag_id].preview.tasks.values()) or None

    found = _pairs(old.keys() - new.keys(), new.keys() - old.keys(), work)
    found |= _pairs(old.keys() - new.keys() - found.keys(), new.keys() - old.keys() - set(found.values()), place)
    gone, added = old.keys() - new.keys() - found.keys(), new.keys() - old.keys() - set(found.values())
    alike = [(a, b) for a in gone for b in added if _are_alike(old[a], new[b])]
    ids = [each for pair in alike for each in pair]
    return dict(sorted((found | {a: b for a, b in alike if ids.count(a) == ids.count(b) == 1}).items()))


def with_new_ids(dag: DagSnapshot, renamed: Mapping[str, str]) -> DagSnapshot:
    """Also in the stand-ins for those tasks' results."""
    if not renamed:
        return dag
    text = msgspec.json.encode(dag.preview.tasks).decode()
    for old, new in renamed.items():
        for ending in (CLOSING, ".", "[", " ", ",", ")"):
            text = text.replace(f"xcom {old}{ending}", f"xcom {new}{ending}")
    tasks = msgspec.json.decode(text, type=dict[str, TaskPreview])
    preview = msgspec.structs.replace(dag.preview, tasks={renamed.get(i, i): task for i, task in tasks.items()})
    upstream = {renamed.get(i, i): tuple(sorted(renamed.get(u, u) for u in ids)) for i, ids in dag.upstream.items()}
    return DagSnapshot(preview, upstream)


def _pairs(gone: Iterable[str], added: Iterable[str], key: Callable[[int, str], Hashable]) -> dict[str, str]:
    sides: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, ids in enumerate((gone, added)):
        for each in ids:
            sides[key(side, each)][side].append(each)
    return {old[0]: new[0] for its, (old, new) in sides.items() if its is not None and len(old) == len(new) == 1}


def _are_alike(old: DagSnapshot, new: DagSnapshot) -> bool:
    """One task with a common id, such as `run`, is not enough unless its code is the same too."""
    ours, theirs = ({(i, task.operator) for i, task in side.preview.tasks.items()} for side in (old, new))
    shared = ours & theirs
    is_telling = len(shared) > 1 or any(old.preview.tasks[i].code == new.preview.tasks[i].code != "" for i, _ in shared)
    return is_telling and len(shared) >= _ALIKE * max(len(ours), len(theirs))


def _downstream(upstream: Mapping[str, tuple[str, ...]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = defaultdict(list)
    for task_id, ids in upstream.items():
        for each in ids:
            found[each].append(task_id)
    return found
