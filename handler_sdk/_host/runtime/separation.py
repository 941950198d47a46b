"""Keeps apart the files that one process describes, so that each gives what it would give if it were imported alone.

After each file, the process is put back as it was, and the user's modules are hidden. A later file is given such a
module again, without executing it, only if nothing has changed the module or the process since it was imported.
"""

import builtins
import contextlib
import gc
import logging
import operator
import os
import sys
from collections.abc import Callable, Collection, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from handler_sdk._host.runtime.libraries import is_library
from handler_sdk._host.runtime.observer import Observer
from handler_sdk._host.runtime.reads import Reads

_NEVER_CHANGED = (str, bytes, int, float, type(None), ModuleType, BuiltinFunctionType, CodeType, logging.Logger)
"""Or not in a way that belongs to the module that holds one."""


class Separator:
    """`is_in_project` tells the files of the modules that may be executed again. Others stay, as libraries do."""

    def __init__(self, observer: Observer, is_in_project: Callable[[str], bool]) -> None:
        self._observer = observer
        self._is_in_project = is_in_project
        self._kept: dict[str, Reads] = {}
        self._contents: dict[Reads, _Contents] = {}
        self._staying: set[Reads] = set()
        self._file = ""
        self._before = _Process()
        self._step = Reads()
        observer.supply = self._supply
        observer.on_imported = self._on_imported

    def begin(self, file: str, step: Reads) -> None:
        """`file` is about to be imported, and `step` will collect what that reads."""
        self._file, self._step, self._before = file, step, _Process()
        self._hide([reads for reads in self._observer.modules.values() if _file_of(reads) == file])

    def end(self, unshareable: Collection[str]) -> None:
        """`unshareable` are the files of modules that each importer must execute, since they declared something."""
        visible = [reads for reads in self._observer.modules.values() if self._may_hide(reads)]
        usable = {
            reads
            for reads in visible
            if sys.modules.get(reads.name) is reads.module
            and _file_of(reads) not in unshareable
            and self._is_unchanged(reads)
        }
        for reads in visible:
            if reads in usable:
                self._kept[reads.name] = reads
            else:
                self._contents.pop(reads, None)
        changed_variables = self._changed_variables()
        self._hide(visible)
        # A module that stays, such as Airflow's local settings, may have added a folder that every file needs.
        staying = {*self._observer.modules.values(), *self._observer.shared_modules}
        self._before.restore(changed_variables, keeps_path=not staying <= self._staying)
        self._staying = staying
        self._observer.modules |= {
            r.name: r for r in self._observer.shared_modules if sys.modules.get(r.name) is r.module
        }

    def _on_imported(self, reads: Reads) -> None:
        if reads.module and _file_of(reads) != self._file and self._may_hide(reads) and not self._is_disturbed():
            self._contents[reads] = _Contents(reads.module, self._is_in_project)

    def _supply(self, name: str) -> bool:
        if name not in self._kept or self._is_disturbed():
            return False
        needed = [reads for reads in self._kept[name].closure() if self._may_hide(reads)]
        for reads in needed:
            if reads not in self._contents or _file_of(reads) == self._file:
                return False
            is_visible = reads.name in sys.modules
            if is_visible and (sys.modules[reads.name] is not reads.module or not self._is_unchanged(reads)):
                return False
        for reads in sorted(needed, key=lambda one: one.name):
            assert reads.module
            sys.modules[reads.name], self._observer.modules[reads.name] = reads.module, reads
            parent, _, child = reads.name.rpartition(".")
            if parent in sys.modules:
                vars(sys.modules[parent]).setdefault(child, reads.module)
        return True

    def _hide(self, modules: list[Reads]) -> None:
        for reads in modules:
            parent, _, child = reads.name.rpartition(".")
            members = getattr(sys.modules.get(parent), "__dict__", {})
            if members.get(child) is reads.module:
                del members[child]
        for reads in modules:
            del self._observer.modules[reads.name]
            sys.modules.pop(reads.name, None)

    def _may_hide(self, reads: Reads) -> bool:
        if not reads.name or reads in self._observer.shared_modules or reads.name.partition(".")[0] == "airflow":
            return False
        file = _file_of(reads)
        return not file or self._is_in_project(file)

    def _is_unchanged(self, reads: Reads) -> bool:
        return reads in self._contents and self._contents[reads].is_unchanged()

    def _is_disturbed(self) -> bool:
        return self._before.has_changed() or bool(self._changed_variables())

    def _changed_variables(self) -> set[str]:
        """Those that the user's code has set. A library that sets one is not imported again, so that one stays."""
        scopes = [self._step, *filter(self._may_hide, self._observer.modules.values())]
        return {name for reads in scopes for name in reads.changed_variables}


class _Process:
    """What a file can change of the process, apart from the insides of libraries."""

    def __init__(self) -> None:
        self._path = list(sys.path)
        self._directory = _directory()
        self._variables = dict(os.environb._data)  # type: ignore[attr-defined]
        self._built_ins = _built_ins()
        self._modules = dict(sys.modules)

    def has_changed(self) -> bool:
        """In a way that could change what an import gives."""
        return (
            self._path_without_additions() != sys.path or self._directory != _directory() or self._has_new_built_ins()
        )

    def restore(self, variables: Collection[str], *, keeps_path: bool) -> None:
        if not keeps_path:
            sys.path[:] = self._path_without_additions()
        with contextlib.suppress(OSError):
            os.chdir(self._directory)
        for name in map(os.fsencode, variables):
            if name in self._variables:
                os.environb[name] = self._variables[name]
            else:
                os.environb.pop(name, None)
        for built_in in _built_ins().keys() - self._built_ins.keys():
            delattr(builtins, built_in)
        vars(builtins).update(self._built_ins)
        for module in sys.modules.keys() - self._modules.keys():
            if sys.modules[module] is None or type(sys.modules[module]).__module__ in ("unittest.mock", "mock.mock"):
                del sys.modules[module]
        sys.modules.update(self._modules)

    def _path_without_additions(self) -> list[str]:
        """A library may add a folder of its own, and needs it from then on."""
        kept = [entry for entry in sys.path if entry not in self._path and is_library(f"{entry}/")]
        return [*self._path, *kept] if sorted(map(str, sys.path)) != sorted([*self._path, *kept]) else list(sys.path)

    def _has_new_built_ins(self) -> bool:
        now = _built_ins()
        return len(now) != len(self._built_ins) or not all(map(operator.is_, now.values(), self._built_ins.values()))


class _Contents:
    """All the objects that a module holds, at any depth, and which holds which."""

    def __init__(self, module: ModuleType, is_in_project: Callable[[str], bool]) -> None:
        self._namespaces: list[Any] = [module]
        """The module, and the user's classes."""
        self._containers: list[Any] = []
        seen: set[int] = set()
        waiting = list(_members(module))
        while waiting:
            value = waiting.pop()
            kind = type(value)
            if issubclass(kind, _NEVER_CHANGED) or id(value) in seen:
                continue
            seen.add(id(value))
            if issubclass(kind, type):
                if is_in_project(getattr(sys.modules.get(value.__module__), "__file__", None) or ""):
                    self._namespaces.append(value)
                    waiting += _members(value)
            elif kind is FunctionType:
                if is_in_project(value.__globals__.get("__file__") or "") or hasattr(value, "__wrapped__"):
                    waiting += (value.__defaults__, value.__kwdefaults__, value.__closure__, value.__dict__)
            else:
                # Python makes an object's dict when it is first asked for, which must not pass for a change.
                with contextlib.suppress(Exception):
                    object.__getattribute__(value, "__dict__")
                self._containers.append(value)
                waiting += gc.get_referents(value)
        self._held = self._holdings()

    def is_unchanged(self) -> bool:
        now = self._holdings()
        return len(now) == len(self._held) and all(map(operator.is_, now, self._held))

    def _holdings(self) -> list[Any]:
        members = [member for namespace in self._namespaces for member in _members(namespace)]
        return members + gc.get_referents(*self._containers)


def _members(namespace: Any) -> Iterator[Any]:
    """Without Python's own caches, and without a package's modules, which come and go."""
    for name, value in vars(namespace).items():
        if not name.startswith(("__", "_abc_")) and not issubclass(type(value), ModuleType):
            yield value


def _file_of(reads: Reads) -> str:
    return (vars(reads.module).get("__file__") or "") if reads.module else ""


def _built_ins() -> dict[str, Any]:
    return {name: value for name, value in vars(builtins).items() if name[0] != "_"}


def _directory() -> str:
    try:
        return os.getcwd()  # noqa: PTH109 (quicker, on the path of every import)
    except OSError:
        return ""
