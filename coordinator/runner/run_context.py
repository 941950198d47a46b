"""What the tries of one run share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Protocol

from coordinator.model import payload
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.limits import Limits
from coordinator.model.masking import Masker
from coordinator.model.run import TaskInstance
from coordinator.runner.arguments import Inputs
from coordinator.runner.store.run_record import RunRecord
from coordinator.workspace.workspace import LoadedDag
from handler_sdk._protocol import host_pb2 as pb


class Observer(Protocol):
    """Follows a run. `printed` and `warned` are called from the threads that run tries."""

    def changed(self, instance: TaskInstance) -> None: ...

    def printed(self, instance: TaskInstance, lines: bytes) -> None: ...

    def warned(self, diagnostic: Diagnostic) -> None: ...


@dataclass
class RunContext:
    loaded: LoadedDag
    record: RunRecord
    inputs: Inputs
    count_of: Callable[[str], int]
    conf: dict[str, Any]
    """Whole, unlike the stored run's, which has its secrets redacted."""
    limits: Limits
    masker: Masker
    observer: Observer
    variables: dict[str, str | None] = field(default_factory=dict)
    """Those that tasks have set. They last for the run."""

    @property
    def run_start(self) -> datetime:
        return datetime.fromtimestamp(self.record.run.started, UTC)

    def context(self, instance: TaskInstance, retries: int) -> pb.Context:
        run, dag = self.record.run, self.loaded.dag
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
            params=payload.dump(dag.params | (task.params if task else {}) | self.conf),
            conf=payload.dump(self.conf),
        )
