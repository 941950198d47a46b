"""How a run is followed from outside."""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.masking import Masker
from coordinator.model.run import Run, TaskInstance


class Observer:
    """Ignores everything; a subclass picks what to show. While runs are going, any thread may call it."""

    def announce(self, message: str) -> None:
        """Progress that is not part of a run, such as a build."""

    def running(
        self, run: Run | None, dag: Dag, masker: Masker, interrupt: Callable[[], None]
    ) -> AbstractContextManager[object]:
        """Encloses a run and those that it leads to or, with None, a backfill or a call of one task.

        `interrupt` is safe in a signal handler.
        """
        return contextlib.nullcontext()

    def interrupt_runs(self) -> None:
        """The project is closing: stop what is `running`, and wait until it has."""

    def backfilling(self, dates: int) -> None:
        """The next `running` is a backfill, which runs this many dates."""

    def for_run(self, run: Run) -> "Observer":
        """A run is starting. What happens in it goes to the observer that this gives."""
        return self

    def ended(self, run: Run) -> None:
        """Its verdict has been saved."""

    def changed(self, instance: TaskInstance) -> None:
        """An instance has a new state, which has been saved."""

    def printed(self, instance: TaskInstance, lines: bytes) -> None:
        """Whole lines of a try's log, with their secrets masked."""

    def warned(self, diagnostic: Diagnostic) -> None:
        """Something that the user should know about the run. Each is given once."""

    def ask_secret(self, name: str) -> str | None:
        """A secret of an earlier run's conf, which was not stored. None if there is nobody to ask."""
        return None
