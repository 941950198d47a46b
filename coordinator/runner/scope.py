"""What the tries of one run share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Protocol

from coordinator import values
from coordinator.diagnostics import Diagnostic
from coordinator.limits import Limits
from coordinator.runner.inputs import Inputs
from coordinator.secrets import Secrets
from coordinator.store.ledger import Ledger
from coordinator.store.records import Instance
from coordinator.workspace import LoadedDag
from handler_sdk._protocol import host_pb2 as pb


class Observer(Protocol):
    """Follows a run. `printed` and `warned` are called from the threads that run tries."""

    def changed(self, instance: Instance) -> None: ...

    def printed(self, instance: Instance, lines: bytes) -> None: ...

    def warned(self, diagnostic: Diagnostic) -> None: ...


@dataclass
class Scope:
    loaded: LoadedDag
    ledger: Ledger
    inputs: Inputs
    count_of: Callable[[str], int]
    conf: dict[str, Any]
    """Whole, unlike the stored run's, which has its secrets redacted."""
    limits: Limits
    secrets: Secrets
    observer: Observer
    variables: dict[str, str | None] = field(default_factory=dict)
    """Those that tasks have set. They last for the run."""

    @property
    def run_start(self) -> datetime:
        return datetime.fromtimestamp(self.ledger.run.started, UTC)

    def context(self, instance: Instance, retries: int) -> pb.Context:
        run, dag = self.ledger.run, self.loaded.dag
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
            params=values.dump(dag.params | (task.params if task else {}) | self.conf),
            conf=values.dump(self.conf),
        )
