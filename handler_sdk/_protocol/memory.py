"""Memory, for both sides: holds a try in any language to its `memory_limit`, and gives back what is free."""

import contextlib
from collections.abc import Callable
from typing import Any

INTERVAL = 0.1
"""Seconds between measurements."""


def give_back() -> None:
    """Call after a large message. gRPC holds one in many small blocks, which glibc would keep once they are free."""
    import ctypes

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def over_limit(pid: int, limit: int) -> str | None:
    """Why the try must fail, if a process and its descendants use more than `limit` bytes together.

    Runtimes reserve far more address space than they use, so an `rlimit` would refuse programs that fit.
    """
    import psutil

    try:
        leader = psutil.Process(pid)
        processes = [leader, *leader.children(recursive=True)]
    except psutil.Error:
        return None

    def total(measure: Callable[[Any], int]) -> int:
        used = 0
        for process in processes:
            with contextlib.suppress(psutil.Error):
                used += measure(process)
        return used

    # The quick measure counts a page once for each fork that shares it, so the slow one must agree.
    if (quick := total(_resident)) <= limit or (used := min(quick, total(_proportional))) <= limit:
        return None
    return (
        f"the try used {used / 2**20:,.0f} MiB of memory, over the limit `memory_limit` "
        f"({limit / 2**20:,.0f} MiB) in handler-host.yaml"
    )


def _resident(process: Any) -> int:
    """Without mapped files, which the system can drop at any time, where it says which those are."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def _proportional(process: Any) -> int:
    memory = process.memory_full_info()
    return int(getattr(memory, "pss", memory.uss))
