"""Gives a host whose folder is read-only, as git-sync and ConfigMaps mount it, a copy to be built and started in."""

import os
import shutil
import stat
import tempfile
from dataclasses import replace
from pathlib import Path

from coordinator.hosts.builds.job import Job
from coordinator.hosts.builds.sources import committed_files, digest_of, hashes_by_name, source_roots
from coordinator.readers.host_manifest import Manifest


def writable_manifest(job: Job) -> Manifest:
    """The job's manifest, or if its folder cannot be written, that of a current copy of its files and `sources`.

    All commits and bundles with the same files share one copy.
    """
    manifest = job.manifest
    if not manifest.build or os.access(manifest.folder, os.W_OK):
        return manifest
    folder, roots = manifest.folder.resolve(), source_roots(manifest)
    top = Path(os.path.commonpath(roots))
    files = {Path(os.path.normpath(folder / name)) for name in committed_files(roots, folder)}
    names = [os.path.relpath(file, top) for file in files]
    digest = digest_of(hashes_by_name(names, top) | {"": os.path.relpath(folder, top)})
    copy = job.settings.environments.absolute() / "hosts" / digest[:24]
    try:
        if not copy.is_dir():
            _copy(names, top, copy)
    except OSError as error:
        message = f"`{manifest.folder}` is read-only, and cannot be copied to `{copy.parent}`: {error.strerror}"
        raise job.error(message, "`[coordinator] environments_folder` chooses another place") from None
    path, *sources = (copy.resolve() / each.relative_to(top) for each in roots[1:])
    return replace(manifest, path=path, sources=tuple(sources))


def _copy(names: list[str], top: Path, copy: Path) -> None:
    """Others see the whole copy or none, and of two that are made at once the first stays."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        draft = Path(scratch, "copy")
        for name in names:
            (target := draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(top / name, target)
            target.chmod((top / name).stat().st_mode | stat.S_IWUSR)
        try:
            draft.rename(copy)
        except OSError:
            if not copy.is_dir():
                raise
