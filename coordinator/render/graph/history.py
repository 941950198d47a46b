"""Reads what happened in a run, and fills the gaps in one that was killed or that an earlier release stored."""

from collections import defaultdict
from dataclasses import replace
from typing import TypeVar

from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.outline import Outline
from coordinator.model.run import State, TaskInstance, TryRecord
from coordinator.render.diagnostics import Renderer
from coordinator.runner.store.run_record import RunRecord

_Work = TypeVar("_Work", TaskInstance, TryRecord)


class History:
    """The states of a run as they stood when this was made. `outline` is None for a run in the store's first format."""

    def __init__(self, record: RunRecord) -> None:
        self.record = record
        self.run = record.run
        self.outline = _stored_outline(record)
        self.resumes = record.resumes()
        self.instances = [self._settled(instance) for instance in record.instances()]
        self._tries = {(each.task_id, each.map_index, each.number): self._settled(each) for each in record.tries()}
        self._by_task: dict[str, dict[int, TaskInstance]] = defaultdict(dict)
        for instance in self.instances:
            self._by_task[instance.task_id][instance.map_index] = instance

    def tries_of(self, instance: TaskInstance) -> dict[int, TryRecord | None]:
        """By number. The store's first format kept the latest try in the instance, and of the others only the log."""
        task_id, index, latest = instance.task_id, instance.map_index, instance.try_number
        tries = {number: self._tries.get((task_id, index, number)) for number in range(1, latest + 1)}
        if latest and not tries[latest] and instance.state and instance.started:
            outcome = instance.state, instance.started, instance.ended, instance.error
            tries[latest] = TryRecord(task_id, index, latest, *outcome, arguments=instance.inputs)
        return tries

    def instances_of(self, task_id: str, map_index: int | None) -> list[TaskInstance]:
        """With no index, all of the task's."""
        found = self._by_task[task_id]
        if map_index is None:
            return list(found.values())
        return [found[map_index]] if map_index in found else []

    def xcoms_of(self, instance: TaskInstance) -> dict[str, bytes]:
        return self.record.shown_xcoms(instance.key)

    def locate(self, location: str) -> str:
        """The path of a file that a value names."""
        return Renderer.shorten(str(self.record.file_path(location)))

    def _settled(self, work: _Work) -> _Work:
        """A run that was killed left some tries stored as running."""
        if work.state is State.RUNNING and self.run.state is not State.RUNNING:
            return replace(work, state=State.FAILED, error="the run was killed")
        return work


def _stored_outline(record: RunRecord) -> Outline | None:
    stored = record.outline()
    try:
        return Outline.decode(stored) if stored else None
    except ValueError as error:
        message = f"cannot read the outline of the run `{record.run.run_id}`: {error}"
        raise DiagnosticError(Code.STORE_FAILED, message, Location(str(record.home))) from None
