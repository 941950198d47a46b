"""Tells installed libraries from the user's own code, imports them ahead of need, and adapts them."""

import contextlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from handler_sdk._host.messages import Imports, Preload

_STANDARD_LIBRARY = f"{Path(os.__file__).parent}/"
_ZIPPED_STANDARD_LIBRARY = str(Path(os.__file__).parents[1] / "python{}{}.zip".format(*sys.version_info))
_OURS = ("handler_sdk", "coordinator")
_OUR_FOLDERS = tuple(f"{Path(__file__).parents[3] / package}/" for package in _OURS)


def is_library(path: str) -> bool:
    """Whether a file, or a folder written with a final slash, is Python's, ours or an installed package's."""
    return (
        path.startswith((_STANDARD_LIBRARY, _ZIPPED_STANDARD_LIBRARY, *_OUR_FOLDERS))
        or "/site-packages/" in path
        or "/dist-packages/" in path
    )


def module_files() -> set[str]:
    """The files of the modules that have been imported."""
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType)]
    # Not `getattr`, which would wake a lazy module.
    files = [object.__getattribute__(module, "__dict__").get("__file__") for module in modules]
    return {file for file in files if isinstance(file, str) and file.startswith("/")}


def preload(wanted: Preload) -> None:
    """Whatever fails here fails again, and is reported, when the user's file imports it."""
    for imports in wanted.imports:
        with contextlib.suppress(Exception):
            for statement in until_user_code(imports):
                run_import(*statement)
    if wanted.extension and "airflow" in sys.modules:
        with contextlib.suppress(Exception):
            importlib.import_module(wanted.extension)


def until_user_code(imports: Imports) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The statements before the first that imports anything but a library."""
    for name, taken in imports:
        try:
            spec = importlib.util.find_spec(name.partition(".")[0])
        except ValueError:
            return
        places = spec and ([spec.origin] if spec.origin else [f"{p}/" for p in spec.submodule_search_locations or ()])
        if not places or not all(map(is_library, places)):
            return
        yield name, taken


def run_import(name: str, taken: tuple[str, ...]) -> None:
    module = importlib.__import__(name, fromlist=taken)
    for attribute in taken:
        getattr(module, attribute, None)


def after_import(name: str, adapt: Callable[[ModuleType], None]) -> None:
    """Adapt a module now if it has been imported, and otherwise if it ever is."""
    if name in sys.modules:
        adapt(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Adapter(name, adapt))


class _Adapter:
    def __init__(self, name: str, adapt: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._adapt = adapt
        self._is_finding = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name != self._name or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_adapt(module: ModuleType) -> None:
            execute(module)
            self._adapt(module)

        spec.loader.exec_module = execute_and_adapt
        return spec
