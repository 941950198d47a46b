"""Turns the SIGTERM that cancels a try into an exception in its handler, and in none of its child processes."""

import _signal  # type: ignore[import-not-found]
import os
import signal
import threading
from collections.abc import Awaitable, Callable
from types import FrameType
from typing import Any

# `signal.signal` looks each handler up in an enum, which costs a fresh fork dozens of page faults.
set_handler, DEFAULT = _signal.signal, _signal.SIG_DFL

_NOT_THE_USERS = (__name__, "airflow.sdk.execution_time.task_runner")
"""The modules whose signal handlers are meant for the task's own process alone."""
_forking = threading.local()


class Cancelled(BaseException):
    """Raised in a handler whose try was cancelled, so that its `finally` blocks run."""


def allow() -> None:
    """From now on, SIGTERM raises `Cancelled`."""
    set_handler(signal.SIGTERM, _raise_cancelled)


def forbid() -> None:
    """From now on, SIGTERM ends the process."""
    set_handler(signal.SIGTERM, DEFAULT)


def _raise_cancelled(number: int, frame: FrameType | None) -> None:
    raise Cancelled("the try was cancelled")


def run_async(awaitable: Awaitable[Any]) -> Any:
    """The result of an `async def` handler, which a cancel reaches as `asyncio.CancelledError`."""
    import asyncio

    async def main() -> Any:
        task, loop = asyncio.ensure_future(awaitable), asyncio.get_running_loop()

        # Not the loop's own `add_signal_handler`: a forked child shares its pipe, and would cancel its parent.
        def cancel(number: int, frame: FrameType | None) -> None:
            loop.call_soon_threadsafe(task.cancel)

        signal.signal(signal.SIGTERM, cancel)
        try:
            return await task
        finally:
            signal.signal(signal.SIGTERM, _raise_cancelled)

    return asyncio.run(main())


def spare_children() -> None:
    """From now on, a forked child dies of SIGTERM, which is how `multiprocessing` ends its workers."""
    os.register_at_fork(before=_hold_signal, after_in_parent=_release_signal, after_in_child=_reset_signal)


def _hold_signal() -> None:
    """Python drops a signal that reaches a child before the child has run, so it must wait until then."""
    handler: Callable[..., object] | int | None = signal.getsignal(signal.SIGTERM)
    if getattr(handler, "__module__", None) in _NOT_THE_USERS:
        _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _release_signal() -> None:
    if (mask := vars(_forking).pop("mask", None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _reset_signal() -> None:
    if hasattr(_forking, "mask"):
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _release_signal()
