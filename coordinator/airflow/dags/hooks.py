"""Gathers what the user's callbacks, and the `execute` of the user's own operators, take from their context."""

import functools
import inspect
from collections.abc import Iterator
from typing import Any

from airflow.sdk import DAG

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags.call_sites import is_library
from coordinator.airflow.dags.functions import sources
from coordinator.model.facts import Mention, Reads

_CALLBACKS = [f"on_{event}_callback" for event in ("execute", "failure", "retry", "skipped", "success")]


@functools.cache
def reads_of_operator(operator: type) -> Reads | None:
    reads = _reads(getattr(operator, "poke", None)) or _reads(getattr(operator, "execute", None))
    return reads if reads != Reads() else None


def keys_read_by_callbacks(dag: DAG) -> tuple[Mention, ...]:
    """Those of the Dag and of its tasks, which mostly share them."""
    by_id = {id(callback): callback for callback in _callbacks(dag)}
    return tuple(dict.fromkeys(key for each in by_id.values() if (reads := _reads(each)) for key in reads.names))


def _callbacks(dag: DAG) -> Iterator[Any]:
    own = {name: getattr(dag, name, None) for name in _CALLBACKS}
    for settings in (own, dag.default_args, *map(inspection.constructor_arguments, dag.tasks)):
        for given in filter(None, map(settings.get, _CALLBACKS)):
            yield from given if isinstance(given, list | tuple) else [given]


def _reads(function: Any) -> Reads | None:
    code = getattr(inspect.unwrap(function), "__code__", None) if inspect.isfunction(function) else None
    if not code or is_library(code.co_filename):
        return None
    body = sources.body(code.co_filename, code.co_firstlineno, is_lambda=code.co_name == "<lambda>", is_hook=True)
    return body.reads if body else None
