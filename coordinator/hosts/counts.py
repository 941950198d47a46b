"""Counts what happens to hosts in this process, until someone takes the counts to report them as metrics."""

import threading
from collections import Counter

_lock = threading.Lock()
_counts: Counter[str] = Counter()


def add(event: str, count: int = 1) -> None:
    """Any thread may call it."""
    with _lock:
        _counts[event] += count


def take() -> dict[str, int]:
    """The counts since the last call."""
    with _lock:
        taken = dict(_counts)
        _counts.clear()
    return taken
