"""Waits for a fork server to import the bundle, and says what is to blame if it does not."""

import select
import time

from handler_sdk._host.messages import Importing, Load, LoadResult, too_slow
from handler_sdk._host.server.children import Child

KILL_AFTER_TIMEOUT = 3.0
"""How long a file may ignore the alarm of the process that imports it."""
_TAIL_BYTES = 2000


class LoadFailed(Exception):
    """A process did not start, or died or hung while importing `file`."""

    def __init__(self, file: str | None, reason: str) -> None:
        super().__init__(reason)
        self.file = file


def load_in(child: Child, load: Load) -> LoadResult:
    child.send(load)
    poller = select.poll()
    for descriptor in (child.control.fileno(), child.output):
        poller.register(descriptor, select.POLLIN)
    poller.register(child.status, select.POLLIN if child.pid else 0)
    limit = load.bundle.import_timeout
    file, deadline, tail = None, None, b""
    while True:
        ready = dict(poller.poll(None if deadline is None else max(0, deadline - time.monotonic()) * 1000))
        if child.output in ready:
            if (chunk := child.read_output()) is None:
                poller.unregister(child.output)
            else:
                tail = (tail + chunk)[-_TAIL_BYTES:]
        if child.control.fileno() in ready or child.status in ready:
            try:
                message = child.control.recv() if child.control.poll() else None
            except (EOFError, OSError):
                message = None
            if isinstance(message, LoadResult):
                return message
            if not isinstance(message, Importing):
                ending = child.how_it_ended()
                tail += child.read_output() or b""
                raise LoadFailed(file, f"the process {ending}\n{tail.decode(errors='replace')}".strip())
            file, tail = message.file, b""
            deadline = time.monotonic() + limit + KILL_AFTER_TIMEOUT if file and limit else None
        elif deadline is not None and time.monotonic() > deadline:
            raise LoadFailed(file, too_slow(limit))
