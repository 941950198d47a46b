"""Reads what happened in a run, and fills the gaps in one that was killed or that an earlier release stored."""

import json
import time
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.masking import Masker
from coordinator.model.outline import Outline
from coordinator.model.payload import FileReference
from coordinator.model.run import KILLED, InstanceKey, Run, State, TaskInstance, TryRecord
from coordinator.model.table_preview import PREVIEW_KEY, TablePreview, replace_records
from coordinator.render.diagnostics import Renderer
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.store.runs import RunStore
from coordinator.runner.table_previews import with_previews


class Stretch(NamedTuple):
    """The time from a run's start, or from a resume, until it ended. If it was killed, until its last sign of life."""

    started: float
    ended: float
    was_killed: bool


class History:
    """The states of a run as they stood when this was made. `outline` is None for a run in the store's first format.

    `masker` learns the secrets that the run has noted.
    """

    def __init__(self, store: RunStore, run: Run, masker: Masker) -> None:
        self.store = store
        self.run = run
        self.record = record = store.record(run)
        self.read_at = time.time()
        self.outline = _stored_outline(record)
        self.resumes = record.resumes()
        self._masker = masker
        for secret in record.secrets():
            masker.add_found(secret)
        instances, tries = record.instances(), record.tries()
        self.stretches = self._stretches([*instances, *tries])
        self.instances = [replace(each, **self._ending(each)) for each in instances]
        self._tries = {(each.key, each.number): replace(each, **self._ending(each)) for each in tries}
        self._by_task: dict[tuple[str, int], dict[int, TaskInstance]] = defaultdict(dict)
        for instance in self.instances:
            self._by_task[instance.task_id, instance.iteration][instance.map_index] = instance
        present = {instance.key for instance in instances}
        last_tries = {each.key: each for each in self._tries.values() if each.key not in present}
        self.dropped = [
            TaskInstance(key.task_id, key.map_index, try_number=last.number, iteration=key.iteration)
            for key, last in last_tries.items()
        ]
        """The instances that have only their tries left, as when a resume has mapped a task over a shorter list."""

    def tries_of(self, instance: TaskInstance) -> dict[int, TryRecord | None]:
        """By number. The store's first format kept the latest try in the instance, and of the others only the log."""
        latest = instance.try_number
        tries = {number: self._tries.get((instance.key, number)) for number in range(1, latest + 1)}
        if latest and not tries[latest] and instance.state and instance.started:
            outcome = instance.state, instance.started, instance.ended, instance.error
            tries[latest] = TryRecord(instance.task_id, instance.map_index, latest, *outcome, arguments=instance.inputs)
        return tries

    def instances_of(self, task_id: str, map_index: int | None, iteration: int) -> list[TaskInstance]:
        """With no index, all of the task's in that iteration."""
        found = self._by_task.get((task_id, iteration), {})
        if map_index is None:
            return list(found.values())
        return [found[map_index]] if map_index in found else []

    def xcoms_of(self, key: InstanceKey) -> dict[str, bytes]:
        """As they are to be shown. An earlier release stored no previews of tables, so those are made now."""
        shown = self.record.shown_xcoms(key)
        return {name: with_previews(text, self.record.file_path, self._masker) for name, text in shown.items()}

    def preview_of(self, file: FileReference) -> TablePreview | None:
        """That of the XCom which names the file, since its producer knew secrets that nobody knows now."""
        return self._previews.get(file.location)

    def locate(self, location: str) -> str:
        """The path of a file that a value names."""
        return Renderer.shorten(str(self.record.file_path(location)))

    @cached_property
    def _previews(self) -> dict[str, TablePreview | None]:
        found = {}

        def note(record: dict[str, Any], place: str) -> dict[str, Any]:
            if PREVIEW_KEY in record and (file := FileReference.read(record)):
                found[file.location] = TablePreview.read(record)
            return record

        for instance in self.instances:
            for text in self.xcoms_of(instance.key).values():
                if PREVIEW_KEY.encode() in text:
                    replace_records(json.loads(text), note)
        return found

    def _stretches(self, work: list[TaskInstance | TryRecord]) -> list[Stretch]:
        run, resumes = self.run, self.resumes
        starts = [run.started, *(resume.started for resume in resumes)]
        last_end = self.read_at if run.state is State.RUNNING else run.ended
        ends = [*(resume.previous_end for resume in resumes), last_end]
        signs = [self.record.last_sign_of_life(), *(moment for each in work for moment in (each.started, each.ended))]
        stretches = []
        for start, end, limit in zip(starts, ends, [*starts[1:], float("inf")], strict=True):
            known = [end] if end else [sign for sign in signs if sign and sign < limit]
            stretches.append(Stretch(start, max([start, *known]), was_killed=not end))
        return stretches

    def _ending(self, work: TaskInstance | TryRecord) -> dict[str, Any]:
        """What to change in it if it was killed, and so was left stored as running."""
        was_left = work.state is State.RUNNING and self.run.state is not State.RUNNING
        if not (was_left or work.error == KILLED) or not work.started:
            return {}
        end = max((each.ended for each in self.stretches if each.started <= work.started), default=0)
        return {"state": State.FAILED, "error": KILLED, "ended": end if end > work.started else None}


def _stored_outline(record: RunRecord) -> Outline | None:
    stored = record.outline()
    try:
        return Outline.decode(stored) if stored else None
    except ValueError as error:
        message = f"cannot read the outline of the run `{record.run.run_id}`: {error}"
        raise DiagnosticError(Code.STORE_FAILED, message, Location(str(record.home))) from None
