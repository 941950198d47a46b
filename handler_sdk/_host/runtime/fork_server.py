"""The process that imports the bundle. It then forks a worker on each request, or is itself a worker."""

import contextlib
import faulthandler
import functools
import gc
import os
import select
import signal
import socket
import sys
import time
from typing import NoReturn

from handler_sdk._host import USES_LINUX
from handler_sdk._host.lifeline import die_with, signal_group
from handler_sdk._host.messages import (
    AIRFLOW_STEP,
    NUMBER,
    Environment,
    FileReport,
    Importing,
    Load,
    LoadResult,
    Preload,
    Role,
)
from handler_sdk._host.pipes import Pipe
from handler_sdk._host.runtime import debugging, describing, ending, libraries, measuring, worker
from handler_sdk._host.runtime.cancelling import DEFAULT, set_handler
from handler_sdk._host.runtime.forking import ForkGuard
from handler_sdk._host.runtime.importer import Importer
from handler_sdk._host.runtime.pages import PageList
from handler_sdk._host.runtime.program import Program

_LONGEST_VARIABLE = 128 * 1024 - 2


def main(control: int, lifeline: int, thresholds: tuple[int, int, int]) -> NoReturn:
    """`thresholds` are the collector's, to put back once the bundle is loaded."""
    die_with(lifeline)
    for descriptor in (control, lifeline):
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    debugging.install()
    front = Pipe(control)
    guard = ForkGuard() if USES_LINUX else None
    importer, load = _wait_for_load(front)
    is_described = load.role in (Role.DESCRIBE, Role.DESCRIBE_APART)
    if is_described:
        importer.observer.start()
    program = Program(load.bundle, importer, is_described=is_described)
    if load.role is not Role.WORK:
        loaded = _load(program, load, guard, front)
    if guard:
        guard.stop_watching()
    gc.set_threshold(*thresholds)
    # Otherwise each worker's first collection copies every page that holds an object.
    gc.freeze()
    if load.role is Role.WORK:
        worker.rehearse()
        worker.work(program, front)
    worker.configure_logging()
    measuring.save_coverage()
    ending.flush_streams()
    front.send(loaded)
    requests = socket.socket(fileno=os.dup(control))
    if guard is None or load.role is Role.DESCRIBE_APART:
        requests.recv(1)
        ending.leave()
    _ForkServer(program, guard, requests, inherited=[control, lifeline]).serve()


def _wait_for_load(front: Pipe) -> tuple[Importer, Load]:
    try:
        environment: Environment = front.recv()
        _set_environment(environment.variables)
        measuring.start_coverage()
        importer = Importer(environment.roots, environment.paths)
        if isinstance(message := front.recv(), Preload):
            importer.observer.start()
            libraries.preload(message)
            message = front.recv()
            if importer.is_outdated():
                os._exit(0)  # The front starts another.
    except EOFError:
        os._exit(0)
    return importer, message


def _set_environment(variables: dict[str, str]) -> None:
    for name, value in variables.items():
        key, text = os.fsencode(name), os.fsencode(value)
        if len(key) + len(text) < _LONGEST_VARIABLE:
            os.environ[name] = value
        else:
            # Python code sees it, but programs do not inherit it, since they could then not be started.
            os.environ._data[key] = text  # type: ignore[attr-defined]
    time.tzset()


def _load(program: Program, load: Load, guard: ForkGuard | None, front: Pipe) -> LoadResult:
    program.time_limit.announce = lambda file: front.send(Importing(file))
    imported, reports, shared = program.steps, {}, FileReport()
    if load.role is Role.FORK:
        assert guard
        imported = _import_what_is_safe(program, load, guard, front)
    else:
        is_apart = load.role is Role.DESCRIBE_APART
        reports = describing.describe_apart(program) if is_apart else describing.describe_together(program, guard)
        shared = describing.shared_report(program)
        program.importer.observer.stop()
    program.time_limit.announce = lambda file: None
    hazards = {file: report.varies for file, report in reports.items() if report.varies}
    if guard and load.role is not Role.DESCRIBE_APART:
        hazards |= guard.hazards()
    sources = {file: text for file, text in program.importer.sources.items() if file not in load.bundle.sources}
    dag_files = program.extension.dag_files() if program.extension else {}
    return LoadResult(reports, shared, hazards, imported, dag_files, sources)


def _import_what_is_safe(program: Program, load: Load, guard: ForkGuard, front: Pipe) -> list[str]:
    imported = []
    # A file after an unsafe one may be unsafe for the same reason, which could not be seen the first time.
    is_doubtful = "" in load.unforkable
    for step in program.steps:
        take = functools.partial(program.take, step)
        if step in load.unforkable:
            is_doubtful = True
        elif not is_doubtful or guard.is_safe(take):
            guard.watch(step, take)
            imported.append(step)
        front.send(Importing(None))
    _import_safe_libraries(load, guard)
    if load.has_dags and load.unforkable.isdisjoint({"", AIRFLOW_STEP}):
        program.expect_dags()
    return imported


def _import_safe_libraries(load: Load, guard: ForkGuard) -> None:
    for name, taken in dict.fromkeys(one for imports in load.libraries for one in libraries.until_user_code(imports)):
        step = functools.partial(libraries.run_import, name, taken)
        # Airflow forks its own tasks, and takes too long to import twice.
        if name in ("airflow", "airflow.sdk") or guard.is_safe(step):
            libraries.preload(Preload([((name, taken),)], load.bundle.extension))


class _ForkServer:
    def __init__(self, program: Program, guard: ForkGuard, front: socket.socket, inherited: list[int]) -> None:
        self._program = program
        self._guard = guard
        self._front = front
        self._inherited = inherited
        self._status_pipes: dict[int, int] = {}
        self._pages = PageList()
        self._is_warm = False

    def serve(self) -> NoReturn:
        wakeups, notify = os.pipe()
        os.set_blocking(notify, False)
        self._inherited += (wakeups, notify)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
        poller = select.poll()
        poller.register(wakeups, select.POLLIN)
        poller.register(self._front, select.POLLIN)
        while True:
            for descriptor, _ in poller.poll():
                if descriptor == wakeups:
                    os.read(wakeups, 4096)
                    self._reap()
                elif descriptors := socket.recv_fds(self._front, 1, 4)[1]:
                    self._fork(*descriptors)
                else:
                    ending.leave()

    def _fork(self, control: int, output: int, status: int, lifeline: int) -> None:
        if not self._is_warm:
            # Not while loading, so that a check does not pay for it.
            self._is_warm = True
            self._program.warm_up()
            worker.rehearse()
            gc.freeze()
        self._pages.count_fork()
        if pid := os.fork():
            # If the worker wrote this and died first, its exit code would be read as a process id, and signalled.
            with contextlib.suppress(BrokenPipeError):
                os.write(status, NUMBER.pack(pid))
            self._status_pipes[pid] = status
            for descriptor in (control, output, lifeline):
                os.close(descriptor)
            return
        try:
            os.setsid()
            die_with(lifeline)
            self._pages.begin()
            signal.set_wakeup_fd(-1)
            set_handler(signal.SIGCHLD, DEFAULT)
            os.dup2(output, 1)
            os.dup2(output, 2)
            self._front.close()
            for descriptor in (output, status, *self._inherited, *self._status_pipes.values()):
                os.close(descriptor)
            for descriptor in (control, lifeline):
                os.set_inheritable(descriptor, False)
            self._guard.refresh()
            worker.work(self._program, Pipe(control), after_last_try=self._pages.end)
        finally:
            os._exit(1)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, wait_status = ended
                if (status := self._status_pipes.pop(pid, None)) is not None:
                    signal_group(pid)
                    with contextlib.suppress(BrokenPipeError):
                        os.write(status, NUMBER.pack(os.waitstatus_to_exitcode(wait_status)))
                    os.close(status)
