"""Finds the defaults of a task's function that were meant to be used, and that Airflow replaces from the context."""

from collections.abc import Collection, Iterator
from inspect import Signature
from typing import Any

from coordinator.airflow.dags.task_view import TaskView
from coordinator.model.facts import DATE_KEYS, Body, Mention

_OBJECTS = {"conn", "dag", "dag_run", "inlets", "macros", "outlets", "params", "task", "task_instance", "ti", "var"}
"""Keys that every context has, and whose values are not text."""


def overwritten_defaults(view: TaskView, signature: Signature, body: Body, given: Collection[str]) -> Iterator[Mention]:
    """Not one that may stand in for the context's value in a call by hand, as `ds="2026-01-01"` does."""
    for parameter, varies in body.own_defaults:
        name = parameter.name
        if name in given or (name not in _OBJECTS and name not in DATE_KEYS and name != "run_id"):
            continue
        default = signature.parameters[name].default
        if (varies and not _is_the_same(view, name, default)) or _is_of_another_kind(name, default):
            yield parameter


def _is_the_same(view: TaskView, name: str, default: Any) -> bool:
    """A loop that makes Dags may give the function what it also gives the Dag or the task."""
    if name == "params" and type(default) is dict:
        return default.keys() <= {*view.task.params, *view.task.dag.params}
    return name in ("dag", "inlets", "outlets") and type(default) is not str


def _is_of_another_kind(name: str, default: Any) -> bool:
    if type(default) is not str or not default or "{{" in default:
        return False
    return name in _OBJECTS
