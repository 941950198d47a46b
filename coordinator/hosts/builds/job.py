"""One attempt to get a host ready: its settings, its time limit, and the commands that it runs."""

import contextlib
import fcntl
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from coordinator.hosts.local.inherited import build_environment
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.readers.host_manifest import Manifest

POLL_SECONDS = 0.1
_OUTPUT_LINES = 40
_GUARD = 'read group && { read spared || kill -s KILL -- "-$group"; }'
"""A script that is told a process group, and kills it if its input ends before a second line comes."""


@dataclass(frozen=True)
class BuildSettings:
    store: str | None = None
    """The URI of the build store."""
    environments: Path = Path(".coordinator/environments")
    """The folder that holds the virtual environments of Python hosts."""
    store_env: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    """More variables for the program that reaches the store. Its connection may be among them."""


class Finished(NamedTuple):
    status: int
    output: str
    """The last lines that it printed."""


@dataclass
class Job:
    """Everything that it waits for ends with a `DiagnosticError` once it is cancelled or out of time."""

    manifest: Manifest
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The host's own variables."""
    settings: BuildSettings = field(default_factory=BuildSettings)
    limits: Limits = field(default_factory=Limits)
    announce: Callable[[str], None] = lambda _: None
    is_wanted: Callable[[], bool] = lambda: True
    key: str = "build"
    """The manifest's key that asks for the job. Errors point at it."""
    _began: float = field(default_factory=time.monotonic, init=False)

    def error(self, message: str, hint: str | None = None) -> DiagnosticError:
        return DiagnosticError(Code.BUILD_FAILED, message, self.manifest.locate(self.key), hint)

    def check(self) -> None:
        if not self.is_wanted():
            raise self.error("the build was cancelled")
        if 0 < (limit := self.limits.build_timeout) < time.monotonic() - self._began:
            raise self.error(f"the build ran past `[coordinator] build_timeout` ({limit:g} s), and was stopped")

    @contextlib.contextmanager
    def turn(self, path: Path) -> Iterator[IO[str]]:
        """Open a file, and wait until no other job holds it. The wait does not count against the time limit."""
        with path.open("a+") as file:
            while True:
                self._began = time.monotonic()
                self.check()
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(POLL_SECONDS)
            yield file

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        *,
        shown: str | None = None,
        env: Mapping[str, str] | None = None,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        """Run one step of the build, without Airflow's credentials. An exception from `meanwhile` ends it."""
        try:
            variables = build_environment({**self.env, **self.manifest.env, **(env or {})}, self.manifest)
            status, output = self.finish(command, folder, variables, meanwhile)
        except OSError as error:
            hint = "is its toolchain on PATH?" if isinstance(error, FileNotFoundError) else None
            raise self.error(f"cannot run `{command[0]}` to build the host: {error.strerror}", hint) from None
        if status:
            shown = shown or (command[-1] if tuple(command[:2]) == ("sh", "-c") else shlex.join(command))
            raise self.error(f"`{shown.strip()}` failed with exit code {status}\n{output}".rstrip())

    def finish(
        self,
        command: Sequence[str],
        folder: Path | None,
        env: Mapping[str, str],
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Finished:
        """Run a program to its end. If the job ends first, so does the program, with all that it started."""
        with (
            _guard() as end_with_us,
            subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                start_new_session=True,
            ) as process,
        ):
            try:
                end_with_us(process.pid)
                while True:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        lines = process.communicate(timeout=POLL_SECONDS)[0].strip().splitlines()
                        return Finished(process.returncode, "\n".join(lines[-_OUTPUT_LINES:]))
                    self.check()
                    meanwhile()
            except BaseException:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise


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
