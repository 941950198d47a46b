"""Decides which Python files are imported: those that may hold a Dag or a handler, and no script or test besides."""

import functools
import re
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from coordinator.readers.bundles.imports import ModuleFinder, imported_names, is_library, names_imported_on_loading
from coordinator.readers.bundles.snapshot import file_stamp
from coordinator.readers.files import DISK

_DECORATOR = re.compile(rb"task_handler(?<!\wtask_handler)(?!\w)")
_SDK = "handler_sdk"
_NOT_FOLLOWED = ("airflow", "coordinator")
"""A file that gets the decorator from one of these must name it."""


class Discovery:
    """Judges files by their text alone. `folders` are where their host imports from."""

    def __init__(self, folders: Sequence[str], own_files: Iterable[str]) -> None:
        self._finder = ModuleFinder(folders, own_files)
        self._harmless: set[str] = set()
        """Neither these files nor any that they import can register a handler."""

    def is_imported(self, file: str) -> bool:
        words = _read(file)
        return words.looks_like_dag or words.mentions_decorator or self.may_register(file)

    def may_register(self, file: str) -> bool:
        """Whether it mentions the decorator or imports, directly or not, a module that does."""
        seen, unread = {file}, deque([file])
        while unread:
            current = unread.popleft()
            if _read(current).mentions_decorator:
                return True
            for name in _imports(current, file_stamp(current)):
                package = name.partition(".")[0]
                if package == _SDK:
                    return True
                for found in () if package in _NOT_FOLLOWED else self._finder.files_of(name, current):
                    if found not in seen and found not in self._harmless:
                        seen.add(found)
                        # Libraries go last, since they are large and seldom the answer.
                        (unread.append if is_library(found) else unread.appendleft)(found)
        self._harmless |= seen
        return False


class _Words(msgspec.Struct, frozen=True):
    looks_like_dag: bool
    mentions_decorator: bool


def _read(file: str) -> _Words:
    return _words(file, file_stamp(file))


@functools.lru_cache(maxsize=1 << 16)
def _words(file: str, stamp: tuple[int, ...]) -> _Words:
    try:
        # Without its NULs, a UTF-16 file is recognised, and is then refused by name rather than skipped.
        source = DISK.read(Path(file)).replace(b"\0", b"")
    except OSError:
        # Trying to import it reports why it cannot be read.
        return _Words(looks_like_dag=True, mentions_decorator=False)
    lower = source.lower()
    mentions_airflow = b"airflow" in lower
    # Celery and other libraries have a `task_handler` of their own.
    may_be_ours = mentions_airflow or not is_library(file)
    return _Words(
        looks_like_dag=mentions_airflow and (b"dag" in lower or b"asset" in lower),
        mentions_decorator=may_be_ours and bool(_DECORATOR.search(source)),
    )


@functools.lru_cache(maxsize=1 << 16)
def _imports(file: str, stamp: tuple[int, ...]) -> tuple[str, ...]:
    try:
        source = DISK.read(Path(file))
    except OSError:
        return ()
    return names_imported_on_loading(source) if is_library(file) else imported_names(source)
