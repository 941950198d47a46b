"""Loads one bundle, whole or in parts: its YAML Dags here, and its Python files and other languages in hosts."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path

from coordinator.hosts.builds.unmet import unmet_requirements
from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.local.spec import HostOptions, PythonHostSpec
from coordinator.hosts.plan import BundlePlan
from coordinator.hosts.records.loader import HostLoad, HostLoader, Purpose, Wanted
from coordinator.hosts.records.record import FileRecord
from coordinator.hosts.records.store import FOLDER_NAME
from coordinator.model.diagnostics import Diagnostic
from coordinator.readers.bundles.fetch import Bundle
from coordinator.readers.bundles.source_index import version_of
from coordinator.readers.config.load import Config
from coordinator.readers.files import Files
from coordinator.workspace.checked import BundleContents, FoundDag
from coordinator.workspace.yaml_loader import YamlLoader
from handler_sdk._protocol.inputs import Kind


class BundleLoader:
    """Lasts as long as its workspace, and keeps what one load leaves for the next."""

    def __init__(self, bundle: Bundle, config: Config, options: HostOptions, hosts: BundleHosts) -> None:
        self.bundle = bundle
        self.hosts = hosts
        self.host_loader = HostLoader(
            hosts,
            config.limits,
            config.home / FOLDER_NAME,
            uses_records=config.uses_records,
            reuses_varying=config.reuses_varying_records,
        )
        self.yaml = YamlLoader(bundle, config, options, hosts)
        self._config = config
        self._options = options

    def begin(self, files: Files) -> "BundleLoad":
        """Look at the bundle's folder, and load nothing yet."""
        config = self._config
        plan = BundlePlan(self.bundle.name, self.bundle.path, config.ignore_syntax, config.limits, self._options)
        yaml = set(plan.contents.yaml)
        self.yaml.keep_only(yaml)

        def is_dag_file(path: Path) -> bool:
            return path in self.yaml.dag_files or (path in yaml and self.yaml.read(path, files) is not None)

        self.hosts.refresh(plan.specs, is_dag_file)
        python = [spec for spec in plan.specs if isinstance(spec, PythonHostSpec)]
        unmet = [each for spec in python for each in unmet_requirements(spec, plan.contents, config.limits)]
        return BundleLoad(self, plan, files, unmet)


class BundleLoad:
    """One look at a bundle, to which each call of `start_hosts` or `read_yaml` adds."""

    def __init__(self, loader: BundleLoader, plan: BundlePlan, files: Files, unmet: list[Diagnostic]) -> None:
        self.bundle = loader.bundle
        self.plan = plan
        self.hosts = HostLoad.all_of(plan)
        self._loader = loader
        self._unmet = unmet
        self._files = files
        self._from_yaml = BundleContents()
        self._operator_host: PythonHostSpec | None = None

    def start_hosts(self, is_wanted: Wanted, purpose: Purpose, *, with_commands: bool) -> list[Future[None]]:
        """The hosts in other languages are left alone unless `with_commands`."""
        return [
            self._loader.host_loader.load(host, is_wanted, purpose)
            for host in self.hosts
            if with_commands or isinstance(host.spec, PythonHostSpec)
        ]

    def read_yaml(self, dag_id: str | None = None) -> None:
        """All the YAML files, or those that have this Dag."""
        yaml, paths = self._loader.yaml, self.plan.contents.yaml
        self._from_yaml, self._operator_host = yaml.load(yaml.having(dag_id, paths) if dag_id else paths, self._files)

    def expect_edits(self) -> None:
        """Get a process ready for the next edit to Python."""
        specs = [host.spec for host in self.hosts if isinstance(host.spec, PythonHostSpec) and host.spec.files]
        self._loader.hosts.expect_edits([*specs, *filter(None, [self._operator_host])])

    def contents(self, matters: Callable[[HostLoad, FileRecord], bool] = lambda host, record: True) -> BundleContents:
        """What has been loaded, with only those Python files whose records matter."""
        found = BundleContents(
            diagnostics=[*self.plan.diagnostics, *self._unmet],
            declaring_files=set(map(str, self._loader.yaml.dag_files)),
        )
        found.add(self._from_yaml)
        for host in self.hosts:
            records = [record for record in host.records.values() if matters(host, record)]
            offer = host.offer(records)
            found.handlers += offer.handlers
            found.diagnostics += offer.diagnostics
            found.dags += self._dags_in(host, records)
            found.dag_diagnostics += (each for record in records for each in record.export.diagnostics)
            found.dag_diagnostics += (each for record in records for each in host.uncalled_dags(record))
            found.records += records
            if reported := host.started.imported_files:
                found.records.append(FileRecord({Kind.CONTENT.of(file): version_of(file) for file in reported}))
            found.declaring_files.update(file for file, r in host.known.items() if r.dag_ids or r.handler_ids)
        return found

    def _dags_in(self, host: HostLoad, records: list[FileRecord]) -> Iterator[FoundDag]:
        """A module that several files import makes its Dags once."""
        first_file: dict[tuple[str, str], str] = {}
        for record in records:
            assert isinstance(host.spec, PythonHostSpec)
            for dag in record.export.dags:
                if first_file.setdefault((dag.dag_id, record.export.made_by[dag.dag_id]), record.file) == record.file:
                    yield FoundDag(dag, self.bundle, host.spec, record)
