"""Loads a bundle's YAML Dags. They are read here, and built in Airflow only for their operators or a policy."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import UTC
from pathlib import Path

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.local.spec import HostOptions, PythonHostSpec
from coordinator.hosts.records.record import FileRecord, Reads, read_observed
from coordinator.hosts.records.store import FOLDER_NAME, Circumstances, RecordStore
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.facts import DagFacts
from coordinator.readers.bundles.fetch import Bundle
from coordinator.readers.bundles.source_index import version_of
from coordinator.readers.config.load import Config
from coordinator.readers.files import DISK, Files
from coordinator.readers.yaml_dags.file import DagFile, read_dag_file
from coordinator.workspace.checked import BundleContents, FoundDag
from handler_sdk._protocol import installed_airflow
from handler_sdk._protocol.inputs import Kind

_SET_BY_POLICIES = ("queue", "trigger_rule", "retries", "execution_timeout", "pool", "pool_slots", "priority")


class YamlLoader:
    """Remembers what it has read from files that have not changed."""

    def __init__(self, bundle: Bundle, config: Config, options: HostOptions, hosts: BundleHosts) -> None:
        self._bundle = bundle
        self._config = config
        self._options = options
        self._hosts = hosts
        self._has_policies = config.layout.has_policies and installed_airflow.is_installed()
        self._read: dict[Path, tuple[list[object], DagFile | None]] = {}
        self._completed: dict[str, tuple[Dag, tuple[DagFacts | None, Dag | None], Dag]] = {}
        self._ids = RecordStore(config.home / FOLDER_NAME, f"YAML of {bundle.path}")
        self.dag_files: set[Path] = set()
        """Those that have ever been Dag files, so that one caught half-saved does not restart the handlers' host."""

    def keep_only(self, paths: Collection[Path]) -> None:
        self._read = {path: known for path, known in self._read.items() if path in paths}

    def read(self, path: Path, files: Files) -> DagFile | None:
        known_versions, file = self._read.get(path, ([], None))
        versions = _versions(files, path, *(file.included if file else ()))
        if versions != known_versions:
            limits, names = self._config.limits, self._config.sensitive_names
            file = read_dag_file(path, limits, files, is_for_airflow=self._has_policies, names=names)
            if file and self._config.task_defaults:
                file = file.with_task_defaults(self._config.task_defaults)
            if file and (self._config.timezone is not UTC or self._config.has_cron_intervals):
                file = file.with_schedules(self._config.timezone, has_intervals=self._config.has_cron_intervals)
            self._read[path] = versions[:1] + _versions(files, *(file.included if file else ())), file
        if file:
            self.dag_files.add(path)
        return file

    def having(self, dag_id: str, paths: Sequence[Path]) -> list[Path]:
        """Those that declare this Dag. Each file's record keeps its Dag ids, so that a run parses no other."""
        now = Circumstances(repr(self._config.limits), {}, dict.fromkeys(map(str, paths)))
        known = self._ids.holding(now, now.planned) if self._config.uses_records else {}
        if unknown := [path for path in paths if str(path) not in known]:
            known |= self._ids.add(now, map(self._ids_in, unknown), Reads())
            self._ids.save(now)
        self.dag_files.update(path for path in paths if known[str(path)].dag_ids)
        return [path for path in paths if dag_id in known[str(path)].dag_ids]

    def _ids_in(self, path: Path) -> FileRecord:
        inputs = {Kind.CONTENT.of(str(path)): version_of(str(path))}
        file = self.read(path, DISK) or DagFile()
        ids = (*(dag.dag_id for dag in file.dags), *(diagnostic.dag_id for diagnostic in file.diagnostics))
        return FileRecord(inputs, file=str(path), dag_ids=tuple(dict.fromkeys(filter(None, ids))))

    def load(self, paths: Iterable[Path], files: Files) -> tuple[BundleContents, PythonHostSpec | None]:
        """Their Dags, and the host in which Airflow built some of them, if it did."""
        read = {path: file for path in paths if (file := self.read(path, files))}
        for_airflow = {path: file for path, file in read.items() if file.texts and not _errors(file.diagnostics)}
        builder = self.operator_host(for_airflow) if for_airflow and installed_airflow.is_installed() else None
        loaded, export = BundleContents(), airflow_messages.Export()
        if builder:
            [contract] = self._hosts.contracts([builder])
            loaded.records += read_observed(contract.extension, self._bundle.name, builder.name).records
            export = loaded.records[0].export if loaded.records else export
            loaded.dag_diagnostics += (*contract.diagnostics, *export.diagnostics)
        else:
            loaded.dag_diagnostics += _unchecked(for_airflow.values())
        built_errors = _errors(loaded.dag_diagnostics)
        after_policies = {dag.dag_id: dag for dag in export.dags}
        for path, file in read.items():
            host = self.operator_host({path: file}) if builder and path in for_airflow else None
            errors = [*_errors(file.diagnostics), *(error for error in built_errors if error.file == str(path))]
            loaded.dag_diagnostics += file.diagnostics
            for dag in file.dags:
                facts, changed = (
                    (export.facts.get(dag.dag_id), after_policies.get(dag.dag_id)) if host else (None, None)
                )
                is_left_out = self._has_policies and facts is not None and changed is None and not errors
                if not is_left_out:
                    loaded.dags.append(FoundDag(self._complete(dag, facts, changed), self._bundle, host, None, errors))
        return loaded, builder

    def operator_host(self, files: dict[Path, DagFile]) -> PythonHostSpec:
        """A host of their own, so that handlers never pay for the Airflow that YAML operators need."""
        texts = {name: text for file in files.values() for name, text in file.texts.items()}
        request = airflow_messages.BuildYamlDags(list(map(str, files)), texts, self._config.limits, self._has_policies)
        return replace(self._options.python_host(self._bundle.path), request=airflow_messages.encode(request).decode())

    def _complete(self, dag: Dag, facts: DagFacts | None, after_policies: Dag | None) -> Dag:
        """The Dag with what Airflow made of it. It is the same object for as long as all three stay the same."""
        if facts is None:
            return dag
        known = self._completed.get(dag.dag_id)
        if known is None or known[0] is not dag or known[1] != (facts, after_policies):
            completed = msgspec.structs.replace(
                _with_settings_of(after_policies, dag) if after_policies else dag, facts=facts
            )
            known = self._completed[dag.dag_id] = dag, (facts, after_policies), completed
        return known[2]


def _with_settings_of(built: Dag, dag: Dag) -> Dag:
    """Only how its tasks are scheduled is taken over: Airflow's copy has lost the places in the file."""
    tasks = dict(dag.tasks)
    for task_id in tasks.keys() & built.tasks.keys():
        settings = {name: getattr(built.tasks[task_id], name) for name in _SET_BY_POLICIES}
        tasks[task_id] = msgspec.structs.replace(tasks[task_id], **settings)
    return msgspec.structs.replace(dag, tasks=tasks)


def _unchecked(files: Iterable[DagFile]) -> Iterable[Diagnostic]:
    hint = installed_airflow.install_hint()
    for file in files:
        for dag_id, task_id, call in file.class_calls():
            message = installed_airflow.needs_airflow(f"`{call.classpath}`") + ", so it was not checked and cannot run"
            yield Diagnostic(Code.UNCHECKED_OPERATOR, message, call.location, hint, dag_id, task_id)


def _versions(files: Files, *paths: Path) -> list[object]:
    """For each path, something that changes when its content does."""
    return [files.held[path] if files.held and path in files.held else version_of(str(path)) for path in paths]


def _errors(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in diagnostics if diagnostic.is_error]
