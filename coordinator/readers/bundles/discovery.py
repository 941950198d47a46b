"""Decides which Python files are imported: those that may hold a Dag or a handler, and no script or test besides."""

import functools
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from coordinator.model.diagnostics import Claim
from coordinator.readers.bundles.imports import (
    ModuleFinder,
    imported_names,
    is_library,
    names_imported_on_loading,
    parse,
)
from coordinator.readers.bundles.registering import DECORATOR, Module, read_module, registering_names
from coordinator.readers.bundles.source_index import version_of
from coordinator.readers.files import DISK

_DECORATOR = re.compile(rb"task_handler(?<!\wtask_handler)(?!\w)")
_NOT_FOLLOWED = ("airflow", "coordinator", "handler_sdk")
"""A file that gets the decorator from one of these must name it."""


class Discovery:
    """Judges files by their text alone. It remembers what it has found, so make a new one after an edit.

    `folders` are where their host imports from, and `own_files` are all of the host's files that are not ignored.
    """

    def __init__(self, folders: Sequence[str], own_files: Iterable[str]) -> None:
        self._own = frozenset(own_files)
        self._finder = ModuleFinder(folders, self._own)
        self._harmless: set[str] = set()
        """Neither these files nor any that they import mention the decorator."""

    def is_imported(self, file: str) -> bool:
        return looks_like_dag(file) or self.may_register(file)

    def may_register(self, file: str) -> bool:
        """Whether importing it may register a handler that importing the host's other files does not."""
        return _read(file).mentions_decorator or self._registers_through_others(file)

    def claims(self, file: str) -> tuple[Claim, ...] | None:
        """All that it could register if it could be imported, or None if that may be anything."""
        if self._registers_through_others(file):
            return None
        if not _read(file).mentions_decorator:
            return () if version_of(file) else None
        module = _module(file, version_of(file))
        return module and module.claims

    def imports_of(self, files: Iterable[str]) -> set[str]:
        """These files, and the user's modules that they may import, in a function too, directly or not."""
        found = set(files)
        waiting = list(found)
        while waiting:
            new = {each for each in self._imported_by(waiting.pop()) if not is_library(each)} - found
            found |= new
            waiting += new
        return found

    def _registers_through_others(self, file: str) -> bool:
        if not any(self._leads_to_decorator(each) for each in self._imported_by(file) if each != file):
            return False
        others = {each for each in self.imports_of([file]) - {file} if self._leads_to_decorator(each)}
        read = {each: module for each in (file, *others) if (module := _module(each, version_of(each)))}
        if len(read) <= len(others):
            return True
        # A library is not read closely. It may register on import, and so may whatever is made with it.
        given = {DECORATOR}
        for each, module in read.items():
            for statement in module.statements:
                libraries = filter(is_library, self._files_of(statement.imports, each))
                if any(map(self._leads_to_decorator, libraries)):
                    if each == file or each not in self._own:
                        return True
                    given |= {*statement.binds, *(name.rpartition(".")[2] for name in statement.imports)}
                    given |= {name.lstrip(".").partition(".")[0] for name in statement.imports}
        own = read.pop(file)
        statements = [statement for module in read.values() for statement in module.statements]
        names = registering_names(statements, given)
        # No other file would be imported for the handlers of a module that is ignored, or outside the host.
        strangers = [module for each, module in read.items() if each not in self._own]
        if any(not names.isdisjoint(statement.runs) for module in strangers for statement in module.statements):
            return True
        decorated = {
            name for statement in statements if not names.isdisjoint(statement.runs) for name in statement.binds
        }
        names.remove(DECORATOR)
        if own.reaches_by_text or "*" in names:
            return bool(names)
        return not names.isdisjoint(own.borrowed) or bool(decorated & own.decorators & own.borrowed)

    def _leads_to_decorator(self, file: str) -> bool:
        """Whether it mentions the decorator or imports, directly or not, a module that does."""
        seen, unread = {file}, deque([file] if file not in self._harmless else [])
        while unread:
            current = unread.popleft()
            if _read(current).mentions_decorator:
                return True
            for found in self._imported_by(current):
                if found not in seen and found not in self._harmless:
                    seen.add(found)
                    # Libraries go last, since they are large and seldom the answer.
                    (unread.append if is_library(found) else unread.appendleft)(found)
        self._harmless |= seen
        return False

    def _imported_by(self, file: str) -> Iterator[str]:
        return self._files_of(_imports(file, version_of(file)), file)

    def _files_of(self, names: Iterable[str], importer: str) -> Iterator[str]:
        for name in names:
            if name.partition(".")[0] not in _NOT_FOLLOWED:
                yield from self._finder.files_of(name, importer)


def looks_like_dag(file: str) -> bool:
    """Whether Airflow's safe mode would import it."""
    return _read(file).looks_like_dag


class _Words(msgspec.Struct, frozen=True):
    looks_like_dag: bool
    mentions_decorator: bool


def _read(file: str) -> _Words:
    return _words(file, version_of(file))


@functools.lru_cache(maxsize=1 << 16)
def _words(file: str, version: str) -> _Words:
    try:
        # Without its NULs, a UTF-16 file is recognised, and is then refused by name rather than skipped.
        source = DISK.read(Path(file)).replace(b"\0", b"")
    except OSError:
        # Trying to import it reports why it cannot be read.
        return _Words(looks_like_dag=True, mentions_decorator=False)
    lower = source.lower()
    mentions_airflow = b"airflow" in lower
    # Celery and other libraries have a `task_handler` of their own.
    may_be_ours = mentions_airflow or b"handler_sdk" in source or not is_library(file)
    return _Words(
        looks_like_dag=mentions_airflow and (b"dag" in lower or b"asset" in lower),
        mentions_decorator=may_be_ours and bool(_DECORATOR.search(source)),
    )


@functools.lru_cache(maxsize=1 << 16)
def _imports(file: str, version: str) -> tuple[str, ...]:
    source = _source(file)
    return names_imported_on_loading(source) if is_library(file) else imported_names(source)


@functools.lru_cache(maxsize=1 << 12)
def _module(file: str, version: str) -> Module | None:
    """None if it cannot be parsed."""
    tree = parse(_source(file))
    return read_module(tree) if tree else None


def _source(file: str) -> bytes:
    try:
        return DISK.read(Path(file))
    except OSError:
        return b""
