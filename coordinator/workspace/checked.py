"""A project after its checks: plain values, which hold no process."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.model.contract import Contract, Handler
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.bundles.fetch import Bundle
from coordinator.readers.config.load import Config


class FoundDag(msgspec.Struct, frozen=True):
    dag: Dag
    bundle: Bundle
    airflow_host: PythonHostSpec | None
    loaded_by: Path | None = None
    errors: list[Diagnostic] = msgspec.field(default_factory=list)
    """Those of its whole file: as in Airflow, one bad document keeps the others from loading."""


class CheckedDag(msgspec.Struct, frozen=True):
    dag: Dag
    bundle: Bundle
    handlers: dict[str, Handler]
    """By task id, for each stub that has one."""
    hosts: dict[str, HostSpec]
    """The host of each of those handlers."""
    airflow_host: PythonHostSpec | None = None
    """A host that holds this Dag as Airflow objects, and can run its operators."""
    loaded_by: Path | None = None
    """The file of that host whose import makes the Dag, if it is written in Python."""
    errors: list[Diagnostic] = msgspec.field(default_factory=list)
    """Why it may not run."""
    is_loaded: bool = True
    """False if Airflow would not load it either."""
    saved: Mapping[tuple[str, str], Contract] = msgspec.field(default_factory=dict)
    """The contracts that stood in for hosts in its check, by the names of their bundle and host."""


class CheckedProject(msgspec.Struct, frozen=True):
    """What the bundles held when they were read: all of it, or what one Dag needs."""

    config: Config
    bundles: list[Bundle]
    dags: dict[str, CheckedDag]
    handlers: list[Handler]
    hosts: dict[tuple[str, str], HostSpec]
    """Every host that the bundles ask for, by the names of its bundle and of itself."""
    load_diagnostics: list[Diagnostic]
    """Those about the configuration, the files and the handlers, which hold whatever the Dags say."""
    dag_diagnostics: list[Diagnostic]
    imported_files: frozenset[str] = frozenset()
    """The user's own files that the hosts read, in the bundles or outside them."""
    saved: Mapping[tuple[str, str], Contract] = msgspec.field(default_factory=dict)
    """The contracts that stood in for hosts, with the same keys as `hosts`."""
    is_provisional: bool = False
    """True if files that an edit did not seem to touch were not imported again. A whole load must follow."""

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*self.load_diagnostics, *self.dag_diagnostics]

    def host_of(self, handler: Handler) -> HostSpec:
        return self.hosts[handler.bundle, handler.host]

    def find(self, dag_id: str) -> CheckedDag:
        if dag_id not in self.dags:
            others = f"the Dags are {listed(sorted(self.dags))}" if self.dags else None
            hint = did_you_mean(dag_id, self.dags) or others
            raise DiagnosticError(Code.UNKNOWN_DAG, f"no Dag with the id `{dag_id}` was loaded", hint=hint)
        return self.dags[dag_id]
