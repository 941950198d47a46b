"""Starts the cluster's programs, each with a log, and ends every one of them."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")

_STOP_SECONDS = 20
_WAIT_SECONDS = 600
_TAIL_LINES = 30


class ClusterError(Exception):
    """The cluster did not come up, or did not stay up."""


class Processes:
    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._services: list[str] = []

    def start(self, name: str, *command: object, env: Mapping[str, str], **options: Any) -> None:
        """A program that must keep running."""
        self.launch(name, *command, env=env, **options)
        self._services.append(name)

    def launch(self, name: str, *command: object, env: Mapping[str, str], **options: Any) -> None:
        with self._log(name).open("wb") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
            self._running[name] = subprocess.Popen(list(map(str, command)), env=env, start_new_session=True, **options)

    def finish(self, name: str, *, accepted: tuple[int, ...] = (0,)) -> None:
        """Wait for a program that was launched."""
        self.wait_for(name, lambda: self._running[name].poll() is not None)
        if self._running.pop(name).returncode not in accepted:
            raise self._error(f"{name} failed", name)

    def run(self, name: str, *command: object, env: Mapping[str, str], **options: Any) -> None:
        self.launch(name, *command, env=env, **options)
        self.finish(name)

    def wait_for(self, what: str, condition: Callable[[], Result | None], seconds: float = _WAIT_SECONDS) -> Result:
        deadline, pause = time.monotonic() + seconds, 0.05
        while not (result := condition()):
            for name in self._services:
                if self._running[name].poll() is not None:
                    raise self._error(f"{name} ended", name)
            if time.monotonic() > deadline:
                raise ClusterError(f"gave up waiting for {what}; the logs are in {self._logs}")
            time.sleep(pause := min(pause * 1.5, 1))
        return result

    def stop(self, *names: str, number: int = signal.SIGTERM) -> None:
        """Side by side. With no names, all that are left."""
        stopping = [self._running.pop(name) for name in names or list(self._running) if name in self._running]
        self._services = [name for name in self._services if name in self._running]
        deadline = time.monotonic() + _STOP_SECONDS
        for process in stopping:
            process.send_signal(number)
        for process in stopping:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _log(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    def _error(self, problem: str, name: str) -> ClusterError:
        tail = self._log(name).read_text(errors="replace").splitlines()[-_TAIL_LINES:]
        return ClusterError("\n".join([f"{problem}; its log is {self._log(name)}, and ends with:", *tail]))
