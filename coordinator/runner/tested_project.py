"""The `Project` that the pytest fixture gives."""

import copy
import os
from collections import defaultdict, deque
from pathlib import Path

from coordinator.model.run import Run, State, TaskInstance, explain
from coordinator.readers.config.load import Config, load_config
from coordinator.runner.observer import Observer
from coordinator.runner.project import Project
from coordinator.runner.store.runs import RunStore

_MOST_CHUNKS = 200
"""How much of the end of each log is kept for a report."""
_MOST_FAILURES = 10


class TestedProject(Project):
    """Tests share one, and so its hosts. Each gets a copy of it, with a store of its own."""

    __test__ = False
    _waits_for_retries = False
    _shared: "TestedProject | None" = None

    def for_one_test(self, home: Path) -> "TestedProject":
        twin = copy.copy(self)
        twin._shared, twin._home, twin._observer = self, home, _FailureRecorder()
        return twin

    def failures(self) -> list[tuple[str, str]]:
        """A heading and a text for each task that has failed in this test."""
        return self._observer.failures[:_MOST_FAILURES] if isinstance(self._observer, _FailureRecorder) else []

    def close(self) -> None:
        """A test cannot close the hosts that later tests will use."""
        if self._shared is None:
            super().close()

    def _store(self) -> RunStore:
        return RunStore(self._home, is_scratch=True)

    def _configure(self, earlier: Run | None = None) -> Config:
        """With the environment as the test has left it. If that differs, the hosts start again."""
        self._environment = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
        home = (self._shared or self)._home
        return load_config(
            self._config_file, self._folders, directory=self._directory, home=home, environment=self._environment
        )


class _FailureRecorder(Observer):
    def __init__(self) -> None:
        self.failures: list[tuple[str, str]] = []
        self._logs: dict[TaskInstance, deque[bytes]] = defaultdict(lambda: deque(maxlen=_MOST_CHUNKS))

    def printed(self, instance: TaskInstance, lines: bytes) -> None:
        self._logs[instance].append(lines)

    def changed(self, instance: TaskInstance) -> None:
        if instance.state is State.FAILED:
            log = b"".join(self._logs.pop(instance, ())).decode(errors="replace")
            self.failures.append((f"Task {instance.label} failed", log + explain(instance.error, instance.traceback)))
