"""What it takes for a forked worker to look like a fresh import, and when it cannot."""

import contextlib
import os
import random
import stat
import sys
import threading
import warnings
import weakref
from pathlib import Path
from typing import Any


class ForkGuard:
    """Create one before importing the bundle."""

    def __init__(self) -> None:
        self._descriptors = set(_descriptors())
        self._seeded = False
        self._random_state: tuple[Any, ...] | None = None
        seed = random.seed

        def note_seed(a: Any = None, version: int = 2) -> None:
            self._seeded = a is not None
            seed(a, version)

        random.seed = note_seed

    def hazard(self) -> str | None:
        """What importing has left behind that forked workers would lose or share."""
        if sys.platform != "linux":
            return "this system's libraries are not safe to use after a fork"
        self._random_state = random.getstate() if self._seeded else None
        # Well-behaved native pools, such as OpenBLAS, stop their threads for a fork.
        with warnings.catch_warnings(action="ignore"):
            if (probe := os.fork()) == 0:
                os._exit(0)
        os.waitpid(probe, 0)
        if threads := _other_threads():
            return f"importing left a thread running ({threads[0]})"
        if files := [name for number, name in _descriptors().items() if number not in self._descriptors]:
            return f"importing left a file or socket open ({files[0]})"
        return None

    def refresh(self) -> None:
        """Call in each new worker. Random numbers differ between workers unless importing fixed their seed."""
        if self._random_state:
            random.setstate(self._random_state)
        numpy = sys.modules.get("numpy.random")
        if numpy and numpy.mtrand._rand._bit_generator._seed_seq is not None:
            numpy.seed()
        # Otherwise the worker's exit would delete, say, a temporary folder that later workers need.
        for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
            finalizer.atexit = False


def _other_threads() -> list[str]:
    named = {thread.native_id: thread.name for thread in threading.enumerate()}
    threads = []
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            name = named.get(int(task.name)) or (task / "comm").read_text().strip()
            if int(task.name) != os.getpid() and not name.startswith("jemalloc"):
                threads.append(name)
    return threads


def _descriptors() -> dict[int, str]:
    """Open descriptors, apart from devices and copies of the standard streams."""
    streams = {os.fstat(number).st_ino for number in (1, 2)}
    found = {}
    for link in list(Path("/proc/self/fd").glob("*")):
        with contextlib.suppress(OSError):
            status = os.fstat(int(link.name))
            if not stat.S_ISCHR(status.st_mode) and status.st_ino not in streams:
                found[int(link.name)] = str(link.readlink())
    return found
