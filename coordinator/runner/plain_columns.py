"""Holds a plain task to the columns that it annotates, on its edges to and from handlers.

Between two plain tasks nothing is refused, since Airflow would run them. There a mismatch only explains a failure.
"""

import contextlib
from collections.abc import Collection, Iterator

from coordinator.hosts.file_transfer import FileStore, FileTransfer
from coordinator.hosts.table_columns import declares_columns, require_columns
from coordinator.model.contract import Signature
from coordinator.model.dag import Dag, Kind, Output, Task
from coordinator.model.run import InstanceKey
from coordinator.runner.arguments import Inputs
from coordinator.runner.scheduling.states import CannotExpand


def promised_to_stubs(dag: Dag, task: Task) -> Signature | None:
    """A plain task's signature, if its result has columns and a stub takes that result."""
    if task.kind is not Kind.OPERATOR or not task.declared or not declares_columns(task.declared.returns):
        return None
    stubs = [other for other in dag.tasks.values() if other.kind is Kind.STUB]
    sources = [argument.source for stub in stubs for argument in stub.arguments.values()]
    sources += (axis.source for stub in stubs for axis in stub.axes)
    return task.declared if Output(task.task_id) in sources else None


def argument_faults(
    dag: Dag, instance: InstanceKey, inputs: Inputs, files: FileStore, given: Collection[str], from_kind: Kind
) -> Iterator[str]:
    """Why the tables that a plain task gets from tasks of one kind do not fit it. `given` arguments come from none."""
    task = dag.tasks[instance.task_id]
    if task.kind is not Kind.OPERATOR or not task.declared:
        return
    if not any(dag.tasks[other].kind is from_kind for other in task.upstream if other in dag.tasks):
        return
    for name, parameter in task.declared.parameters.items():
        if name in given or not declares_columns(parameter.schema):
            continue
        # Airflow resolves the arguments, and says so if one cannot be had.
        argument, text = None, b""
        with contextlib.suppress(CannotExpand, ValueError, OSError):
            argument = inputs.argument(task, name, instance)
            text = FileTransfer(files).to_host(argument.text) if argument else b""
        producer = dag.tasks.get(argument.producer or "") if argument else None
        if producer and producer.kind is from_kind:
            try:
                require_columns(text, parameter.schema, task.declared.name, with_frames=True)
            except ValueError as error:
                yield f"the argument `{name}` {error}\n`{name}` comes from the task `{producer.task_id}`"
