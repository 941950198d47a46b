"""The service behind the pytest fixture. Tests share its hosts, and each has a store and an observer of its own."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from coordinator.hosts.in_process.host import InProcessHosts, OwnProcess
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import DiagnosticError
from coordinator.model.masking import Masker
from coordinator.model.run import Run, State, TaskInstance, explain
from coordinator.model.wording import inert
from coordinator.readers.config.for_tests import environment_of_a_test
from coordinator.runner.observer import Observer
from coordinator.runner.project_service import ProjectService
from coordinator.runner.store.runs import RunStore

_MOST_CHUNKS = 200
"""How much of the end of each log is kept for a report."""
_MOST_FAILURES = 10


def for_tests(service: ProjectService, env_file: Path | None, process: OwnProcess) -> ProjectService:
    """The one that a session's tests share. If they will need Airflow it is imported now, while nothing is patched."""
    shared = replace(service, read_environment=partial(environment_of_a_test, env_file), own_process=process)
    if not shared.isolation:
        # A test is told what is wrong when it asks for something.
        with contextlib.suppress(DiagnosticError), shared.workspaces.using(shared.configure(), None, {}) as workspace:
            if specs := [spec for spec in workspace.expect_python_dags() if not spec.python]:
                InProcessHosts(process, {}, []).import_airflow(specs[0])
    return shared


def for_one_test(shared: ProjectService, store_home: Path, recorder: "FailureRecorder") -> ProjectService:
    open_store = partial(RunStore, store_home, is_scratch=True)
    process = shared.own_process and replace(shared.own_process, on_raise=recorder.note_raised)
    return replace(shared, observer=recorder, open_store=open_store, owns_workspaces=False, own_process=process)


class FailureRecorder(Observer):
    """Keeps what a failed test's report shows. With `keeps_error`, also the frames that a debugger would want."""

    def __init__(self, *, keeps_error: bool) -> None:
        self.error: BaseException | None = None
        """What was raised in this process by the first task that failed."""
        self._keeps_error = keeps_error
        self._raised: BaseException | None = None
        self.failures: list[tuple[str, str]] = []
        """A heading and a text for each of the first tasks that failed."""
        self._interrupts: list[Callable[[], None]] = []
        self._logs: dict[TaskInstance, deque[bytes]] = defaultdict(lambda: deque(maxlen=_MOST_CHUNKS))

    @contextlib.contextmanager
    def running(self, run: Run | None, dag: Dag, masker: Masker, interrupt: Callable[[], None]) -> Iterator[None]:
        self._interrupts.append(interrupt)
        try:
            yield
        finally:
            self._interrupts.remove(interrupt)

    def interrupt_runs(self) -> None:
        for interrupt in list(self._interrupts):
            interrupt()

    def note_raised(self, error: BaseException) -> None:
        self._raised = error if self._keeps_error else None

    def printed(self, instance: TaskInstance, lines: bytes) -> None:
        self._logs[instance].append(lines)

    def changed(self, instance: TaskInstance) -> None:
        if instance.state is State.FAILED:
            self.error = self.error or self._raised
        elif instance.state is not State.RUNNING:
            self._raised = None
        if instance.state is State.FAILED and len(self.failures) < _MOST_FAILURES:
            log = b"".join(self._logs.pop(instance, ())).decode(errors="replace")
            text = inert(log + explain(instance.error, instance.traceback))
            self.failures.append((f"Task {instance.label} failed", text))
