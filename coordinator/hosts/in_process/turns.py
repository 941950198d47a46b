"""Runs tries in this process one at a time, on the test's own thread, while the engine runs on another.

A try that waits gives up its turn, with all that it has changed in the process. The tries that start meanwhile run on
the engine's threads, so the one that waits can go on whenever the turn is free.
"""

import asyncio
import contextlib
import ctypes
import functools
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from types import BuiltinFunctionType, FrameType, ModuleType
from typing import Any, TypeVar

from coordinator.hosts.countdown import Countdown
from coordinator.hosts.execution import Execution, failed
from coordinator.hosts.interrupts import LONGEST_WAIT
from coordinator.hosts.swaps import replacing, set_aside
from handler_sdk._in_process import Cancelled
from handler_sdk._protocol import host_pb2 as pb

_T = TypeVar("_T")
_WAKE = signal.SIGURG
"""Nothing else uses it, and one that comes late is ignored."""
_MOMENT = 0.02
_PATIENCE = 1.0
"""Seconds for which a task's own code may sleep and keep its turn. Airflow's gives it up at once."""
_FRAMEWORKS = ("airflow.", "handler_sdk.")


class Turn:
    """One try's time on a thread. Another thread may interrupt it with an exception, but only where it is `open`."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.is_open = False
        self.has_begun = False
        """True once its files are loaded."""
        self.slept = 0.0
        self.woken = threading.Event()
        self.handlers: dict[int, Any] = {}
        """What Airflow and the SDK believe that they have set for SIGTERM and SIGALRM."""
        self.clocks: dict[str, Countdown] = {}
        self._owner = os.getpid(), threading.get_ident()
        self._pending: BaseException | None = None
        self._lock = threading.Lock()

    @property
    def is_here(self) -> bool:
        return self._owner == (os.getpid(), threading.get_ident())

    def begin(self) -> None:
        self.has_begun = True
        if timeout := self.execution.timeout:
            self.set_clock("timeout", timeout.seconds, lambda: self.execution.cancel(timeout.reason))

    def set_clock(self, name: str, seconds: float, expire: Callable[[], None]) -> None:
        """Zero stops it. Nothing expires while a debugger has stopped the try."""
        if earlier := self.clocks.pop(name, None):
            earlier.cancel()

        def expire_unless_stopped() -> None:
            if not self._is_in_debugger():
                expire()

        if seconds:
            self.clocks[name] = Countdown(seconds, expire_unless_stopped)

    @contextlib.contextmanager
    def open(self, is_open: bool = True) -> Iterator[None]:
        if not self.is_here:
            yield
            return
        before = self.is_open
        try:
            self._set_open(is_open)
            yield
        finally:
            self._set_open(before)

    def raise_pending(self) -> None:
        if self.is_open and self.is_here and (error := self._pending):
            self._pending = None
            self.woken.clear()
            raise error

    def ring_alarm(self) -> None:
        try:
            self.handlers[signal.SIGALRM](signal.SIGALRM, None)
        except BaseException as error:
            self._interrupt(error.with_traceback(None))

    def cancel(self, reason: str) -> None:
        """An operator's `on_kill` is called first. It may take a while, and the caller may hold a lock."""

        def stop() -> None:
            with contextlib.suppress(BaseException):
                self.handlers[signal.SIGTERM](signal.SIGTERM, None)
            self._interrupt(Cancelled(reason))

        threading.Thread(target=stop, daemon=True).start()

    def _set_open(self, is_open: bool) -> None:
        with self._lock:
            self.is_open = is_open
        self.raise_pending()

    def _interrupt(self, error: BaseException) -> None:
        """Only a signal ends a blocking call, and only the main thread gets signals."""
        thread = self._owner[1]
        with self._lock:
            if self.is_open and thread != threading.main_thread().ident:
                kind = type(type(error).__name__, (type(error),), {"__str__": lambda _: str(error)})
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(kind))
                return
            self._pending = error
            self.woken.set()
            if self.is_open:
                signal.pthread_kill(thread, _WAKE)

    def _is_in_debugger(self) -> bool:
        frame = sys._current_frames().get(self._owner[1])
        while frame and _module_of(frame).partition(".")[0] not in ("bdb", "pdb", "_pydevd_bundle", "pydevd"):
            frame = frame.f_back
        return frame is not None


class Turns:
    """For one command. An exception of the kinds in `fatal`, raised in a try, ends the command and reaches the test."""

    def __init__(self, fatal: tuple[type[BaseException], ...]) -> None:
        self._fatal = fatal
        self._error: BaseException | None = None
        self._lock = threading.Lock()
        """Whoever has the turn holds it."""
        self._holder: Turn | None = None
        self._begun: set[Turn] = set()
        self._inbox: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._is_caller_free = False

    def serve(self, work: Callable[[], _T], interrupt: Callable[[], None]) -> _T:
        """Do `work` on another thread, and its tries on this one. `interrupt` stops its runs."""
        result: Future[_T] = Future()
        result.add_done_callback(lambda _: self._inbox.put(None))
        # A task may need an event loop of its own.
        self._is_caller_free = asyncio._get_running_loop() is None
        with self._being_woken():
            threading.Thread(target=_settle, args=(result, work), daemon=True).start()
            while not result.done():
                try:
                    if self._error:
                        interrupt()
                    with contextlib.suppress(queue.Empty):
                        if job := self._inbox.get(timeout=LONGEST_WAIT):
                            job()
                except BaseException as error:
                    if self._error:
                        raise
                    self._abandon(error)
        if self._error:
            raise self._error
        return result.result()

    def take(self, execution: Execution, run: Callable[[Turn], pb.Outcome]) -> pb.Outcome:
        """Run a try once it has the turn."""
        if (outer := self._holder) and outer.is_here:
            # Airflow's task runner is asking for a stub's handler, or for a backend.
            with set_aside():
                return self._run_here(execution, run)
        while not self._lock.acquire(timeout=LONGEST_WAIT):
            if execution.cancel_reason is not None:
                return failed(execution.cancel_reason)
        on_caller, self._is_caller_free = self._is_caller_free, False
        try:
            if not on_caller:
                return self._run_here(execution, run)
            outcome: Future[pb.Outcome] = Future()
            self._inbox.put(functools.partial(_settle, outcome, lambda: self._run_here(execution, run)))
            return outcome.result()
        finally:
            self._is_caller_free |= on_caller
            self._lock.release()

    def note_failure(self, error: BaseException) -> None:
        if isinstance(error, self._fatal):
            self._abandon(error)

    def _run_here(self, execution: Execution, run: Callable[[Turn], pb.Outcome]) -> pb.Outcome:
        if self._error:
            execution.cancel("the test has ended")
        if execution.cancel_reason is not None:
            return failed(execution.cancel_reason)
        outer, turn = self._holder, Turn(execution)
        self._holder = turn
        self._begun.add(turn)
        try:
            with (
                replacing(time, "sleep", functools.partial(self._sleep, time.sleep)),
                replacing(asyncio, "sleep", functools.partial(self._sleep_async, asyncio.sleep)),
                replacing(signal, "signal", functools.partial(self._set_handler, signal.signal)),
                replacing(signal, "setitimer", functools.partial(self._set_timer, signal.setitimer)),
                execution.cancelled_by(turn.cancel),
            ):
                outcome = run(turn)
        finally:
            for clock in turn.clocks.values():
                clock.cancel()
            self._begun.discard(turn)
            self._holder = outer
        if execution.cancel_reason is not None:
            return failed(execution.cancel_reason, traceback=outcome.failure.traceback)
        return outcome

    def _abandon(self, error: BaseException) -> None:
        self._error = self._error or error
        for turn in list(self._begun):
            if not turn.is_here:
                turn.execution.cancel("the test has ended")

    @contextlib.contextmanager
    def _being_woken(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def wake(number: int, frame: object) -> None:
            if turn := self._holder:
                turn.raise_pending()

        before = signal.signal(_WAKE, wake)
        try:
            yield
        finally:
            signal.signal(_WAKE, before)

    def _own_turn(self) -> Turn | None:
        return turn if (turn := self._holder) and turn.is_here and turn.is_open else None

    def _waiting_turn(self, seconds: float, caller: FrameType) -> Turn | None:
        """The caller's turn, if this sleep is one for which to give it up."""
        if not (turn := self._own_turn()) or not turn.has_begun:
            return None
        turn.slept += seconds
        return turn if turn.slept > _PATIENCE or _module_of(caller).startswith(_FRAMEWORKS) else None

    def _sleep(self, sleep: Callable[[float], None], seconds: float) -> None:
        if not (turn := self._waiting_turn(seconds, sys._getframe(1))):
            sleep(seconds)
        elif type(sleep) is BuiltinFunctionType:
            self._give_way(turn, seconds)
        else:
            sleep(seconds)  # The test has patched it.
            self._give_way(turn, _MOMENT / 20)

    def _sleep_async(self, sleep: Any, delay: float, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, Any]:
        """In short spells, between which the try's event loop goes on."""

        async def wait(turn: Turn) -> Any:
            sleeping = asyncio.ensure_future(sleep(delay, *args, **kwargs))
            try:
                while not sleeping.done():
                    self._give_way(turn, _MOMENT)
                    await asyncio.wait([sleeping], timeout=0)
                return sleeping.result()
            finally:
                sleeping.cancel()

        turn = self._waiting_turn(delay, sys._getframe(1)) if delay > 0 else None
        return wait(turn) if turn else sleep(delay, *args, **kwargs)

    def _give_way(self, turn: Turn, seconds: float) -> None:
        """The wait to have the turn back does not count towards a timeout."""
        with turn.open(False), set_aside():
            self._holder = None
            self._lock.release()
            try:
                turn.woken.wait(min(seconds, threading.TIMEOUT_MAX))
            except BaseException as error:
                self._abandon(error)
                raise
            finally:
                self._regain(turn)

    def _regain(self, turn: Turn) -> None:
        for clock in turn.clocks.values():
            clock.pause(True)
        while True:
            try:
                if self._lock.acquire(timeout=LONGEST_WAIT):
                    break
            except BaseException as error:
                self._abandon(error)
                turn.execution.cancel("the test has ended")
        self._holder = turn
        for clock in turn.clocks.values():
            clock.pause(False)

    def _set_handler(self, set_handler: Any, number: int, handler: Any) -> Any:
        """The real signals stay pytest's, and could not be set from another thread anyway."""
        is_kept = number in (signal.SIGTERM, signal.SIGALRM) and _module_of(sys._getframe(1)).startswith(_FRAMEWORKS)
        if not is_kept or not (turn := self._holder) or not turn.is_here:
            return set_handler(number, handler)
        before, turn.handlers[number] = turn.handlers.get(number, signal.SIG_DFL), handler
        return before

    def _set_timer(self, set_timer: Any, which: int, seconds: float, interval: float = 0.0) -> Any:
        """Airflow's task runner times a task with this."""
        is_kept = which == signal.ITIMER_REAL and _module_of(sys._getframe(1)).startswith(_FRAMEWORKS)
        if not is_kept or not (turn := self._holder) or not turn.is_here:
            return set_timer(which, seconds, interval)
        turn.set_clock("alarm", seconds, turn.ring_alarm)
        return 0.0, 0.0


def take_back_sleeps(modules: Iterable[str]) -> None:
    """A library that was imported during a try may have taken our `sleep` for the real one."""
    for names in (vars(module) for name in modules if type(module := sys.modules.get(name)) is ModuleType):
        for name, value in list(names.items()):
            if type(value) is functools.partial and isinstance(getattr(value.func, "__self__", None), Turns):
                names[name] = value.args[0]


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _settle(future: Future[_T], work: Callable[[], _T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
