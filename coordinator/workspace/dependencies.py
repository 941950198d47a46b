"""Works out which files a Dag's run depends on, so that `run --watch` can ignore edits to the rest."""

import ast
import contextlib
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from coordinator.hosts.local.spec import PythonHostSpec
from coordinator.workspace.checked import CheckedDag

_PATH_WORD = re.compile(r"[\w.-]+")


def files_affecting(checked: CheckedDag, files: Collection[str]) -> set[str]:
    """The Dag's file, its handlers' files, what those import or name, and all of a host that is not Python's."""
    own, roots = {checked.dag.location.file}, {checked.bundle.path}
    whole: set[Path] = set()
    for task_id, handler in checked.handlers.items():
        spec = checked.hosts[task_id]
        if spec.manifest:
            whole.update((spec.manifest.path, *spec.manifest.sources))
        if isinstance(spec, PythonHostSpec):
            own.update((handler.location.file, handler.loaded_by))
            roots.update(spec.roots)
        else:
            whole.add(spec.folder)
    if checked.airflow_host:
        # Airflow imports these by itself.
        paths = checked.airflow_host.paths
        whole.update(paths[: paths.index(checked.airflow_host.folder)])
    prefixes = tuple(f"{os.path.normpath(path)}/" for path in whole)
    # Zipped files are watched as their archive.
    archives = {f"{file.partition('.zip/')[0]}.zip" for file in own if ".zip/" in file}
    return _reached(own, files, roots) | archives | {file for file in files if f"{file}/".startswith(prefixes)}


def _reached(own: set[str], files: Collection[str], roots: set[Path]) -> set[str]:
    """It goes by names alone, and so errs towards running again."""
    by_name = defaultdict(list)
    for file in files:
        for name in _names_of(Path(file), roots):
            by_name[name].append(file)
    reached, unread = set(own), [(file, True) for file in own]
    while unread:
        file, is_own = unread.pop()
        for name in _mentions(Path(file)) if is_own or file.endswith(".py") else ():
            found = set(by_name.pop(name, ())) - reached
            reached |= found
            unread += ((other, False) for other in found)
    packages = {str(parent / "__init__.py") for file in reached for parent in Path(file).parents}
    return reached | (packages & set(files))


def _names_of(path: Path, roots: set[Path]) -> list[str]:
    """How code may refer to a file: a module by importing it, and data by its name, its folder or its suffix."""
    if path.suffix == ".py":
        return [path.name, f"import {path.parent.name if path.stem == '__init__' else path.stem}"]
    return [path.name, path.suffix or path.name, *([] if path.parent in roots else [path.parent.name])]


def _mentions(path: Path) -> Iterator[str]:
    with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        if path.suffix != ".py":
            text = path.read_text(errors="replace")
            yield from _PATH_WORD.findall(text)
            for classpath in re.findall(r"\w+(?:\.\w+)+", text):
                yield from _imports(classpath.rpartition(".")[0])
            return
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            match node:
                case ast.ImportFrom(module=str(name)) | ast.alias(name=name):
                    yield from _imports(name)
                case ast.Call(
                    ast.Name("import_module") | ast.Attribute(attr="import_module"), [ast.Constant(str(name)), *_]
                ):
                    yield from _imports(name)
                case ast.Constant(str(text)):
                    yield from _PATH_WORD.findall(text) if " " not in text else text.split("/")


def _imports(dotted: str) -> list[str]:
    return [f"import {part}" for part in dotted.split(".")]
