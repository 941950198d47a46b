"""Imports a bundle's files, each once, and keeps what each of them declared or raised."""

import functools
import importlib
import importlib.util
import os
import sys
from collections import deque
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

from handler_sdk._host.messages import Bundle
from handler_sdk._host.runtime.archives import Archives, archive_of
from handler_sdk._host.runtime.libraries import is_library, user_modules
from handler_sdk._registry import Registration, collecting

_ALIAS = "_bundle"
"""A package that stands for the bundle, for files whose own name belongs to an installed module."""
_LOCAL_SETTINGS = "airflow_local_settings"


class Importer:
    """Creating one puts the folders on `sys.path`. The first of `roots` names the modules."""

    def __init__(self, roots: list[str], paths: list[str]) -> None:
        self.modules: dict[str, ModuleType] = {}
        self.registrations: deque[tuple[Registration, str]] = deque()
        """Each with the one of the bundle's files that must be imported for it to exist."""
        self.sources: dict[str, bytes] = {}
        self._files: set[str] = set()
        self._files_by_name: dict[str, str] = {}
        self._loading = ""
        self._root = Path(roots[0])
        self._folders = [Path(folder) for folder in (*roots, *paths)]
        self._failures: dict[str, BaseException] = {}
        self._executed: set[str] = set()
        self._archives = Archives()
        alias = ModuleSpec(_ALIAS, None, is_package=True)
        alias.submodule_search_locations = roots[:1]
        sys.modules[_ALIAS] = importlib.util.module_from_spec(alias)
        sys.meta_path.append(self)
        sys.path_hooks.insert(0, self._finder)
        sys.path_importer_cache.clear()
        sys.path += [folder for folder in dict.fromkeys((*paths, *roots)) if folder not in sys.path]

    def use(self, bundle: Bundle) -> None:
        self.sources |= bundle.sources
        self._files = set(bundle.files)
        self._files_by_name = {_made_up_name(file): file for file in bundle.files}
        self._failures |= {file: ImportError(reason) for file, reason in bundle.refused.items()}

    def is_outdated(self) -> bool:
        """Whether libraries, imported ahead, would now load other code of the user's, such as Airflow's policies."""
        importlib.invalidate_caches()
        if self._failures or not user_modules() <= set(self.sources):
            return True
        if (
            "airflow" in sys.modules
            and _LOCAL_SETTINGS not in sys.modules
            and importlib.util.find_spec(_LOCAL_SETTINGS)
        ):
            return True
        try:
            return any(Path(file).read_bytes() != text for file, text in self.sources.items())
        except OSError:
            return True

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
            loaded_by = file if file in self._files else self._loading
            self.registrations += ((registration, loaded_by) for registration in declared)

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
        # A virtual environment may lie in the project, and a bundle may lie in an installed package.
        is_ours = not is_library(f"{path}/") and any(path.is_relative_to(ours) for ours in self._folders)
        if not is_ours and not (is_library(f"{self._root}/") and path.is_relative_to(self._root)):
            raise ImportError
        if not path.is_dir():
            return _ArchiveLoader(self, str(path))
        source_loader: Any = functools.partial(_Loader, self)
        return FileFinder(str(path), (ExtensionFileLoader, EXTENSION_SUFFIXES), (source_loader, [".py"]))


def _made_up_name(file: str) -> str:
    """For a file that has no other. It is the same in every process, so that its functions can be pickled."""
    return f"{_ALIAS}_file_{importlib.util.source_hash(os.fsencode(file)).hex()}"


class _Loader(SourceFileLoader):
    """Never uses cached bytecode, which misses an edit that keeps a file's size within one second."""

    def __init__(self, importer: Importer, name: str, path: str) -> None:
        super().__init__(name, path)
        self._importer = importer

    def get_code(self, fullname: str) -> CodeType:
        sources = self._importer.sources
        if self.path not in sources:
            sources[self.path] = self.get_data(self.path)
        return compile(sources[self.path], self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        self._importer.execute(self.path, self.get_code(self.name), module)


class _ArchiveLoader(zipimporter):
    def __init__(self, importer: Importer, path: str) -> None:
        super().__init__(path)
        self._importer = importer

    def exec_module(self, module: ModuleType) -> None:
        self._importer.execute(self.get_filename(module.__name__), self.get_code(module.__name__), module)
