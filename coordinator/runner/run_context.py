"""What is asked of a run, and what its tries share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Protocol

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.hosts.host import Host
from coordinator.model import payload
from coordinator.model.assets import AssetEvent
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.limits import Limits
from coordinator.model.masking import Masker
from coordinator.model.run import Run, TaskInstance
from coordinator.model.run_rules import RunRules
from coordinator.runner.arguments import Inputs
from coordinator.runner.fakes import Fake
from coordinator.runner.history import History
from coordinator.runner.observer import Observer
from coordinator.runner.store.files import LocalFiles
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.timetables import CronTimetable
from coordinator.workspace.checked import CheckedDag
from coordinator.workspace.dag_hosts import DagHosts
from handler_sdk._protocol import host_pb2 as pb


class RunRequest(msgspec.Struct, frozen=True):
    """What is asked of one command.

    All but the Dag, the conf, the date, the events and the fakes hold for each run that it makes.
    """

    dag_id: str
    conf: dict[str, Any] = msgspec.field(default_factory=dict)
    logical_date: datetime | None = None
    environment: dict[str, str] = msgspec.field(default_factory=dict)
    """Its own variables and connections, as Airflow reads them from an environment."""
    pools: dict[str, int] = msgspec.field(default_factory=dict)
    parallelism: int | None = None
    follows_assets: bool = False
    asset_events: Mapping[str, list[dict[str, Any]]] = msgspec.field(default_factory=dict)
    """The extras of the events that the run is given, by the name or the URI of their asset."""
    answers: Mapping[str, dict[str, Any]] = msgspec.field(default_factory=dict)
    """What a person would answer, by the id of the task that asks."""
    fakes: Mapping[str, Any] = msgspec.field(default_factory=dict)
    """What stands in for some of the Dag's tasks, by id."""
    waits_for_retries: bool = True


class RunSetting(msgspec.Struct, frozen=True):
    """All that a run is given."""

    checked: CheckedDag
    rules: RunRules
    hosts: DagHosts
    conf: dict[str, Any]
    """Whole, unlike the stored run's, which has its secrets redacted."""
    request: RunRequest
    environment: dict[str, str]
    """The project's variables, in which variables and connections are looked up after the request's own."""
    limits: Limits
    masker: Masker
    observer: Observer
    diagnostics: dict[Diagnostic, None]
    """Those that have been given, by this run or by another of the same command."""
    outline: bytes = b""
    secrets_host: Host | None = None
    """One that can ask the secrets backend, if there is a backend."""
    has_xcom_backend: bool = False
    """True if the Dag's operators use a custom XCom backend, so that its stubs must too."""
    fakes: Mapping[str, Fake] = msgspec.field(default_factory=dict)
    cron: CronTimetable | None = None

    def warn(self, diagnostic: Diagnostic) -> None:
        if diagnostic not in self.diagnostics:
            self.diagnostics[diagnostic] = None
            self.observer.warned(diagnostic)


class Trigger(Protocol):
    def __call__(self, parent: Run, instance: TaskInstance, wanted: airflow_messages.TriggerRun) -> bool:
        """Start a run for a task. False if it exists already. Raises ValueError if it cannot be started."""


@dataclass
class RunContext:
    """A run in progress, as its tries see it."""

    setting: RunSetting
    record: RunRecord
    inputs: Inputs
    count_of: Callable[[str], int]
    history: History
    trigger: Trigger
    new_files: Callable[[], LocalFiles]
    """Gives a try the place for its files."""
    variables: dict[str, str | None] = field(default_factory=dict)
    """Those that tasks have set. They last for the run."""
    give_way: Callable[[TaskInstance], None] = lambda instance: None
    """An instance waits for another run, so the slots that it holds are free for that run's tasks."""

    @property
    def details(self) -> airflow_messages.RunDetails:
        run, bundle = self.record.run, self.setting.checked.bundle
        started, environment = datetime.fromtimestamp(run.started, UTC), self.setting.request.environment
        return airflow_messages.RunDetails(
            started, run.run_after, run.run_type, bundle.name, str(bundle.path), run.asset_events, environment
        )

    @property
    def supplied_events(self) -> list[AssetEvent]:
        """Those that the run was given, which are in no other run's history."""
        return [event for event in self.record.run.asset_events if event.source is None]

    def for_protocol(self, instance: TaskInstance, retries: int) -> pb.Context:
        run, dag = self.record.run, self.setting.checked.dag
        task = dag.tasks.get(instance.task_id)
        return pb.Context(
            dag_id=run.dag_id,
            task_id=instance.task_id,
            run_id=run.run_id,
            map_index=instance.map_index,
            try_number=instance.try_number,
            retries=retries,
            logical_date=run.logical_date,
            data_interval_start=run.data_interval[0],
            data_interval_end=run.data_interval[1],
            params=payload.dump(dag.params | (task.params if task else {}) | self.setting.conf),
            conf=payload.dump(self.setting.conf),
        )
