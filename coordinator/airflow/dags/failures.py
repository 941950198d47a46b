"""Finds the names, attributes and calls in a task's function that cannot work.

Each is first looked up in what the import made. Only if that fails is the source of the modules read, to see whether it
could be otherwise on another machine, or by the time that the task runs.
"""

import builtins
import dis
import functools
import inspect
from collections.abc import Sequence
from types import CodeType, FunctionType
from typing import Any

from coordinator.airflow.dags.call_sites import is_library
from coordinator.airflow.dags.lookups import (
    MISSING,
    PYTHONS_OWN,
    Method,
    constructor,
    files_of,
    is_class,
    is_module,
    names_in,
    places_of,
)
from coordinator.model.facts import Mention, Missing
from coordinator.model.wording import near_miss
from coordinator.readers.python.references import RESULT, Reference
from coordinator.readers.python.source import PythonSources

_IN_A_VIRTUALENVS_SCRIPT = {"os", "sys", "types", "pickle", "dill", "cloudpickle", "virtualenv_string_args"}


class Failures:
    """Judges the references of one function, each with the values that `follow` gave for it."""

    def __init__(self, function: FunctionType, references: Sequence[Reference], sources: PythonSources) -> None:
        self._function = function
        self._references = references
        self._sources = sources
        self._file = function.__code__.co_filename

    def undefined_name(self, reference: Reference, values: list[Any]) -> Missing | None:
        name = reference.path[0]
        if values[0] is not MISSING or not self._is_always_outer(reference):
            return None
        module = self._sources.bindings(self._file)
        if name in module.names or name in module.attributes or module.may_set_any_name or module.may_import_more:
            return None
        if reference.may_be_for_elsewhere or self._is_tried(reference.path[:1]):
            return None
        known = [*self._function.__globals__, *self._function.__code__.co_varnames]
        return Missing(reference.written(0), similar=_similar(name, known))

    def name_left_behind(self, reference: Reference) -> Missing | None:
        """For a function that is copied into a script of its own, without its module."""
        name = reference.path[0]
        is_there = name in _IN_A_VIRTUALENVS_SCRIPT or name in vars(builtins) or name == self._function.__name__
        return None if is_there or not self._is_always_outer(reference) else Missing(reference.written(0))

    def missing_attribute(self, reference: Reference, values: list[Any]) -> Missing | None:
        step = len(values) - 1
        if values[-1] is not MISSING or not step or RESULT in reference.path[step:]:
            return None
        owner, name = values[-2], reference.path[step]
        # An object gains its data as it is used, and so does a class that a library manages, such as a table's.
        is_settled = is_module(owner) or (is_class(owner) and type(owner).__module__ in PYTHONS_OWN)
        if not is_settled and not (reference.call and len(values) == len(reference.path)):
            return None
        if not files_of(owner) or self._is_tried(reference.path[: step + 1]) or not self._is_certain(reference, values):
            return None
        if any(self._may_give(file, owner, name) for file in files_of(owner)):
            return None
        return Missing(reference.written(step), _described(owner), _similar(name, names_in(owner)))

    def refused_call(self, reference: Reference, values: list[Any]) -> tuple[Mention, str] | None:
        callee = constructor(values[-1]) if is_class(values[-1]) else values[-1]
        function = callee.function if type(callee) is Method else callee
        if type(function) is not FunctionType or not (arguments := reference.arguments):
            return None
        count, names = arguments
        problem = _refusal(function, count + (type(callee) is Method), names) or self._misspelling(function, names)
        return (reference.written(), problem) if problem and self._is_certain(reference, values) else None

    def _misspelling(self, function: FunctionType, names: tuple[str, ...]) -> str | None:
        """Of a keyword that one of the project's functions reads from its `**kwargs`."""
        code = function.__code__
        if not names or not code.co_flags & inspect.CO_VARKEYWORDS or vars(function) or is_library(code.co_filename):
            return None
        body = self._sources.body(code.co_filename, code.co_firstlineno, is_lambda=code.co_name == "<lambda>")
        keys = body.reads.names if body else ()
        spare = sorted({*names} - _signature(function).parameters.keys() - {key.name for key in keys})
        for key in (key for key in keys if key.name not in names and not key.is_conditional):
            if slip := near_miss(key.name, spare):
                return f"it reads the keyword '{key.name}', and is given '{slip}'"
        return None

    def _may_give(self, file: str, owner: Any, name: str) -> bool:
        """Whether the source of a module or a class may give it an attribute that it does not have now."""
        source = self._sources.bindings(file)
        if not is_module(owner):
            return name in source.members or source.may_set_any_attribute
        # A library imports `*` under a condition to choose between native code and its own, with the same names.
        return name in source.names or source.may_set_any_name or (source.may_import_more and not is_library(file))

    def _is_tried(self, path: tuple[str, ...]) -> bool:
        """Whether the function catches an error from it elsewhere, and so may come here only if it works."""
        return any(each.path[: len(path)] == path and each.is_excused for each in self._references)

    def _is_always_outer(self, reference: Reference) -> bool:
        """Whether its first name is really looked for outside the function, which one in an annotation may not be."""
        name, code = reference.path[0], self._function.__code__
        if reference.is_imported or name.startswith("__") or RESULT in reference.path or reference.is_excused:
            return False
        return name in code.co_freevars or name in _globals_read(code)

    def _is_certain(self, reference: Reference, values: list[Any]) -> bool:
        """Whether the path will lead the same way when the task runs, wherever that is."""
        own = self._sources.bindings(self._file)
        if reference.is_excused or (not reference.is_imported and reference.path[0] in own.unsettled):
            return False
        for owner, name, value in zip(values, reference.path[1:], values[1:], strict=False):
            sources = list(map(self._sources.bindings, files_of(owner)))
            if any(name in source.attributes or name in source.quoted for source in (own, *sources)):
                return False
            if is_module(owner) and any(name in source.unsettled for source in sources):
                return False
            # Another file may be what imported this part of a library, and the answer must not depend on that.
            is_a_part = is_module(owner) and is_module(value) and value.__name__ == f"{owner.__name__}.{name}"
            if is_a_part and value.__name__ not in own.imported and any(map(is_library, files_of(owner))):
                return False
        is_for_another_release = reference.may_be_for_elsewhere or reference.is_a_fallback
        return not (is_for_another_release and any(map(_is_of_a_library, values)))


def _similar(name: str, known: list[str]) -> tuple[str, ...]:
    match = near_miss(name, (each for each in known if not each.startswith("__")))
    return (match,) if match else ()


def _is_of_a_library(value: Any) -> bool:
    """Another machine may have another release of it."""
    function = value.function if type(value) is Method else value
    if type(function) is FunctionType:
        return is_library(function.__code__.co_filename)
    return any(map(is_library, files_of(value)))


def _described(owner: Any) -> str:
    place = places_of(owner)[0]
    return f"the module `{place.__name__}`" if is_module(owner) else f"the class `{place.__name__}`"


@functools.cache
def _globals_read(code: CodeType) -> frozenset[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return frozenset(own.union(*(_globals_read(inner) for inner in code.co_consts if type(inner) is CodeType)))


@functools.cache
def _signature(function: FunctionType) -> inspect.Signature:
    """That of its code, whatever a decorator says that it is."""
    defaults = (None,) * len(function.__defaults__ or ())
    bare = FunctionType(function.__code__, {}, None, defaults, function.__closure__)
    bare.__kwdefaults__ = dict.fromkeys(function.__kwdefaults__ or ())
    return inspect.signature(bare)


@functools.cache
def _refusal(function: FunctionType, count: int, names: tuple[str, ...]) -> str | None:
    signature, code = _signature(function), function.__code__
    if code.co_flags & inspect.CO_VARKEYWORDS:
        # These go to `**kwargs`, which `bind` does not know in every release of Python.
        names = tuple(name for name in names if name not in code.co_varnames[: code.co_posonlyargcount])
    try:
        signature.bind(*range(count), **dict.fromkeys(names))
    except TypeError as error:
        return str(error)
    return None
