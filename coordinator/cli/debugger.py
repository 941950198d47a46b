"""Lends the command's terminal to a Python task that has stopped in `pdb`, one task at a time."""

import contextlib
import functools
import os
import shutil
import signal
import socket
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from types import FrameType
from typing import Any

import click

from handler_sdk._protocol.debugger import POST_MORTEM_VARIABLE, TERMINAL_VARIABLE

_DOUBLE_PRESS_SECONDS = 1.0

Pause = Callable[[], AbstractContextManager[object]]
"""Gives a block in which nothing else writes to the terminal."""


class _Lender:
    """A process has one terminal, so there is one of these."""

    def __init__(self) -> None:
        self.pause_display: Pause = contextlib.nullcontext
        self.borrower: int | None = None
        """The id of the process that has the terminal."""

    def serve(self, listener: socket.socket) -> None:
        """Those who ask in the meantime wait in the socket's queue."""
        while True:
            connection, _ = listener.accept()
            with connection, connection.makefile("rb") as requests, contextlib.suppress(OSError, termios.error):
                pid, _, label = requests.readline().decode(errors="replace").strip().partition(" ")
                if pid.isdigit():
                    self._lend(connection, int(pid), label)

    def _lend(self, connection: socket.socket, pid: int, label: str) -> None:
        with self.pause_display():
            modes = termios.tcgetattr(0)
            click.secho(f"Debugging {label}. Its timeout is paused; `continue` goes on.", bold=True, err=True)
            self.borrower = pid
            try:
                socket.send_fds(connection, [b"t"], [0, 2])
                connection.recv(1)
            finally:
                self.borrower = None
                # A process that was killed at the prompt leaves echo turned off.
                termios.tcsetattr(0, termios.TCSADRAIN, modes)


_lender = _Lender()


def debuggable(command: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a command that runs tasks: they can open a prompt on its terminal, and it takes `--pdb`."""

    @functools.wraps(command)
    def offering(*, pdb: bool, **options: Any) -> Any:
        with _offering_terminal(post_mortem=pdb):
            return command(**options)

    explanation = "Open Python's debugger where a task raises an exception."
    return click.option("--pdb", is_flag=True, help=explanation)(offering)


@contextlib.contextmanager
def _offering_terminal(*, post_mortem: bool) -> Iterator[None]:
    """The Python tasks of hosts that are started in this block can open a prompt, if there is a terminal."""
    if not (os.isatty(0) and sys.stderr.isatty()):
        if post_mortem:
            raise click.UsageError("--pdb needs a terminal, for both standard input and standard error")
        yield
        return
    # Not under TMPDIR, which may be too long for the path of a socket.
    path = Path(tempfile.mkdtemp(prefix="coordinator-", dir="/tmp"), "terminal")
    listener = socket.create_server(str(path), family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
    threading.Thread(target=_lender.serve, args=(listener,), daemon=True).start()
    os.environ[TERMINAL_VARIABLE] = str(path)
    os.environ[POST_MORTEM_VARIABLE] = "1" if post_mortem else ""
    try:
        yield
    finally:
        del os.environ[TERMINAL_VARIABLE], os.environ[POST_MORTEM_VARIABLE]
        shutil.rmtree(path.parent, ignore_errors=True)


@contextlib.contextmanager
def making_way(pause_display: Pause = contextlib.nullcontext) -> Iterator[None]:
    """In this block, while a task has the terminal, the display pauses and Ctrl-C goes to the task's debugger.

    Two in quick succession still stop the run. Enter it on the main thread, after the command's own handler is set.
    """
    stop_the_run = signal.getsignal(signal.SIGINT)
    last_press = -_DOUBLE_PRESS_SECONDS

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal last_press
        is_double = time.monotonic() - last_press < _DOUBLE_PRESS_SECONDS
        last_press = time.monotonic()
        if (borrower := _lender.borrower) and not is_double:
            with contextlib.suppress(ProcessLookupError):
                os.kill(borrower, signal.SIGINT)
        elif callable(stop_the_run):
            stop_the_run(number, frame)

    signal.signal(signal.SIGINT, interrupt)
    _lender.pause_display = pause_display
    try:
        yield
    finally:
        _lender.pause_display = contextlib.nullcontext
        signal.signal(signal.SIGINT, stop_the_run)
