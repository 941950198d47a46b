"""Loads one bundle, whole or in parts: its YAML Dags here, and its Python files and other languages in hosts."""

import re
from collections import defaultdict
from pathlib import Path
from typing import TypeGuard

import msgspec

from coordinator.hosts.builds.unmet import unmet_requirements
from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.contracts.saved import Saved, find_saved, mismatch
from coordinator.hosts.local.spec import HostOptions, HostSpec, PythonHostSpec, plan_hosts
from coordinator.model.contract import Contract
from coordinator.model.diagnostics import Diagnostic
from coordinator.readers.bundles.fetch import Bundle
from coordinator.readers.bundles.mentions import file_mentions, folder_mentions
from coordinator.readers.bundles.scan import scan
from coordinator.readers.config.load import Config
from coordinator.readers.files import Files
from coordinator.workspace.checked import FoundDag
from coordinator.workspace.recall import Loaded, Memory, Stamps, stamps_of
from coordinator.workspace.yaml_loader import YamlLoader, export_in

Wanted = re.Pattern[bytes] | bool
"""All, none, or those whose text has a match."""


class Part(msgspec.Struct, frozen=True):
    """Which of a bundle's YAML files, Python files and hosts in other languages to load."""

    yaml: Wanted = False
    python: Wanted = False
    other_hosts: Wanted = False


EVERYTHING = Part(yaml=True, python=True, other_hosts=True)


class BundleLoader:
    """Lasts as long as its workspace, and keeps what one load leaves for the next."""

    def __init__(self, bundle: Bundle, config: Config, options: HostOptions, hosts: BundleHosts) -> None:
        self.bundle = bundle
        self.config = config
        self.options = options
        self.hosts = hosts
        self.yaml = YamlLoader(bundle, config, options, hosts)
        self.memories: dict[str, Memory] = {}
        """By the name of each Python host."""

    def begin(self, files: Files) -> "BundleLoad":
        """Look at the bundle's folder, and load nothing yet."""
        root, limits = self.bundle.path, self.config.limits
        contents = scan(root, self.config.ignore_syntax, limits)
        specs, manifest_errors = plan_hosts(root, contents, limits, self.options)
        yaml = set(contents.yaml)
        self.yaml.keep_only(yaml)

        def is_dag_file(path: Path) -> bool:
            return path in self.yaml.dag_files or (path in yaml and self.yaml.read(path, files) is not None)

        self.hosts.refresh(specs, is_dag_file)
        saved = find_saved(self.bundle.name, specs, contents, limits)
        diagnostics = [*contents.diagnostics, *manifest_errors]
        unsure = [spec.narrowed(()) for spec in specs if _may_gain_files(spec) and spec.name not in saved.contracts]
        if unsure:
            diagnostics += (error for contract in self.hosts.contracts(unsure) for error in contract.diagnostics)
            specs, _ = plan_hosts(root, contents, limits, self.options)
        for spec in specs:
            if isinstance(spec, PythonHostSpec):
                diagnostics += unmet_requirements(spec, contents, limits)
        return BundleLoad(self, files, contents.yaml, specs, saved, diagnostics)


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
        from_yaml, operator_host = self._loader.yaml.load(paths, self._files)
        self.found.add(from_yaml)
        if operator_host:
            self._operator_hosts.append(operator_host)
        for spec, contract in zip(self._started, self._loader.hosts.contracts(self._started), strict=True):
            self._add(spec, self._loaded_by(spec, contract))

    def _add(self, spec: HostSpec, loaded: Loaded) -> None:
        new = loaded.besides(self._by_host[spec.name])
        self._by_host[spec.name].add(new)
        self.found.add(new)

    def _loaded_by(self, spec: HostSpec, contract: Contract) -> Loaded:
        export = export_in(contract.extension if isinstance(spec, PythonHostSpec) else b"")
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


def _may_gain_files(spec: HostSpec) -> TypeGuard[PythonHostSpec]:
    """Its build may install the library through which a skipped file registers handlers, so it must be built first."""
    return isinstance(spec, PythonHostSpec) and bool(spec.skipped and spec.manifest and spec.manifest.is_built)
