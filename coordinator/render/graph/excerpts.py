"""The logs and values of a run, cut down to what a page can hold."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from coordinator.model import payload
from coordinator.model.masking import Masker, redact
from coordinator.model.wording import clipped

_LONGEST_LOG = 256 << 10
_ALL_LOGS = 4 << 20
_SHORTEST_LOG = 256
_LARGEST_VALUE = 1 << 20
_LONGEST_SHOWN = 2000
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b\x0c\x0e-\x1f]")


def read_logs(paths: Iterable[Path]) -> dict[Path, str]:
    """Those that exist. They share one allowance, and what a short log does not need goes to the longer ones."""
    sizes = {path: path.stat().st_size for path in paths if path.exists()}
    logs: dict[Path, str] = {}
    left = _ALL_LOGS
    for path in sorted(sizes, key=sizes.__getitem__):
        allowance = min(max(left // (len(sizes) - len(logs)), _SHORTEST_LOG), _LONGEST_LOG)
        logs[path] = _excerpt(path, sizes[path], allowance)
        left -= min(sizes[path], allowance)
    return logs


def show_stored(stored: bytes, masker: Masker, name: str = "") -> str:
    """An XCom, whose key is `name`."""
    if len(stored) > _LARGEST_VALUE:
        return f"({len(stored):,} bytes, too large to show)"
    return show_value(json.loads(payload.untag(stored)), masker, name)


def show_value(value: Any, masker: Masker, name: str = "") -> str:
    hidden = redact({name: value})[name]
    text = json.dumps(hidden, ensure_ascii=False, default=str)
    if len(text) > 60:
        text = json.dumps(hidden, ensure_ascii=False, default=str, indent=2)
    return clipped(masker.mask(text), _LONGEST_SHOWN)


def _excerpt(path: Path, size: int, allowance: int) -> str:
    """A quarter from the start and the rest from the end, where a failure is."""
    with path.open("rb") as file:
        if size <= allowance:
            return _plain(file.read(size))
        head = file.read(allowance // 4)
        file.seek(size - (allowance - len(head)))
        tail = file.read(allowance - len(head))
    head = head[: head.rfind(b"\n") + 1] or head
    tail = tail.partition(b"\n")[2] or tail
    gap = f"[... {size - len(head) - len(tail):,} bytes left out; `coordinator logs` prints them all ...]"
    return "\n".join([_plain(head).removesuffix("\n"), gap, _plain(tail)])


def _plain(data: bytes) -> str:
    """Without colours, and with only the last state of a line that a progress bar has written over."""
    lines = _TERMINAL_CODES.sub("", data.decode(errors="replace")).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
