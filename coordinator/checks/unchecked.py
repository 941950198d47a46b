"""Says which tasks the checks passed over, wholly or in part, and why."""

from collections.abc import Collection, Iterator

import msgspec

from coordinator.model.dag import Dag, Kind, Task
from coordinator.model.diagnostics import Location


class Unchecked(msgspec.Struct, frozen=True):
    dag_id: str
    task_id: str
    location: Location
    reason: str


def unchecked_tasks(dag: Dag, bound: Collection[str]) -> Iterator[Unchecked]:
    """`bound` are the ids of the stubs that have a handler."""
    for task_id, task in dag.tasks.items():
        if reason := "; ".join(_reasons(dag, task, task_id in bound)):
            yield Unchecked(dag.dag_id, task_id, task.location, reason)


def _reasons(dag: Dag, task: Task, is_bound: bool) -> Iterator[str]:
    if task.kind is Kind.STUB and not is_bound:
        yield "it was checked against no handler"
    elif task.kind is Kind.OPERATOR:
        preview, facts = dag.facts.preview.tasks.get(task.task_id), dag.facts.of(task.task_id)
        if not preview:
            yield "its operator could not be looked at"
        elif preview.unchecked:
            yield preview.unchecked
        if facts.has_opaque_callable:
            yield "its `python_callable` is not a plain function, so its code was not read"
        elif facts.function and facts.function.is_wrapped:
            yield "another decorator wraps its function, and may change its arguments, its context and its result"
