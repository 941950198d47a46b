"""How each kind of host is started. A spec is a plain value, and starts nothing."""

import json
import os
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from coordinator.hosts.builds.environment import Environment
from coordinator.hosts.builds.job import BuildSettings
from coordinator.hosts.coverage import coverage_environment
from coordinator.hosts.local.inherited import inherited_environment, withheld_on_airflow, without_airflow_secrets
from coordinator.model.diagnostics import Location
from coordinator.model.limits import Limits
from coordinator.readers.bundles.discovery import Discovery
from coordinator.readers.bundles.imports import search_path_of
from coordinator.readers.files import absolute
from coordinator.readers.host_manifest import Manifest
from handler_sdk._protocol import host_pb2 as pb

SETTING_PREFIX = "AIRFLOW__"
_AIRFLOW_EXTENSION = "coordinator.airflow.in_host.extension"


@dataclass(frozen=True)
class CommandHostSpec:
    """A host that is started by its manifest's `command`, in the manifest's folder.

    A folder that holds only a contract is given one with no command.
    """

    manifest: Manifest
    isolation: str
    env: dict[str, str] = field(default_factory=dict, repr=False, hash=False)
    builds: BuildSettings = field(default_factory=BuildSettings)
    on_airflow: bool = False

    @property
    def name(self) -> str:
        return str(self.manifest.path)

    @property
    def folder(self) -> Path:
        return self.manifest.folder

    @property
    def directory(self) -> Path:
        return self.manifest.folder

    @property
    def command(self) -> tuple[str, ...]:
        return self.manifest.command

    @property
    def start_env(self) -> dict[str, str]:
        return self.env

    @property
    def location(self) -> Location:
        return self.manifest.locate("command")

    def describe_request(self, limits: Limits) -> pb.DescribeRequest:
        return pb.DescribeRequest(import_timeout_seconds=limits.dagbag_import_timeout, isolation=self.isolation)

    def start_timeout(self, limits: Limits) -> float | None:
        return limits.dagbag_import_timeout


@dataclass(frozen=True)
class PythonHostSpec:
    """Our own Python host, which imports the files that it is given."""

    roots: tuple[Path, ...]
    """Where it imports from: its own folder, then the bundle's."""
    directory: Path | None
    """The working directory of its tasks."""
    isolation: str
    files: tuple[Path, ...] = ()
    held: tuple[Path, ...] = field(default=(), hash=False)
    """The files that other processes of the same host import. It keeps their text from its start."""
    env: dict[str, str] = field(default_factory=dict, repr=False, hash=False)
    manifest: Manifest | None = None
    request: str = field(default="", repr=False)
    """What Airflow's side of it is to load besides."""
    skipped: tuple[Path, ...] = field(default=(), compare=False)
    """The Python files of its folder that can hold neither a Dag nor a handler. It keeps their text too."""
    paths: tuple[Path, ...] = ()
    """All the folders that it imports from, in order. `roots` are among them."""
    environment: Environment | None = None
    """The one that its manifest's `requirements` ask for."""
    builds: BuildSettings = field(default_factory=BuildSettings)
    on_airflow: bool = False
    is_apart: bool = False
    """If so, it describes each file as if that were the only one, and runs nothing."""

    @property
    def name(self) -> str:
        return str(self.folder)

    @property
    def variables(self) -> dict[str, str]:
        """The whole environment that its files are imported in."""
        return inherited_environment(with_credentials=not self.on_airflow) | self.env

    @property
    def folder(self) -> Path:
        return self.roots[0]

    @property
    def python(self) -> str | None:
        """The interpreter that imports its files, unless that is our own."""
        if self.environment:
            return str(self.environment.python)
        return self.manifest.python if self.manifest else None

    @property
    def search_path(self) -> list[str]:
        """The folders that it imports from, besides its interpreter's."""
        pythonpath = self.env.get("PYTHONPATH", "").split(os.pathsep)
        return [*map(str, self.paths), *(str(absolute(each, self.directory)) for each in pythonpath if each)]

    @property
    def command(self) -> tuple[str, ...]:
        options = [f"--extension={_AIRFLOW_EXTENSION}", *(f"--root={root}" for root in self.roots)]
        if self.python:
            options.append(f"--python={self.python}")
        return (sys.executable, "-P", "-m", "handler_sdk._host", *options)

    @property
    def start_env(self) -> dict[str, str]:
        """Airflow's settings are sent once it has started, because one may be too long to start a program with."""
        return {name: value for name, value in self.env.items() if not name.startswith(SETTING_PREFIX)}

    @property
    def location(self) -> Location:
        return self.manifest.locate("python") if self.manifest else Location(str(self.folder))

    def describe_request(self, limits: Limits, *, standby: bool = False) -> pb.DescribeRequest:
        """With `standby`, the host only imports the libraries that its files need, and waits for another request."""
        settings = {name: value for name, value in self.env.items() if name.startswith(SETTING_PREFIX)}
        options = {
            "standby": standby,
            "request": self.request,
            "held": list(map(str, self.skipped)),
            "other_files": list(map(str, self.held)),
            "is_apart": self.is_apart,
            "paths": list(map(str, self.paths)),
            "environment": settings | coverage_environment(),
            "withheld": sorted(withheld_on_airflow() - self.env.keys()) if self.on_airflow else [],
            "memory_limit_bytes": self.manifest.memory_limit if self.manifest else 0,
        }
        return pb.DescribeRequest(
            files=map(str, self.files),
            import_timeout_seconds=limits.dagbag_import_timeout,
            isolation=self.isolation,
            extension=json.dumps(options).encode(),
        )

    def start_timeout(self, limits: Limits) -> float | None:
        """None, because it times each file itself."""
        return None

    def narrowed(self, files: Collection[Path]) -> "PythonHostSpec":
        """The same host, importing only these of its files."""
        wanted = tuple(file for file in self.files if file in files)
        held = {*self.held, *self.files}.difference(wanted)
        return replace(self, files=wanted, held=tuple(sorted(held, key=str)))

    def with_files(self, files: Iterable[Path]) -> "PythonHostSpec":
        return replace(self, files=tuple(files))

    def discovery(self, packed: Iterable[Path] = ()) -> Discovery:
        """What judges its files, with their imports looked up as it would. `packed` are those within zip files."""
        folders = [*self.search_path, *(search_path_of(self.python) if self.python else ())]
        return Discovery(folders, map(str, (*self.files, *self.held, *self.skipped, *packed)))


HostSpec = CommandHostSpec | PythonHostSpec


@dataclass(frozen=True)
class HostOptions:
    """What every host of a bundle is started with."""

    directory: Path | None = None
    env: dict[str, str] = field(default_factory=dict, repr=False)
    isolation: str | None = None
    """It overrides a manifest's. Only Python can fork."""
    airflow_settings: dict[str, str] = field(default_factory=dict, repr=False)
    """More variables, for Python hosts only."""
    safe_mode: bool = True
    """Without it, every Python file is imported."""
    paths_before: tuple[Path, ...] = ()
    paths_after: tuple[Path, ...] = ()
    """More folders for Python to import from, before the bundle's and after it."""
    builds: BuildSettings = field(default_factory=BuildSettings)
    on_airflow: bool = False
    """There a host inherits none of Airflow's credentials, and asks for those that it needs."""
    variables: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    """Where the variables come from that a manifest's `pass_env` names."""

    def python_host(self, root: Path, manifest: Manifest | None = None) -> PythonHostSpec:
        """A host with no files yet."""
        roots = tuple(dict.fromkeys((manifest.folder, root))) if manifest else (root,)
        env = without_airflow_secrets(self.env) | self.airflow_settings | (self._named_by(manifest) if manifest else {})
        environment = None
        if manifest and manifest.requirements:
            environment = Environment.of(manifest.requirements, manifest.python, self.builds)
            env |= environment.variables(env.get("PATH") or os.environ.get("PATH", os.defpath))
        return PythonHostSpec(
            roots,
            self.directory,
            self.isolation or (manifest and manifest.isolation) or "fork",
            env=env,
            manifest=manifest,
            paths=tuple(dict.fromkeys((*self.paths_before, *roots, *self.paths_after))),
            environment=environment,
            builds=self.builds,
            on_airflow=self.on_airflow,
        )

    def command_host(self, manifest: Manifest) -> CommandHostSpec:
        isolation = self.isolation if self.isolation in ("spawn", "shared") else manifest.isolation
        env = without_airflow_secrets(self.env) | self._named_by(manifest)
        return CommandHostSpec(manifest, isolation or "", env, self.builds, self.on_airflow)

    def _named_by(self, manifest: Manifest) -> dict[str, str]:
        return {name: self.variables[name] for name in manifest.pass_env if name in self.variables} | manifest.env
