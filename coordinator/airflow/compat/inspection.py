"""The names of Airflow's that are not public and that only the gathering of facts needs."""

import functools
import inspect
import json
from collections.abc import Iterator, Mapping
from importlib.resources import files
from types import CodeType, FrameType
from typing import Any

from airflow.sdk import DAG, Asset, AssetAlias, AssetAll, AssetAny, BaseOperator
from airflow.sdk.api.datamodels._generated import DagRun
from airflow.sdk.bases.decorator import DecoratedOperator
from airflow.sdk.definitions.asset import AssetRef
from airflow.sdk.definitions.mappedoperator import MappedOperator

from coordinator.airflow.compat.releases import release

__all__ = ["KNOWN_CONTEXT_KEYS", "AssetRef", "DecoratedOperator"]

KNOWN_CONTEXT_KEYS: set[str] = release.context_keys
OWNERS_OF_MEMBERS = ("macros", "var", "dag_run", "ti", "task_instance")
"""The keys of `context_members()`, which is too slow to call for every Dag."""
_DAG_FACTORY = "dag.<locals>.wrapper.<locals>.factory"
_RENDER_AS_USUAL = ("airflow.providers.cncf.kubernetes.operators.pod",)
"""Modules whose operators override one of the methods below only to convert a field first."""
_RENDERING_METHODS = frozenset(
    {"render_template", "render_template_fields", "_do_render_template_fields", "get_template_env", "from_string"}
)


def operator_class(task: Any) -> type:
    kind: type = task.operator_class if isinstance(task, MappedOperator) else type(task)
    return kind


def constructor_arguments(task: Any) -> Mapping[str, Any]:
    """What the task's class was called with. For a mapped task, what `.partial()` was."""
    arguments: Mapping[str, Any] = (
        task.partial_kwargs if isinstance(task, MappedOperator) else task._BaseOperator__init_kwargs
    )
    return arguments


def default_args(task: Any) -> dict[str, Any]:
    """Those of its Dag and of its groups."""
    found, group = dict(task.dag.default_args), task.task_group
    while group is not None:
        found |= group.default_args or {}
        group = group.parent_group
    return found


def pre_execute_hook(task: Any) -> Any:
    return constructor_arguments(task).get("pre_execute") or getattr(task, "_pre_execute_hook", None)


def is_sensor(task: Any) -> bool:
    return bool(getattr(operator_class(task), "_is_sensor", False))


def plain_params(params: Any) -> dict[str, Any]:
    """Their defaults, without the validation that reading them in the usual way brings."""
    found = {name: params.get_param(name) if hasattr(params, "get_param") else params[name] for name in params or ()}
    return {name: getattr(param, "value", param) for name, param in found.items()}


@functools.cache
def parameters_of(operator: type) -> tuple[str, ...]:
    """What the constructors of an operator's class and of its bases take by name."""
    signatures = (inspect.signature(vars(base)["__init__"]) for base in operator.__mro__ if "__init__" in vars(base))
    parameters = (parameter for signature in signatures for parameter in signature.parameters.values())
    by_name = (p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) and p.name != "self")
    return tuple(dict.fromkeys(by_name))


def own_classes(operator: type) -> Iterator[type]:
    """The operator's class and its bases, apart from those that every operator has."""
    return (base for base in operator.__mro__ if base not in BaseOperator.__mro__)


@functools.cache
def overrides_rendering(operator: type) -> bool:
    """True if the class may render with other names or other syntax than its Dag's."""
    classes = (base for base in own_classes(operator) if base.__module__ not in _RENDER_AS_USUAL)
    return any(_RENDERING_METHODS & vars(base).keys() for base in classes)


@functools.cache
def renders_by_hand(operator: type) -> bool:
    """True if a method of the class renders something itself, so that any field may be a template."""
    methods = (method for base in own_classes(operator) for method in vars(base).values() if inspect.isfunction(method))
    return overrides_rendering(operator) or any(_renders(inspect.unwrap(method).__code__) for method in methods)


def _renders(code: CodeType) -> bool:
    if {*_RENDERING_METHODS, "render"}.intersection(code.co_names):
        return True
    return any(_renders(inner) for inner in code.co_consts if isinstance(inner, CodeType))


def nested_templates(value: Any) -> list[Any]:
    """The parts of an object that are rendered when a templated field holds it."""
    if value is None or isinstance(value, int | float):
        return []
    if type(value).__name__ == "V1EnvVar":
        return [value.value]
    names = inspect.getattr_static(value, "template_fields", ())
    return [getattr(value, name, None) for name in names] if isinstance(names, list | tuple) else []


@functools.cache
def context_members() -> dict[str, tuple[str, ...]]:
    """The attributes of those values of the context that have a fixed set."""
    from airflow.sdk.execution_time import macros
    from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

    release.plugins.integrate_macros_plugins()
    instance = [*dir(RuntimeTaskInstance), *RuntimeTaskInstance.model_fields]
    members = {
        "macros": dir(macros),
        "var": ["json", "value", *dir(dict)],
        "dag_run": [*dir(DagRun), *DagRun.model_fields],
        "ti": instance,
        "task_instance": instance,
    }
    return {owner: tuple(name for name in names if not name.startswith("_")) for owner, names in members.items()}


def dag_function(value: object) -> Any:
    """The user's function, if `value` is what `@dag` made of it."""
    if inspect.isfunction(value) and value.__code__.co_qualname == _DAG_FACTORY:
        return inspect.unwrap(value)
    return None


def dag_function_called(frame: FrameType) -> Any:
    """The user's function, if `frame` is a call of what `@dag` made of it."""
    return inspect.unwrap(frame.f_locals["f"]) if frame.f_code.co_qualname == _DAG_FACTORY else None


def asset_condition(dag: DAG) -> Any:
    """What its schedule waits for, in the SDK's classes. From 3.2, `airflow.timetables` keeps the scheduler's."""

    def converted(value: Any) -> Any:
        match type(value).__name__:
            case "SerializedAssetAll" | "SerializedAssetAny" as name:
                return (AssetAll if name.endswith("All") else AssetAny)(*map(converted, value.objects))
            case "SerializedAsset":
                return Asset(name=value.name, uri=value.uri, group=value.group, extra=value.extra)
            case "SerializedAssetAlias":
                return AssetAlias(value.name)
            case "SerializedAssetNameRef":
                return Asset.ref(name=value.name)
            case "SerializedAssetUriRef":
                return Asset.ref(uri=value.uri)
        return value

    return converted(getattr(dag.timetable, "asset_condition", None))


def awaited_assets(dag: DAG) -> Iterator[Any]:
    pending = [asset_condition(dag)]
    while pending:
        condition = pending.pop()
        pending += getattr(condition, "objects", ())
        yield condition


@functools.cache
def stored_types(kind: str) -> dict[str, str]:
    """The JSON type that Airflow stores each simple attribute of a "dag" or a "task_group" as."""
    schema = json.loads(files("airflow.serialization").joinpath("schema.json").read_bytes())
    properties = schema["definitions"][kind]["properties"]
    return {name: rule["type"] for name, rule in properties.items() if isinstance(rule.get("type"), str)}


def serialize(dag: DAG) -> None:
    """Raises what the Dag processor would report as an import error."""
    release.dag_serializer.to_dict(dag)
