"""Follows the names in a task's function to what they stand for, without importing or running anything.

Only the namespaces of modules and classes are read, so no property and no `__getattr__` is called.
"""

import builtins
import contextlib
import enum
import inspect
import sys
from importlib.machinery import PathFinder
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from coordinator.airflow.dags.call_sites import is_library
from coordinator.readers.python.references import RESULT, Reference

PYTHONS_OWN = ("abc", "builtins", "enum", "typing")
"""The modules whose classes give their subclasses nothing after those are made."""
UNKNOWN: Any = object()
MISSING: Any = object()
"""What an owner that cannot make up attributes does not have."""


class Instance(NamedTuple):
    """An object of which only the class is known."""

    of: type


class Method(NamedTuple):
    """A function that is given its first argument by Python."""

    function: FunctionType


def follow(function: FunctionType, reference: Reference) -> list[Any]:
    """The value after each step of the path. It stops early at `UNKNOWN` or `MISSING`."""
    values = [_start(function, reference)]
    for name in reference.path[1:]:
        if (owner := values[-1]) is UNKNOWN or owner is MISSING:
            break
        values.append(_made_by(owner) if name == RESULT else _attribute(owner, name))
    return values


def decorated_function(value: object) -> FunctionType | None:
    """The user's function, if `value` is what `@task` made of it."""
    kind = type(value)
    is_a_task = _module_name(kind).startswith("airflow.") and hasattr(kind, "expand_kwargs") and callable(value)
    function = getattr(value, "function", None) if is_a_task and hasattr(value, "operator_class") else None
    return function if inspect.isfunction(function) else None


def constructor(cls: type) -> Any:
    """What receives the arguments when a class is called."""
    if member(type(cls), "__call__") is not vars(type)["__call__"]:
        return UNKNOWN
    new = member(cls, "__new__")
    function = new.__func__ if type(new) is staticmethod else member(cls, "__init__") if _is_plain(cls) else None
    return Method(function) if type(function) is FunctionType else UNKNOWN


def member(cls: type, name: str) -> Any:
    for namespace in map(_namespace, _lineage(cls)):
        if name in namespace:
            return namespace[name]
    return MISSING


def names_in(owner: Any) -> list[str]:
    return [name for place in places_of(owner) for name in _namespace(place) if type(name) is str]


def places_of(owner: Any) -> tuple[Any, ...]:
    """The module, or the classes, in which its attributes are looked for."""
    return (owner,) if is_module(owner) else _lineage(owner if is_class(owner) else _class_of(owner))


def files_of(owner: Any) -> list[str]:
    """The source of each of its `places_of` but Python's own. It is empty if one has none."""
    files: list[Any] = []
    for place in places_of(owner):
        name = None if is_module(place) else _module_name(place)
        if name not in PYTHONS_OWN:
            module = place if name is None else sys.modules.get(name)
            files.append(vars(module).get("__file__") if is_module(module) else None)
    return files if all(type(file) is str and file.endswith(".py") for file in files) else []


def is_class(value: Any) -> bool:
    return issubclass(type(value), type)


def is_module(value: Any) -> bool:
    return type(value) is ModuleType


def _start(function: FunctionType, reference: Reference) -> Any:
    name, code = reference.path[0], function.__code__
    if reference.is_imported:
        # Whether a library has been loaded depends on other files, and the answer must not.
        module = sys.modules.get(name)
        return module if is_module(module) and not is_library(vars(module).get("__file__") or "") else UNKNOWN
    if name in code.co_freevars and function.__closure__:
        with contextlib.suppress(ValueError):
            return function.__closure__[code.co_freevars.index(name)].cell_contents
        return UNKNOWN
    return function.__globals__.get(name, UNKNOWN if name in vars(builtins) else MISSING)


def _made_by(callee: Any) -> Any:
    is_ordinary = is_class(callee) and _is_plain(callee) and member(type(callee), "__call__") is vars(type)["__call__"]
    return Instance(callee) if is_ordinary else UNKNOWN


def _attribute(owner: Any, name: str) -> Any:
    if name.startswith("__"):
        return UNKNOWN
    if is_module(owner):
        return _of_module(vars(owner), name)
    if is_class(owner):
        return _of_class(owner, name)
    if function := decorated_function(owner):
        return function if name == "function" else UNKNOWN
    cls = _class_of(owner)
    # One of Python's own values, such as None, may be another kind of value on another machine.
    if type(owner) is Method or _module_name(cls) == "builtins":
        return UNKNOWN
    if member(cls, "__getattribute__") is not vars(object)["__getattribute__"]:
        return UNKNOWN
    found = member(cls, name)
    if type(owner) is not Instance and inspect.getattr_static(owner, name, MISSING) is not found:
        return UNKNOWN
    if found is MISSING:
        return MISSING if member(cls, "__getattr__") is MISSING else UNKNOWN
    return Method(found) if type(found) is FunctionType else _unwrapped(found)


def _of_module(namespace: dict[str, Any], name: str) -> Any:
    if name in namespace:
        return namespace[name]
    if "__getattr__" in namespace or "__file__" not in namespace:
        return UNKNOWN
    # A package gains its modules as they are imported, by anyone. Looking for one makes it an input of the record.
    with contextlib.suppress(KeyError):
        return UNKNOWN if PathFinder.find_spec(name, namespace.get("__path__", [])) else MISSING
    return UNKNOWN


def _of_class(cls: type, name: str) -> Any:
    kind = type(cls)
    if member(kind, name) is not MISSING or member(kind, "__getattribute__") is not vars(type)["__getattribute__"]:
        return UNKNOWN
    found = member(cls, name)
    if found is MISSING:
        makes_up_none = any(member(kind, "__getattr__") is member(k, "__getattr__") for k in (type, enum.EnumType))
        return MISSING if makes_up_none else UNKNOWN
    return found if type(found) is FunctionType else _unwrapped(found)


def _unwrapped(found: Any) -> Any:
    """What a member of a class gives, apart from a plain function."""
    if type(found) in (staticmethod, classmethod) and type(found.__func__) is FunctionType:
        return found.__func__ if type(found) is staticmethod else Method(found.__func__)
    return found if is_class(found) else UNKNOWN


def _is_plain(cls: type) -> bool:
    return member(cls, "__new__") is vars(object)["__new__"]


def _class_of(value: Any) -> type:
    return value.of if type(value) is Instance else type(value)


def _lineage(cls: type) -> tuple[type, ...]:
    lineage: tuple[type, ...] = vars(type)["__mro__"].__get__(cls)
    return lineage


def _module_name(cls: type) -> str:
    with contextlib.suppress(AttributeError):
        if type(name := vars(type)["__module__"].__get__(cls)) is str:
            return name
    return ""


def _namespace(place: Any) -> Any:
    return vars(place) if is_module(place) else vars(type)["__dict__"].__get__(place)
