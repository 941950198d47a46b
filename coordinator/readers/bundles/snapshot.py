"""Tells whether any file under some folders has changed."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from coordinator.readers.bundles.scan import is_never_entered

STAMP = ".handler-host.stamp"
"""The file in which a build records what it was made from."""
_SCRATCH = re.compile(r"\..+\.sw[a-px]|.+~|\.#.+|#.+#|.+___jb_\w+___|\.DS_Store")
"""What editors keep beside a file that is open."""

Snapshot = dict[str, list[int]]


def snapshot(roots: Iterable[Path], without: Collection[str] = ()) -> Snapshot:
    """The time and size of each file, by its path. `without` are names to leave out."""
    left_out = {STAMP, *without}
    files: Snapshot = {}
    for folder, names in walk(roots):
        for path in (f"{folder}/{name}" for name in names if name not in left_out and not _SCRATCH.fullmatch(name)):
            with contextlib.suppress(OSError):
                status = os.stat(path)  # noqa: PTH116 (twice as fast, on the path of every edit)
                files[path] = [status.st_mtime_ns, status.st_size]
    return files


def file_stamp(file: str) -> tuple[int, ...]:
    """Something that changes when one file does, or the zip file that holds it."""
    for path in (file, file.partition(".zip/")[0] + ".zip"):
        try:
            status = os.stat(path)  # noqa: PTH116 (as above)
        except (OSError, ValueError):
            continue
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
    return ()


def walk(roots: Iterable[Path]) -> Iterator[tuple[str, list[str]]]:
    """Each folder, once, with the names of its files. A root may itself be a file."""
    entered = set()
    for root in map(os.path.normpath, roots):
        if os.path.isfile(root):  # noqa: PTH113 (never raises)
            yield str(Path(root).parent), [Path(root).name]
        for folder, folders, names in os.walk(root, followlinks=True):
            if (real := os.path.realpath(folder)) in entered:
                folders.clear()
                continue
            entered.add(real)
            folders[:] = sorted(name for name in folders if not is_never_entered(Path(folder, name)))
            yield folder, names
