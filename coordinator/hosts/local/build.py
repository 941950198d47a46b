"""Runs a host's `build` command when its sources have changed."""

import contextlib
import fcntl
import json
import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping

from coordinator.hosts.local.inherited import child_environment
from coordinator.hosts.local.installed_folders import hide_installed_folders
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.readers.bundles.scan import CONTRACT_NAMES
from coordinator.readers.bundles.snapshot import STAMP, Snapshot, snapshot
from coordinator.readers.host_manifest import Manifest

_OUTPUT_LINES = 40
_GUARD = 'read group && { read spared || kill -s KILL -- "-$group"; }'
"""A script that is told a process group, and kills it if its input ends before a second line comes."""


def ensure_built(
    manifest: Manifest,
    announce: Callable[[str], None] = lambda _: None,
    is_wanted: Callable[[], bool] = lambda: True,
    env: Mapping[str, str] | None = None,
) -> None:
    """Build unless every file is as the last good build left it. Concurrent callers take turns.

    The build is ended, with all that it started, once `is_wanted` is false. `env` stands in for the manifest's.
    """
    if not manifest.build:
        return

    def run() -> None:
        try:
            _run(manifest, manifest.env if env is None else env, is_wanted)
        finally:
            hide_installed_folders(manifest.folder)

    try:
        with (manifest.folder / STAMP).open("a+") as stamp:
            fcntl.flock(stamp, fcntl.LOCK_EX)
            with contextlib.suppress(OSError):
                hide_installed_folders(manifest.folder)
            stamp.seek(0)
            files, outputs = _parse_stamp(stamp.read())
            before = _sources(manifest)
            if before == files:
                return
            announce(f"building {manifest.folder}")
            after = _build(manifest, before, outputs, run)
            stamp.truncate(0)
            json.dump({"files": after, "outputs": sorted(outputs & after.keys())}, stamp)
    except OSError as error:
        message = f"cannot build in `{manifest.folder}`: {error.strerror}"
        hint = "in a read-only bundle, build ahead of time and remove `build`"
        raise DiagnosticError(Code.BUILD_FAILED, message, manifest.locate("build"), hint) from None


def build_outputs(manifest: Manifest) -> set[str]:
    """The files that builds in this copy of the folder have written, by their paths from it."""
    try:
        return _parse_stamp((manifest.folder / STAMP).read_text())[1]
    except (OSError, ValueError):
        return set()


def forget_build(manifest: Manifest) -> None:
    """Make the next start build again: what is missing may be in a folder that snapshots skip."""
    outputs = sorted(build_outputs(manifest))
    with contextlib.suppress(OSError), (manifest.folder / STAMP).open("r+") as stamp:
        stamp.truncate(0)
        json.dump({"files": None, "outputs": outputs}, stamp)


def _sources(manifest: Manifest) -> Snapshot:
    """By relative path, so that a built folder can be moved, or reached through a link."""
    folder = manifest.folder.resolve()
    files = snapshot([folder, *manifest.sources], without=CONTRACT_NAMES)
    return {os.path.relpath(path, folder): status for path, status in files.items()}


def _build(manifest: Manifest, before: Snapshot, outputs: set[str], run: Callable[[], None]) -> Snapshot:
    """Build, and add what the build wrote to `outputs`."""
    run()
    after = _sources(manifest)
    outputs |= after.keys() - before.keys()
    # A file that changed meanwhile is an output not seen before, or an edit that the build may have missed.
    if _changed(before, after) - outputs:
        run()
        before, after = after, _sources(manifest)
        outputs |= _changed(before, after)
    return after


def _changed(before: Snapshot, after: Snapshot) -> set[str]:
    return {name for name, status in after.items() if before.get(name) != status}


def _parse_stamp(text: str) -> tuple[Snapshot | None, set[str]]:
    try:
        stamp = json.loads(text)
        return stamp["files"], set(stamp["outputs"])
    except (ValueError, LookupError, TypeError):
        return None, set()


def _run(manifest: Manifest, env: Mapping[str, str], is_wanted: Callable[[], bool]) -> None:
    location = manifest.locate("build")
    shown = manifest.build[-1] if manifest.build[:2] == ("sh", "-c") else shlex.join(manifest.build)
    with _guard() as end_with_us:
        try:
            process = subprocess.Popen(
                manifest.build,
                cwd=manifest.folder,
                env=child_environment(env),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            message = f"cannot run `{manifest.build[0]}` to build the host: {error.strerror}"
            hint = "is its toolchain on PATH?" if isinstance(error, FileNotFoundError) else None
            raise DiagnosticError(Code.BUILD_FAILED, message, location, hint) from None
        end_with_us(process.pid)
        printed = _finish(process, is_wanted)
    if process.returncode:
        output = "\n".join(printed.strip().splitlines()[-_OUTPUT_LINES:])
        message = f"`{shown.strip()}` failed with exit code {process.returncode}\n{output}"
        raise DiagnosticError(Code.BUILD_FAILED, message.rstrip(), location)


@contextlib.contextmanager
def _guard() -> Iterator[Callable[[int], object]]:
    """Gives a function that takes a process group, which is killed if we die within the block, even of SIGKILL."""
    command = ["/bin/sh", "-c", _GUARD]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, env={}, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, bufsize=0, start_new_session=True
    ) as guard:
        pipe = guard.stdin
        assert pipe
        yield lambda group: pipe.write(b"%d\n" % group)
        pipe.write(b"spared\n")


def _finish(process: subprocess.Popen[str], is_wanted: Callable[[], bool]) -> str:
    with process:
        try:
            while is_wanted():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return process.communicate(timeout=0.1)[0]
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
    return ""
