"""Describes a task from its rendering, as plain data."""

import functools
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from airflow.sdk import BaseOperator

from coordinator.airflow.compat import definitions, inspection, rendering
from coordinator.airflow.dags.task_view import TaskView
from coordinator.airflow.preview.renderer import Rendering
from coordinator.airflow.preview.stand_ins import StandIn
from coordinator.airflow.preview.values import LONGEST_STORED, code_of, plain
from coordinator.model.masking import MASK
from coordinator.model.preview import FOR_PEOPLE, GROUP_EXPANSION, TaskPreview, Template

RETURNED = "returned_commands"
"""The field under which the literal results of a `@task.bash` function are rendered."""
_ELSEWHERE = {"task_id", "dag", "task_group", "default_args", "params", "start_date", "end_date", "python_callable"}
_CALL = ("op_args", "op_kwargs", "kwargs_to_upstream")
_BY_NAME = {"sql": "sql", RETURNED: "bash"}
_LANGUAGES = {"mysql": "sql", "postgresql": "sql", "tsql": "sql", "hql": "sql", "py": "python"}


def preview_of_task(view: TaskView, rendered: Rendering) -> TaskPreview:
    task, fields = view.task, fields_of(view, rendered, LONGEST_STORED)
    function = view.option("python_callable")
    given = inspection.constructor_arguments(task)
    ignored = {*_ELSEWHERE, *_CALL, *task.template_fields, *_base_parameters()}
    defaults = _defaults(view.operator)
    own = {name: value for name, value in given.items() if name not in ignored and not name.startswith("_")}
    arguments = {name: plain(value, name) for name, value in own.items() if not _is_same(value, defaults.get(name))}
    if function and not code_of(function):
        arguments["python_callable"] = plain(function)
    if group := task.get_closest_mapped_task_group():
        arguments[GROUP_EXPANSION] = plain(definitions.expansion_of(group))
    return TaskPreview(
        task.operator_name,
        fields,
        {name: _templates(found, fields.get(name)) for name, found in rendered.templates.items()},
        languages_of(view, fields),
        arguments,
        _options(view, given),
        "/".join(filter(None, (function and code_of(function), code_of(view.operator)))),
    )


def fields_of(view: TaskView, rendered: Rendering, longest: int | None) -> dict[str, Any]:
    """A function's arguments go by their names, however they were passed."""
    fields = {name: value for name, value in rendered.fields.items() if not _is_empty(value)}
    if inspect.isfunction(function := view.option("python_callable")):
        code = inspect.unwrap(function).__code__
        names = code.co_varnames[: code.co_argcount]
        if isinstance(args := fields.get("op_args"), list | tuple) and len(args) <= len(names):
            fields = dict(zip(names, fields.pop("op_args"), strict=False)) | fields
        if type(fields.get("op_kwargs")) is dict:
            fields |= fields.pop("op_kwargs")
    return {str(name): plain(value, str(name), longest) for name, value in fields.items()}


def languages_of(view: TaskView, fields: Iterable[str]) -> dict[str, str]:
    renderers = getattr(view.task, "template_fields_renderers", None) or {}
    found = {name: renderers.get(name) or _BY_NAME.get(name) for name in fields}
    return {name: _LANGUAGES.get(kind, kind) for name, kind in found.items() if isinstance(kind, str)}


def row_of_stand_ins(task: Any) -> dict[str, Any]:
    """For any one instance of a mapped task."""
    expansion = definitions.expansion_of(task)
    rows = [expansion] if isinstance(expansion, Mapping) else expansion if isinstance(expansion, list | tuple) else []
    names = (name for row in rows if isinstance(row, Mapping) for name in row)
    return {name: StandIn(f"each {name}") for name in names}


def expansion_to_render(view: TaskView) -> Any:
    """What the task is mapped over. Airflow renders only the part that goes into templated fields."""
    expansion = definitions.expansion_of(view.task)

    def kept(row: Any) -> Any:
        if view.is_decorated or not isinstance(row, Mapping):
            return row
        return {n: v if n in view.task.template_fields else definitions.LiteralValue(v) for n, v in row.items()}

    return list(map(kept, expansion)) if isinstance(expansion, list | tuple) else kept(expansion)


def default_of(option: str) -> Any:
    return plain(rendering.base_options().get(option))


def _options(view: TaskView, given: Mapping[str, Any]) -> dict[str, Any]:
    """As they are now, since a policy or a later line may have set them."""
    task, dag = view.task, view.task.dag
    present = given if view.is_mapped else vars(task)
    options = {
        name: plain(present[name], name)
        for name, default in _base_attributes().items()
        if name in present and present[name] is not default and not _is_same(present[name], default)
    }
    options = {name: value for name, value in options.items() if value != default_of(name) and not _is_empty(value)}
    options |= {name: [one] for name, one in options.items() if name.endswith("_callback") and type(one) is not list}
    options |= {name: plain(hook) for name in ("pre_execute", "post_execute") if (hook := given.get(name))}
    if task.params:
        inherited = inspection.plain_params(dag.params)
        own = inspection.plain_params(task.params).items()
        if params := {n: value for n, value in own if n not in inherited or not _is_same(value, inherited[n])}:
            options["params"] = plain(params)
    for name in ("start_date", "end_date"):
        date = getattr(task, name)
        if date and date != (getattr(dag, name) or dag.default_args.get(name)):
            options[name] = plain(date)
    return options


def _templates(found: list[Template], rendered: Any) -> tuple[Template, ...]:
    """What a secret was made from is not kept either."""
    values = rendered.values() if isinstance(rendered, dict) else [rendered]
    if MASK in values:
        return ()
    return tuple(Template(plain(each.source), each.file, each.elsewhen) for each in found)


@functools.cache
def _base_parameters() -> frozenset[str]:
    return frozenset(inspection.parameters_of(BaseOperator))


@functools.cache
def _base_attributes() -> dict[str, Any]:
    names = (_base_parameters() - _ELSEWHERE - FOR_PEOPLE) | {"is_setup", "is_teardown"}
    return {name: value for name, value in rendering.base_options().items() if name in names}


@functools.cache
def _defaults(operator: type) -> dict[str, Any]:
    constructors = (vars(base)["__init__"] for base in reversed(operator.__mro__) if "__init__" in vars(base))
    parameters = (each for function in constructors for each in inspect.signature(function).parameters.values())
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _is_same(value: Any, other: Any) -> bool:
    """Only simple values are compared, since `==` may do anything for others."""
    simple = isinstance(value, str | int | float) or type(value).__name__ == "timedelta"
    return value is other or (simple and value == other) or (_is_empty(value) and _is_empty(other))


def _is_empty(value: Any) -> bool:
    is_text_or_collection = type(value) in (str, list, tuple, dict, set)
    return value is None or isinstance(value, type(definitions.NOTSET)) or (is_text_or_collection and not value)
