"""One run's import of its Dag's files, in a process that may have imported them before.

A file that makes the Dag or declares its handlers is executed again for each run, and gets the test's patches. Any
other module that the test has imported is shared with it. One that only the run imports is forgotten afterwards.
"""

import contextlib
import enum
import functools
import importlib
import importlib.util
import itertools
import operator
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from coordinator.hosts.in_process import patches
from coordinator.hosts.in_process.patches import ImportWatcher, Patch, members_of, real_path
from coordinator.hosts.swaps import Swap, replacing
from handler_sdk._extension import TypedFunction
from handler_sdk._in_process import HandlerId, Registration, collecting, is_library

_MARKS_OF_A_RECORD = ("__dataclass_fields__", "__attrs_attrs__", "__pydantic_fields__", "__struct_fields__", "_fields")


class RunCode:
    """`root` names the modules, and `folders` are all those that hold the project's."""

    def __init__(self, watcher: ImportWatcher, root: Path, folders: Iterable[str]) -> None:
        self._watcher = watcher
        self._root = root
        self._folders = tuple(f"{folder}/" for folder in folders)
        self._swaps: list[Swap[Any]] = [Swap(lambda: dict(sys.modules), self._put_modules, dict(sys.modules))]
        self._loaded: set[str] = set()
        self._registrations: dict[HandlerId, Registration] = {}
        self._replaced: list[tuple[Any, Any]] = []
        """Functions, each with what the test has put in its place."""
        self._patches: dict[str, list[Patch]] = {}
        self._of_the_test = self._own_modules()
        for patch in watcher.patched_functions():
            self._note_replaced(patch.original, patch.value)

    def enter(self, stack: contextlib.ExitStack) -> None:
        """The run's modules are the process's until `stack` is closed."""
        for swap in (*self._swaps, replacing(self._watcher, "on_import", self._patch)):
            stack.enter_context(swap)

    def load(self, files: Collection[str], imported_by_them: Collection[str], stack: contextlib.ExitStack) -> None:
        """Execute each file unless this run has. Raises whatever one raises."""
        for file in (*(file for file in imported_by_them if real_path(file) in self._of_the_test), *files):
            if real_path(file) in self._loaded:
                continue
            before = self._own_modules()
            with collecting() as declared:
                if modules := before.get(real_path(file)):
                    self._execute_again(modules[0], file, stack)
                else:
                    self._import(file)
            self._registrations |= {registration.id: registration for registration in declared}
            self._loaded |= {real_path(file), *(self._own_modules().keys() - before.keys())}

    def globals_of(self, file: str) -> list[Any]:
        return [value for module in self._own_modules().get(real_path(file), ()) for value in vars(module).values()]

    def handler(self, wanted: HandlerId) -> TypedFunction | None:
        if not (registration := self._registrations.get(wanted)):
            return None
        typed = TypedFunction(registration.function, registration.local_names)
        typed.function = self.as_patched(typed.function)
        return typed

    def as_patched(self, value: Any) -> Any:
        """What to call in place of a function that was handed on before its name was patched. Else the same value."""
        for function, stand_in in self._replaced:
            if value is function:
                return _with_signature_of(function, stand_in)
        return value

    def _execute_again(self, module: ModuleType, file: str, stack: contextlib.ExitStack) -> None:
        """In the same module, so that the functions that the test holds, as a spy does, see the new globals too."""
        self._patches_for(file)
        names = vars(module)
        blank = {
            name: value
            for name, value in names.items()
            if name.startswith("__") or sys.modules.get(f"{module.__name__}.{name}", names) is value
        }
        self._swaps.append(Swap(names.copy, functools.partial(_refill, names), blank))
        stack.enter_context(self._swaps[-1])
        exec(patches.code_of(file), names, _KeepingTypes(names, self._watcher.as_imported(module)))
        self._patch(module)

    def _import(self, file: str) -> None:
        path = Path(file)
        if path.parent.suffix.lower() == ".zip" and path.parent.is_file():
            sys.path.insert(0, str(path.parent))
            importlib.import_module(path.stem)
        elif name := self._name_of(path):
            importlib.import_module(name)
        else:
            name = f"_bundle_file_{importlib.util.source_hash(bytes(path)).hex()}"
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = file
            exec(patches.code_of(file), vars(module))

    def _name_of(self, path: Path) -> str | None:
        """The name under which the file's siblings would import it, unless that is another module's."""
        parts = path.relative_to(self._root).with_suffix("").parts if path.is_relative_to(self._root) else ()
        parts = parts[:-1] if parts[-1:] == ("__init__",) else parts
        for end, part in enumerate(parts, 1):
            if "." in part:
                return None
            try:
                spec = importlib.util.find_spec(".".join(parts[:end]))
            except (ValueError, ImportError):
                return None
            search = list(spec.submodule_search_locations or ()) if spec else []
            if spec and end == len(parts) and spec.origin and real_path(spec.origin) == real_path(str(path)):
                return spec.name
            if str(self._root.joinpath(*parts[:end])) not in search:
                return None
        return None

    def _patches_for(self, file: str) -> list[Patch]:
        """Under whichever names the test has imported it."""
        if (real := real_path(file)) not in self._patches:
            modules = self._of_the_test.get(real, ())
            self._patches[real] = [patch for module in modules for patch in self._watcher.patches_of(module)]
        return self._patches[real]

    def _patch(self, module: ModuleType) -> None:
        for patch in self._patches_for(module.__file__ or ""):
            self._note_replaced(patches.apply(patch, module), patch.value)

    def _note_replaced(self, before: Any, value: Any) -> None:
        # A `@task` holds its function.
        function = before if type(before) is FunctionType else getattr(before, "function", None)
        if type(function) is FunctionType and callable(value) and function is not value:
            self._replaced.append((function, value))

    def _own_modules(self) -> dict[str, list[ModuleType]]:
        """By the real path of their file."""
        found: dict[str, list[ModuleType]] = {}
        for module in list(sys.modules.values()):
            if type(module) is ModuleType and self._is_own_path(file := module.__dict__.get("__file__")):
                found.setdefault(real_path(str(file)), []).append(module)
        return found

    def _is_own_path(self, path: object) -> bool:
        return type(path) is str and _is_in(path, self._folders)

    def _is_own(self, module: object) -> bool:
        """A package that has no `__init__.py` counts. A native module does not, since it cannot be imported twice."""
        members = members_of(module) if module is not None else {}
        if type(file := members.get("__file__")) is str:
            return file.endswith(".py") and self._is_own_path(file)
        return any(self._is_own_path(f"{folder}/") for folder in getattr(members.get("__path__"), "_path", ()))

    def _put_modules(self, wanted: dict[str, ModuleType]) -> None:
        """Libraries stay as they are."""
        present = dict(sys.modules)
        # Twice for each try, over thousands of modules, so not in a loop of Python's.
        for name in itertools.compress(present, map(operator.is_not, present.values(), map(wanted.get, present))):
            if self._is_own(module := present[name]):
                del sys.modules[name]
                parent, _, child = name.rpartition(".")
                if parent in present and vars(present[parent]).get(child) is module:
                    delattr(present[parent], child)
        for name in wanted.keys() - sys.modules.keys():
            sys.modules[name] = wanted[name]
            parent, _, child = name.rpartition(".")
            if parent in wanted:
                vars(wanted[parent]).setdefault(child, wanted[name])


class _KeepingTypes(Mapping[str, Any]):
    """The names of a module that is executed again. Its exceptions, enums and records stay the test's own classes.

    Otherwise `except Refused` would miss a mock's `Refused`, and a handler could not return a mock's `Order`.
    """

    def __init__(self, names: dict[str, Any], earlier: Mapping[str, Any]) -> None:
        self._names = names
        self._earlier = earlier

    def __setitem__(self, name: str, value: Any) -> None:
        old = self._earlier.get(name)
        self._names[name] = old if _is_same_type(old, value, self._names["__name__"]) else value

    def __delitem__(self, name: str) -> None:
        del self._names[name]

    def __getitem__(self, name: str) -> Any:
        return self._names[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _is_same_type(old: Any, new: Any, module: str) -> bool:
    """Not if a default or a constant of it has changed, as one that comes from a variable may."""
    if not all(issubclass(type(each), type) and each.__module__ == module for each in (old, new)):
        return False
    is_data = issubclass(new, BaseException | enum.Enum) or any(hasattr(new, mark) for mark in _MARKS_OF_A_RECORD)
    return is_data and old.__qualname__ == new.__qualname__ and _constants(old) == _constants(new)


def _constants(cls: type) -> dict[str, Any]:
    members = {name: value for name, value in vars(cls).items() if name[:1] != "_"}
    members |= {name: field.default for name, field in getattr(cls, "__pydantic_fields__", {}).items()}
    members |= {name: member.value for name, member in getattr(cls, "_member_map_", {}).items()}
    return {name: value for name, value in members.items() if type(value) in (str, int, float, bool)}


@functools.cache
def _is_in(path: str, folders: tuple[str, ...]) -> bool:
    return path.startswith(folders) and not is_library(path)


def _refill(names: dict[str, Any], wanted: dict[str, Any]) -> None:
    names.update(wanted)
    for name in names.keys() - wanted.keys():
        del names[name]


def _with_signature_of(function: Callable[..., Any], stand_in: Callable[..., Any]) -> Callable[..., Any]:
    """Airflow reads from a function's signature which parts of the context to pass."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return stand_in(*args, **kwargs)

    return call
