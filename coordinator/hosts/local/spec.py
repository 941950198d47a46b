"""Decides which hosts a bundle needs, and how each is started."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.model.diagnostics import Location
from coordinator.readers.host_manifest import Manifest

AIRFLOW_EXTENSION = "coordinator.airflow.in_host.extension"


@dataclass(frozen=True)
class Launch:
    folder: Path
    """The folder whose files the host is made from."""
    command: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict, repr=False)
    isolation: str = ""
    files: tuple[Path, ...] = ()
    """What a Python host imports. A host that has none runs its own `command`, in its own folder."""
    manifest: Manifest | None = None
    roots: tuple[Path, ...] = ()
    """Where a Python host imports from: its own folder, then the bundle's."""

    @property
    def location(self) -> Location:
        if self.manifest is None:
            return Location(str(self.folder))
        return self.manifest.locate("command" if self.manifest.command else "python")


def plan_hosts(
    root: Path, python_files: Sequence[Path], manifests: Sequence[Manifest], env: dict[str, str], isolation: str | None
) -> list[Launch]:
    """A Python file belongs to the nearest Python manifest above it, or else to the bundle's own host.

    `isolation` is the command line's, and overrides a manifest's. Only Python can fork.
    """
    launches = [
        Launch(
            m.folder, m.command, m.env, isolation if isolation in ("spawn", "shared") else m.isolation or "", manifest=m
        )
        for m in manifests
        if m.command
    ]
    by_folder = {manifest.folder: manifest for manifest in manifests if not manifest.command}
    owned: dict[Path, list[Path]] = {}
    for file in python_files:
        folder = next((parent for parent in file.parents if parent in by_folder), root) if by_folder else root
        owned.setdefault(folder, []).append(file)
    return launches + [
        python_host(root, files, env, isolation, by_folder.get(folder)) for folder, files in owned.items()
    ]


def python_host(
    root: Path, files: Sequence[Path], env: dict[str, str], isolation: str | None, manifest: Manifest | None = None
) -> Launch:
    folder = manifest.folder if manifest else root
    command = [sys.executable, "-P", "-m", "handler_sdk._host", f"--extension={AIRFLOW_EXTENSION}"]
    roots = tuple(dict.fromkeys((folder, root)))
    command += [f"--root={path}" for path in roots]
    if manifest:
        env, isolation = env | manifest.env, isolation or manifest.isolation
        command += [f"--python={manifest.python}"] if manifest.python else []
    return Launch(folder, tuple(command), env, isolation or "fork", tuple(files), manifest, roots)
