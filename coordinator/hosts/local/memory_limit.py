"""Holds a try to its `memory_limit`, in a host that has a `command`. Our Python host does this for itself."""

import contextlib
import threading
from collections.abc import Iterator

from coordinator.hosts.execution import Execution
from coordinator.hosts.local.process import HostProcess
from handler_sdk._protocol import memory


@contextlib.contextmanager
def memory_limited(process: HostProcess, execution: Execution, limit: int) -> Iterator[None]:
    """A process over the limit is killed at once, because it may well go on growing while it is asked to stop."""
    finished = threading.Event()

    def measure() -> None:
        while not finished.wait(memory.INTERVAL):
            if (reason := memory.over_limit(process.process.pid, limit)) and not finished.is_set():
                execution.cancel(reason)
                process.kill()
                return

    threading.Thread(target=measure, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
