"""Gathers the facts about a plain task's function, and about the calls that Airflow makes only in the run."""

import dataclasses
import datetime
import decimal
import functools
import inspect
import pathlib
import types
import typing
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import starmap
from typing import Any

from msgspec.structs import replace

from coordinator.airflow.compat import definitions, inspection
from coordinator.airflow.compat.releases import release
from coordinator.airflow.dags.call_sites import is_library
from coordinator.airflow.dags.defaults import overwritten_defaults
from coordinator.airflow.dags.failures import Failures
from coordinator.airflow.dags.inner_tasks import inner_task
from coordinator.airflow.dags.lookups import follow
from coordinator.airflow.dags.task_view import RETURN_THE_FUNCTIONS_RESULT, TaskView
from coordinator.model.facts import Body, Call, Function, Missing, Returned, Uses
from coordinator.model.schema import ANY
from coordinator.readers.python.source import PythonSources

_NOT_IN_JSON = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, uuid.UUID, pathlib.PurePath)
_MARKS_OF_A_RECORD = ("__pydantic_fields__", "__attrs_attrs__", "__struct_fields__", "_fields")
_MOST_CALLS = 100
_UNKNOWN_BODY = Body(returns=(Returned(ANY),), may_push_more=True)

sources = PythonSources()
"""A host is replaced when a file changes, so what it has read stays true."""
_signature = functools.cache(inspect.signature)


def function_of(view: TaskView) -> Function | None:
    function = view.option("python_callable")
    if not inspect.isfunction(function):
        return None
    own = inspect.unwrap(function)
    body = _body(own) if inspect.isfunction(own) else _UNKNOWN_BODY
    if _has_other_code(view) or own is not function:
        body = replace(body, may_push_more=True)
    calls = list(_arguments(view))
    positional = max((count or 0 for count, _, _ in calls), default=0)
    given = [*list(_signature(function).parameters)[:positional], *(name for _, names, _ in calls for name in names)]
    is_known = all(count is not None and has_all for count, _, has_all in calls)
    is_in_a_venv = view.is_a("_BasePythonVirtualenvOperator")
    is_copied = is_in_a_venv and view.is_standard
    runs_here = not is_in_a_venv and (view.is_standard or view.is_a("PythonOperator", "PythonSensor"))
    uses = _uses(own, view.task.dag.fileloc, runs_here, is_copied) if inspect.isfunction(own) else Uses()
    gets_the_context = runs_here and is_known and own is function and view.is_standard
    overwritten = overwritten_defaults(view, _signature(function), body, given) if gets_the_context else ()
    return Function(
        body,
        tuple(dict.fromkeys(given)),
        may_be_given_more=not is_known or not view.is_standard or bool(inspection.pre_execute_hook(view.task)),
        is_wrapped=own is not function,
        gives_the_result=own is function and view.task.operator_name in RETURN_THE_FUNCTIONS_RESULT,
        classes=_classes(function),
        uses=uses,
        is_copied=is_copied,
        overwritten_defaults=tuple(overwritten),
    )


def does_something(code: types.CodeType) -> bool:
    """Whether a function returns a value, or calls anything."""
    body = sources.body(code.co_filename, code.co_firstlineno)
    return bool(code.co_names or (body and any(returned.type != "null" for returned in body.returns)))


def calls_of(view: TaskView) -> Iterator[Call]:
    if view.is_mapped and not view.is_decorated:
        yield from _constructor_calls(view)
    function = view.option("python_callable")
    # Python's own rules have been applied to a decorated task that is not mapped.
    is_checked = view.is_decorated and not view.is_mapped
    if is_checked or not view.is_standard or not inspect.isfunction(function) or hasattr(function, "__wrapped__"):
        return
    parameters = list(_signature(function).parameters.values())
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    takes_any_positional = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    filled = {*inspection.KNOWN_CONTEXT_KEYS, *(inspection.default_args(view.task) if view.is_decorated else ())}
    if release.loop_of(view.task):
        filled.add("loop")
    for count, names, has_all in _arguments(view):
        if count is None:
            continue
        rest = [*positional[count:], *(p for p in parameters if p.kind is p.KEYWORD_ONLY)]
        yield Call(
            function.__name__,
            parameters=tuple(p.name for p in rest),
            required=tuple(p.name for p in rest if p.default is p.empty and p.name not in filled),
            keywords=tuple(map(view.region_of("op_kwargs").quoted, names)),
            has_all_keywords=has_all and not inspection.pre_execute_hook(view.task),
            takes_any_keyword=any(p.kind is p.VAR_KEYWORD for p in parameters),
            drops_unknown_keywords=not view.is_decorated,
            surplus_positionals=0 if takes_any_positional else max(count - len(positional), 0),
        )


def _constructor_calls(view: TaskView) -> Iterator[Call]:
    outermost = _signature(view.operator.__init__).parameters.values()  # type: ignore[misc]
    given = {"self", "task_id", *inspection.constructor_arguments(view.task), *inspection.default_args(view.task)}
    named = (p for p in outermost if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    required = tuple(p.name for p in named if p.default is p.empty and p.name not in given)
    for names in dict.fromkeys(None if row is None else tuple(row) for row in _rows(view)):
        yield Call(
            view.operator.__name__,
            inspection.parameters_of(view.operator),
            required,
            keywords=tuple(map(view.region.quoted, names or ())),
            has_all_keywords=names is not None,
            # A constructor of the user's may take names out of its `**kwargs`.
            takes_any_keyword=not view.operator.__module__.startswith("airflow."),
            drops_unknown_keywords=False,
        )


def _rows(view: TaskView) -> Iterable[Mapping[str, Any] | None]:
    """What mapping adds to each instance's arguments, or None where a task's result decides the names."""
    expansion = definitions.expansion_of(view.task) if view.is_mapped else {}
    return [expansion] if isinstance(expansion, Mapping) else view.expansions()


def _arguments(view: TaskView) -> Iterator[tuple[int | None, tuple[str, ...], bool]]:
    """Each way that the function is called: how many go by position, which by name, and whether those are all."""
    args, kwargs = view.option("op_args") or (), view.option("op_kwargs") or {}
    if view.is_decorated:
        found = [(args, {**kwargs, **(row or {})}, row is not None) for row in _rows(view)]
    else:
        found = [(a, k, True) for a in _values(view, "op_args", args) for k in _values(view, "op_kwargs", kwargs)]
    ways = (
        (
            len(args) if isinstance(args, list | tuple) else None,
            tuple(map(str, kwargs)) if isinstance(kwargs, Mapping) else (),
            has_all and isinstance(kwargs, Mapping),
        )
        for args, kwargs, has_all in found
    )
    yield from dict.fromkeys(ways)


def _values(view: TaskView, name: str, fixed: Any) -> list[Any]:
    """Each value that an argument of a classic operator takes. None stands for one that cannot be seen."""
    mapped = [row and row[name] for row in view.expansions() if row is None or name in row]
    return mapped[:_MOST_CALLS] or [fixed]


def _has_other_code(view: TaskView) -> bool:
    """True if code other than the function runs as part of the task, and so may push."""
    hooks = ("pre_execute", "post_execute", "on_execute_callback", "on_success_callback")
    arguments = inspection.constructor_arguments(view.task)
    return not view.is_standard or view.is_a("PythonSensor") or any(map(arguments.get, hooks))


@functools.cache
def _body(function: types.FunctionType) -> Body:
    code = function.__code__
    if is_library(code.co_filename):
        return _UNKNOWN_BODY
    body = sources.body(code.co_filename, code.co_firstlineno, is_lambda=code.co_name == "<lambda>") or _UNKNOWN_BODY
    return replace(body, may_push_more=True) if _may_call_a_pusher(function) else body


@functools.cache
def _uses(function: types.FunctionType, dag_file: str, runs_here: bool, is_copied: bool) -> Uses:
    """Kept for one Dag file, since the modules that are loaded, and the record that notes a lookup, are that file's."""
    code = function.__code__
    if is_library(code.co_filename):
        return Uses()
    references = sources.references(code.co_filename, code.co_firstlineno, is_lambda=code.co_name == "<lambda>")
    followed = [(reference, follow(function, reference)) for reference in references]
    inner = tuple(filter(None, (inner_task(reference, values[-1]) for reference, values in followed)))
    failures = Failures(function, references, sources)
    if not runs_here:
        return Uses(inner, _first_of_each(map(failures.name_left_behind, references)) if is_copied else ())
    return Uses(
        inner,
        _first_of_each(starmap(failures.undefined_name, followed)),
        _first_of_each(starmap(failures.missing_attribute, followed)),
        tuple(filter(None, starmap(failures.refused_call, followed))),
    )


def _first_of_each(found: Iterable[Missing | None]) -> tuple[Missing, ...]:
    first: dict[tuple[str, str], Missing] = {}
    for missing in sorted(filter(None, found), key=lambda each: each.written.location.line or 0):
        first.setdefault((missing.owner, missing.written.name), missing)
    return tuple(first.values())


def _may_call_a_pusher(function: types.FunctionType) -> bool:
    """Other code of the user's can push without being given the instance, if it asks for the context."""
    used = [*map(function.__globals__.get, function.__code__.co_names), *inspect.getclosurevars(function)[0].values()]
    for value in used:
        if inspect.isfunction(value) or inspect.isclass(value) or inspect.ismodule(value):
            file = getattr(getattr(value, "__code__", None), "co_filename", None)
            file = file or getattr(inspect.getmodule(value), "__file__", None)
            text = sources.text(file) if file and not is_library(file) else ""
            if "get_current_context" in text and "xcom_push" in text:
                return True
    return False


@functools.cache
def _classes(function: Callable[..., Any]) -> dict[str, str]:
    found = {}
    for name, parameter in _signature(function).parameters.items():
        holder = types.SimpleNamespace(__annotations__={name: parameter.annotation})
        try:
            annotation = typing.get_type_hints(holder, inspect.unwrap(function).__globals__, {})[name]
        except Exception:  # It is the user's expression, and may name what only a type checker imports.
            continue
        if needed := _needed_class(annotation):
            found[name] = needed
    return found


def _needed_class(annotation: Any) -> str | None:
    """A class that a value must be or hold to fit the annotation, and that plain JSON never gives."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        needed = [_needed_class(part) for part in parts if part is not type(None)]
        return needed[0] if all(needed) else None
    if isinstance(origin, type) and issubclass(origin, Iterable):
        return next(filter(None, map(_needed_class, parts)), None)
    if not isinstance(annotation, type):
        return None
    is_record = dataclasses.is_dataclass(annotation) or any(hasattr(annotation, mark) for mark in _MARKS_OF_A_RECORD)
    return annotation.__name__ if is_record or issubclass(annotation, _NOT_IN_JSON) else None
