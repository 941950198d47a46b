"""The source index: the one walk of a project's folders, and the one way to tell that a file has changed."""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from handler_sdk._protocol.inputs import Inputs, Kind, stamp_of, state_of

STAMP = ".handler-host.stamp"
"""The file in which a build records what it was made from."""
_NEVER_ENTERED = frozenset(
    {".git", "__pycache__", "node_modules", ".coordinator", ".ipynb_checkpoints", ".pytest_cache"}
)
_SCRATCH = re.compile(r"\..+\.sw[a-px]|.+~|\.#.+|#.+#|.+___jb_\w+___|\.DS_Store")
"""What editors keep beside a file that is open."""
_SETTLED_NANOSECONDS = 2_000_000_000
"""File systems keep coarse times, so a file that changed more lately may change again and keep its stamp."""
_MOST_REMEMBERED = 1 << 17

Snapshot = dict[str, str]
"""The version of each file, by its path."""

_versions: dict[str, tuple[str, str]] = {}
"""The stamp that each file had when it was read, and its version."""


class Folder(NamedTuple):
    """One step of a walk. Remove a name from `folders` to keep the walk out of it."""

    path: Path
    files: list[str]
    folders: list[str]


def walk(
    root: Path,
    on_error: Callable[[Path, OSError], None] = lambda folder, error: None,
    on_repeat: Callable[[Path, Path], None] = lambda folder, first: None,
) -> Iterator[Folder]:
    """Each folder from `root` down, in a stable order. Links are followed, and a folder is entered only once."""
    seen: dict[str, Path] = {}
    folders = [root]
    linked: list[Path] = []
    while folders or linked:
        # Links go last, so that a folder reached twice is known by its real name.
        path = folders.pop() if folders else linked.pop()
        if (first := seen.setdefault(os.path.realpath(path), path)) != path:
            on_repeat(path, first)
            continue
        try:
            folder = _listed(path)
        except OSError as error:
            on_error(path, error)
            continue
        yield folder
        for child in (path / name for name in reversed(folder.folders)):
            (linked if child.is_symlink() else folders).append(child)


def is_never_entered(folder: Path) -> bool:
    is_environment = os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")  # noqa: PTH110 (never raises)
    return folder.name in _NEVER_ENTERED or is_environment


def version_of(file: str) -> str:
    """Text that changes when a file's bytes do, or those of the zip file that holds it. Empty if there is no file.

    Size and time cannot tell, since unpacking or copying may keep both. They only spare reading a file again.
    """
    try:
        status = os.stat(file)  # noqa: PTH116 (twice as fast, on the path of every edit)
    except (OSError, ValueError):
        archive, is_member, _ = file.partition(".zip/")
        return version_of(f"{archive}.zip") if is_member else ""
    stamp, known = stamp_of(status), _versions.get(file)
    if known and known[0] == stamp:
        return known[1]
    is_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS
    version = state_of(Kind.CONTENT.of(file))
    if is_settled:
        if len(_versions) > _MOST_REMEMBERED:
            _versions.clear()
        _versions[file] = stamp, version
    return version


def present_state(key: str) -> str:
    """The state of one of the inputs that a host has noted. To a host, a zip file's member is not on the disk."""
    kind, _, path = key.partition(":")
    return version_of(path) if kind == Kind.CONTENT and ".zip/" not in path else state_of(key)


def are_unchanged(inputs: Inputs) -> bool:
    return all(present_state(key) == state for key, state in inputs.items())


def files_under(roots: Iterable[Path], without: Collection[str] = ()) -> Iterator[str]:
    """A root may itself be a file. `without` are names to leave out."""
    left_out = {STAMP, *without}
    # Hundreds may be places where an import looked in vain.
    for root in map(Path, filter(os.path.exists, map(os.path.normpath, roots))):
        is_file = os.path.isfile(root)  # noqa: PTH113 (never raises)
        for folder in [Folder(root.parent, [root.name], [])] if is_file else walk(root):
            names = (name for name in folder.files if name not in left_out and not _SCRATCH.fullmatch(name))
            yield from (f"{folder.path}/{name}" for name in names)


def snapshot(roots: Iterable[Path], without: Collection[str] = (), suffix: str = "") -> Snapshot:
    """Of the files whose names end in `suffix`."""
    return {file: version_of(file) for file in files_under(roots, without) if file.endswith(suffix)}


def changed_between(before: Snapshot, after: Snapshot) -> set[str]:
    return {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}


def _listed(path: Path) -> Folder:
    folder = Folder(path, [], [])
    with os.scandir(path) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        # A link may lead nowhere, or to itself.
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
            folder.folders.append(entry.name)
        elif os.path.isfile(entry) if entry.is_symlink() else entry.is_file():  # noqa: PTH113
            folder.files.append(entry.name)
    # Kubernetes mounts a ConfigMap as links into such folders, so each file would be found twice.
    hidden = ".." if "..data" in folder.folders else "/"
    folder.folders[:] = [n for n in folder.folders if not n.startswith(hidden) and not is_never_entered(path / n)]
    return folder
