"""Finds tasks that wait for each other."""

from graphlib import CycleError, TopologicalSorter

from coordinator.diagnostics import Code, Diagnostic, clipped
from coordinator.graph import Dag


def find_cycle(dag: Dag) -> Diagnostic | None:
    try:
        TopologicalSorter({task_id: task.upstream for task_id, task in dag.tasks.items()}).prepare()
    except CycleError as error:
        loop: list[str] = error.args[1]
        message = f"tasks depend on each other in a cycle: {clipped(' -> '.join(loop), 1000)}"
        return Diagnostic(Code.DEPENDENCY_CYCLE, message, dag.tasks[loop[0]].location, None, dag.dag_id, loop[0])
    return None
