"""Finds what the names that a task's function calls stand for, without importing or running anything."""

import contextlib
import inspect
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from airflow.sdk import BaseOperator

from coordinator.airflow.dags.call_sites import is_library
from coordinator.model.facts import Body, InnerTask, Mention
from coordinator.model.wording import near_miss
from coordinator.readers.python.calls import CallSite, Fate


def inner_tasks(function: types.FunctionType, calls: Iterable[CallSite]) -> Iterator[InnerTask]:
    for call in calls:
        callee = _resolve(function, call)
        if decorated_function(callee):
            yield InnerTask(call.written, is_decorated=True)
        elif call.fate is not Fate.UNKNOWN and _is_operator(callee, call):
            yield InnerTask(call.written, False, call.fate is Fate.EXECUTED, tuple(_templated(callee, call)))


def refused_calls(
    function: types.FunctionType, calls: Iterable[CallSite], body_of: Callable[[types.FunctionType], Body]
) -> Iterator[tuple[Mention, str]]:
    """Only of the project's own plain functions: a decorator may take other arguments than its function shows."""
    for call in calls:
        callee = _resolve(function, call) if call.arguments else None
        if not call.arguments or type(callee) is not types.FunctionType or vars(callee):
            continue
        if is_library(callee.__code__.co_filename):
            continue
        count, names = call.arguments
        try:
            bound = inspect.signature(callee).bind(*range(count), **dict.fromkeys(names))
        except TypeError as error:
            yield call.written, str(error)
            continue
        if spare := sorted(bound.kwargs.keys() - bound.signature.parameters.keys()):
            keys = body_of(callee).reads.names
            spare = [name for name in spare if all(key.name != name for key in keys)]
            for key in (key for key in keys if key.name not in names and not key.is_conditional):
                if slip := near_miss(key.name, spare):
                    yield call.written, f"it reads the keyword '{key.name}', and is given '{slip}'"


def decorated_function(value: object) -> types.FunctionType | None:
    """The user's function, if `value` is what `@task` made of it."""
    kind = type(value)
    is_a_task = kind.__module__.startswith("airflow.") and hasattr(kind, "expand_kwargs") and callable(value)
    function = getattr(value, "function", None) if is_a_task and hasattr(value, "operator_class") else None
    return function if inspect.isfunction(function) else None


def _resolve(function: types.FunctionType, call: CallSite) -> Any:
    """None if it is not known. Only modules and decorated tasks are looked into."""
    first, *rest = call.path
    free = function.__code__.co_freevars
    value: Any = None
    if call.is_imported:
        # Whether a library has been loaded depends on other files, and the answer must not.
        module = sys.modules.get(first)
        value = None if is_library(getattr(module, "__file__", None) or "") else module
    elif first not in free:
        value = function.__globals__.get(first)
    elif function.__closure__:
        with contextlib.suppress(ValueError):
            value = function.__closure__[free.index(first)].cell_contents
    for name in rest:
        if issubclass(type(value), types.ModuleType):
            value = vars(value).get(name)
        else:
            value = decorated_function(value) if name == "function" else None
    return value


def _is_operator(callee: Any, call: CallSite) -> bool:
    """One that the function imports from Airflow goes by its name, since its module may not be loaded."""
    if callee is None:
        return call.is_imported and call.path[0] == "airflow" and call.path[-1].endswith(("Operator", "Sensor"))
    return issubclass(type(callee), type) and issubclass(callee, BaseOperator)


def _templated(operator: Any, call: CallSite) -> Iterator[str]:
    """The templated fields that are given a template, or the name of a template file."""
    for name, text in call.texts.items():
        if name in getattr(operator, "template_fields", ()):
            is_a_file = text.endswith(tuple(operator.template_ext)) and len(text.split()) == 1
            # A shell runs a script whose name it is given.
            if "{{" in text or (is_a_file and not text.endswith((".sh", ".bash"))):
                yield name
