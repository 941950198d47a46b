"""Loads the bundle in a fork server, and supplies a worker for each try in the chosen isolation."""

import json
import os
import select
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from handler_sdk._host.messages import Importing, Load, Loaded, Message, too_slow
from handler_sdk._host.server.children import Child

_KILL_AFTER_TIMEOUT = 3.0
"""How long a file may ignore the fork server's own alarm."""


@dataclass(frozen=True)
class Options:
    python: str
    roots: list[str]
    extension: str | None


class LoadFailed(Exception):
    def __init__(self, file: str | None, reason: str) -> None:
        super().__init__(reason)
        self.file = file


class Pool:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._children: set[Child] = set()
        self._idle: list[Child] = []
        self._load = Load(options.roots, {}, {}, 0, options.extension, is_fork_server=True)
        self._can_fork = False
        self._forks: socket.socket | None = None
        self.reuses_workers = False
        # Started now, so that it imports pydantic while the front imports gRPC.
        self._fork_server = self._spawn()

    def load(self, files: list[str], import_timeout: float, isolation: str, request: bytes) -> Message:
        """Part of a `DescribeResponse`. A file that takes the fork server down is left out of the next one."""
        sources, refused = {}, {}
        for file in files:
            try:
                sources[file] = Path(file).read_bytes()
            except OSError as error:
                refused[file] = f"it cannot be read: {error.strerror}"
        private: Message = json.loads(request) if request.startswith(b"{") else {"request": request.decode()}
        self._load = self._load._replace(
            sources=sources,
            refused=refused,
            import_timeout=import_timeout,
            request=private.get("request", "").encode(),
            paths=tuple(private.get("paths", ())),
            environment=tuple(private.get("environment", {}).items()),
        )
        description, hazard = self._load_fork_server()
        description["load_errors"] += [{"location": {"file": f}, "message": why} for f, why in refused.items()]
        self.reuses_workers = isolation == "shared"
        self._can_fork = hazard is None and isolation != "spawn"
        if hazard and isolation in ("fork", ""):
            description["notices"] = [f"each try will start a new process instead of forking one: {hazard}"]
        if not self._can_fork:
            self._end_fork_server()
        return description

    def take(self) -> tuple[Child, bool]:
        """A worker, and whether it must still be given `load_worker`."""
        with self._lock:
            while self._idle:
                if not (worker := self._idle.pop()).has_ended():
                    return worker, False
                self.discard(worker)
            if not self._can_fork:
                return self._spawn(), True
            if self._fork_server.has_ended():
                self._end_fork_server()
                self._fork_server = self._spawn()
                self._load_fork_server()
            return self._fork(), False

    def load_worker(self, worker: Child) -> Iterator[bytes]:
        """Have a spawned worker import the bundle. Yields what it prints meanwhile."""
        for event in _loading(worker, self._load._replace(is_fork_server=False)):
            if isinstance(event, bytes):
                yield event

    def fork_ahead(self) -> None:
        """Have the next worker forked while the present one runs."""
        with self._lock:
            if self._can_fork and not self.reuses_workers and not self._idle:
                self._idle.append(self._fork())

    def give_back(self, worker: Child) -> None:
        with self._lock:
            self._idle.append(worker)

    def discard(self, child: Child) -> None:
        self._children.discard(child)
        child.close()

    def close(self) -> None:
        """Idle processes get a moment to run their exit hooks; the rest are killed."""
        idle = self._idle[:] if self.reuses_workers else []
        for child in idle:
            child.control.close()
        for child in self._children - {*idle, self._fork_server}:
            child.close()
        for child in idle:
            child.has_ended(wait=0.5)
            child.close()
        self._end_fork_server()

    def _load_fork_server(self) -> Loaded:
        while True:
            try:
                loaded = next(e for e in _loading(self._fork_server, self._load) if isinstance(e, Loaded))
            except LoadFailed as error:
                if error.file is None:
                    raise
                self._load.refused[error.file] = str(error)
                self.discard(self._fork_server)
                self._fork_server = self._spawn()
            else:
                self._forks = socket.socket(fileno=os.dup(self._fork_server.control.fileno()))
                return loaded

    def _end_fork_server(self) -> None:
        if self._forks:
            self._forks.close()
            self._forks = None
            self._fork_server.control.close()
            self._fork_server.has_ended(wait=0.5)
        self.discard(self._fork_server)

    def _spawn(self) -> Child:
        child = Child()
        self._children.add(child)
        try:
            child.spawn(self._options.python, self._options.extension)
        except OSError as error:
            self.discard(child)
            raise LoadFailed(None, f"cannot run `{self._options.python}`: {error.strerror}") from None
        return child

    def _fork(self) -> Child:
        child = Child()
        self._children.add(child)
        try:
            if self._forks:
                child.fork(self._forks)
        except OSError:
            pass  # The fork server has died, so the worker is seen to have ended.
        return child


def _loading(child: Child, load: Load) -> Iterator[bytes | Loaded]:
    """What a new process prints while it imports the bundle, and then its answer."""
    child.send(load)
    poller = select.poll()
    for descriptor in (child.control.fileno(), child.output):
        poller.register(descriptor, select.POLLIN)
    poller.register(child.status, select.POLLIN if child.pid else 0)
    file, deadline, tail = None, None, b""
    while True:
        ready = dict(poller.poll(None if deadline is None else max(0, deadline - time.monotonic()) * 1000))
        if child.output in ready:
            if (chunk := child.read_output()) is None:
                poller.unregister(child.output)
            else:
                tail = (tail + chunk)[-2000:]
                yield chunk
        if child.control.fileno() in ready or child.status in ready:
            try:
                message = child.control.recv() if child.control.poll() else None
            except (EOFError, OSError):
                message = None
            if isinstance(message, Loaded):
                yield message
                return
            if not isinstance(message, Importing):
                ending = child.how_it_ended()
                tail += child.read_output() or b""
                raise LoadFailed(file, f"the process {ending}\n{tail.decode(errors='replace')}".strip())
            file, tail = message.file, b""
            has_limit = file and load.import_timeout
            deadline = time.monotonic() + load.import_timeout + _KILL_AFTER_TIMEOUT if has_limit else None
        elif deadline is not None and time.monotonic() > deadline:
            raise LoadFailed(file, too_slow(load.import_timeout))
