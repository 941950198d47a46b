"""Answers which tasks come before and after which."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from coordinator.model.dag import Dag


class Graph:
    """Nothing is worked out until it is asked for. A cycle does no harm."""

    def __init__(self, dag: Dag) -> None:
        self._dag = dag

    @cached_property
    def parents(self) -> dict[str, tuple[str, ...]]:
        return {task_id: task.upstream for task_id, task in self._dag.tasks.items()}

    @cached_property
    def children(self) -> dict[str, list[str]]:
        children = defaultdict(list)
        for task_id, parents in self.parents.items():
            for parent in parents:
                children[parent].append(task_id)
        return children

    def is_upstream(self, task_id: str, of: str) -> bool:
        return task_id in self.parents[of] or task_id in _reached([of], self.parents)

    def at_or_before(self, task_ids: Iterable[str]) -> set[str]:
        return _reached(task_ids, self.parents)

    def at_or_after(self, task_ids: Iterable[str]) -> set[str]:
        return _reached(task_ids, self.children)


def _reached(starts: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(edges.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
