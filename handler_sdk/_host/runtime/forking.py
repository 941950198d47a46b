"""What it takes for a forked worker to look like a fresh import, and when it cannot."""

import contextlib
import os
import select
import stat
import threading
import warnings
import weakref
from collections.abc import Callable
from pathlib import Path

from handler_sdk._host.runtime.generators import Generators

_THREADS, _DESCRIPTORS = "/proc/self/task", "/proc/self/fd"
_fork, _waitpid, _poll = os.fork, os.waitpid, select.poll
"""As they were before gevent or eventlet could replace them."""
_HARMLESS_THREADS = ("jemalloc", "pydevd.")
"""An allocator's, and an editor's debugger's. Both look after themselves in a fork."""


class ForkGuard:
    """Create one before importing anything of the user's. It needs Linux."""

    def __init__(self) -> None:
        self._generators = Generators()
        self._threads = set(_numbers(_THREADS))
        self._descriptors = set(_descriptors())
        self._shared_memory = _shared_memory()
        self._causes: dict[tuple[str, int], str] = {}
        """The file during whose import each thread and descriptor appeared."""
        self._patched_by: str | None = None

    def watch(self, file: str, step: Callable[[], object]) -> None:
        """Take a step of loading, and note what it leaves behind."""
        self._generators.file = file
        step()
        present = [(_THREADS, number) for number in _numbers(_THREADS)]
        present += [(_DESCRIPTORS, number) for number in _numbers(_DESCRIPTORS) if _is_open(number)]
        self._causes = {thing: self._causes.get(thing, file) for thing in present}
        if self._patched_by is None and _is_patched():
            self._patched_by = file

    def is_safe(self, step: Callable[[], object]) -> bool:
        """Whether forking would still be safe after a step. A throwaway fork takes it, so nothing changes here."""

        def attempt() -> bool:
            step()
            return not self.hazards()

        return _holds_in_fork(attempt)

    def hazards(self) -> dict[str, str]:
        """What forked workers would lose or share, by the file that caused it. Each completes "importing it ..."."""
        found = self._generators.survey()
        # Well-behaved native pools, such as OpenBLAS, stop their threads for a fork.
        _holds_in_fork(lambda: True)
        for number, name in _descriptors().items():
            if number not in self._descriptors:
                found[self._causes.get((_DESCRIPTORS, number), "")] = f"leaves a file or socket open ({name})"
        for number, name in _threads().items():
            if number not in self._threads and number != os.getpid() and not name.startswith(_HARMLESS_THREADS):
                found[self._causes.get((_THREADS, number), "")] = f"leaves a thread running ({name})"
        if _is_patched():
            found[self._patched_by or ""] = "replaces parts of the standard library, as gevent does"
        if not found and _shared_memory() - self._shared_memory:
            found[""] = "makes memory that forks would share, such as a `multiprocessing.Lock`"
        return found

    def stop_watching(self) -> None:
        self._generators.stop()

    def refresh(self) -> None:
        """Call in each new worker."""
        self._generators.refresh()
        # Otherwise the worker's exit would delete, say, a temporary folder that later workers need.
        for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
            finalizer.atexit = False


def _holds_in_fork(condition: Callable[[], bool]) -> bool:
    with warnings.catch_warnings(action="ignore"):
        pid = _fork()
    if pid == 0:
        code = 1
        try:
            code = 0 if condition() else 1
        finally:
            os._exit(code)
    return _waitpid(pid, 0)[1] == 0


def _is_patched() -> bool:
    """The fork server's own loop would then run on an event loop, which its workers would share."""
    return os.fork is not _fork or getattr(select, "poll", None) is not _poll


def _numbers(folder: str) -> list[int]:
    return [int(name) for name in os.listdir(folder)]  # noqa: PTH208 (this runs after every file)


def _is_open(descriptor: int) -> bool:
    """A listing of descriptors includes the one through which it was read."""
    return os.path.lexists(f"{_DESCRIPTORS}/{descriptor}")


def _threads() -> dict[int, str]:
    named = {thread.native_id: thread.name for thread in threading.enumerate()}
    found = {}
    for number in _numbers(_THREADS):
        with contextlib.suppress(OSError):
            found[number] = named.get(number) or Path(_THREADS, str(number), "comm").read_text().strip()
    return found


def _descriptors() -> dict[int, str]:
    """Open descriptors, apart from devices and copies of the standard streams."""
    streams = {os.fstat(number).st_ino for number in (1, 2) if _is_open(number)}
    found = {}
    for number in _numbers(_DESCRIPTORS):
        with contextlib.suppress(OSError):
            status = os.fstat(number)
            if not stat.S_ISCHR(status.st_mode) and status.st_ino not in streams:
                found[number] = str(Path(_DESCRIPTORS, str(number)).readlink())
    return found


def _shared_memory() -> set[bytes]:
    return {line for line in Path("/proc/self/maps").read_bytes().splitlines() if b" rw-s " in line}
