"""Tells which modules a Python file imports, and where they are, without running anything."""

import ast
import contextlib
import functools
import importlib.util
import os
import re
import subprocess
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from coordinator.readers.bundles.source_index import version_of

_STATEMENT = rb"((?:from +[\w.]+ +import *\([^)]*\)|(?:from|import) (?:\\\r?\n|[^\n])*))"
_ANY_STATEMENT = re.compile(rb"\n[ \t]*" + _STATEMENT)
_OUTER_STATEMENT = re.compile(rb"\n" + _STATEMENT)
_FIRST_DEFINITION = re.compile(rb"\n(?:def|class|async def) ")
_FOR_TYPE_CHECKERS = re.compile(rb"\nif (?:\w+\.)?TYPE_CHECKING:.*(?:\n(?:[ \t].*|\r?$))*", re.MULTILINE)
_ASK_SECONDS = 30


def imported_names(source: bytes) -> tuple[str, ...]:
    """Each dotted name that it may import, wherever in the file. A relative one starts with its dots."""
    if (tree := parse(source)) is not None:
        return tuple(names_in(tree))
    # It may be written for a newer Python.
    return _names_of_statements(_ANY_STATEMENT.findall(b"\n" + source))


def names_imported_on_loading(source: bytes) -> tuple[str, ...]:
    """The same for the imports outside its functions. It parses only those, which is quick enough for libraries."""
    source = b"\n" + source
    definition = _FIRST_DEFINITION.search(source)
    end = definition.start() if definition else len(source)
    head = _FOR_TYPE_CHECKERS.sub(b"", source[:end])
    return _names_of_statements([*_ANY_STATEMENT.findall(head), *_OUTER_STATEMENT.findall(source, end)])


def is_library(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


class ModuleFinder:
    """Finds the files behind an import. It remembers what it has found, so make a new one after an edit.

    `folders` are searched besides this interpreter's own. A name that is nowhere on the path is looked for among
    `own_files`, since people add their folders to `sys.path` by hand.
    """

    def __init__(self, folders: Sequence[str], own_files: Iterable[str]) -> None:
        self._folders = tuple(folders)
        self._own_files = own_files
        self._installed_in = functools.cache(_installed_in)
        self._found: dict[tuple[tuple[str, ...], str], tuple[list[str], tuple[str, ...]]] = {}

    def files_of(self, name: str, importer: str) -> list[str]:
        """The module's file, and those of the packages above it. A name that is no module gives only those."""
        dotted = name.lstrip(".")
        if dotted != name:
            package = importer.rsplit("/", len(name) - len(dotted))[0]
            return [*filter(self._is_file, [f"{package}/__init__.py"]), *self._descend((package,), dotted)]
        top = dotted.partition(".")[0]
        if top in sys.stdlib_module_names:
            return []
        on_path = self._descend((*self._folders, *self._installed_in(top)), dotted)
        return on_path or ([] if is_library(importer) else self._descend(tuple(self._holding.get(top, ())), dotted))

    def _descend(self, folders: tuple[str, ...], dotted: str) -> list[str]:
        files = []
        for part in filter(None, dotted.split(".")):
            if (folders, part) not in self._found:
                stems = [f"{folder}/{part}" for folder in folders]
                modules = [file for stem in stems for file in (f"{stem}/__init__.py", f"{stem}.py")]
                self._found[folders, part] = list(filter(self._is_file, modules)), tuple(filter(self._is_folder, stems))
            found, folders = self._found[folders, part]
            files += found
        return files

    def _is_file(self, path: str) -> bool:
        return path in self._own or os.path.isfile(path)  # noqa: PTH113 (never raises)

    def _is_folder(self, path: str) -> bool:
        parent, _, name = path.rpartition("/")
        return parent in self._holding.get(name, ()) or os.path.isdir(path)  # noqa: PTH112 (never raises)

    @functools.cached_property
    def _own(self) -> frozenset[str]:
        """Some are in zip files, which the disk knows nothing of."""
        return frozenset(self._own_files)

    @functools.cached_property
    def _holding(self) -> dict[str, set[str]]:
        """For the name of each of the own modules and packages, the folders that have one of that name."""
        folders: dict[str, set[str]] = defaultdict(set)
        for file in self._own:
            folder, _, name = file.removesuffix(".py").rpartition("/")
            while folder and folder not in folders[name]:
                folders[name].add(folder)
                folder, _, name = folder.rpartition("/")
        return folders


def search_path_of(python: str) -> tuple[str, ...]:
    """Another interpreter's `sys.path`. If it cannot be asked, starting its host will say why."""
    return _ask_for_path(python, version_of(python))


@functools.lru_cache(maxsize=64)
def _ask_for_path(python: str, version: str) -> tuple[str, ...]:
    try:
        command = [python, "-c", "import sys; print(*sys.path, sep='\\n')"]
        printed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ASK_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ()
    return tuple(line for line in os.fsdecode(printed).splitlines() if line.startswith("/"))


def _installed_in(top: str) -> tuple[str, ...]:
    """The folders that hold a top-level module of this interpreter. For such a name, `find_spec` imports nothing."""
    with contextlib.suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):
            places = spec.submodule_search_locations or filter(None, [spec.origin])
            return tuple(place.rpartition("/")[0] for place in places)
    return ()


def parse(source: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _names_of_statements(statements: list[bytes]) -> tuple[str, ...]:
    return tuple(name for statement in statements for name in _names_of_statement(statement))


@functools.lru_cache(maxsize=8192)
def _names_of_statement(statement: bytes) -> tuple[str, ...]:
    tree = parse(statement)
    return tuple(names_in(*tree.body)) if tree else ()


def names_in(*trees: ast.AST) -> Iterator[str]:
    for node in (node for tree in trees for node in ast.walk(tree)):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                package = "." * level + (f"{module}." if module else "")
                yield from (package + alias.name for alias in aliases)
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ) if "/" not in name:
                yield name
