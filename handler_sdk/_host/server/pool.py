"""Loads the bundle in a fork server, and supplies a worker for each try in the chosen isolation."""

import contextlib
import os
import socket
import threading
import time

from handler_sdk._host import USES_LINUX
from handler_sdk._host.messages import (
    AIRFLOW_STEP,
    Environment,
    FileReport,
    HostFiles,
    Imports,
    Load,
    LoadResult,
    Message,
    Preload,
    Role,
)
from handler_sdk._host.server.children import Child
from handler_sdk._host.server.loading import KILL_AFTER_TIMEOUT, LoadFailed, load_in
from handler_sdk._host.server.settings import Command, Settings, without_long_settings
from handler_sdk._host.server.sources import first_imports, read_sources
from handler_sdk._registry import HandlerId

_MOST_AHEAD = 4
"""Idle workers, of all kinds together."""
_FORKS_AHEAD = 2
"""A fork takes longer to get ready than a quick try takes to run, so one would not keep up with a chain."""


class Pool:
    def __init__(self, command: Command) -> None:
        self.command = command
        self.settings = Settings()
        self.bundle = HostFiles(command.roots, [], [], {}, {}, 0, command.extension, b"")
        self.reuses_workers = False
        self.import_limit: float | None = None
        """The seconds after which a worker that is importing for a try has hung."""
        self._lock = threading.Lock()
        self._children: set[Child] = set()
        self._idle: list[Child] = []
        self._environment: Environment | None = None
        self._can_fork = False
        self._forks: socket.socket | None = None
        self._unforkable: frozenset[str] = frozenset()
        self._in_fork_server: frozenset[str] = frozenset()
        self._handler_files: dict[HandlerId, str] = {}
        self._dag_files: dict[str, str] = {}
        self._looked_up: dict[str, dict[str, str | None]] = {}
        self._libraries_look_up = False
        self._first_imports: dict[str, Imports] = {AIRFLOW_STEP: (("airflow.sdk", ("DAG",)),)}
        # Started now, so that it imports pydantic while the front imports gRPC.
        self._fork_server = self._spawn()

    def stand_by(self, files: list[str], settings: Settings) -> None:
        """Begin to import the libraries that `files` will need, so that a later `load` has little left to do."""
        self._configure(settings)
        statements = {first_imports(source) for source in read_sources(files)[0].values()}
        if settings.request:
            statements.add(self._first_imports[AIRFLOW_STEP])
        self._fork_server.preload(Preload(sorted(statements), self.command.extension))

    def load(self, files: list[str], import_timeout: float, isolation: str, settings: Settings) -> LoadResult:
        """A file that takes the fork server down is left out of the next one."""
        began = time.monotonic()
        self._configure(settings)
        sources, refused = read_sources(files)
        # A host that runs no try has no use for files that are read early.
        held = {} if settings.is_apart else read_sources([*settings.held, *settings.other_files])[0]
        self.bundle = self.bundle._replace(
            paths=settings.paths,
            files=files,
            sources=held | sources,
            refused=refused,
            import_timeout=import_timeout,
            request=settings.request.encode(),
            other_files=frozenset(settings.other_files),
            withheld=tuple(settings.withheld),
        )
        loaded = self._load_fork_server(Role.DESCRIBE_APART if settings.is_apart else Role.DESCRIBE)
        for file, reason in refused.items():
            errors = [{"location": {"file": file}, "message": reason}]
            loaded.reports[file] = FileReport(load_errors=errors, doubt="fails for a reason that may pass")
        if settings.is_apart:
            return loaded
        self.bundle.sources.update(loaded.sources)
        self._dag_files = loaded.dag_files
        self._libraries_look_up = bool(loaded.shared.looked_up)
        for file, report in loaded.reports.items():
            self._looked_up[file] = report.looked_up
            for handler in report.handlers:
                self._handler_files[HandlerId(*(handler[name] for name in HandlerId._fields))] = file
        if import_timeout:
            self.import_limit = import_timeout + KILL_AFTER_TIMEOUT + 10 * (time.monotonic() - began)
        self.reuses_workers = isolation == "shared"
        # Other systems' own libraries are not safe to use after a fork.
        self._can_fork = USES_LINUX and isolation != "spawn"
        self._unforkable = frozenset(loaded.hazards)
        if loaded.hazards or not self._can_fork:
            self._end_fork_server()
        if not self._can_fork:
            self._idle.append(self._new_worker())
        return loaded

    def steps_for(self, start: Message) -> list[str]:
        """What must have been imported for a try: some of the bundle's files, and perhaps `AIRFLOW_STEP`."""
        dag_id, task_id = start["context"]["dag_id"], start["context"]["task_id"]
        if not start["extension"]:
            name = start["handler_name"]
            file = self._handler_files.get(HandlerId(handler_name=name) if name else HandlerId(dag_id, task_id))
            return [file] if file else []
        return [self._dag_files[dag_id], AIRFLOW_STEP] if dag_id in self._dag_files else [AIRFLOW_STEP]

    def looked_up_by(self, steps: list[str]) -> dict[str, str | None]:
        """The variables and connections that those steps read when they were described, with what they found."""
        return self._looked_up.get(steps[0], {}) if steps else {}

    def imports_afresh(self, steps: list[str]) -> bool:
        """Whether the next worker that `take` gives has yet to import the first of these, and all that looks up."""
        if self._libraries_look_up:
            return False
        return not self.reuses_workers and (not self._can_fork or steps[0] in self._unforkable)

    def take_fresh(self) -> Child:
        """A worker that has imported nothing."""
        with self._lock:
            return self._spawn_worker()

    def is_ready_for(self, steps: list[str]) -> bool:
        """Whether a worker can be had at once that need import nothing."""
        return self._forks is not None and self._in_fork_server.issuperset(steps)

    def take(self, steps: list[str]) -> Child:
        """A worker for a try that needs these. It has imported no library that they would not."""
        with self._lock:
            wanted = self._libraries_for(steps)
            while suitable := [w for w in self._idle if self.reuses_workers or w.preloaded.issubset(wanted)]:
                # Of equals, the one that was used last is the warmest, and the one that was started first the readiest.
                worker = max(suitable[:: -1 if self.reuses_workers else 1], key=lambda one: len(one.preloaded))
                self._idle.remove(worker)
                if not worker.has_ended():
                    return worker
                self.discard(worker)
            if self._can_fork and (self._forks is None or self._fork_server.has_ended()):
                self._replace_fork_server()
            return self._new_worker()

    def start_ahead(self, steps: list[str]) -> None:
        """While a try runs, get workers ready for another like it, and for any other."""
        if self.reuses_workers:
            return
        with self._lock:
            for imports in {self._libraries_for(steps), ()}:
                wanted = _FORKS_AHEAD if self._can_fork and not imports else 1
                for _ in range(wanted - sum(worker.preloaded == set(imports) for worker in self._idle)):
                    self._idle.append(self._new_worker())
                    if imports:
                        self._idle[-1].preload(Preload([imports], self.command.extension))
            while len(self._idle) > _MOST_AHEAD:
                self.discard(self._idle.pop(0))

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

    def _configure(self, settings: Settings) -> None:
        before, self.settings = self.settings, settings
        is_standing_by = self._environment is not None
        variables = without_long_settings(settings.environment, self.command.private_folder)
        self._environment = Environment(variables, self.command.roots, settings.paths)
        if not is_standing_by:
            self._fork_server.send(self._environment)
        elif settings.standby or (settings.environment, settings.paths) != (before.environment, before.paths):
            self.discard(self._fork_server)
            self._fork_server = self._spawn()

    def _libraries_for(self, steps: list[str]) -> Imports:
        """What a worker may import ahead of a try. The user's own code never runs before its try has begun."""
        step = next((step for step in steps if step not in self._in_fork_server), None)
        if step is None:
            return ()
        if step not in self._first_imports:
            self._first_imports[step] = first_imports(self.bundle.sources.get(step, b""))
        return self._first_imports[step]

    def _load_fork_server(self, role: Role) -> LoadResult:
        libraries = tuple(self._libraries_for([file]) for file in sorted(self._unforkable))
        has_dags = not self._unforkable.isdisjoint(self._dag_files.values())
        while True:
            try:
                loaded = load_in(self._fork_server, Load(self.bundle, role, self._unforkable, libraries, has_dags))
            except LoadFailed as error:
                self.discard(self._fork_server)
                if error.file and role is not Role.FORK:
                    self.bundle.refused[error.file] = str(error)
                elif error.file:
                    self._unforkable |= {error.file}
                elif not self._fork_server.was_preloaded:
                    raise
                self._fork_server = self._spawn()
            else:
                self._in_fork_server = frozenset(loaded.imported)
                self._forks = socket.socket(fileno=os.dup(self._fork_server.control.fileno()))
                return loaded

    def _replace_fork_server(self) -> None:
        """For one that has died, or that importing everything made unsafe to fork."""
        self._end_fork_server()
        self._fork_server = self._spawn()
        if self._load_fork_server(Role.FORK).hazards:
            self._can_fork = False
            self._end_fork_server()

    def _end_fork_server(self) -> None:
        self._in_fork_server = frozenset()
        if self._forks:
            self._forks.close()
            self._forks = None
            self._fork_server.control.close()
            self._fork_server.has_ended(wait=0.5)
        self.discard(self._fork_server)

    def _new_worker(self) -> Child:
        return self._fork() if self._can_fork else self._spawn_worker()

    def _spawn_worker(self) -> Child:
        worker = self._spawn()
        worker.send_soon(Load(self.bundle, Role.WORK))
        return worker

    def _spawn(self) -> Child:
        child = Child()
        self._children.add(child)
        try:
            child.spawn(self.command)
        except OSError as error:
            self.discard(child)
            raise LoadFailed(None, f"cannot run `{self.command.python}`: {error.strerror}") from None
        if self._environment:
            child.send_soon(self._environment)
        return child

    def _fork(self) -> Child:
        child = Child()
        self._children.add(child)
        # If the fork server has died, the worker is seen to have ended.
        with contextlib.suppress(OSError):
            child.fork(self._forks)
        return child
