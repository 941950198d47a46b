"""Decides what a resumed run keeps, and what it runs again, so that it ends as it would have with no failure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from coordinator.model.dag import Dag, Task
from coordinator.model.run import FINAL, InstanceKey, State, TaskInstance

_ALL = -1
"""As the map index of a key, it stands for every instance of that task and iteration."""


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
        cleared = dependencies.closure(_from_the_start(dag, self.from_tasks), with_every_setup=True)
        unfinished = {each.key for each in instances if not _is_settled(each)}
        new = _from_the_start(dag, set(edited) - {each.task_id for each in done})
        cleared |= dependencies.closure(unfinished | new, with_every_setup=False)
        return [each for each in done if cleared.isdisjoint(_keys([each]))]


class _Dependencies:
    """What must run again when an instance does."""

    def __init__(self, dag: Dag, instances: Sequence[TaskInstance]) -> None:
        self._tasks = dag.tasks
        self._downstream: dict[str, list[Task]] = defaultdict(list)
        for task in dag.tasks.values():
            for before in {*task.upstream, *dag.mapped_over(task)}:
                self._downstream[before].append(task)
        self._after_gates = {
            loop.gate: [task_id for task_id, task in dag.tasks.items() if task.loop == loop_id]
            for loop_id, loop in dag.loops.items()
        }
        self._stored = _keys(instances)
        self._started = _keys(each for each in instances if each.started is not None)
        self._succeeded = _keys(each for each in instances if each.state is State.SUCCESS)

    def closure(self, keys: Iterable[InstanceKey], *, with_every_setup: bool) -> set[InstanceKey]:
        """The keys, with all that depends on them and the setups that they need, in turn.

        A setup is needed again if its teardown has started or, as when Airflow clears a task, `with_every_setup`.
        """
        found = {key for key in keys if key.task_id in self._tasks}
        waiting = list(found)
        while waiting:
            key = waiting.pop()
            setups = (setup for setup in self._setups(key) if with_every_setup or self._is_torn_down(setup))
            new = {*setups, *self._dependents(key)} - found
            found |= new
            waiting += new
        return found

    def _dependents(self, key: InstanceKey) -> Iterator[InstanceKey]:
        for after in self._downstream[key.task_id]:
            yield self._key_of(after, key._replace(map_index=_ALL) if after.group_view == "all" else key)
        if (body := self._after_gates.get(key.task_id)) and key._replace(iteration=key.iteration + 1) in self._stored:
            yield from (InstanceKey(task_id, _ALL, key.iteration + 1) for task_id in body)

    def _setups(self, key: InstanceKey) -> Iterator[InstanceKey]:
        task = self._tasks[key.task_id]
        # A teardown that did not succeed still has the work of its setup to undo.
        if not task.is_teardown or key in self._succeeded:
            for before in map(self._tasks.__getitem__, (*task.upstream, *task.indirect_setups)):
                if before.is_setup:
                    yield self._key_of(before, key)

    def _is_torn_down(self, setup: InstanceKey) -> bool:
        teardowns = (task for task in self._downstream[setup.task_id] if task.is_teardown)
        return any(self._key_of(teardown, setup) in self._started for teardown in teardowns)

    def _key_of(self, task: Task, seen_from: InstanceKey) -> InstanceKey:
        """Within a mapped group an instance has to do only with its own index, and in a loop with its own iteration."""
        other = self._tasks[seen_from.task_id]
        index = seen_from.map_index if task.mapped_group and task.mapped_group == other.mapped_group else _ALL
        return InstanceKey(
            task.task_id, index, seen_from.iteration if task.loop == other.loop else int(bool(task.loop))
        )


def _is_settled(instance: TaskInstance) -> bool:
    """A skip with an error came from `fail_fast` or a timeout."""
    return instance.state is State.SUCCESS or (instance.state is State.SKIPPED and not instance.error)


def _from_the_start(dag: Dag, task_ids: Iterable[str]) -> set[InstanceKey]:
    return {InstanceKey(task_id, _ALL, int(bool(dag.tasks[task_id].loop))) for task_id in task_ids}


def _keys(instances: Iterable[TaskInstance]) -> set[InstanceKey]:
    return {InstanceKey(each.task_id, index, each.iteration) for each in instances for index in (each.map_index, _ALL)}
