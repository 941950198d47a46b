"""Finds the operators that a task's function builds, and the `@task` functions that it calls."""

from collections.abc import Iterator
from typing import Any

from airflow.sdk import BaseOperator

from coordinator.airflow.dags.lookups import UNKNOWN, decorated_function, is_class
from coordinator.model.facts import InnerTask
from coordinator.readers.python.references import Fate, Reference


def inner_task(reference: Reference, callee: Any) -> InnerTask | None:
    if not reference.call:
        return None
    if decorated_function(callee):
        return None if reference.is_apart else InnerTask(reference.written(), is_decorated=True)
    if not _is_operator(callee, reference) or reference.is_apart or (fate := reference.fate) is Fate.UNKNOWN:
        return None
    return InnerTask(reference.written(), False, fate is Fate.EXECUTED, tuple(_templated(callee, reference)))


def _is_operator(callee: Any, call: Reference) -> bool:
    """One that the function imports from Airflow goes by its name, since its module may not be loaded."""
    if callee is UNKNOWN:
        return call.is_imported and call.path[0] == "airflow" and call.path[-1].endswith(("Operator", "Sensor"))
    return is_class(callee) and issubclass(callee, BaseOperator)


def _templated(operator: Any, call: Reference) -> Iterator[str]:
    """The templated fields that are given a template, or the name of a template file."""
    for name, text in call.texts.items():
        if name in getattr(operator, "template_fields", ()):
            is_a_file = text.endswith(tuple(operator.template_ext)) and len(text.split()) == 1
            # A shell runs a script whose name it is given.
            if "{{" in text or (is_a_file and not text.endswith((".sh", ".bash"))):
                yield name
