"""The service behind the pytest fixture. Tests share its hosts, and each has a store and an observer of its own."""

import os
from collections import defaultdict, deque
from dataclasses import replace
from functools import partial
from pathlib import Path

from coordinator.model.run import State, TaskInstance, explain
from coordinator.model.wording import inert
from coordinator.runner.observer import Observer
from coordinator.runner.project_service import ProjectService
from coordinator.runner.store.runs import RunStore

_MOST_CHUNKS = 200
"""How much of the end of each log is kept for a report."""
_MOST_FAILURES = 10


def for_one_test(shared: ProjectService, store_home: Path, observer: Observer) -> ProjectService:
    return replace(
        shared,
        observer=observer,
        open_store=partial(RunStore, store_home, is_scratch=True),
        read_environment=_environment_of_the_test,
        waits_for_retries=False,
        owns_workspaces=False,
    )


def _environment_of_the_test() -> dict[str, str]:
    """As the test has left it. If that differs from the last test's, the hosts start again."""
    return {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


class FailureRecorder(Observer):
    """Keeps what a failed test's report shows."""

    def __init__(self) -> None:
        self.failures: list[tuple[str, str]] = []
        """A heading and a text for each of the first tasks that failed."""
        self._logs: dict[TaskInstance, deque[bytes]] = defaultdict(lambda: deque(maxlen=_MOST_CHUNKS))

    def printed(self, instance: TaskInstance, lines: bytes) -> None:
        self._logs[instance].append(lines)

    def changed(self, instance: TaskInstance) -> None:
        if instance.state is State.FAILED and len(self.failures) < _MOST_FAILURES:
            log = b"".join(self._logs.pop(instance, ())).decode(errors="replace")
            text = inert(log + explain(instance.error, instance.traceback))
            self.failures.append((f"Task {instance.label} failed", text))
