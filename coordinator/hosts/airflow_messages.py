"""What the runner and Airflow's side of a Python host say to each other, in the protocol's `extension` fields.

Both ends are always the same release of this package, so the messages are pickled.
"""

import pickle
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic


@dataclass(frozen=True)
class Export:
    """The Dags that a host holds as Airflow objects."""

    dags: list[Dag]
    diagnostics: list[Diagnostic]


@dataclass(frozen=True)
class RunOperator:
    """Run the task with Airflow's task runner."""

    run_start: datetime
    may_retry: bool
    reschedules: int
    first_start: datetime


@dataclass(frozen=True)
class RunCallbacks:
    """Call the `on_<event>_callback` of a stub, or of the Dag if the context names no task."""

    run_start: datetime
    event: str
    error: str | None = None


@dataclass(frozen=True)
class InferInterval:
    """Return the start and the end of a manual run's data interval, as a JSON list."""


Job = RunOperator | RunCallbacks | InferInterval


@dataclass(frozen=True)
class ListXComs:
    """Answered with a JSON list of the values that a task's instances pushed under a key."""

    task_id: str
    key: str


@dataclass(frozen=True)
class CountInstances:
    task_id: str


@dataclass(frozen=True)
class SetVariable:
    key: str
    value: str | None


@dataclass(frozen=True)
class SkipTasks:
    """If this try succeeds, skip these tasks."""

    task_ids: tuple[str, ...]


@dataclass(frozen=True)
class Reschedule:
    """This try is not over: free its slot, and start it again at this time."""

    moment: datetime


@dataclass(frozen=True)
class Ignored:
    """The try goes on without something that Airflow would do. `what` completes "the task runs, but"."""

    what: str


Question = ListXComs | CountInstances | SetVariable | SkipTasks | Reschedule | Ignored


def timed_out(seconds: float) -> str:
    """Either side may be the one to notice."""
    return f"the task timed out after its `execution_timeout` of {seconds:g} s"


def pack(message: Export | Job | Question) -> bytes:
    return pickle.dumps(message, protocol=5)


def unpack(data: bytes) -> Any:
    return pickle.loads(data)
