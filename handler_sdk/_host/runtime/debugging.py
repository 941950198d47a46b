"""Gives `pdb` the terminal of the command that runs the task, and keeps timeouts from ending a debugging session.

The command lends its terminal over a Unix socket, to one process at a time. A process has it for as long as it
keeps its connection open, so one that dies cannot keep it.
"""

import contextlib
import functools
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType, TracebackType
from typing import Any

from handler_sdk import FailTask, SkipTask, _session
from handler_sdk._host.runtime import ending, tracebacks
from handler_sdk._host.runtime.libraries import after_import, is_library
from handler_sdk._protocol.debugger import POST_MORTEM_VARIABLE, TERMINAL_VARIABLE

_NO_TERMINAL = (
    "a breakpoint was reached, but there is no terminal for its prompt; run `coordinator run`, `call` or `resume` "
    "on a terminal, or set PYTHONBREAKPOINT=0 to pass over `breakpoint()`"
)
_NO_TASK = "a breakpoint was reached on import, but a prompt can be opened only inside a task's function"
_WORKER = "handler_sdk._host.runtime.worker"

_loans: dict[tuple[int, int], contextlib.ExitStack] = {}
"""What gives the terminal back, by the process and the thread that has it."""


def install() -> None:
    """Adapt `pdb` if it is ever imported. `breakpoint()`, `pdb.set_trace()` and debuggers built on it all use it."""
    after_import("pdb", _adapt)


def end_session() -> None:
    """Call when a task's function has ended, since the user may still have been stepping through it."""
    if _loans:
        sys.settrace(None)
        _give_back()


def inspect_failure(error: BaseException) -> None:
    """Under `--pdb`, open a prompt where a task raised `error`."""
    names = {kind.__name__ for kind in type(error).__mro__}
    is_failure = not isinstance(error, SkipTask) and not names & {"BdbQuit", "AirflowSkipException"}
    if not (is_failure and os.environ.get(POST_MORTEM_VARIABLE) and error.__traceback__):
        return
    import pdb

    with contextlib.suppress(FailTask):
        try:
            _borrow()
            print(tracebacks.user_traceback(error, _first_user_file(error)), end="")
            pdb.post_mortem(_from_user_code(error.__traceback__))
        finally:
            _give_back()


def is_editor_attached() -> bool:
    debugpy = sys.modules.get("debugpy")
    return bool(debugpy and debugpy.is_client_connected())


def suspend_timeouts(pause_timeout: Callable[[], None]) -> None:
    """For a whole try, since an editor's debugger does not say when it has stopped."""
    pause_timeout()
    # Airflow's task runner times a plain task itself.
    after_import("airflow.sdk.execution_time.timeout", _disarm)


def _disarm(timeouts: Any) -> None:
    timeouts.TimeoutPosix.__enter__ = lambda self: self


def _first_user_file(error: BaseException) -> str | None:
    return _from_user_code(error.__traceback__).tb_frame.f_code.co_filename if error.__traceback__ else None


def _from_user_code(traceback: TracebackType) -> TracebackType:
    rest: TracebackType | None = traceback
    while rest and is_library(rest.tb_frame.f_code.co_filename):
        rest = rest.tb_next
    return rest or traceback


def _adapt(pdb: Any) -> None:
    set_trace, interaction, set_continue = pdb.Pdb.set_trace, pdb.Pdb.interaction, pdb.Pdb.set_continue
    do_quit = pdb.Pdb.do_quit

    @functools.wraps(set_trace)
    def borrow_and_trace(self: Any, frame: FrameType | None = None, **options: Any) -> None:
        # Now, so that a refusal is raised at the breakpoint's own line.
        _borrow()
        set_trace(self, frame or sys._getframe(1), **options)

    @functools.wraps(set_continue)
    def note_continue(self: Any) -> None:
        self._is_continuing = True
        set_continue(self)

    @functools.wraps(do_quit)
    def quit_the_try(self: Any, argument: str) -> Any:
        # At a breakpoint Python 3.14 would call `sys.exit`, which is an ordinary failure that is retried.
        self.mode = None
        return do_quit(self, argument)

    @functools.wraps(interaction)
    def interact(self: Any, frame: FrameType | None, traceback: Any) -> None:
        self._is_continuing = False
        if frame and frame.f_globals.get("__name__") in (_WORKER, __name__):
            # The user has stepped out of the end of the handler.
            self.set_continue()
        else:
            _borrow()
            self.stdin, self.stdout = sys.stdin, sys.stdout
            interaction(self, frame, traceback)
        if self._is_continuing or self.quitting:
            _give_back()

    pdb.Pdb.set_trace, pdb.Pdb.interaction, pdb.Pdb.set_continue = borrow_and_trace, interact, note_continue
    pdb.Pdb.do_quit = pdb.Pdb.do_q = pdb.Pdb.do_exit = quit_the_try


def _borrow() -> None:
    """Wait for the terminal, and make it this process's standard streams. Raises `FailTask` if there is none."""
    borrower = (os.getpid(), threading.get_ident())
    if borrower in _loans:
        return
    if _session.PARENT_VARIABLE not in os.environ:
        raise FailTask(_NO_TASK)
    if TERMINAL_VARIABLE not in os.environ:
        raise FailTask(_NO_TERMINAL)
    channel: Any = _session.current()
    with contextlib.ExitStack() as loan:
        ending.flush_streams()
        loan.enter_context(_timeouts_paused(channel))
        lender = loan.enter_context(socket.socket(socket.AF_UNIX))
        lender.settimeout(None)
        try:
            lender.connect(os.environ[TERMINAL_VARIABLE])
            lender.sendall(f"{os.getpid()} {_label(channel.facts)}\n".encode())
            keyboard, screen = socket.recv_fds(lender, 1, 2)[1]
        except (OSError, ValueError):
            raise FailTask(_NO_TERMINAL) from None
        loan.callback(os.close, keyboard)
        loan.callback(os.close, screen)
        loan.enter_context(_streams_on(keyboard, screen))
        if threading.current_thread() is threading.main_thread():
            # Under `asyncio.run`, Ctrl-C would cancel the task instead of clearing the prompt's line.
            loan.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        _loans[borrower] = loan.pop_all()


def _give_back() -> None:
    if loan := _loans.pop((os.getpid(), threading.get_ident()), None):
        loan.close()


def _label(facts: _session.Facts) -> str:
    return facts["task_id"] + (f"[{facts['map_index']}]" if facts["map_index"] >= 0 else "")


@contextlib.contextmanager
def _timeouts_paused(channel: Any) -> Iterator[None]:
    # Airflow's task runner times a plain task itself, with this timer.
    timer = signal.setitimer(signal.ITIMER_REAL, 0)
    channel.ask(pause_timeout=True)
    try:
        yield
    finally:
        with contextlib.suppress(RuntimeError):
            channel.ask(pause_timeout=False)
        signal.setitimer(signal.ITIMER_REAL, *timer)


@contextlib.contextmanager
def _streams_on(keyboard: int, screen: int) -> Iterator[None]:
    """Line editing works only on descriptors 0 and 1."""
    descriptors = [os.dup(number) for number in range(3)]
    streams = sys.stdin, sys.stdout
    for number, terminal in enumerate((keyboard, screen, screen)):
        os.dup2(terminal, number)
    # `multiprocessing` replaces standard input in its children, and a task may have redirected its output.
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
    try:
        yield
    finally:
        ending.flush_streams()
        sys.stdin, sys.stdout = streams
        for number, original in enumerate(descriptors):
            os.dup2(original, number)
            os.close(original)
