"""Keeps what a manifest's `build` makes in step with its sources, by fetching it or by running the build."""

import contextlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec

from coordinator.hosts.builds import store
from coordinator.hosts.builds.installed_folders import hide_from_airflow, hide_installed_folders, installed_folders
from coordinator.hosts.builds.job import Job
from coordinator.hosts.builds.sources import committed_files, digest_of, hashes_by_name, may_be_read, source_roots
from coordinator.readers.bundles.git import tracked_files
from coordinator.readers.bundles.scan import CONTRACT_NAMES
from coordinator.readers.bundles.source_index import STAMP, files_under, is_never_entered
from coordinator.readers.contract_file import ContractFile
from coordinator.readers.host_manifest import Manifest

_SECONDS_BETWEEN_LOOKS = 2.0
_STAGING = ".coordinator/fetched"


_Written = dict[str, list[int]]
"""The time and the size of each file. Unlike its bytes, these show that a build has written it again."""


class _Stamp(msgspec.Struct):
    """What the last build in this copy of a folder read and wrote. Paths start from the folder, so it can be moved."""

    version: int = 1
    is_good: bool = False
    sources: dict[str, str] = {}
    """The hash of each, as the build found it."""
    others: _Written = {}
    """The outputs, and the other files that git ignores, as the build left them."""
    outputs: set[str] = set()
    output_hashes: dict[str, str] = {}
    """Of those that git does not ignore. One that is edited afterwards, as a lock file may be, becomes a source."""
    rewritten: set[str] = set()
    """The sources that the build writes again each time."""


@dataclass(frozen=True)
class _State:
    """A host's files at one moment."""

    files: _Written
    committed: dict[str, bool]
    sources: dict[str, str]
    outputs: set[str]

    @classmethod
    def of(cls, manifest: Manifest, stamp: _Stamp) -> "_State":
        folder, roots = manifest.folder.resolve(), source_roots(manifest)
        files = {}
        for path in files_under(roots, without=CONTRACT_NAMES):
            with contextlib.suppress(OSError):
                status = Path(path).stat()
                files[os.path.relpath(path, folder)] = [status.st_mtime_ns, status.st_size]
        committed = committed_files(roots, folder)
        hashes = hashes_by_name((name for name, is_read in committed.items() if is_read), folder)
        edited = {name for name, made in stamp.output_hashes.items() if hashes.get(name, made) != made}
        outputs = (stamp.outputs & files.keys()) - edited
        return cls(files, committed, {name: hashes[name] for name in hashes if name not in outputs}, outputs)

    @property
    def others(self) -> _Written:
        return {name: each for name, each in self.files.items() if name in self.outputs or name not in self.committed}

    @property
    def key(self) -> str:
        return store.entry_key("host", digest_of(self.sources))


class _Outdated(Exception):
    """A source has been edited while its build runs."""


def ensure_built(job: Job) -> set[str]:
    """Fetch or build, unless the last good build had these sources. Concurrent callers take turns.

    Returns the sources that changed while the build ran.
    """
    manifest = job.manifest
    if not manifest.build:
        return set()
    try:
        with job.turn(manifest.folder / STAMP) as file:
            with contextlib.suppress(OSError):
                hide_installed_folders(manifest.folder)
            file.seek(0)
            stamp = _parse(file.read())
            state = _State.of(manifest, stamp)
            if stamp.is_good and (stamp.sources, stamp.others) == (state.sources, state.others):
                return set()
            _touch_backdated(manifest.folder, stamp, state, os.fstat(file.fileno()).st_mtime_ns)
            stamp.is_good = False
            _save(stamp, file)
            try:
                changed = _fetch_or_build(job, stamp, state)
                stamp.is_good = True
            finally:
                hide_installed_folders(manifest.folder)
                _save(stamp, file)
            return changed
    except OSError as error:
        hint = "a `build` writes in its folder, even if it is fetched: mount the bundle writable, or use a git bundle"
        if not manifest.command:
            hint += "; a Python host that needs only libraries can name them under `requirements` instead"
        raise job.error(f"cannot build in `{manifest.folder}`: {error.strerror}", hint) from None


def build_outputs(manifest: Manifest, *, with_rewritten: bool = True) -> set[str]:
    """The files that builds in this copy of the folder have written, by their paths from it."""
    stamp = _read(manifest)
    return stamp.outputs | stamp.rewritten if with_rewritten else stamp.outputs


def forget_build(manifest: Manifest) -> None:
    """Make the next start build again: what is missing may be in a folder that is never entered."""
    with contextlib.suppress(OSError), (manifest.folder / STAMP).open("r+") as file:
        _save(msgspec.structs.replace(_parse(file.read()), is_good=False), file)


def publish(job: Job, contract: ContractFile) -> store.Publication | None:
    """Put what the last build made in the store, under the key that a fresh clone will ask for.

    None if it made nothing in its folder. Its effect is then elsewhere, and an empty entry would make nodes skip it.
    """
    manifest = job.manifest
    with job.turn(manifest.folder / STAMP):
        stamp = _read(manifest)
        state = _State.of(manifest, stamp)
        if not stamp.is_good or stamp.sources != state.sources:
            raise job.error("the host's sources have changed since it was built", "publish it again")
        if unkeyed := _unkeyed(manifest, state):
            message = f"`{min(unkeyed)}` is committed, but is ignored or was made by a build, so it is not in the key"
            raise job.error(message, "name it under `sources`, or publish from a fresh clone")
        made = _made(manifest, state)
        for word in _words(manifest.command):
            if word in state.others and not any(PurePosixPath(word).is_relative_to(path) for path in made):
                message = f"the command needs `{word}`, which is neither a source nor written by the build"
                raise job.error(message, "if it is left from a build by hand, delete it")
        if not made:
            job.announce(f"the build wrote nothing in {manifest.folder}, so each node will have to run it")
            return None
        return store.publish(state.key, manifest.folder, made, contract, job)


def _fetch_or_build(job: Job, stamp: _Stamp, state: _State) -> set[str]:
    problem = None
    if job.settings.store:
        try:
            with _recording(job.manifest, stamp, state):
                _fetch(job, state)
            job.announce(f"fetched the build of {job.manifest.folder}")
            return set()
        except store.Unavailable as error:
            problem = error
    with store.building(problem, job):
        job.announce(f"building {job.manifest.folder}")
        return _build(job, stamp, state)


def _build(job: Job, stamp: _Stamp, state: _State) -> set[str]:
    """Build once more if a source changed meanwhile: that was the build's own doing, or an edit that it missed."""
    manifest, is_stopped = job.manifest, False
    try:
        with _recording(manifest, stamp, state):
            job.run(manifest.build, manifest.folder, meanwhile=_EditWatch(manifest.folder, state.sources))
    except _Outdated:
        is_stopped = True
    later = _State.of(manifest, stamp)
    stamp.rewritten = _changed(state.files, later.files) & state.sources.keys()
    changed = {name for name, _ in state.sources.items() ^ later.sources.items()}
    if changed or is_stopped:
        if manifest.path.name in changed:
            raise job.error(f"`{manifest.path.name}` was edited while its build ran")
        job.announce(f"building {manifest.folder} again, because `{min(changed, default='a source')}` has changed")
        try:
            with _recording(manifest, stamp, later):
                job.run(manifest.build, manifest.folder)
        finally:
            stamp.rewritten &= _changed(later.files, _State.of(manifest, stamp).files)
    return changed


class _EditWatch:
    """Raises `_Outdated` once an edit has settled, so that a build that hangs does not hold up its own remedy."""

    def __init__(self, folder: Path, sources: dict[str, str]) -> None:
        self._folder = folder
        self._sources = self._seen = sources
        self._seen_at = time.monotonic()

    def __call__(self) -> None:
        if time.monotonic() - self._seen_at > _SECONDS_BETWEEN_LOOKS:
            earlier, self._seen = self._seen, hashes_by_name(self._sources, self._folder)
            self._seen_at = time.monotonic()
            if earlier == self._seen != self._sources:
                raise _Outdated


@contextlib.contextmanager
def _recording(manifest: Manifest, stamp: _Stamp, before: _State) -> Iterator[None]:
    """Note in the stamp what the block writes, even if it fails, or those files would be taken for sources."""
    try:
        yield
    finally:
        after = _State.of(manifest, _Stamp())
        written = {name for name in _changed(before.files, after.files) if after.committed.get(name, True)}
        stamp.sources = before.sources
        stamp.outputs = (before.outputs | written - before.sources.keys()) & after.files.keys()
        stamp.output_hashes = {name: after.sources[name] for name in stamp.outputs & after.sources.keys()}
        stamp.others = _State(after.files, after.committed, {}, stamp.outputs).others


def _touch_backdated(folder: Path, stamp: _Stamp, state: _State, built_at: int) -> None:
    """Make and Maven go by times, and would skip an edited file that seems older than the last build."""
    for name, content in state.sources.items():
        with contextlib.suppress(OSError):
            if stamp.sources.get(name, content) != content and (folder / name).stat().st_mtime_ns <= built_at:
                os.utime(folder / name)


def _fetch(job: Job, state: _State) -> None:
    """The entry is unpacked aside, so that one that turns out to be unsound changes nothing."""
    staging = job.manifest.folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    hide_from_airflow(staging)
    try:
        store.fetch(state.key, staging / "entry", job)
        if source := next((name for name in state.sources if _holds(staging / "entry", name)), None):
            raise store.Unavailable(f"the build store's entry `{state.key}` would replace the source `{source}`")
        _move_into(staging / "entry", job.manifest.folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with contextlib.suppress(OSError):
            staging.parent.rmdir()


def _holds(folder: Path, name: str) -> bool:
    return not name.startswith("../") and os.path.lexists(folder / name)


def _move_into(staged: Path, folder: Path) -> None:
    """Installed packages are replaced as a whole, and other folders file by file. No link is followed."""
    for path in list(staged.iterdir()):
        target = folder / path.name
        if all(each.is_dir() and not each.is_symlink() for each in (path, target)):
            if not is_never_entered(target):
                _move_into(path, target)
                continue
            shutil.rmtree(target)
        if path.is_dir() and not path.is_symlink() and target.is_symlink():
            target.unlink()
        path.replace(target)


def _made(manifest: Manifest, state: _State) -> set[str]:
    """The paths to publish. A folder of outputs goes whole, since a build skips the files that are up to date."""
    folder = manifest.folder.resolve()
    with_sources = {parent for name in state.committed.keys() - state.outputs for parent in PurePosixPath(name).parents}
    named = _words((*manifest.command, *manifest.build, os.path.relpath(manifest.python or folder, manifest.folder)))
    installed = (PurePosixPath(path.relative_to(folder)) for path in installed_folders(folder))
    paths = [
        *(PurePosixPath(name) for name in state.outputs if not name.startswith("../")),
        # Any other virtual environment is a developer's own.
        *(
            path
            for path in installed
            if path.name == "node_modules" or any(PurePosixPath(word).is_relative_to(path) for word in named)
        ),
    ]
    tops = {next(each for each in (*reversed(path.parents), path) if each not in with_sources) for path in paths}
    return {str(top) for top in tops if (folder / top).parent.resolve() == (folder / top).parent}


def _unkeyed(manifest: Manifest, state: _State) -> set[str]:
    """The files that git tracks and the key leaves out. A commit that changed only those would get an old build."""
    folder = manifest.folder.resolve()
    return {
        name
        for root in source_roots(manifest)
        if root.is_dir()
        for file in tracked_files(root)
        if (name := os.path.relpath(file, folder)) in state.others and may_be_read(file, root) and file.name != ".env"
    }


def _words(command: tuple[str, ...]) -> set[str]:
    return {os.path.normpath(word) for word in re.findall(r"[\w.@+/-]+", " ".join(command))}


def _changed(before: _Written, after: _Written) -> set[str]:
    return {name for name, status in after.items() if before.get(name) != status}


def _read(manifest: Manifest) -> _Stamp:
    try:
        return _parse((manifest.folder / STAMP).read_text())
    except (OSError, ValueError):
        return _Stamp()


def _parse(text: str) -> _Stamp:
    try:
        return msgspec.convert(json.loads(text), _Stamp)
    except (ValueError, msgspec.ValidationError):
        return _Stamp()


def _save(stamp: _Stamp, file: IO[str]) -> None:
    file.seek(0)
    file.truncate()
    json.dump(msgspec.to_builtins(stamp), file)
    file.flush()
