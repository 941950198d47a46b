"""Finds what makes Airflow refuse a Dag: a cycle, or an id that another has."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, Related
from coordinator.model.wording import clipped


def find_cycle(dag: Dag) -> Diagnostic | None:
    try:
        TopologicalSorter({task_id: task.upstream for task_id, task in dag.tasks.items()}).prepare()
    except CycleError as error:
        loop: list[str] = error.args[1]
        message = f"tasks depend on each other in a cycle: {clipped(' -> '.join(loop), 1000)}"
        return Diagnostic(Code.DEPENDENCY_CYCLE, message, dag.tasks[loop[0]].location, None, dag.dag_id, loop[0])
    return None


def find_duplicates(dags: Iterable[Dag]) -> Iterator[Diagnostic]:
    firsts: dict[str, Dag] = {}
    for dag in dags:
        if (first := firsts.setdefault(dag.dag_id, dag)) is not dag:
            message = f"two Dags have the id `{dag.dag_id}`: {first.location} and {dag.location}"
            yield Diagnostic(
                Code.DUPLICATE_DAG,
                message,
                dag.location,
                "rename one",
                dag.dag_id,
                related=(Related("first", first.location),),
            )
