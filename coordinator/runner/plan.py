"""The description of a run: all that is settled before its first task starts."""

from dataclasses import dataclass
from typing import Any

import msgspec

from coordinator.hosts.host import Host
from coordinator.model.run import Run, TaskInstance
from coordinator.model.run_rules import RunRules
from coordinator.runner.fakes import Fake
from coordinator.runner.fingerprints import edited_tasks
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.workspace.checked import CheckedDag
from coordinator.workspace.dag_hosts import DagHosts


class PreparedDag(msgspec.Struct, frozen=True):
    """A Dag that is ready to run: it has been checked, its fakes are in place and its hosts have started."""

    checked: CheckedDag
    rules: RunRules
    hosts: DagHosts
    fakes: dict[str, Fake]
    """By task id."""
    fingerprints: dict[str, str]
    secrets_host: Host | None
    """One that can ask the secrets backend, if there is a backend."""
    has_xcom_backend: bool
    """True if the Dag's operators use a custom XCom backend, so that its stubs must too."""
    outline: bytes = b""


@dataclass(frozen=True, eq=False)
class RunPlan:
    """A run with what cannot be stored of it. One that has no number yet is stored when its turn comes."""

    run: Run
    prepared: PreparedDag
    conf: dict[str, Any]
    """Whole, unlike the run's own, which has no secrets."""
    rerun: Rerun | None = None
    """Set for an earlier run that goes on."""
    ancestors: tuple["RunPlan", ...] = ()
    """The runs of this command that led to it, starting with the one that was asked for."""
    max_active_runs: int | None = None
    """In place of its Dag's."""

    def kept(self, instances: list[TaskInstance]) -> list[TaskInstance]:
        """Those of the run's stored instances whose outcome stands."""
        edited = edited_tasks(self.run.fingerprints, self.prepared.fingerprints)
        return self.rerun.kept(self.prepared.checked.dag, instances, edited) if self.rerun else []
