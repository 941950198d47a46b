"""What loading a file has read from the disk, in a form that can be compared with the disk later.

The Python host notes each input as it is read. The coordinator asks the same functions whether it still holds.
"""

import enum
import hashlib
import os
import stat

Inputs = dict[str, str]
"""The state of each input, by a key that `Kind.of` makes."""

status_of = os.stat
"""As it is before a host replaces it in order to observe."""
LARGEST_HASHED = 1 << 20
"""A larger data file is known by its stamp instead of its bytes."""
ALL_VARIABLES = "*"
"""Stands among the environment variables that were read for the list of their names."""
VARIABLE_PREFIX, CONNECTION_PREFIX = AIRFLOWS_VALUES = ("AIRFLOW_VAR_", "AIRFLOW_CONN_")
_NOT_LISTED = ("__pycache__", ".coordinator")


class Kind(enum.StrEnum):
    CONTENT = "content"
    """The bytes of a file."""
    STAMP = "stamp"
    """Whether a path exists, and a file's size and times."""
    LISTING = "listing"
    """The names in a folder."""
    MODULE = "module"
    """Whether a module or a package is at a path, which is written without `.py`."""
    LIBRARIES = "libraries"
    """What is installed in a folder."""

    def of(self, path: str) -> str:
        return f"{self}:{path}"


def state_of(key: str) -> str:
    """An input as it is now. What does not exist, or cannot be read, has an empty state."""
    kind, _, path = key.partition(":")
    try:
        if kind == Kind.STAMP:
            return stamp_of(status_of(path))
        if kind == Kind.CONTENT:
            return _content(path)
        if kind == Kind.MODULE:
            return "".join(str(int(_exists(path + ending))) for ending in (".py", "/", "/__init__.py"))
        with os.scandir(path) as entries:
            listed = [entry for entry in entries if entry.name not in _NOT_LISTED]
        if kind == Kind.LIBRARIES:
            return _digest_of_names([f"{entry.name} {entry.inode()}" for entry in listed])
        return _digest_of_names([entry.name for entry in listed])
    except (OSError, ValueError):
        return ""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def stamp_of(status: os.stat_result) -> str:
    """The time of the last change is among its parts because, unlike the others, no program can set it back."""
    if not stat.S_ISREG(status.st_mode):
        return "folder" if stat.S_ISDIR(status.st_mode) else "special"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _content(path: str) -> str:
    status = status_of(path)
    if not stat.S_ISREG(status.st_mode) or (status.st_size > LARGEST_HASHED and not path.endswith(".py")):
        return stamp_of(status)
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (quicker, and every source is read)
        return digest(file.read())


def _exists(path: str) -> bool:
    try:
        status_of(path)
    except OSError:
        return False
    return True


def _digest_of_names(names: list[str]) -> str:
    return digest(os.fsencode("/".join(sorted(names))))
