"""Airflow's side of a try that runs in a test's own process. Unlike `extension`, it undoes all that it changes."""

import contextlib
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from airflow.sdk import DAG

import coordinator.airflow
from coordinator.airflow.compat import borrowing, definitions
from coordinator.airflow.compat.releases import release
from coordinator.airflow.in_host import adapting, dags, jobs, operators
from coordinator.airflow.in_host.jobs import serving
from coordinator.hosts import airflow_messages
from coordinator.hosts.local.spec import PythonHostSpec
from coordinator.hosts.swaps import replacing
from coordinator.model.dag import Dag
from coordinator.model.wording import listed
from handler_sdk._extension import Channel, Message

__all__ = ["find_dag", "hosting", "run", "serving", "warm_up"]


class NotAsChecked(Exception):
    pass


def warm_up() -> None:
    """Import what Airflow would only as it makes its first Dag, or runs its first task."""
    with borrowing.as_on_a_worker():
        DAG("warm_up", schedule="@daily")
        for module in (*release.imported_by_tasks, "airflow.providers.standard.operators.bash"):
            importlib.import_module(module)


@contextlib.contextmanager
def hosting(channel: Channel, made: list[DAG]) -> Iterator[None]:
    """In this block Airflow asks the coordinator for variables and connections, and each new Dag is added to `made`."""
    finish = getattr(DAG, definitions.DAG_CREATED)

    def note(dag: DAG) -> None:
        finish(dag)
        made.append(dag)

    with (
        replacing(coordinator.airflow, "_is_hosting_a_test", True),
        replacing(DAG, definitions.DAG_CREATED, note),
        borrowing.as_on_a_worker(),
        borrowing.forget_registered_dags(),
        jobs.answering(channel),
    ):
        definitions.load_plugins()
        yield


def find_dag(
    checked: Dag, spec: PythonHostSpec, made: Sequence[DAG], held: Sequence[Any], as_patched: Callable[[Any], Any]
) -> DAG | None:
    """The Dag, ready to run. `held` are its file's globals. None if the host is only to ask a secrets backend."""
    if spec.files:
        dag = _among(checked, made, held)
        dag.fileloc = str(spec.files[0])
    elif not (dag := _from_yaml(checked.dag_id, spec.request)):
        return None
    definitions.apply_policies(dag)
    dag.resolve_template_files()
    for owner in (dag, *dag.tasks):
        _hand_on_patches(owner, as_patched)
    return dag


def run(dag: DAG | None, channel: Channel, job: bytes, on_failure: Callable[[BaseException], None]) -> Message:
    """`on_failure` is given what a task has raised."""
    with (
        replacing(operators, "inspect_failure", on_failure),
        replacing(dags, "described", {dag.dag_id: dag} if dag else {}),
        replacing(jobs, "_prepared", set()),
        replacing(adapting, "_before_stubs", {}),
    ):
        return jobs.run(channel, job)


def _among(checked: Dag, made: Sequence[DAG], held: Sequence[Any]) -> DAG:
    """The run is scheduled by what a child process made of the file, so this one must have made the same."""
    found = [each for each in (*made, *held) if issubclass(type(each), DAG) and each.dag_id == checked.dag_id]
    problem = f"makes no Dag `{checked.dag_id}`"
    if found:
        dag: DAG = found[-1]
        here = {(task.task_id, *sorted(task.upstream_task_ids)) for task in dag.tasks}
        there = {(task_id, *task.upstream) for task_id, task in checked.tasks.items()}
        if here == there:
            return dag
        problem = f"differs from the Dag that was checked at {listed(sorted({each[0] for each in here ^ there}))}"
    remedy = "a patch cannot change a Dag's tasks or edges, but `variables=` and `monkeypatch.setenv` can"
    raise NotAsChecked(f"here the file {problem}; {remedy}")


def _from_yaml(dag_id: str, request: str) -> Any:
    from coordinator.airflow.dags.build import build_dag

    files = dags.read_yaml_files(airflow_messages.decode_request(request.encode()))
    return next((build_dag(dag) for file in files for dag in file.dags if dag.dag_id == dag_id), None)


def _hand_on_patches(owner: Any, as_patched: Callable[[Any], Any]) -> None:
    """An operator is given its function and its callbacks as the file is executed, before their names are patched."""
    is_mapped = isinstance(owner, definitions.MappedOperator)
    for fields in (vars(owner), owner.partial_kwargs) if is_mapped else (vars(owner),):
        for name, value in list(fields.items()):
            if type(value) is list and name.endswith("_callback"):
                fields[name] = list(map(as_patched, value))
            elif callable(value):
                fields[name] = as_patched(value)
    if is_mapped and hasattr(owner, "python_callable"):
        object.__setattr__(owner, "python_callable", as_patched(owner.python_callable))
