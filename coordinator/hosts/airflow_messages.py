"""What the coordinator and Airflow's side of a Python host say to each other, in the protocol's `extension` fields.

The messages are typed JSON. Protobuf will not do, because a bundle's environment may hold any release of it.
"""

from datetime import datetime
from typing import Any, Literal

import msgspec

from coordinator.model.assets import AssetCondition, AssetEvent
from coordinator.model.contract import Signature
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.model.facts import DagFacts
from coordinator.model.limits import Limits
from coordinator.model.run import NotedArgument, Run
from coordinator.model.schedule import ScheduledRun


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


class BuildYamlDags(_Message, frozen=True):
    """Build these YAML files' Dags from the texts that the coordinator checked, whatever is on the disk by now."""

    paths: list[str]
    texts: dict[str, str]
    limits: Limits
    exports: bool = False
    """True if the Dags are wanted back, as the cluster policies leave them."""


class Export(_Message, frozen=True):
    """The Dags that a host holds as Airflow objects."""

    dags: list[Dag] = []
    diagnostics: list[Diagnostic] = []
    loaded_by: dict[str, str] = {}
    """By Dag id, the file whose import makes it."""
    facts: dict[str, DagFacts] = {}
    """Those of the YAML Dags, by id. A Python Dag carries its own."""
    made_by: dict[str, str] = {}
    """By Dag id, the module whose own code makes it, which other files may import too."""
    uncalled: dict[str, Diagnostic] = {}
    """By name, the `@dag` functions that their own file does not call."""


class _UnreadExport(msgspec.Struct):
    dags: list[msgspec.Raw]
    diagnostics: list[Diagnostic]
    loaded_by: dict[str, str]
    facts: dict[str, DagFacts]
    made_by: dict[str, str]
    uncalled: dict[str, Diagnostic]


class RunDetails(msgspec.Struct, frozen=True):
    """What Airflow's tasks know of their run, besides what the protocol's context holds."""

    started: datetime
    run_after: str
    run_type: str
    bundle_name: str
    bundle_path: str
    asset_events: tuple[AssetEvent, ...] = ()
    environment: dict[str, str] = {}
    """The run's own variables and connections, which win over the host's."""
    iteration: int = 0
    """That of the task, if it is in a loop."""


class RunOperator(_Message, frozen=True):
    """Run the task with Airflow's task runner. For a stub, the runner asks `CallHandler` in place of a body."""

    run: RunDetails
    may_retry: bool
    reschedules: int
    first_start: datetime
    limits: Limits
    arguments: dict[str, Any] = {}
    """Those that replace the Dag's, when the task is called on its own."""
    answer: dict[str, Any] | None = None
    """A person's `chosen_options` and `params_input`, should the task ask."""
    is_faked: bool = False
    """If so, the operator too asks `CallHandler` in place of its own work."""
    known_xcoms: list[tuple[str, str, str]] = []
    """The task id, key and JSON text of some XComs that it is going to read, which saves asking for each."""
    refusal: str = ""
    """Why its function may not be called with its arguments. It then fails for good, with its callbacks."""
    promised: Signature | None = None
    """Its signature, if the tables in its result must have the columns there."""


class RunCallbacks(_Message, frozen=True):
    """Call the `on_<event>_callback` of a stub, or of the Dag if the context names no task."""

    run: RunDetails
    event: str
    error: str | None = None


class InferInterval(_Message, frozen=True):
    """Return the start and the end of a manual run's data interval, as a JSON list."""

    logical_date: datetime


class ListRuns(_Message, frozen=True):
    """Return the timetable's first `most` runs between two dates, both included, as a JSON list of `ScheduledRun`."""

    earliest: datetime
    latest: datetime
    most: int


class RenderTasks(_Message, frozen=True):
    """Return these tasks as they would be rendered for a run, as a JSON list of `RenderedTask`."""

    task_ids: list[str]
    run: ScheduledRun | None
    run_id: str | None
    conf: dict[str, Any] | None
    xcoms: dict[str, dict[str, Any]]
    """By task id and key."""
    environment: dict[str, str]
    most_instances: int


class LoadXCom(_Message, frozen=True):
    """Return the value for which the custom XCom backend has stored this."""

    stored: Any


class StoreXCom(_Message, frozen=True):
    """Hand a value to the custom XCom backend, and return what is to be stored for it."""

    key: str
    value: Any


class ReadSecret(_Message, frozen=True):
    """Return a variable's text or a connection's fields from the secrets backend, or null."""

    kind: Literal["variable", "connection"]
    key: str


Job = RunOperator | RunCallbacks | InferInterval | ListRuns | RenderTasks | LoadXCom | StoreXCom | ReadSecret


class ListXComs(_Message, frozen=True):
    """Answered with a JSON list of the values that a task's instances pushed under a key."""

    task_id: str
    key: str
    of_previous_iteration: bool = False


class CountInstances(_Message, frozen=True):
    task_id: str


class SetVariable(_Message, frozen=True):
    key: str
    value: str | None


class ListVariables(_Message, frozen=True):
    """Answered with the keys of those that the run's tasks have set, or that it was given."""


class SkipTasks(_Message, frozen=True):
    """If this try succeeds, skip these tasks."""

    task_ids: tuple[str, ...]


class ContinueLoop(_Message, frozen=True):
    """If this try of a loop's gate succeeds, there is another iteration."""


class Reschedule(_Message, frozen=True):
    """This try is not over: free its slot, and start it again at this time."""

    moment: datetime


class Ignored(_Message, frozen=True):
    """The try goes on without something that Airflow would do. `what` completes "the task runs, but"."""

    what: str


class NoteFields(_Message, frozen=True):
    """The operator's templated fields, as they were rendered, and its arguments by name."""

    fields: dict[str, Any]
    arguments: dict[str, NotedArgument] | None = None


class KeepResult(_Message, frozen=True):
    """Store this JSON text as the task's result. It is one that cannot be refused, so the task does not wait.

    The protocol's own `set_xcom` cannot serve, since any host may wait for its reply.
    """

    text: str


class NameInstance(_Message, frozen=True):
    name: str


class CallHandler(_Message, frozen=True):
    """Run the handler of this stub. Answered with a `HandlerEnding`."""

    arguments: dict[str, str] = {}
    """For the fake of an operator, as JSON texts. The value of its ending is JSON text too."""


class HandlerEnding(msgspec.Struct, frozen=True):
    state: Literal["success", "skipped", "failed"]
    value: Any = None
    message: str = ""
    retryable: bool = False


class FindRuns(_Message, frozen=True):
    """Answered with a list of `FoundRun`: those of a Dag that pass each filter that is given."""

    dag_id: str
    run_ids: list[str] | None = None
    logical_dates: list[datetime] | None = None
    with_instances: bool = False
    task_ids: list[str] | None = None
    """These, and the tasks of `group_id`, are the ones whose instances are wanted. With neither, all are."""
    group_id: str | None = None


class FindEarlierRun(_Message, frozen=True):
    """Answered with the `FoundRun` of the latest date before this one, or null.

    With `task_id`, the run must have that instance, and `state` is the instance's.
    """

    dag_id: str
    before: datetime | None
    state: str | None = None
    task_id: str | None = None
    map_index: int = -1


class FoundInstance(msgspec.Struct, frozen=True):
    task_id: str
    map_index: int
    state: str | None
    try_number: int
    started: float | None
    ended: float | None


class FoundRun(msgspec.Struct, frozen=True):
    run: Run
    instances: list[FoundInstance] = []


class FindXComs(_Message, frozen=True):
    """Answered with a list of a task's XComs in any run, newest first. With no index, those of all its instances."""

    dag_id: str
    run_id: str
    task_id: str
    key: str
    map_index: int | None
    with_earlier_runs: bool


class TriggerRun(_Message, frozen=True):
    """Start a run of a Dag. Answered with false if it has a run with this id, which is not to be `reset`."""

    dag_id: str
    run_id: str
    logical_date: datetime | None
    run_after: datetime | None
    conf: dict[str, Any]
    reset: bool


class FindAsset(_Message, frozen=True):
    """Answered with the `Asset` that some Dag defines under this name or this URI, or null."""

    name: str | None
    uri: str | None


class FindAssetEvents(_Message, frozen=True):
    """Answered with a list of `AssetEvent`, oldest first."""

    condition: AssetCondition


class EmitAssetEvents(_Message, frozen=True):
    """If this try succeeds, store these events."""

    events: list[AssetEvent]


class GetAssetState(_Message, frozen=True):
    uri: str
    key: str


class SetAssetState(_Message, frozen=True):
    """With no key, forget all that was noted about the asset."""

    uri: str
    key: str | None
    value: Any = None


HistoryQuestion = FindRuns | FindEarlierRun | FindXComs | TriggerRun
AssetQuestion = FindAsset | FindAssetEvents | GetAssetState | SetAssetState
Question = (
    ListXComs
    | CountInstances
    | SetVariable
    | ListVariables
    | SkipTasks
    | ContinueLoop
    | Reschedule
    | Ignored
    | NoteFields
    | KeepResult
    | NameInstance
    | CallHandler
    | EmitAssetEvents
    | HistoryQuestion
    | AssetQuestion
)
_JOBS = msgspec.json.Decoder(Job)
_QUESTIONS = msgspec.json.Decoder(Question)


def timed_out(seconds: float) -> str:
    """The error of a task that ran too long, whether the coordinator or Airflow's task runner notices."""
    return f"the task timed out after its `execution_timeout` of {seconds:g} s"


def encode(message: object) -> bytes:
    return msgspec.json.encode(message, enc_hook=str)


def decode_job(data: bytes) -> Job:
    job: Job = _JOBS.decode(data)
    return job


def decode_question(data: bytes) -> Question:
    """Raises ValueError for anything else."""
    question: Question = _QUESTIONS.decode(data)
    return question


def decode_request(data: bytes) -> BuildYamlDags:
    return msgspec.json.decode(data, type=BuildYamlDags)


def decode_export(data: bytes) -> Export:
    """Airflow lets a Dag have settings of the wrong type. Such a Dag is reported, and the others are kept."""
    if not data:
        return Export()
    unread = msgspec.json.decode(data, type=_UnreadExport)
    export = Export([], unread.diagnostics, unread.loaded_by, unread.facts, unread.made_by, unread.uncalled)
    for text in unread.dags:
        try:
            export.dags.append(msgspec.json.decode(text, type=Dag, strict=False))
        except msgspec.ValidationError as error:
            fields: dict[str, Any] = msgspec.json.decode(text)
            message = f"the Dag `{fields['dag_id']}` has a setting of the wrong type: {error}"
            location = Location(**fields["location"])
            export.diagnostics.append(Diagnostic(Code.INVALID_DAG, message, location, dag_id=fields["dag_id"]))
    return export
