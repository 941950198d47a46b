"""Waits that a signal always ends.

Python runs a signal's handler on the main thread, between instructions. A signal that comes just before that thread
blocks, or that the kernel gives to another thread, does not wake it. So the main thread never blocks for long.
"""

from concurrent.futures import Future, wait
from typing import TypeVar

LONGEST_WAIT = 0.25

_T = TypeVar("_T")


def result_of(future: Future[_T]) -> _T:
    while not future.done():
        wait([future], LONGEST_WAIT)
    return future.result()
