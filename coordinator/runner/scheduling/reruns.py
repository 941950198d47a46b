"""Decides what a resumed run keeps, and what it runs again, so that it ends as it would have with no failure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from coordinator.model.dag import Dag, Task
from coordinator.model.run import FINAL, State, TaskInstance

_ALL = -1
_Part = tuple[str, int]
"""A task's id, and the index of one instance or `_ALL`."""


class Rerun(msgspec.Struct, frozen=True):
    """What a resume was asked for. With no tasks named, whatever did not succeed runs again."""

    from_tasks: tuple[str, ...] = ()
    """These run again too, with all that is downstream of them."""
    only_tasks: tuple[str, ...] = ()
    """These run again, and nothing else does."""

    @property
    def named(self) -> tuple[str, ...]:
        return self.from_tasks + self.only_tasks

    def starts(self, task_id: str) -> bool:
        return not self.only_tasks or task_id in self.only_tasks

    def kept(self, dag: Dag, instances: Sequence[TaskInstance], edited: Iterable[str] = ()) -> list[TaskInstance]:
        """The instances whose outcome stands. `edited` are the tasks that have been added or changed since.

        One that a branch or a trigger rule skipped is never kept, but decided again.
        """
        if self.only_tasks:
            return [each for each in instances if each.state in FINAL and each.task_id not in self.only_tasks]
        done = [each for each in instances if _is_settled(each) and each.started is not None]
        dependencies = _Dependencies(dag, instances)
        cleared = dependencies.closure(((task_id, _ALL) for task_id in self.from_tasks), with_every_setup=True)
        unfinished = {(each.task_id, each.map_index) for each in instances if not _is_settled(each)}
        new = {(task_id, _ALL) for task_id in set(edited) - {each.task_id for each in done}}
        cleared |= dependencies.closure(unfinished | new, with_every_setup=False)
        return [each for each in done if cleared.isdisjoint([(each.task_id, each.map_index), (each.task_id, _ALL)])]


class _Dependencies:
    """What must run again when an instance does."""

    def __init__(self, dag: Dag, instances: Sequence[TaskInstance]) -> None:
        self._tasks = dag.tasks
        self._downstream: dict[str, list[Task]] = defaultdict(list)
        for task in dag.tasks.values():
            for before in {*task.upstream, *dag.mapped_over(task)}:
                self._downstream[before].append(task)
        self._started = _parts(each for each in instances if each.started is not None)
        self._succeeded = _parts(each for each in instances if each.state is State.SUCCESS)

    def closure(self, parts: Iterable[_Part], *, with_every_setup: bool) -> set[_Part]:
        """The parts, with all that depends on them and the setups that they need, in turn.

        A setup is needed again if its teardown has started or, as when Airflow clears a task, `with_every_setup`.
        """
        found = {part for part in parts if part[0] in self._tasks}
        waiting = list(found)
        while waiting:
            task_id, index = waiting.pop()
            task = self._tasks[task_id]
            setups = (part for part in self._setups(task, index) if with_every_setup or self._is_torn_down(*part))
            new = {*setups, *(_part_of(after, task, index) for after in self._downstream[task_id])} - found
            found |= new
            waiting += new
        return found

    def _setups(self, task: Task, index: int) -> Iterator[_Part]:
        # A teardown that did not succeed still has the work of its setup to undo.
        if not task.is_teardown or (task.task_id, index) in self._succeeded:
            for before in map(self._tasks.__getitem__, (*task.upstream, *task.indirect_setups)):
                if before.is_setup:
                    yield _part_of(before, task, index)

    def _is_torn_down(self, setup_id: str, index: int) -> bool:
        teardowns = (task for task in self._downstream[setup_id] if task.is_teardown)
        return any(_part_of(teardown, self._tasks[setup_id], index) in self._started for teardown in teardowns)


def _is_settled(instance: TaskInstance) -> bool:
    """A skip with an error came from `fail_fast` or a timeout."""
    return instance.state is State.SUCCESS or (instance.state is State.SKIPPED and not instance.error)


def _part_of(task: Task, seen_from: Task, index: int) -> _Part:
    """Within a mapped group, an instance has to do only with those that have its index."""
    is_in_same_group = task.mapped_group is not None and task.mapped_group == seen_from.mapped_group
    return task.task_id, index if is_in_same_group else _ALL


def _parts(instances: Iterable[TaskInstance]) -> set[_Part]:
    return {(each.task_id, index) for each in instances for index in (each.map_index, _ALL)}
