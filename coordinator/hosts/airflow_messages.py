"""What the coordinator and Airflow's side of a Python host say to each other, in the protocol's `extension` fields.

The messages are typed JSON. Protobuf will not do, because a bundle's environment may hold any release of it.
"""

from datetime import datetime
from typing import Any

import msgspec

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.model.facts import DagFacts
from coordinator.model.limits import Limits


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


class BuildYamlDags(_Message, frozen=True):
    """Build these YAML files' Dags from the texts that the coordinator checked, whatever is on the disk by now."""

    paths: list[str]
    texts: dict[str, str]
    limits: Limits


class Export(_Message, frozen=True):
    """The Dags that a host holds as Airflow objects."""

    dags: list[Dag] = []
    diagnostics: list[Diagnostic] = []
    loaded_by: dict[str, str] = {}
    """By Dag id, the file whose import makes it."""
    facts: dict[str, DagFacts] = {}
    """Those of the YAML Dags, by id. A Python Dag carries its own."""


class _UnreadExport(msgspec.Struct):
    dags: list[msgspec.Raw]
    diagnostics: list[Diagnostic]
    loaded_by: dict[str, str]
    facts: dict[str, DagFacts]


class RunOperator(_Message, frozen=True):
    """Run the task with Airflow's task runner."""

    run_start: datetime
    may_retry: bool
    reschedules: int
    first_start: datetime
    environment: dict[str, str] = {}
    """The run's own variables and connections, which win over the host's."""


class RunCallbacks(_Message, frozen=True):
    """Call the `on_<event>_callback` of a stub, or of the Dag if the context names no task."""

    run_start: datetime
    event: str
    error: str | None = None


class InferInterval(_Message, frozen=True):
    """Return the start and the end of a manual run's data interval, as a JSON list."""


Job = RunOperator | RunCallbacks | InferInterval


class ListXComs(_Message, frozen=True):
    """Answered with a JSON list of the values that a task's instances pushed under a key."""

    task_id: str
    key: str


class CountInstances(_Message, frozen=True):
    task_id: str


class SetVariable(_Message, frozen=True):
    key: str
    value: str | None


class SkipTasks(_Message, frozen=True):
    """If this try succeeds, skip these tasks."""

    task_ids: tuple[str, ...]


class Reschedule(_Message, frozen=True):
    """This try is not over: free its slot, and start it again at this time."""

    moment: datetime


class Ignored(_Message, frozen=True):
    """The try goes on without something that Airflow would do. `what` completes "the task runs, but"."""

    what: str


Question = ListXComs | CountInstances | SetVariable | SkipTasks | Reschedule | Ignored


def timed_out(seconds: float) -> str:
    """The error of a task that ran too long, whether the coordinator or Airflow's task runner notices."""
    return f"the task timed out after its `execution_timeout` of {seconds:g} s"


def encode(message: _Message) -> bytes:
    return msgspec.json.encode(message, enc_hook=str)


def decode_job(data: bytes) -> Job:
    job: Job = msgspec.json.decode(data, type=Job)
    return job


def decode_question(data: bytes) -> Question:
    """Raises ValueError for anything else."""
    question: Question = msgspec.json.decode(data, type=Question)
    return question


def decode_request(data: bytes) -> BuildYamlDags:
    return msgspec.json.decode(data, type=BuildYamlDags)


def decode_export(data: bytes) -> Export:
    """Airflow lets a Dag have settings of the wrong type. Such a Dag is reported, and the others are kept."""
    if not data:
        return Export()
    unread = msgspec.json.decode(data, type=_UnreadExport)
    export = Export([], unread.diagnostics, unread.loaded_by, unread.facts)
    for text in unread.dags:
        try:
            export.dags.append(msgspec.json.decode(text, type=Dag, strict=False))
        except msgspec.ValidationError as error:
            fields: dict[str, Any] = msgspec.json.decode(text)
            message = f"the Dag `{fields['dag_id']}` has a setting of the wrong type: {error}"
            location = Location(**fields["location"])
            export.diagnostics.append(Diagnostic(Code.INVALID_DAG, message, location, dag_id=fields["dag_id"]))
    return export
