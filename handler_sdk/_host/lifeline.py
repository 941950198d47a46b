"""Ties a process group's life to that of the front."""

import _thread
import fcntl
import os
import select
import signal
import sys
from typing import NoReturn

from handler_sdk._host import USES_LINUX


def die_with(pipe: int) -> None:
    """Have this process group killed when the other end of `pipe` closes, even if the front was killed.

    On Linux the kernel does it, so it works while this process is stuck in C. Elsewhere a thread does it.
    """
    if sys.platform == "linux" and USES_LINUX:
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
        # It may have closed already.
        poller = select.poll()
        poller.register(pipe, select.POLLIN)
        if poller.poll(0):
            os._exit(1)
        return
    # Not `threading`, whose list of threads belongs to the user's code.
    _thread.start_new_thread(_watch, (pipe,))


def exit_with_group() -> NoReturn:
    """End this process and all that it started. Its lifeline ends with it, so the front's death would not do that."""
    signal_group(os.getpid())
    os._exit(0)


def _watch(pipe: int) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    os.read(pipe, 1)
    signal_group(os.getpid())


def signal_group(pid: int, number: int = signal.SIGKILL) -> None:
    try:  # noqa: SIM105 (on the path of every try)
        os.killpg(pid, number)
    except (ProcessLookupError, PermissionError):
        pass
