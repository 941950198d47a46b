"""Lets a plain Python task that is next to a stub take and return files and tables, as a handler does."""

import functools
from collections.abc import Sequence
from typing import Any

from airflow.sdk import XComArg, get_current_context

from coordinator.airflow.compat import definitions
from coordinator.airflow.compat.releases import release
from coordinator.airflow.compat.stubs import is_stub
from coordinator.airflow.plugin.files import ObjectFiles
from coordinator.airflow.plugin.settings import file_store


def pass_files() -> None:
    """With no store for files, Airflow's operator is left as it is."""
    if store := file_store():
        _wrap_python_operator(store)


@functools.cache
def _wrap_python_operator(store: str) -> None:
    from airflow.providers.standard.operators.python import PythonOperator

    operator: Any = PythonOperator
    airflows_own = operator.execute_callable

    def execute_callable(self: Any) -> Any:
        declared = self.dag.task_dict.get(self.task_id) if self.has_dag() else None
        feeds_stub = declared is not None and _feeds_stub(declared)
        producers = _producers_of(declared) if declared else []
        if not feeds_stub and not any(is_stub(task) or _feeds_stub(task) for task in producers):
            return airflows_own(self)
        from handler_sdk._extension import taking_files

        with ObjectFiles(store, get_current_context()["ti"]) as files:
            self.op_args = [_received(value, files) for value in self.op_args]
            self.op_kwargs = {name: _received(value, files) for name, value in self.op_kwargs.items()}
            self.python_callable = taking_files(self.python_callable)
            result = airflows_own(self)
            return files.send(result) if feeds_stub else result

    operator.execute_callable = execute_callable


def _feeds_stub(task: Any) -> bool:
    after_loop = task.dag.task_dict[loop.gate_task_id].downstream_list if (loop := release.loop_of(task)) else []
    readers = [other for other in after_loop if any(each is task for each in _producers_of(other))]
    return any(map(is_stub, [*task.downstream_list, *readers]))


def _producers_of(task: Any) -> list[Any]:
    """A task that takes results from a loop is downstream only of the loop's gate, so its arguments are read too."""
    if isinstance(task, definitions.MappedOperator):
        arguments = [task.partial_kwargs.get("op_kwargs"), definitions.expansion_of(task)]
    else:
        arguments = [getattr(task, name, None) for name in ("op_args", "op_kwargs")]
    return [*task.upstream_list, *(producer for producer, _ in XComArg.iter_xcom_references(arguments))]


def _received(value: Any, files: ObjectFiles) -> Any:
    """The results of a mapped task are read one by one, and stay so unless the first holds a file."""
    if isinstance(value, Sequence) and type(value).__module__.startswith("airflow."):
        first = next(iter(value), None)
        return value if files.receive(first) is first else files.receive(list(value))
    return files.receive(value)
