"""Ties a process group's life to that of the front."""

import fcntl
import os
import signal
import sys


def die_with(pipe: int) -> None:
    """Have the kernel kill this process group when the other end of `pipe` closes.

    This works even if the front is killed and this process is stuck in C. Elsewhere than on Linux, the
    front's own clean-up has to do.
    """
    if sys.platform == "linux":
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
        try:
            os.read(pipe, 1)
        except BlockingIOError:
            return
        os._exit(1)


def signal_group(pid: int, number: int = signal.SIGKILL) -> None:
    try:  # noqa: SIM105 (on the path of every try)
        os.killpg(pid, number)
    except (ProcessLookupError, PermissionError):
        pass
