"""What the tries of one run share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from coordinator.model import payload
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.limits import Limits
from coordinator.model.masking import Masker
from coordinator.model.run import TaskInstance
from coordinator.runner.arguments import Inputs
from coordinator.runner.observer import Observer
from coordinator.runner.store.run_record import RunRecord
from coordinator.workspace.checked import CheckedDag
from coordinator.workspace.dag_hosts import DagHosts
from handler_sdk._protocol import host_pb2 as pb


@dataclass(frozen=True)
class RunSetting:
    """All that a run is given."""

    checked: CheckedDag
    hosts: DagHosts
    conf: dict[str, Any]
    """Whole, unlike the stored run's, which has its secrets redacted."""
    environment: dict[str, str]
    """The project's variables, in which variables and connections are looked up."""
    own_environment: dict[str, str]
    """The variables and connections that were given to this run alone, in the same form. They come first."""
    limits: Limits
    masker: Masker
    observer: Observer
    diagnostics: dict[Diagnostic, None] = field(default_factory=dict)

    def warn(self, diagnostic: Diagnostic) -> None:
        if diagnostic not in self.diagnostics:
            self.diagnostics[diagnostic] = None
            self.observer.warned(diagnostic)


@dataclass
class RunContext:
    """A run in progress, as its tries see it."""

    setting: RunSetting
    record: RunRecord
    inputs: Inputs
    count_of: Callable[[str], int]
    variables: dict[str, str | None] = field(default_factory=dict)
    """Those that tasks have set. They last for the run."""

    @property
    def run_start(self) -> datetime:
        return datetime.fromtimestamp(self.record.run.started, UTC)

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
