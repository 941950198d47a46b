"""A project after its checks: plain values, which hold no process."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

import msgspec

from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.hosts.records.record import FileRecord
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
    record: FileRecord | None = None
    errors: list[Diagnostic] = msgspec.field(default_factory=list)
    """Those of its whole file: as in Airflow, one bad document keeps the others from loading."""


@dataclass
class BundleContents:
    """What loading some or all of a bundle's files gave."""

    handlers: list[Handler] = field(default_factory=list)
    dags: list[FoundDag] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    dag_diagnostics: list[Diagnostic] = field(default_factory=list)
    records: list[FileRecord] = field(default_factory=list)
    declaring_files: set[str] = field(default_factory=set)

    def add(self, other: "BundleContents") -> None:
        for each in fields(self):
            ours = getattr(self, each.name)
            (ours.update if isinstance(ours, set) else ours.extend)(getattr(other, each.name))


class CheckedDag(msgspec.Struct, frozen=True):
    dag: Dag
    bundle: Bundle
    handlers: dict[str, Handler]
    """By task id, for each stub that has one."""
    hosts: dict[str, HostSpec]
    """The host of each of those handlers."""
    airflow_host: PythonHostSpec | None = None
    """A host that holds this Dag as Airflow objects, and can run its operators."""
    record: FileRecord | None = None
    """That of the file whose import makes the Dag, if it is written in Python."""
    errors: list[Diagnostic] = msgspec.field(default_factory=list)
    """Why it may not run."""
    is_loaded: bool = True
    """False if Airflow would not load it either."""
    saved: Mapping[tuple[str, str], Contract] = msgspec.field(default_factory=dict)
    """The contracts that stood in for hosts in its check, by the names of their bundle and host."""
    doubts: Mapping[str, tuple[Diagnostic, ...]] = msgspec.field(default_factory=dict)
    """By task id, the failures of files that may hold a stub's real handler. Such a stub may be faked, but not run."""

    @property
    def loaded_by(self) -> Path | None:
        return Path(self.record.file) if self.record else None

    def with_stubs(self, task_ids: Collection[str]) -> "CheckedDag":
        """The same Dag, for a run that calls the handlers of only these stubs."""
        handlers = {i: handler for i, handler in self.handlers.items() if i in task_ids}
        doubts = {i: failures for i, failures in self.doubts.items() if i in task_ids}
        return msgspec.structs.replace(
            self, handlers=handlers, hosts={i: self.hosts[i] for i in handlers}, doubts=doubts
        )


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
    records: list[FileRecord] = msgspec.field(default_factory=list)
    """Those of the Python files that were loaded, and of the YAML Dags that Airflow built."""
    declaring_files: frozenset[str] = frozenset()
    """All the files that are known to declare Dags or Python handlers, loaded or not."""
    saved: Mapping[tuple[str, str], Contract] = msgspec.field(default_factory=dict)
    """The contracts that stood in for hosts, with the same keys as `hosts`."""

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
