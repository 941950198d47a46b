"""Finds what a test has patched in the project's modules, so that the same can be done to a fresh import of them.

No library of mocks keeps a list of its patches. So each module is noted as the test imports it, and a patch is whatever
differs later. pytest imports this as it starts, so it must stay light.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

DELETED: Any = object()
_DEEPEST = 4
"""Enough for `module.dag.task_dict["load"].bucket`."""
_MOST_NOTED = 2000
"""Objects, in one module."""


class Patch(NamedTuple):
    path: tuple[Any, ...]
    """The attributes and keys that lead to it from the module."""
    value: Any
    original: Any


class _Noted(NamedTuple):
    path: tuple[Any, ...]
    owner: Any
    members: dict[Any, Any]


class ImportWatcher:
    """A finder for the modules in some folders. While a run has set `on_import`, it is told instead."""

    def __init__(self, folders: Iterable[Path] = ()) -> None:
        self.on_import: Callable[[ModuleType], None] | None = None
        self._folders = tuple(f"{folder}/" for folder in folders)
        self._captured: list[tuple[dict[str, Any], str, dict[str, Any]]] = []
        self._noted: WeakKeyDictionary[ModuleType, list[_Noted]] = WeakKeyDictionary()

    def install(self) -> None:
        """After pytest's own finder, which has the test modules."""
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def uninstall(self) -> None:
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        file = spec.origin if spec and type(spec.loader) is SourceFileLoader else None
        if spec and file and self._is_own(file):
            spec.loader = _Loader(self, name, file)
        return spec

    def imported(self, module: ModuleType) -> None:
        if self.on_import:
            self.on_import(module)
        else:
            self._noted[module] = list(_note(module))

    def as_imported(self, module: ModuleType) -> dict[str, Any]:
        """Its names before anything was patched. Empty if its import was not seen."""
        return self._noted[module][0].members if module in self._noted else {}

    def patches_of(self, module: ModuleType) -> list[Patch]:
        """In a module whose import was not seen, such as a `DagBag`'s, only mocks are known for patches."""
        if module not in self._noted:
            return [Patch((name,), value, None) for name, value in vars(module).items() if _is_mock(value)]
        return [patch for noted in self._noted[module] for patch in _changes(noted, module)]

    def patched_functions(self) -> Iterator[Patch]:
        """Those that are patched in the module that defines them. Something else may still hold the real one."""
        for module, noted in list(self._noted.items()):
            for patch in _changes(noted[0], module):
                if type(patch.original) is FunctionType and patch.original.__globals__ is vars(module):
                    yield patch

    def note_captured(self, new: Collection[str]) -> None:
        """These libraries were first imported by a run, so a `from x import y` in one may have taken a test's patch."""
        modules = {name: vars(module) for name, module in list(sys.modules.items()) if type(module) is ModuleType}
        for names in (modules[name] for name in new if name in modules):
            for name, value in list(names.items()):
                if _is_mock(value) or (type(value) is FunctionType and self._is_own(value.__code__.co_filename)):
                    older = (each for other, each in modules.items() if other not in new and name in each)
                    self._captured += [(names, name, source) for source in older if source[name] is value][:1]

    def release_captured(self) -> None:
        """Once the test's patches are undone, give those libraries the real thing."""
        while self._captured:
            names, name, source = self._captured.pop()
            names[name] = source.get(name, names[name])

    def _is_own(self, file: str) -> bool:
        return file.startswith(self._folders) and "-packages/" not in file


class _Loader(SourceFileLoader):
    def __init__(self, watcher: ImportWatcher, name: str, path: str) -> None:
        super().__init__(name, path)
        self._watcher = watcher

    def get_code(self, fullname: str) -> CodeType | None:
        return code_of(self.path) if self._watcher.on_import else super().get_code(fullname)

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._watcher.imported(module)


def code_of(file: str) -> CodeType:
    """Never from cached bytecode, which misses an edit that keeps a file's size and time."""
    # Not `open`, which tests like to patch.
    return _compile(SourceFileLoader("", file).get_data(file), file)


@functools.lru_cache(maxsize=1024)
def _compile(source: bytes, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True)


@functools.cache
def real_path(file: str) -> str:
    return os.path.realpath(file)


def apply(patch: Patch, module: ModuleType) -> Any:
    """Patch another import of the same file. Returns what was replaced, if anything."""
    owner: Any = module
    *steps, name = patch.path
    for step in steps:
        owner = members_of(owner).get(step)
    before = members_of(owner).get(name)
    if type(owner) is dict:
        owner.pop(name, None) if patch.value is DELETED else owner.update({name: patch.value})
    elif before is not patch.value:
        # The new import may have made something else in the owner's place.
        with contextlib.suppress(AttributeError, TypeError):
            delattr(owner, name) if patch.value is DELETED else setattr(owner, name, patch.value)
    return before


def members_of(value: Any) -> dict[Any, Any]:
    """The items of a dict, or the attributes of anything else. It runs none of the object's code."""
    if type(value) is dict:
        return value
    try:
        return dict(vars(value) if issubclass(type(value), type) else object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def _note(module: ModuleType) -> Iterator[_Noted]:
    """The module, and then the classes, objects and dicts that it holds, nearest first."""
    waiting: list[tuple[tuple[Any, ...], Any]] = [((), module)]
    seen = {id(module)}
    for path, owner in waiting:
        members = _patchable(owner, module)
        yield _Noted(path, owner, members)
        for name, value in members.items() if len(path) < _DEEPEST else ():
            if len(waiting) < _MOST_NOTED and id(value) not in seen and _may_be_made_by(module, value):
                seen.add(id(value))
                waiting.append(((*path, name), value))


def _may_be_made_by(module: ModuleType, value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, type):
        return bool(vars(value).get("__module__") == module.__name__)
    if issubclass(kind, ModuleType | FunctionType) or _is_mock(value) or kind.__module__ == "logging":
        return False
    return kind is dict or kind.__dictoffset__ != 0


def _patchable(owner: Any, module: ModuleType) -> dict[Any, Any]:
    """Without what Python, and a library's own objects, keep for themselves."""
    members = members_of(owner)
    if type(owner) is dict:
        return dict(members)
    if owner is module:
        return {name: value for name, value in members.items() if not _is_pythons(name, value, module)}
    is_own = issubclass(type(owner), type) or type(owner).__module__ == module.__name__
    return {name: value for name, value in members.items() if is_own or _is_mock(value) or name[:1] != "_"}


def _is_pythons(name: str, value: Any, module: ModuleType) -> bool:
    return name.startswith("__") or (type(value) is ModuleType and value.__name__ == f"{module.__name__}.{name}")


def _changes(noted: _Noted, module: ModuleType) -> Iterator[Patch]:
    now = _patchable(noted.owner, module)
    for name in noted.members | now:
        if (value := now.get(name, DELETED)) is not noted.members.get(name, DELETED):
            yield Patch((*noted.path, name), value, noted.members.get(name))


def _is_mock(value: Any) -> bool:
    mock = sys.modules.get("unittest.mock")
    inner = vars(value).get("mock") if type(value) is FunctionType else value
    return mock is not None and issubclass(type(inner), mock.NonCallableMock)
