"""Loads one bundle, whole or in parts: its YAML Dags here, and its Python files and other languages in hosts."""

import contextlib
import importlib.util
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeGuard

from coordinator.hosts import airflow_messages
from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.contracts.saved import Saved, find_saved, mismatch
from coordinator.hosts.local.spec import CommandHostSpec, HostOptions, HostSpec, PythonHostSpec, plan_hosts
from coordinator.model.contract import Contract
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.facts import DagFacts
from coordinator.readers.bundles.fetch import Bundle
from coordinator.readers.bundles.mentions import file_mentions, folder_mentions
from coordinator.readers.bundles.scan import scan
from coordinator.readers.config.load import Config
from coordinator.readers.files import Files
from coordinator.readers.yaml_dags.file import DagFile, read_dag_file
from coordinator.workspace.checked import FoundDag
from coordinator.workspace.recall import Loaded, Memory, Stamps, stamps_of
from handler_sdk._protocol import INSTALL_HINT

Wanted = re.Pattern[bytes] | bool
"""All, none, or those whose text has a match."""


@dataclass(frozen=True)
class Part:
    """Which of a bundle's YAML files, Python files and hosts in other languages to load."""

    yaml: Wanted = False
    python: Wanted = False
    other_hosts: Wanted = False


EVERYTHING = Part(yaml=True, python=True, other_hosts=True)


class BundleLoader:
    """Lasts as long as its workspace, and remembers what it has read from files that have not changed."""

    def __init__(self, bundle: Bundle, config: Config, options: HostOptions, hosts: BundleHosts) -> None:
        self.bundle = bundle
        self.config = config
        self.options = options
        self.hosts = hosts
        self._yaml_files: dict[Path, tuple[list[object], DagFile | None]] = {}
        self.memories: dict[str, Memory] = {}
        """By the name of each Python host."""
        self._with_facts: dict[str, tuple[Dag, DagFacts, Dag]] = {}
        self._exports: dict[HostSpec, tuple[Contract, airflow_messages.Export]] = {}
        # Those that have ever been Dag files, so that one caught half-saved does not restart the handlers' host.
        self._dag_files: set[Path] = set()

    def begin(self, files: Files) -> "BundleLoad":
        """Look at the bundle's folder, and load nothing yet."""
        root, limits = self.bundle.path, self.config.limits
        contents = scan(root, self.config.ignore_syntax, limits)
        specs, manifest_errors = plan_hosts(root, contents, limits, self.options)
        yaml = set(contents.yaml)
        self._yaml_files = {path: known for path, known in self._yaml_files.items() if path in yaml}

        def is_dag_file(path: Path) -> bool:
            return path in self._dag_files or (path in yaml and self.read_yaml(path, files) is not None)

        self.hosts.refresh(specs, is_dag_file)
        saved = find_saved(self.bundle.name, specs, contents, limits)
        diagnostics = [*contents.diagnostics, *manifest_errors]
        if unsure := [
            spec.narrowed(()) for spec in specs if _may_gain_files(spec) and spec.name not in saved.contracts
        ]:
            diagnostics += (error for contract in self.hosts.contracts(unsure) for error in contract.diagnostics)
            specs, _ = plan_hosts(root, contents, limits, self.options)
        return BundleLoad(self, files, contents.yaml, specs, saved, diagnostics)

    def read_yaml(self, path: Path, files: Files) -> DagFile | None:
        known_stamps, file = self._yaml_files.get(path, ([], None))
        stamps = _stamps(files, path, *(file.included if file else ()))
        if stamps != known_stamps:
            file = read_dag_file(path, self.config.limits, files)
            if file and self.config.task_defaults:
                file = file.with_task_defaults(self.config.task_defaults)
            self._yaml_files[path] = stamps[:1] + _stamps(files, *(file.included if file else ())), file
        if file:
            self._dag_files.add(path)
        return file

    def export_of(self, spec: HostSpec, contract: Contract) -> airflow_messages.Export:
        """The same object for as long as the host lives, so that its Dags need not be checked again."""
        if isinstance(spec, CommandHostSpec):
            return airflow_messages.Export()
        key = replace(spec, request="")
        if key not in self._exports or self._exports[key][0] is not contract:
            self._exports[key] = contract, airflow_messages.decode_export(contract.extension)
        return self._exports[key][1]

    def operator_host(self, files: dict[Path, DagFile]) -> PythonHostSpec:
        """A host of their own, so that handlers never pay for the Airflow that YAML operators need."""
        texts = {name: text for file in files.values() for name, text in file.texts.items()}
        request = airflow_messages.BuildYamlDags(list(map(str, files)), texts, self.config.limits)
        return replace(self.options.python_host(self.bundle.path), request=airflow_messages.encode(request).decode())

    def with_facts(self, dag: Dag, facts: DagFacts | None) -> Dag:
        """A YAML Dag with what Airflow found in its operators. Likewise the same object while both stay the same."""
        if facts is None:
            return dag
        known = self._with_facts.get(dag.dag_id)
        if known is None or known[0] is not dag or known[1] != facts:
            known = self._with_facts[dag.dag_id] = dag, facts, replace(dag, facts=facts)
        return known[2]


class BundleLoad:
    """One look at a bundle. Each `start` and `finish` adds a part of it to what its contracts say."""

    def __init__(
        self,
        loader: BundleLoader,
        files: Files,
        yaml: list[Path],
        specs: list[HostSpec],
        saved: Saved,
        diagnostics: list[Diagnostic],
    ) -> None:
        self.bundle = loader.bundle
        self.specs = [*specs, *saved.copies]
        self.saved = saved.contracts
        self.found = Loaded(diagnostics=[*diagnostics, *saved.diagnostics])
        for contract in self.saved.values():
            self.found.handlers += contract.handlers
            self.found.diagnostics += contract.diagnostics
        self.is_provisional = False
        self._loader = loader
        self._files = files
        self._unread_yaml = yaml
        self._loaded = set(saved.handler_files)
        """The Python files and other hosts' manifests that have been asked for, or that a contract describes."""
        self._started: list[HostSpec] = []
        self._by_host: dict[str, Loaded] = defaultdict(Loaded)
        self._recalled: set[str] = set()
        self._stamps: dict[PythonHostSpec, Stamps] = {}
        self._operator_hosts: list[PythonHostSpec] = []

    def recall(self) -> None:
        """Take from the last load what the Python files gave that no edit since seems to touch. Call it first."""
        for whole in self.specs:
            if not isinstance(whole, PythonHostSpec):
                continue
            spec = whole.narrowed(set(whole.files) - self._loaded)
            memory = self._loader.memories.get(spec.name)
            imported = memory.loaded.imported_files if memory else ()
            stamps = self._stamps[spec] = stamps_of([*whole.files, *whole.skipped, *imported])
            if memory is None or self._loader.hosts.is_ready(spec):
                continue
            touched = memory.touched(spec, stamps, self._loader.config.limits.max_file_bytes)
            if touched is not None:
                self._recalled.add(spec.name)
                self._loaded.update(file for file in spec.files if str(file) not in touched)
                self._add(spec, memory.loaded.without(touched))
        self.is_provisional = bool(self._recalled)

    def remember(self) -> None:
        """Get ready for the next edit. Call it last, when `recall` was called and everything has been loaded."""
        self._loader.memories = {}
        for spec, stamps in self._stamps.items():
            loaded = self._by_host[spec.name]
            stamps |= stamps_of(loaded.imported_files - stamps.keys())
            self._loader.memories[spec.name] = Memory(spec, stamps, loaded, spec.name in self._recalled)
        self._loader.hosts.expect_edits([*(spec for spec in self._stamps if spec.files), *self._operator_hosts])

    def start(self, part: Part) -> None:
        """Start the hosts, so that they load while the YAML files are read."""
        self._started = [wanted for spec in self.specs if (wanted := self._unloaded(spec, part))]
        self._loader.hosts.start(self._started)

    def finish(self, part: Part) -> None:
        wanted = {path for path in self._unread_yaml if self._is_wanted(path, part.yaml)}
        paths = [path for path in self._unread_yaml if path in wanted]
        self._unread_yaml = [path for path in self._unread_yaml if path not in wanted]
        self._add_yaml({path: file for path in paths if (file := self._loader.read_yaml(path, self._files))})
        for spec, contract in zip(self._started, self._loader.hosts.contracts(self._started), strict=True):
            self._add(spec, self._loaded_by(spec, contract))

    def _add(self, spec: HostSpec, loaded: Loaded) -> None:
        new = loaded.besides(self._by_host[spec.name])
        self._by_host[spec.name].add(new)
        self.found.add(new)

    def _loaded_by(self, spec: HostSpec, contract: Contract) -> Loaded:
        export = self._loader.export_of(spec, contract)
        loaded = Loaded([], [], list(contract.diagnostics), export.diagnostics, set(contract.imported_files))
        if saved := self.saved.get(spec.name):
            loaded.diagnostics += mismatch(saved, contract, spec)
        else:
            loaded.handlers += contract.handlers
        if isinstance(spec, PythonHostSpec):
            loaded.dags += (FoundDag(dag, self.bundle, spec, Path(export.loaded_by[dag.dag_id])) for dag in export.dags)
        return loaded

    def _unloaded(self, spec: HostSpec, part: Part) -> HostSpec | None:
        """What `part` asks for of a host, less what has been loaded."""
        if isinstance(spec, PythonHostSpec):
            files = {file for file in spec.files if file not in self._loaded and self._is_wanted(file, part.python)}
            self._loaded |= files
            return spec.narrowed(files) if files else None
        wanted = part.other_hosts
        if spec.manifest.path in self._loaded or spec.name in self.saved or not wanted:
            return None
        if wanted is not True and not folder_mentions(spec.folder, wanted):
            return None
        self._loaded.add(spec.manifest.path)
        return spec

    def _is_wanted(self, path: Path, wanted: Wanted) -> bool:
        if isinstance(wanted, bool):
            return wanted
        return file_mentions(path, wanted, self._loader.config.limits.max_file_bytes, self._files)

    def _add_yaml(self, files: dict[Path, DagFile]) -> None:
        for_airflow = {path: file for path, file in files.items() if file.texts and not _errors(file.diagnostics)}
        has_airflow = bool(for_airflow) and is_airflow_installed()
        built, facts = self._build(for_airflow) if has_airflow else (list(_unchecked(for_airflow.values())), {})
        built_errors: dict[str | None, list[Diagnostic]] = {}
        for error in _errors(built):
            built_errors.setdefault(error.file, []).append(error)
        for path, file in files.items():
            host = self._loader.operator_host({path: file}) if has_airflow and path in for_airflow else None
            errors = [*_errors(file.diagnostics), *built_errors.get(str(path), ())]
            dags = [self._loader.with_facts(dag, facts.get(dag.dag_id)) for dag in file.dags] if host else file.dags
            self.found.dags += (FoundDag(dag, self.bundle, host, None, errors) for dag in dags)
            self.found.dag_diagnostics += file.diagnostics
        self.found.dag_diagnostics += built

    def _build(self, files: dict[Path, DagFile]) -> tuple[list[Diagnostic], dict[str, DagFacts]]:
        """What Airflow has against these files' operators, and what it found in each Dag."""
        spec = self._loader.operator_host(files)
        [contract] = self._loader.hosts.contracts([spec])
        export = self._loader.export_of(spec, contract)
        self.found.imported_files.update(contract.imported_files)
        self._operator_hosts.append(spec)
        return [*contract.diagnostics, *export.diagnostics], export.facts


def _may_gain_files(spec: HostSpec) -> TypeGuard[PythonHostSpec]:
    """Its build may install the library through which a skipped file registers handlers, so it must be built first."""
    return isinstance(spec, PythonHostSpec) and bool(spec.skipped and spec.manifest and spec.manifest.build)


def is_airflow_installed() -> bool:
    spec = importlib.util.find_spec("airflow")
    return spec is not None and spec.origin is not None


def _unchecked(files: Iterable[DagFile]) -> Iterable[Diagnostic]:
    for file in files:
        for dag_id, task_id, call in file.class_calls():
            message = f"`{call.classpath}` needs Airflow, which is not installed, so it was not checked and cannot run"
            yield Diagnostic(Code.UNCHECKED_OPERATOR, message, call.location, INSTALL_HINT, dag_id, task_id)


def _stamps(files: Files, *paths: Path) -> list[object]:
    """For each path, something that changes when its content does."""
    stamps: list[object] = []
    for path in paths:
        stamps.append(files.held.get(path))
        if path not in files.held:
            with contextlib.suppress(OSError):
                status = path.stat()
                stamps[-1] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps


def _errors(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in diagnostics if diagnostic.is_error]
