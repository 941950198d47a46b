"""The logs of a run, cut down to what a page can hold."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_LONGEST_LOG = 256 << 10
_ALL_LOGS = 4 << 20
_SHORTEST_LOG = 256
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True)
class Excerpt:
    text: str = ""
    is_cut: bool = False


def read_logs(paths: Iterable[Path]) -> dict[Path, Excerpt]:
    """Those that exist. They share one allowance, and what a short log does not need goes to the longer ones."""
    sizes = {path: path.stat().st_size for path in paths if path.exists()}
    logs: dict[Path, Excerpt] = {}
    left = _ALL_LOGS
    for path in sorted(sizes, key=sizes.__getitem__):
        allowance = min(max(left // (len(sizes) - len(logs)), _SHORTEST_LOG), _LONGEST_LOG)
        logs[path] = _excerpt(path, sizes[path], allowance)
        left -= min(sizes[path], allowance)
    return logs


def _excerpt(path: Path, size: int, allowance: int) -> Excerpt:
    """A quarter from the start and the rest from the end, where a failure is."""
    with path.open("rb") as file:
        if size <= allowance:
            return Excerpt(_plain(file.read(size)))
        head = file.read(allowance // 4)
        file.seek(size - (allowance - len(head)))
        tail = file.read(allowance - len(head))
    head = head[: head.rfind(b"\n") + 1] or head
    tail = tail.partition(b"\n")[2] or tail
    gap = f"[... {size - len(head) - len(tail):,} bytes left out ...]"
    return Excerpt("\n".join([_plain(head).removesuffix("\n"), gap, _plain(tail)]), is_cut=True)


def _plain(data: bytes) -> str:
    """Without colours, and with only the last state of a line that a progress bar has written over."""
    lines = _TERMINAL_CODES.sub("", data.decode(errors="replace")).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
