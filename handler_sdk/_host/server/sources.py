"""Reads the user's files, and finds which libraries each begins by importing."""

import ast
import sys
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path

from handler_sdk._host.messages import Imports


def read_sources(files: Iterable[str]) -> tuple[dict[str, bytes], dict[str, str]]:
    """The text of each file that can be read, and for each of the others the reason."""
    sources, unreadable = {}, {}
    for file in files:
        try:
            sources[file] = _read(Path(file))
        except OSError as error:
            unreadable[file] = f"it cannot be read: {error.strerror or error}"
    return sources, unreadable


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except NotADirectoryError:
        archive = next(parent for parent in path.parents if parent.is_file())
    try:
        with zipfile.ZipFile(archive) as members:
            return members.read(str(path.relative_to(archive)))
    except Exception as error:  # Each kind of damage, compression and encryption has an exception of its own.
        raise OSError(str(error)) from None


def first_imports(source: bytes) -> Imports:
    """The import statements that come before any other code, apart from those that cost next to nothing.

    To run these ahead of the file changes nothing, since the file could not have prepared for them.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()
    found: list[tuple[str, tuple[str, ...]]] = []
    for statement in module.body:
        match statement:
            case ast.Import(names):
                found += [(alias.name, ()) for alias in names]
            case ast.ImportFrom(str(name), names, 0):
                found.append((name, tuple(alias.name for alias in names)))
            case ast.Expr(ast.Constant()):
                continue
            case _:
                break
    return tuple((name, names) for name, names in found if not _is_free(name, names))


def _is_free(module: str, names: tuple[str, ...]) -> bool:
    package = module.partition(".")[0]
    # The host answers `from airflow.sdk import task_handler` itself, without Airflow.
    is_stand_in = package == "airflow" and "task_handler" in names
    return package in sys.stdlib_module_names or package == "handler_sdk" or is_stand_in
