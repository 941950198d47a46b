"""The names of Airflow's that are not public and through which a preview takes part in rendering."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jinja2
from airflow.sdk import DAG, BaseOperator
from airflow.sdk.definitions._internal.abstractoperator import AbstractOperator
from airflow.sdk.execution_time import context, macros

from coordinator.airflow.compat.definitions import replacing
from coordinator.airflow.compat.inspection import own_classes

__all__ = ["macros"]

render_value = AbstractOperator.render_template
"""Airflow's own: it takes the operator, a value, the context, the environment and the ids of what it has seen."""
render_fields = AbstractOperator._do_render_template_fields
"""Airflow's own: it takes the operator, an object, the names of that object's fields, and then the same."""
_STEPS = ("render_template", "render_template_fields", "_do_render_template_fields", "get_template_env")
_NESTED_STEP = "_render_nested_template_fields"


@contextlib.contextmanager
def intercepting(
    on_value: Callable[..., Any],
    on_fields: Callable[..., None],
    on_environment: Callable[[jinja2.Environment], jinja2.Environment],
) -> Iterator[None]:
    """In this block, operators call the first two in place of `render_value` and `render_fields`."""

    def adapted(method: Callable[..., jinja2.Environment]) -> Callable[..., jinja2.Environment]:
        return lambda *args, **kwargs: on_environment(method(*args, **kwargs))

    with (
        replacing(AbstractOperator, "render_template", on_value),
        replacing(AbstractOperator, "_do_render_template_fields", on_fields),
        replacing(AbstractOperator, "get_template_env", adapted(AbstractOperator.get_template_env)),
        replacing(DAG, "get_template_env", adapted(DAG.get_template_env)),
    ):
        yield


@contextlib.contextmanager
def looking_up_with(variable: Callable[..., Any], connection: Callable[..., Any]) -> Iterator[None]:
    """In this block, every way of reading a variable or a connection calls these, and so reaches no backend."""
    with replacing(context, "_get_variable", variable), replacing(context, "_get_connection", connection):
        yield


@functools.cache
def has_own_rendering(operator: type) -> bool:
    """True if the class takes a part in rendering that may change the task or act."""
    return any(
        not vars(base).keys().isdisjoint((*_STEPS, "prepare_template"))
        or (_NESTED_STEP in vars(base) and not base.__module__.startswith("airflow."))
        for base in own_classes(operator)
    )


@functools.cache
def renders_other_objects(operator: type) -> bool:
    """True if it renders parts of objects that have no `template_fields`, as a Kubernetes pod does."""
    return any(_NESTED_STEP in vars(base) for base in own_classes(operator))


def prepares_templates(operator: type) -> bool:
    return any("prepare_template" in vars(base) for base in own_classes(operator))


def instance_of(operator: type, attributes: Mapping[str, Any]) -> Any:
    """An operator that is made without its constructor, and that its Dag does not know."""
    instance: Any = object.__new__(operator)
    vars(instance).update(attributes, _lock_for_execution=True)
    return instance


def instance_of_mapped(task: Any, arguments: Mapping[str, Any]) -> Any:
    own = {"task_id": task.task_id, "_dag": task.dag, "template_ext": task.template_ext}
    return instance_of(task.operator_class, {**arguments, **own})


def name_of_param(param: Any) -> str:
    """Of what a `@dag` function is given for one of its parameters."""
    return str(param._name)


def name_of_item(argument: Any) -> str:
    """Of what a mapped task group is given for one of its parameters."""
    return str(argument._key)


@functools.cache
def base_options() -> dict[str, Any]:
    """The attributes of a task that is given no arguments."""
    return dict(vars(BaseOperator(task_id="defaults", dag=DAG("defaults"))))


def timetable_part(timetable: Any, name: str) -> Any:
    """Where the scheduler's timetables have `_name`, those of the SDK have `name`."""
    return getattr(timetable, name, None) or getattr(timetable, f"_{name}", None)
