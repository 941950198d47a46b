"""Imports Dags from zip files. As on Airflow, each archive has its own modules, whatever their names."""

import sys
from pathlib import Path
from types import ModuleType

from handler_sdk._host.runtime.libraries import is_library


def archive_of(file: str) -> str | None:
    """The zip file of which `file` is a member, if any."""
    folder = file.rpartition("/")[0]
    return folder if folder.lower().endswith(".zip") and Path(folder).is_file() else None


class Archives:
    """One archive at most is open at a time: it is first on `sys.path`, and its modules are in `sys.modules`."""

    def __init__(self) -> None:
        self._current: str | None = None
        self._names: set[str] = set()
        """The top-level modules that the open archive supplies."""
        self._hidden: dict[str, ModuleType] = {}
        self._modules: dict[str, dict[str, ModuleType]] = {}

    def switch_to(self, archive: str | None) -> None:
        if archive == self._current:
            return
        if self._current:
            self._modules[self._current] = self._remove_modules()
            sys.modules.update(self._hidden)
            sys.path[:] = [entry for entry in sys.path if entry != self._current]
        self._current = None
        if archive:
            import zipfile

            with zipfile.ZipFile(archive) as members:
                names = {member.partition("/")[0].removesuffix(".py") for member in members.namelist()}
            self._names = {name for name in names if not _is_imported_library(name)}
            self._hidden = self._remove_modules()
            sys.modules.update(self._modules.get(archive, {}))
            sys.path.insert(0, archive)
            self._current = archive

    def forget(self) -> None:
        """Have each archive's modules executed again."""
        self._modules.clear()

    def _remove_modules(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in self._names}


def _is_imported_library(name: str) -> bool:
    """Other modules hold on to it, so it cannot be replaced."""
    file = getattr(sys.modules.get(name), "__file__", None)
    return name in sys.builtin_module_names or (file is not None and is_library(file))
