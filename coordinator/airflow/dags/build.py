"""Builds an Airflow Dag from a YAML one, as Airflow 3.4's importer would, on any supported release."""

import contextlib
import functools
import graphlib
import inspect
import linecache
import pkgutil
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from typing import Any

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator, XComArg, task
from dateutil.relativedelta import relativedelta

from coordinator.airflow.compat.releases import release
from coordinator.model.dag import ClassCall, Constant, Dag, Kind, Output, Task, Template
from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.wording import did_you_mean
from coordinator.readers.yaml_dags.durations import duration_parts
from handler_sdk._extension import summarise


def build_dag(neutral: Dag, on_error: Callable[[DiagnosticError, str], None] | None = None) -> DAG:
    """Raises `DiagnosticError`. With `on_error`, a bad task is passed to it with its id, and replaced by an empty one.

    `neutral` must have been read without errors.
    """
    options = dict(neutral.options)
    if call := neutral.timetable:
        with _blaming(call.location, f"the timetable `{call.classpath}`"):
            timetable = _import(call)
            options["schedule"] = timetable(**_typed(call.arguments, timetable))
    with _blaming(neutral.location, f"the Dag `{neutral.dag_id}`"):
        order = list(graphlib.TopologicalSorter({i: t.upstream for i, t in neutral.tasks.items()}).static_order())
        dag = DAG(neutral.dag_id, **options)
    dag.fileloc = neutral.location.file
    for declared in map(neutral.tasks.__getitem__, order):
        try:
            location = declared.call.location if declared.call else declared.location
            with _blaming(location, f"the task `{declared.task_id}`"):
                _add(declared, dag)
        except DiagnosticError as error:
            if on_error is None:
                raise
            on_error(error, declared.task_id)
            if declared.task_id not in dag.task_dict:
                EmptyOperator(task_id=declared.task_id, dag=dag)
        dag.task_dict[declared.task_id].set_upstream([dag.task_dict[task_id] for task_id in declared.upstream])
    return dag


def _add(declared: Task, dag: DAG) -> None:
    common = {"task_id": declared.task_id, "dag": dag, **declared.options}
    if declared.call:
        _add_operator(declared.call, common, dag)
    elif declared.kind is Kind.STUB:
        if not hasattr(task, "stub"):
            message, hint = "the installed Airflow has no stubs", "upgrade apache-airflow-providers-standard"
            raise DiagnosticError(Code.UNSUPPORTED_AIRFLOW, message, declared.location, hint)
        sources = {name: argument.source for name, argument in declared.arguments.items()}
        arguments = {n: s.value if isinstance(s, Constant) else _lower(s, dag) for n, s in sources.items()}
        task.stub(**common)(_stub_function(tuple(arguments)))(**arguments)
    else:
        EmptyOperator(**common)


def _add_operator(call: ClassCall, common: dict[str, Any], dag: DAG) -> None:
    operator = _import(call)
    if not (isinstance(operator, type) and issubclass(operator, BaseOperator)):
        raise DiagnosticError(Code.INVALID_OPERATOR, f"`{call.classpath}` is not an operator", call.location)
    _check_names(call, operator)
    # Only a marker asks for rendering: plain text in a templated field stays as it is written.
    rendered = {name for name, value in call.arguments.items() if _needs_rendering(value)}
    arguments = _typed({name: value for name, value in call.arguments.items() if name not in call.marked}, operator)
    arguments |= {name: _lower(call.arguments[name], dag, is_rendered=name in rendered) for name in call.marked}
    built = operator(**common, **arguments)
    built.template_fields = [name for name in built.template_fields if name in rendered or name not in arguments]
    built.template_ext = ()


def _import(call: ClassCall) -> Any:
    try:
        return pkgutil.resolve_name(call.classpath)
    except AttributeError:
        module, _, name = call.classpath.rpartition(".")
        with contextlib.suppress(AttributeError):
            hint = did_you_mean(name, dir(pkgutil.resolve_name(module)))
            raise DiagnosticError(Code.INVALID_OPERATOR, f"`{module}` has no `{name}`", call.location, hint) from None
        # Importing the module by its whole name gives the real cause.
        return getattr(__import__(module, fromlist=[name]), name)


def _check_names(call: ClassCall, operator: type[BaseOperator]) -> None:
    known = {name for cls in operator.__mro__[:-1] for name in inspect.signature(cls.__init__).parameters}  # type: ignore[misc]
    for name, location in call.argument_locations.items():
        if name not in known and (hint := did_you_mean(name, known - call.arguments.keys() - {"self", "kwargs"})):
            raise DiagnosticError(Code.INVALID_OPERATOR, f"`{operator.__name__}` has no `{name}`", location, hint)
        if name in call.marked and name not in operator.template_fields:
            message = f"`{name}` of `{operator.__name__}` is not a templated field, so it cannot hold a marker"
            raise DiagnosticError(Code.INVALID_OPERATOR, message, location)


def _needs_rendering(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_needs_rendering, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Output | Template)


def _lower(value: Any, dag: DAG, *, is_rendered: bool = False) -> Any:
    match value:
        case Output(task_id, key):
            return XComArg(dag.task_dict[task_id], key=key)
        case Template(text):
            return text
        case dict():
            return {key: _lower(item, dag, is_rendered=is_rendered) for key, item in value.items()}
        case list():
            return [_lower(item, dag, is_rendered=is_rendered) for item in value]
    value = str(value) if isinstance(value, str) else value
    return release.literal(value) if is_rendered else value


def _typed(arguments: dict[str, Any], target: Callable[..., Any]) -> dict[str, Any]:
    """Dates and durations are written as text, and read by the annotation of their parameter."""
    annotations = {name: str(p.annotation) for name, p in inspect.signature(target).parameters.items()}
    typed = dict(arguments)
    for name in arguments.keys() & annotations.keys():
        with contextlib.suppress(ValueError, OverflowError):
            kinds = {dotted.rpartition(".")[2] for dotted in re.findall(r"[\w.]+", annotations[name])}
            typed[name] = _temporal(arguments[name], kinds)
    return typed


def _temporal(value: Any, kinds: set[str]) -> Any:
    if kinds & {"datetime", "DateTime"} and isinstance(value, str | date):
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time.min)
        return pendulum.instance(moment) if "DateTime" in kinds else moment
    if kinds & {"date", "Date"} and isinstance(value, str | date):
        day = date.fromisoformat(value) if isinstance(value, str) else value
        return pendulum.instance(day) if "Date" in kinds else day
    if isinstance(value, str) and (parts := duration_parts(value)) is not None:
        fixed: dict[str, Any] = {} if parts.keys() & {"years", "months"} else {"timedelta": timedelta}
        for kind, build in (fixed | {"relativedelta": relativedelta, "Duration": pendulum.Duration}).items():
            if kind in kinds:
                return build(**parts)
    return value


@functools.cache
def _stub_function(names: tuple[str, ...]) -> Callable[..., None]:
    """`@task.stub` reads its function's source, so the source must be findable. The names are identifiers."""
    assert all(name.isidentifier() for name in names)
    source, file = f"def stub({', '.join(names)}): ...\n", f"<stub {' '.join(names)}>"
    linecache.cache[file] = len(source), None, [source], file
    scope: dict[str, Any] = {}
    exec(compile(source, file, "exec"), scope)
    function: Callable[..., None] = scope["stub"]
    return function


@contextlib.contextmanager
def _blaming(location: Location, what: str) -> Iterator[None]:
    try:
        yield
    except DiagnosticError:
        raise
    except (Exception, SystemExit) as error:
        raise DiagnosticError(Code.INVALID_OPERATOR, f"{what} cannot be built: {summarise(error)}", location) from None
