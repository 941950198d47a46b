"""Decides which hosts a bundle needs, and how each is started. A spec is a plain value, and starts nothing."""

import json
import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from coordinator.model.diagnostics import Diagnostic, DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.readers.bundles.scan import Contents
from coordinator.readers.host_manifest import Manifest, read_manifest
from handler_sdk._protocol import host_pb2 as pb

_AIRFLOW_EXTENSION = "coordinator.airflow.in_host.extension"


@dataclass(frozen=True)
class CommandHostSpec:
    """A host that is started by its manifest's `command`, in the manifest's folder."""

    manifest: Manifest
    isolation: str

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
    def env(self) -> dict[str, str]:
        return self.manifest.env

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
    """Other Python files. It keeps their text from its start, in case one of `files` imports them."""
    env: dict[str, str] = field(default_factory=dict, repr=False, hash=False)
    manifest: Manifest | None = None
    request: str = field(default="", repr=False)
    """What Airflow's side of it is to load besides."""

    @property
    def name(self) -> str:
        return str(self.folder)

    @property
    def folder(self) -> Path:
        return self.roots[0]

    @property
    def command(self) -> tuple[str, ...]:
        options = [f"--extension={_AIRFLOW_EXTENSION}", *(f"--root={root}" for root in self.roots)]
        if self.manifest and self.manifest.python:
            options.append(f"--python={self.manifest.python}")
        return (sys.executable, "-P", "-m", "handler_sdk._host", *options)

    @property
    def location(self) -> Location:
        return self.manifest.locate("python") if self.manifest else Location(str(self.folder))

    def describe_request(self, limits: Limits) -> pb.DescribeRequest:
        options = {"request": self.request, "held": list(map(str, self.held))}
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
        return replace(self, files=wanted, held=tuple(sorted({*self.held, *self.files} - set(wanted))))


HostSpec = CommandHostSpec | PythonHostSpec


@dataclass(frozen=True)
class HostOptions:
    """What every host of a bundle is started with."""

    directory: Path | None = None
    env: dict[str, str] = field(default_factory=dict, repr=False)
    """For Python hosts."""
    isolation: str | None = None
    """It overrides a manifest's. Only Python can fork."""

    def python_host(self, root: Path, manifest: Manifest | None = None) -> PythonHostSpec:
        """A host with no files yet."""
        if manifest is None:
            return PythonHostSpec((root,), self.directory, self.isolation or "fork", env=self.env)
        roots = tuple(dict.fromkeys((manifest.folder, root)))
        isolation = self.isolation or manifest.isolation or "fork"
        return PythonHostSpec(roots, self.directory, isolation, env=self.env | manifest.env, manifest=manifest)

    def command_host(self, manifest: Manifest) -> CommandHostSpec:
        isolation = self.isolation if self.isolation in ("spawn", "shared") else manifest.isolation
        return CommandHostSpec(manifest, isolation or "")


def plan_hosts(
    root: Path, contents: Contents, limits: Limits, options: HostOptions
) -> tuple[list[HostSpec], list[Diagnostic]]:
    """The hosts that a bundle asks for, and what is wrong with its manifests.

    A Python file belongs to the nearest Python manifest above it, or else to the bundle's own host.
    """
    manifests, diagnostics, files = [], [], contents.python
    for path in contents.manifests:
        try:
            manifests.append(read_manifest(path, limits))
        except DiagnosticError as error:
            diagnostics.append(error.diagnostic)
            # They may be meant for another interpreter, and each would add a misleading error.
            files = [file for file in files if not file.is_relative_to(path.parent)]
    specs: list[HostSpec] = [options.command_host(manifest) for manifest in manifests if manifest.command]
    by_folder = {manifest.folder: manifest for manifest in manifests if not manifest.command}
    owned: dict[Path, list[Path]] = {}
    for file in files:
        folder = next((parent for parent in file.parents if parent in by_folder), root) if by_folder else root
        owned.setdefault(folder, []).append(file)
    for folder, own in owned.items():
        specs.append(replace(options.python_host(root, by_folder.get(folder)), files=tuple(own)))
    return specs, diagnostics
