"""Imports a bundle's files, each once, and keeps what each of them declared or raised."""

import functools
import importlib
import importlib.util
import os
import sys
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
    ModuleSpec,
    SourceFileLoader,
)
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from handler_sdk._registry import Registration, collecting

_ALIAS = "_bundle"
"""A package that stands for the bundle, for files whose own name belongs to an installed module."""


class Importer:
    def __init__(self, roots: list[str], sources: dict[str, bytes], refused: dict[str, str]) -> None:
        self.modules: dict[str, ModuleType] = {}
        self.registrations: list[tuple[Registration, str]] = []
        """Each with the one of `sources` that must be imported for it to exist."""
        self._loading = ""
        self.sources = sources
        self._roots = [Path(root) for root in roots]
        self._failures: dict[str, BaseException] = {f: ImportError(reason) for f, reason in refused.items()}
        self._executed: set[str] = set()
        alias = ModuleSpec(_ALIAS, None, is_package=True)
        alias.submodule_search_locations = roots[:1]
        sys.modules[_ALIAS] = importlib.util.module_from_spec(alias)
        sys.path_hooks.insert(0, self._finder)
        sys.path_importer_cache.clear()
        sys.path += roots

    def load(self, file: str) -> None:
        """Import a file unless another has done so. Raises whatever the file raised."""
        self._loading = file
        if file in self._failures:
            raise self._failures[file]
        if file not in self.modules and (name := self._name_of(Path(file))):
            importlib.import_module(name)
        if file not in self.modules:
            name = f"{_ALIAS}_file_{len(sys.modules)}"
            loader = _Loader(self, name, file)
            spec = importlib.util.spec_from_file_location(name, file, loader=loader)
            assert spec
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            loader.exec_module(module)

    def execute(self, file: str, code: CodeType, module: ModuleType) -> None:
        if file in self._failures:
            raise self._failures[file]
        try:
            with collecting() as declared:
                exec(code, vars(module))
        except BaseException as error:
            # An import cycle fails or not by where it is entered, so that failure is not remembered.
            if "partially initialized" not in str(error):
                self._failures[file] = error
            raise
        self.modules.setdefault(file, module)
        # One file can run under two names, through a link or a changed `sys.path`.
        if (real := os.path.realpath(file)) not in self._executed:
            self._executed.add(real)
            loaded_by = file if file in self.sources else self._loading
            self.registrations += ((registration, loaded_by) for registration in declared)

    def _name_of(self, path: Path) -> str | None:
        """The name under which the file's siblings would import it, if it has one."""
        root = self._roots[0]
        parts = path.relative_to(root).with_suffix("").parts
        folders = [root.joinpath(*parts[:end]) for end in range(1, len(parts))]
        hidden = any(Path(f"{f}.py").exists() and not (f / "__init__.py").exists() for f in folders)
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        if not parts or hidden or any("." in part for part in parts):
            return None
        try:
            spec = importlib.util.find_spec(parts[0])
        except ValueError:
            spec = None
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        is_ours = str(root / parts[0]) in places or f"{root / parts[0]}.py" in places
        return ".".join(parts if is_ours else (_ALIAS, *parts))

    def _finder(self, folder: str) -> FileFinder:
        path = Path(os.path.abspath(folder))  # noqa: PTH100 (links stay as they are)
        is_ours = any(path.is_relative_to(root) for root in self._roots) and "site-packages" not in path.parts
        if not is_ours or not path.is_dir():
            raise ImportError
        source_loader: Any = functools.partial(_Loader, self)
        return FileFinder(str(path), (ExtensionFileLoader, EXTENSION_SUFFIXES), (source_loader, [".py"]))


class _Loader(SourceFileLoader):
    """Never uses cached bytecode, which misses an edit that keeps a file's size within one second."""

    def __init__(self, importer: Importer, name: str, path: str) -> None:
        super().__init__(name, path)
        self._importer = importer

    def get_code(self, fullname: str) -> CodeType:
        source = self._importer.sources.get(self.path)
        return compile(self.get_data(self.path) if source is None else source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        self._importer.execute(self.path, self.get_code(self.name), module)
