"""Does for a try what Python does as it exits, without the slow teardown, and without waiting for ever."""

import atexit
import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from types import FrameType
from typing import Any, NoReturn

from handler_sdk._host.lifeline import exit_with_group
from handler_sdk._host.runtime import measuring, open_files

GRACE = 5.0
"""Seconds for which a try waits for the threads and processes that its function has left running."""
_flush_c_streams = ctypes.CDLL(None).fflush


class _GraceOver(BaseException):
    pass


def end_process(before_waiting: Callable[[], None]) -> OSError | None:
    """The outcome is reported only after this. Returns the error, if what was written could not be saved."""
    left = _running(())
    if left:
        before_waiting()
        with _grace():
            threading._shutdown()  # type: ignore[attr-defined]
            for process in _child_processes():
                process.join()
        left = _running(())
    elif threading._threading_atexits:  # type: ignore[attr-defined]
        threading._shutdown()  # type: ignore[attr-defined]
    if left:
        _report(left, "ends with it")
        for process in _child_processes():
            process.kill()
        # An exit hook may well wait for the same things.
        with _grace():
            atexit._run_exitfuncs()
    else:
        atexit._run_exitfuncs()
    flush_streams()
    return open_files.close_all()


def end_shared_try(earlier: Collection[object], before_waiting: Callable[[], None]) -> OSError | None:
    """The process lives on, so files stay open, and executors and what `earlier` tries started are not waited for."""
    if started := _running((*earlier, *_executor_parts())):
        before_waiting()
        deadline = time.monotonic() + GRACE
        for one in started:
            one.join(max(deadline - time.monotonic(), 0))
        if left := [one for one in started if one.is_alive()]:
            _report(left, "is left running")
    measuring.save_coverage()
    flush_streams()
    return open_files.flush_all()


def already_running() -> list[object]:
    return _running(())


def leave() -> NoReturn:
    """Exit, from a process that is running no try."""
    end_process(lambda: None)
    exit_with_group()


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    _flush_c_streams(None)


def _running(ignored: Collection[object]) -> list[Any]:
    """The threads and processes that Python would wait for."""
    if threading.active_count() == 1 and "multiprocessing.process" not in sys.modules:
        return []
    threads = [thread for thread in threading.enumerate() if not thread.daemon]
    running = [*threads, *_child_processes()]
    return [one for one in running if one is not threading.current_thread() and one not in ignored]


def _child_processes() -> list[Any]:
    module = sys.modules.get("multiprocessing.process")
    return [process for process in module.active_children() if not process.daemon] if module else []


def _executor_parts() -> list[object]:
    """The threads and processes of `concurrent.futures`, which idle until their executor is shut down."""
    parts: list[object] = []
    if threads := sys.modules.get("concurrent.futures.thread"):
        parts += threads._threads_queues
    if processes := sys.modules.get("concurrent.futures.process"):
        for manager in list(processes._threads_wakeups):
            parts += [manager, *manager.processes.values()]
    return parts


def _report(left: list[Any], fate: str) -> None:
    for one in left:
        kind = "thread" if isinstance(one, threading.Thread) else "process"
        line = f"WARNING: the {kind} `{one.name}` was still running {GRACE:g} s after the task ended, and {fate}\n"
        with contextlib.suppress(OSError):
            os.write(2, line.encode(errors="replace"))


@contextlib.contextmanager
def _grace() -> Iterator[None]:
    def expire(number: int, frame: FrameType | None) -> None:
        raise _GraceOver

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, GRACE, GRACE)
    with contextlib.suppress(_GraceOver):
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
