"""Loads one bundle: its YAML Dags here, and its Python files and other languages in hosts."""

import contextlib
import importlib.util
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.hosts import airflow_messages
from coordinator.hosts.bundle_hosts import BundleHosts, plan_bundle
from coordinator.hosts.local.pool import Host
from coordinator.hosts.local.spec import python_host
from coordinator.model.dag import ClassCall, Dag
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.readers.bundles.fetch import Bundle
from coordinator.readers.bundles.scan import scan
from coordinator.readers.config.load import Config
from coordinator.readers.yaml_dags.file import DagFile, read_dag_file
from handler_sdk._protocol import INSTALL_HINT


@dataclass(frozen=True)
class Found:
    dag: Dag
    bundle: Bundle
    host: Host | None
    """The host that holds it as Airflow objects."""
    errors: list[Diagnostic]
    """Those of its whole file: as in Airflow, one bad document keeps the others from loading."""


@dataclass
class BundleLoad:
    dags: list[Found] = field(default_factory=list)
    hosts: list[Host] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    dag_diagnostics: list[Diagnostic] = field(default_factory=list)


class BundleLoader:
    def __init__(
        self,
        bundle: Bundle,
        config: Config,
        environment: dict[str, str],
        isolation: str | None,
        announce: Callable[[str], None],
        follows_edits: bool,
    ) -> None:
        self.bundle = bundle
        self._config = config
        self._environment = environment
        self._isolation = isolation
        self._handler_hosts = BundleHosts(bundle.name, config.limits, announce, follows_edits=follows_edits)
        # A host of their own, so that handlers never pay for the Airflow that YAML operators need.
        self._operator_hosts = BundleHosts(bundle.name, config.limits, announce, follows_edits=follows_edits)
        self._files: dict[Path, tuple[list[object], DagFile | None]] = {}
        # Those that have ever been Dag files, so that one caught half-saved does not restart the handlers' host.
        self._dag_files: set[Path] = set()

    def close(self) -> None:
        self._handler_hosts.close()
        self._operator_hosts.close()

    @property
    def outside_sources(self) -> list[Path]:
        manifests = [host.launch.manifest for host in self._handler_hosts.hosts]
        return [source for manifest in manifests if manifest for source in manifest.sources]

    def load(self) -> BundleLoad:
        root, limits = self.bundle.path, self._config.limits
        contents = scan(root, self._config.ignore_syntax, limits)
        launches, manifest_errors = plan_bundle(root, contents, limits, self._environment, self._isolation)
        load = BundleLoad(diagnostics=[*contents.diagnostics, *manifest_errors])
        self._files = {path: self._files[path] for path in contents.yaml if path in self._files}
        threads = ThreadPoolExecutor(1)
        try:
            reading = threads.submit(self._load_yaml, contents.yaml)
            replaced = self._handler_hosts.update(launches, lambda: self._dag_files.union(reading.result()[0]))
            dag_files, load.dags, load.dag_diagnostics = reading.result()
            self._dag_files.update(dag_files)
        finally:
            threads.shutdown(wait=False)
        for host in replaced:
            self._handler_hosts.retire(host)
        load.hosts = self._handler_hosts.hosts
        for host in load.hosts:
            load.diagnostics += host.description.diagnostics
            export = _export_of(host)
            load.dag_diagnostics += export.diagnostics
            load.dags += (Found(dag, self.bundle, host, []) for dag in export.dags)
        return load

    def _load_yaml(self, paths: list[Path]) -> tuple[list[Path], list[Found], list[Diagnostic]]:
        """Which of the paths are Dag files, their Dags, and their diagnostics."""
        files = {path: file for path in paths if (file := self._read(path))}
        for_airflow = [path for path, file in files.items() if not _errors(file.diagnostics) and _calls(file)]
        host, diagnostics = self._start_operator_host(for_airflow, files)
        found: list[Found] = []
        for path, file in files.items():
            own = [d for d in diagnostics if d.location and d.location.file == str(path)] if path in for_airflow else []
            errors = _errors([*file.diagnostics, *own])
            found += (Found(dag, self.bundle, host if path in for_airflow else None, errors) for dag in file.dags)
        return list(files), found, [*(d for file in files.values() for d in file.diagnostics), *diagnostics]

    def _start_operator_host(
        self, paths: list[Path], files: dict[Path, DagFile]
    ) -> tuple[Host | None, list[Diagnostic]]:
        has_airflow = paths and (spec := importlib.util.find_spec("airflow")) is not None and spec.origin
        launches = [python_host(self.bundle.path, paths, self._environment, self._isolation)] if has_airflow else []
        for replaced in self._operator_hosts.update(launches, lambda: files):
            self._operator_hosts.retire(replaced)
        for host in self._operator_hosts.hosts:
            return host, [*host.description.diagnostics, *_export_of(host).diagnostics]
        return None, [
            Diagnostic(
                Code.UNCHECKED_OPERATOR,
                f"`{call.classpath}` needs Airflow, which is not installed, so it was not checked and cannot run",
                call.location,
                INSTALL_HINT,
                dag_id,
                task_id,
            )
            for path in paths
            for dag_id, task_id, call in _calls(files[path])
        ]

    def _read(self, path: Path) -> DagFile | None:
        known_stamps, file = self._files.get(path, ([], None))
        stamps = _stamps(path, *(file.included if file else ()))
        if stamps != known_stamps:
            file = read_dag_file(path, self._config.limits)
            self._files[path] = stamps[:1] + _stamps(*(file.included if file else ())), file
        return file


def _stamps(*paths: Path) -> list[object]:
    stamps: list[object] = []
    for path in paths:
        stamps.append(None)
        with contextlib.suppress(OSError):
            status = path.stat()
            stamps[-1] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps


def _errors(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in diagnostics if diagnostic.is_error]


def _calls(file: DagFile) -> list[tuple[str, str | None, ClassCall]]:
    """The operators and timetables that a file names, each with its Dag id and task id."""
    calls = [(dag.dag_id, None, dag.timetable) for dag in file.dags if dag.timetable]
    return [*calls, *((dag.dag_id, t.task_id, t.call) for dag in file.dags for t in dag.tasks.values() if t.call)]


def _export_of(host: Host) -> airflow_messages.Export:
    is_ours = host.launch.files and host.description.extension
    export: airflow_messages.Export = (
        airflow_messages.unpack(host.description.extension) if is_ours else airflow_messages.Export([], [])
    )
    return export
