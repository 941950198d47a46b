"""The process that imports the bundle. It then forks a worker on each request, or is itself a worker."""

import contextlib
import faulthandler
import gc
import logging
import os
import select
import signal
import socket
import sys
from typing import NoReturn

from handler_sdk._host.lifeline import die_with, signal_group
from handler_sdk._host.messages import NUMBER, Importing, Load, Loaded
from handler_sdk._host.pipes import Pipe
from handler_sdk._host.runtime import worker
from handler_sdk._host.runtime.forking import ForkGuard
from handler_sdk._host.runtime.program import Program


def main(control: int, lifeline: int, thresholds: tuple[int, int, int]) -> NoReturn:
    """`thresholds` are the collector's, to put back once the bundle is loaded."""
    die_with(lifeline)
    for descriptor in (control, lifeline):
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    front = Pipe(control)
    load: Load = front.recv()
    os.environ.update(load.environment)
    guard = ForkGuard()
    program = Program(load, progress=lambda file: front.send(Importing(file)))
    gc.set_threshold(*thresholds)
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
    worker.flush()
    if not load.is_fork_server:
        front.send(Loaded({}, None))
        worker.work(program, front)
    front.send(Loaded(program.description, guard.hazard()))
    # Otherwise each worker's first collection copies every page that holds an object.
    gc.freeze()
    _ForkServer(program, guard, socket.socket(fileno=os.dup(control)), inherited=[control, lifeline]).serve()


class _ForkServer:
    def __init__(self, program: Program, guard: ForkGuard, front: socket.socket, inherited: list[int]) -> None:
        self._program = program
        self._guard = guard
        self._front = front
        self._inherited = inherited
        self._status_pipes: dict[int, int] = {}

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
                    worker.finish()
                    os._exit(0)

    def _fork(self, control: int, output: int, status: int, lifeline: int) -> None:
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
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.dup2(output, 1)
            os.dup2(output, 2)
            self._front.close()
            for descriptor in (output, status, *self._inherited, *self._status_pipes.values()):
                os.close(descriptor)
            for descriptor in (control, lifeline):
                os.set_inheritable(descriptor, False)
            self._guard.refresh()
            worker.work(self._program, Pipe(control))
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
