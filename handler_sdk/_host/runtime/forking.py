"""What it takes for a forked worker to look like a fresh import, and when it cannot."""

import contextlib
import os
import stat
import threading
import warnings
import weakref
from collections.abc import Callable
from pathlib import Path

from handler_sdk._host.runtime.generators import Generators

_THREADS, _DESCRIPTORS = "/proc/self/task", "/proc/self/fd"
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

    def watch(self, file: str, step: Callable[[], None]) -> None:
        """Take a step of loading, and note what it leaves behind."""
        self._generators.file = file
        step()
        present = [(_THREADS, number) for number in _numbers(_THREADS)]
        present += [(_DESCRIPTORS, number) for number in _numbers(_DESCRIPTORS) if _is_open(number)]
        self._causes = {thing: self._causes.get(thing, file) for thing in present}

    def is_safe(self, step: Callable[[], None]) -> bool:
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
        pid = os.fork()
    if pid == 0:
        code = 1
        try:
            code = 0 if condition() else 1
        finally:
            os._exit(code)
    return os.waitpid(pid, 0)[1] == 0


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
    streams = {os.fstat(number).st_ino for number in (1, 2)}
    found = {}
    for number in _numbers(_DESCRIPTORS):
        with contextlib.suppress(OSError):
            status = os.fstat(number)
            if not stat.S_ISCHR(status.st_mode) and status.st_ino not in streams:
                found[number] = str(Path(_DESCRIPTORS, str(number)).readlink())
    return found


def _shared_memory() -> set[bytes]:
    return {line for line in Path("/proc/self/maps").read_bytes().splitlines() if b" rw-s " in line}
