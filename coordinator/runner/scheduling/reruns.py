"""Decides what a resumed run keeps, and what it runs again."""

import msgspec

from coordinator.model.dag import Dag
from coordinator.model.run import FINAL, State, TaskInstance


class Rerun(msgspec.Struct, frozen=True):
    """With no tasks named, whatever did not succeed runs again."""

    from_tasks: tuple[str, ...] = ()
    """These run again too, with all that is downstream of them."""
    only_tasks: tuple[str, ...] = ()
    """These run again, and nothing else does."""

    @property
    def named(self) -> tuple[str, ...]:
        return self.from_tasks + self.only_tasks

    def cleared_tasks(self, dag: Dag) -> set[str]:
        """Those that run again however they ended. As when Airflow clears a task, its setups and teardowns do too."""
        cleared = _with_downstream(dag, self.from_tasks)
        needed = {before for i in cleared for before in (*dag.tasks[i].upstream, *dag.tasks[i].indirect_setups)}
        setups = {task_id for task_id in needed if dag.tasks[task_id].is_setup}
        teardowns = {t.task_id for t in dag.tasks.values() if t.is_teardown and setups.intersection(t.upstream)}
        return cleared | setups | teardowns | set(self.only_tasks)

    def keeps(self, instance: TaskInstance, cleared_tasks: set[str]) -> bool:
        if instance.task_id in cleared_tasks:
            return False
        if self.only_tasks:
            return instance.state in FINAL
        has_skipped_itself = instance.state is State.SKIPPED and instance.started is not None and not instance.error
        return instance.state is State.SUCCESS or has_skipped_itself

    def starts(self, task_id: str) -> bool:
        return not self.only_tasks or task_id in self.only_tasks


def _with_downstream(dag: Dag, task_ids: tuple[str, ...]) -> set[str]:
    downstream: dict[str, list[str]] = {}
    for task in dag.tasks.values():
        for before in {*task.upstream, *dag.mapped_over(task)}:
            downstream.setdefault(before, []).append(task.task_id)
    found, waiting = set(task_ids), list(task_ids)
    while waiting:
        new = set(downstream.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found
