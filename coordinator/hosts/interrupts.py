"""Waits that a signal always ends.

Python runs a signal's handler on the main thread, between instructions. A signal that comes just before that thread
blocks, or that the kernel gives to another thread, does not wake it. So the main thread never blocks for long.
"""

import contextlib
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

LONGEST_WAIT = 0.25

_T = TypeVar("_T")


def result_of(future: Future[_T]) -> _T:
    while not future.done():
        wait([future], LONGEST_WAIT)
    return future.result()


@contextlib.contextmanager
def interruptible(interrupt: Callable[[], None]) -> Iterator[None]:
    """In this block a signal cancels the tasks in good order, which takes a few seconds at most."""
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [signal.SIGINT, signal.SIGTERM] + [signal.SIGHUP] * (not under_nohup)
    before = {number: signal.signal(number, lambda number, frame: interrupt()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
