"""Tells whether any file under some folders has changed."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from coordinator.bundles.scan import is_never_entered

STAMP = ".handler-host.stamp"
"""The file in which a build records what it was made from."""

Snapshot = dict[str, list[int]]


def snapshot(roots: Iterable[Path]) -> Snapshot:
    """The time and size of each file, by its path."""
    files: Snapshot = {}
    entered = set()
    for root in roots:
        for folder, folders, names in os.walk(os.path.normpath(root), followlinks=True):
            if (real := os.path.realpath(folder)) in entered:
                folders.clear()
                continue
            entered.add(real)
            folders[:] = sorted(name for name in folders if not is_never_entered(Path(folder, name)))
            for path in (f"{folder}/{name}" for name in names if name != STAMP):
                with contextlib.suppress(OSError):
                    status = os.stat(path)  # noqa: PTH116 (twice as fast, on the path of every edit)
                    files[path] = [status.st_mtime_ns, status.st_size]
    return files
