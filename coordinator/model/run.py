"""What is kept of a run."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class State(StrEnum):
    """Airflow's names. An instance that has not been considered yet has no state."""

    QUEUED = "queued"
    RUNNING = "running"
    UP_FOR_RETRY = "up_for_retry"
    UP_FOR_RESCHEDULE = "up_for_reschedule"
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"
    UPSTREAM_FAILED = "upstream_failed"


FINAL = frozenset({State.SUCCESS, State.FAILED, State.SKIPPED, State.UPSTREAM_FAILED})


@dataclass(slots=True, eq=False)
class TaskInstance:
    """A task, or one instance of a mapped task, as of its latest try. Times are seconds since the epoch."""

    task_id: str
    map_index: int = -1
    state: State | None = None
    try_number: int = 0
    started: float | None = None
    ended: float | None = None
    error: str | None = None
    traceback: str | None = None
    skips: tuple[str, ...] = ()
    """The tasks that it told the run to skip."""
    inputs: str | None = None
    """A stub's arguments, in the form that `runner.arguments` writes and reads."""
    was_interrupted: bool = False
    """True if it failed because the run was interrupted. Not stored."""
    again_in: float = 0.0
    """How long it was told to wait before going on. Not stored."""

    @property
    def label(self) -> str:
        return self.task_id if self.map_index < 0 else f"{self.task_id}[{self.map_index}]"


@dataclass
class RunOptions:
    """How a run was started, so that a later command can load its Dag again and go on in the same way."""

    directory: str
    config: str | None = None
    folders: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    """The commit of each git bundle."""
    pools: dict[str, int] = field(default_factory=dict)
    parallelism: int | None = None
    isolation: str | None = None


@dataclass
class Run:
    dag_id: str
    run_id: str
    logical_date: str
    data_interval: tuple[str, str]
    conf: dict[str, Any]
    origin: RunOptions
    fingerprints: dict[str, str]
    """A digest of each task's definition."""
    started: float
    ended: float | None = None
    state: State = State.RUNNING
    interrupted: bool = False
    """True if it failed because it was stopped or killed."""
    number: int = 0
    """The store's own key."""


def explain(error: str | None, traceback: str | None) -> str:
    """A failure in full, ending in a line break. A traceback often ends with the error itself."""
    parts = [traceback] if traceback and error and error in traceback else [traceback, error]
    return "".join(f"{part.rstrip()}\n" for part in parts if part)
