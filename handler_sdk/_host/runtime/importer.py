"""Imports a bundle's files, each once, and keeps what each of them declared or raised."""

import functools
import importlib
import importlib.util
import os
import sys
from collections import deque
from collections.abc import Callable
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
from zipimport import zipimporter

from handler_sdk._host.messages import HostFiles
from handler_sdk._host.runtime.archives import Archives, archive_of
from handler_sdk._host.runtime.libraries import is_library
from handler_sdk._host.runtime.observer import Observer
from handler_sdk._protocol.inputs import state_of
from handler_sdk._registry import Registration, collecting

_ALIAS = "_bundle"
"""A package that stands for the bundle, for files whose own name belongs to an installed module."""


class Importer:
    """Creating one puts the folders on `sys.path`. The first of `roots` names the modules."""

    def __init__(self, roots: list[str], paths: list[str]) -> None:
        self.modules: dict[str, ModuleType] = {}
        self.registrations: deque[tuple[Registration, str]] = deque()
        """Each with the one of the bundle's files that must be imported for it to exist."""
        self.declaring: set[str] = set()
        """The modules that have declared handlers for the files that import them."""
        self.has_library_handlers = False
        """True once a module that cannot be executed again has declared some."""
        self.executed_twice: set[str] = set()
        self.observer = Observer(self.is_own)
        self.sources: dict[str, bytes] = {}
        self._files: set[str] = set()
        self._files_by_name: dict[str, str] = {}
        self._loading = ""
        self._root = Path(roots[0])
        self._folders = [Path(folder) for folder in (*roots, *paths)]
        self._refused: dict[str, BaseException] = {}
        self._failures: dict[str, BaseException] = {}
        self._executed: set[str] = set()
        self._forgotten: set[str] = set()
        self._compiled: dict[str, CodeType] = {}
        self._archives = Archives()
        alias = ModuleSpec(_ALIAS, None, is_package=True)
        alias.submodule_search_locations = roots[:1]
        sys.modules[_ALIAS] = importlib.util.module_from_spec(alias)
        self._bundle_as_library = f"{self._root}/" if is_library(f"{self._root}/") else "//"
        self._bypass_bytecode()
        sys.meta_path.append(self)
        sys.path_hooks.insert(0, self._finder)
        sys.path_importer_cache.clear()
        sys.path += [folder for folder in dict.fromkeys((*paths, *roots)) if folder not in sys.path]

    def use(self, bundle: HostFiles) -> None:
        self.sources |= bundle.sources
        self._files = {*bundle.files, *bundle.other_files}
        self._files_by_name = {_made_up_name(file): file for file in bundle.files}
        self._refused = {file: ImportError(reason) for file, reason in bundle.refused.items()}
        self._failures |= self._refused

    def is_own(self, path: str) -> bool:
        """Whether a file, or a folder written with a final slash, is the user's. A bundle may lie in a library."""
        return path.startswith("/") and (not is_library(path) or path.startswith(self._bundle_as_library))

    def is_in_project(self, path: str) -> bool:
        """Whether it is also in one of the folders that the host was told to import from."""
        return self.is_own(path) and any(path.startswith(f"{folder}/") for folder in self._folders)

    def is_outdated(self) -> bool:
        """Whether something that libraries read when they were imported ahead has changed, such as a policy."""
        importlib.invalidate_caches()
        return bool(self._failures) or any(state_of(key) != old for key, old in self.observer.shared.inputs.items())

    def forget(self) -> None:
        """Let the files that have been imported be executed again, once they are out of `sys.modules`."""
        self._forgotten.update(self.modules)
        self._failures = dict(self._refused)
        for record in (self.modules, self._executed, self.declaring, self.executed_twice):
            record.clear()
        self._archives.forget()

    def load(self, file: str) -> None:
        """Import a file unless another has done so. Raises whatever the file raised."""
        self._loading = file
        if file in self._failures:
            raise self._failures[file]
        self._archives.switch_to(archive_of(file))
        try:
            if file not in self.modules and (name := self._name_of(Path(file))):
                importlib.import_module(name)
            if file not in self.modules:
                importlib.import_module(_made_up_name(file))
        finally:
            self._archives.switch_to(None)

    def enter_archive_of(self, files: list[str]) -> None:
        """Let a try import from the zip file that its code came from, and from no other."""
        self._archives.switch_to(archive_of(files[0]) if files else None)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (file := self._files_by_name.get(name)) is None:
            return None
        return importlib.util.spec_from_file_location(name, file, loader=_Loader(self, name, file))

    def code_of(self, file: str) -> CodeType:
        """Never from cached bytecode, which misses an edit that keeps a file's size and time."""
        if file not in self.sources:
            self.sources[file] = Path(file).read_bytes()
        code = self._compiled.get(file) or compile(self.sources[file], file, "exec", dont_inherit=True)
        if file in self._forgotten:
            self._compiled[file] = code
        return code

    def execute(self, file: str, get_code: Callable[[], CodeType], module: ModuleType) -> None:
        with self.observer.executing(module, file, self.sources.get(file)):
            if file in self._failures:
                raise self._failures[file]
            if file in self._forgotten:
                self.executed_twice.add(file)
            try:
                with collecting() as declared:
                    exec(get_code(), vars(module))
            except BaseException as error:
                # An import cycle fails or not by where it is entered, so that failure is not remembered.
                if "partially initialized" not in str(error):
                    self._failures[file] = error
                raise
        self.modules.setdefault(file, module)
        # One file can run under two names, through a link or a changed `sys.path`.
        if declared and (real := os.path.realpath(file)) not in self._executed:
            self._executed.add(real)
            loaded_by = file if file in self._files else self._loading
            self.registrations += ((registration, loaded_by) for registration in declared)
            sources = {registration.module_file for registration in declared}
            self.has_library_handlers |= not all(self.is_in_project(each) or each[0] == "<" for each in sources)
            if loaded_by != file:
                self.declaring.add(file)

    def _bypass_bytecode(self) -> None:
        """Also for the files that are loaded by their path, as Airflow's plug-ins are."""
        from_bytecode = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            return self.code_of(loader.path) if self.is_in_project(loader.path) else from_bytecode(loader, fullname)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]

    def _name_of(self, path: Path) -> str | None:
        """The name under which the file's siblings would import it, if it has one."""
        if archive_of(str(path)):
            is_free = "." not in path.stem and path.stem not in (*sys.modules, *sys.stdlib_module_names)
            return path.stem if is_free else None
        root = self._root
        if not path.is_relative_to(root):
            return None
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

    def _finder(self, folder: str) -> Any:
        path = Path(os.path.abspath(folder))  # noqa: PTH100 (links stay as they are)
        if not self.is_in_project(f"{path}/"):
            raise ImportError
        if not path.is_dir():
            return _ArchiveLoader(self, str(path))
        source_loader: Any = functools.partial(_Loader, self)
        return FileFinder(str(path), (ExtensionFileLoader, EXTENSION_SUFFIXES), (source_loader, [".py"]))


def _made_up_name(file: str) -> str:
    """For a file that has no other. It is the same in every process, so that its functions can be pickled."""
    return f"{_ALIAS}_file_{importlib.util.source_hash(os.fsencode(file)).hex()}"


class _Loader(SourceFileLoader):
    def __init__(self, importer: Importer, name: str, path: str) -> None:
        super().__init__(name, path)
        self._importer = importer

    def exec_module(self, module: ModuleType) -> None:
        self._importer.execute(self.path, lambda: self._importer.code_of(self.path), module)


class _ArchiveLoader(zipimporter):
    def __init__(self, importer: Importer, path: str) -> None:
        super().__init__(path)
        self._importer = importer

    def exec_module(self, module: ModuleType) -> None:
        self._importer.execute(self.get_filename(module.__name__), lambda: self.get_code(module.__name__), module)
