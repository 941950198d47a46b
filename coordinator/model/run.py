"""What is kept of a run."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import msgspec

from coordinator.model.assets import AssetEvent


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
UNENDED = frozenset({State.QUEUED, State.RUNNING})
"""The states of a run that is waiting for its turn, or going."""
KILLED = "the run was killed"
"""The error of a try that was running then."""


class InstanceKey(NamedTuple):
    """Names a task instance within its run."""

    task_id: str
    map_index: int = -1
    iteration: int = 0
    """Counts from 1 in a task loop, and is 0 outside one."""

    @property
    def label(self) -> str:
        """Such as `load`, `load[2]`, or in the third iteration `load#3[2]`."""
        return (
            self.task_id + f"#{self.iteration}" * bool(self.iteration) + f"[{self.map_index}]" * (self.map_index >= 0)
        )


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
    map_name: str | None = None
    """What its `map_index_template` gave, masked."""
    iteration: int = 0
    continues_loop: bool = False
    """True for a loop's gate that asked for another iteration."""
    was_interrupted: bool = False
    """True if it failed because the run was interrupted. Not stored."""
    again_in: float = 0.0
    """How long it was told to wait before going on. Not stored."""

    @property
    def key(self) -> InstanceKey:
        return InstanceKey(self.task_id, self.map_index, self.iteration)

    @property
    def label(self) -> str:
        return self.key.label


@dataclass(frozen=True, slots=True)
class TryRecord:
    """One try. It is kept for people to read, so its secrets are masked. A rescheduled sensor has one try."""

    task_id: str
    map_index: int
    number: int
    state: State
    started: float
    ended: float | None = None
    error: str | None = None
    traceback: str | None = None
    arguments: str | None = None
    """As a JSON object, in the form that `runner.try_masking` describes."""
    rendered: str | None = None
    """An operator's templated fields, as a JSON object."""
    is_faked: bool = False
    iteration: int = 0

    @property
    def key(self) -> InstanceKey:
        return InstanceKey(self.task_id, self.map_index, self.iteration)


class NotedArgument(msgspec.Struct, frozen=True):
    """What a task was given, as JSON text for people to read."""

    text: str | None = None
    lack: str | None = None
    """Why there is no text, or why it is incomplete."""


class Resume(msgspec.Struct, frozen=True):
    """One time that a run was taken up again."""

    started: float
    ended: float | None = None
    """None while it goes on, and if it was killed."""
    previous_end: float | None = None
    """When the run had last ended, unless it was killed."""
    kept: list[InstanceKey] = msgspec.field(default_factory=list)
    """The instances whose outcome was kept."""
    from_tasks: tuple[str, ...] = ()
    only_tasks: tuple[str, ...] = ()


class Cause(msgspec.Struct, frozen=True):
    """The run that led to another: by a task that triggered it or, with no task, by updating assets."""

    dag_id: str
    run_id: str
    task_id: str | None = None
    map_index: int = -1
    depth: int = 1
    """How many runs came before, each started by the last."""
    secrets: dict[str, str] = msgspec.field(default_factory=dict)
    """For each secret of the new run's conf that was handed on whole, its name in the conf of the run that is named."""
    iteration: int = 0

    @property
    def task(self) -> InstanceKey | None:
        return InstanceKey(self.task_id, self.map_index, self.iteration) if self.task_id else None


class StoredFake(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a run keeps of a task's fake. One that is `unstored`, such as a function, must be given again."""

    kind: Literal["result", "skip", "failure", "unstored"]
    text: str = ""
    """The result as JSON, or the reason."""
    retryable: bool = False


RunType = Literal["manual", "backfill", "operator_triggered", "asset_triggered"]


@dataclass
class RunOptions:
    """How a run was started, so that a later command can load its Dag again and go on in the same way."""

    directory: str = ""
    config: str | None = None
    folders: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    """The commit of each git bundle."""
    pools: dict[str, int] = field(default_factory=dict)
    parallelism: int | None = None
    isolation: str | None = None
    follows_assets: bool = False
    ignores_past: bool = False
    """True for the first date of a backfill, which as on Airflow does not depend on the past."""
    env_file: str | None = None
    """What stood in for `.env`: its path from `directory`, if it lies there."""


@dataclass
class Run:
    """A run of a Dag, as it is stored. It holds no secret."""

    dag_id: str
    run_id: str
    logical_date: str
    """In UTC. It is empty, and so is the interval, for a run that has none, such as one that assets started."""
    data_interval: tuple[str, str]
    conf: dict[str, Any]
    options: RunOptions
    fingerprints: dict[str, str]
    """A digest of each task's definition."""
    started: float
    ended: float | None = None
    state: State = State.RUNNING
    interrupted: bool = False
    """True if it failed because it was stopped or killed."""
    number: int = 0
    """The store's own key."""
    run_type: RunType = "manual"
    run_after: str = ""
    """The moment for which it was scheduled, in UTC."""
    parent: int | None = None
    """The number of the run that `cause` names."""
    cause: Cause | None = None
    asset_events: tuple[AssetEvent, ...] = ()
    """Those that its tasks read as `triggering_asset_events`."""
    fakes: dict[str, StoredFake] = field(default_factory=dict)
    """By task id."""

    @property
    def reference(self) -> str:
        """What to call it in a command. Only the id of a manual run is sure to be no other Dag's too."""
        return self.run_id if self.run_type == "manual" else f"{self.dag_id}/{self.run_id}"


def explain(error: str | None, traceback: str | None) -> str:
    """A failure in full, ending in a line break. A traceback often ends with the error itself."""
    parts = [traceback] if traceback and error and error in traceback else [traceback, error]
    return "".join(f"{part.rstrip()}\n" for part in parts if part)
