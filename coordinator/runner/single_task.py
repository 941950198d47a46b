"""Runs one handler on its own. It goes through the same code as a try of a run, but leaves nothing in the history."""

import json
import tempfile
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coordinator.checks.arguments import check_arguments, stub_defaults
from coordinator.checks.assignability import TypeComparer
from coordinator.hosts.interrupts import result_of
from coordinator.model.contract import HandlerId
from coordinator.model.dag import Argument, Constant, Dag, Kind, Task
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.model.masking import redact
from coordinator.model.run import Run, TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.runner.arguments import Inputs
from coordinator.runner.results import TaskResult, task_result
from coordinator.runner.run_context import RunContext, RunSetting
from coordinator.runner.scheduling.states import CannotExpand
from coordinator.runner.store.run_record import Outputs, RunRecord
from coordinator.runner.store.runs import RunStore
from coordinator.runner.task_try import RetryBudget, TaskTry
from coordinator.workspace.checked import CheckedDag, CheckedProject


@dataclass(frozen=True)
class HandlerCall:
    """A handler, with its Dag. If no Dag has a stub for it yet, one is made up."""

    checked: CheckedDag
    task: Task

    @classmethod
    def find(cls, project: CheckedProject, dag_id: str, task_id: str) -> "HandlerCall":
        checked = project.dags.get(dag_id)
        if checked and task_id in checked.handlers:
            return cls(checked, checked.dag.tasks[task_id])
        exact = [handler for handler in project.handlers if handler.id == HandlerId(dag_id, task_id)]
        found = exact or [handler for handler in project.handlers if handler.id == HandlerId(None, task_id)]
        if not found:
            raise _not_found(project, dag_id, task_id)
        handler, *others = found
        if others:
            message = f"{handler.id} has two handlers: {handler.location} and {others[0].location}"
            raise DiagnosticError(Code.DUPLICATE_HANDLER, message, others[0].location, "remove one")
        dag = checked.dag if checked else Dag(dag_id, handler.location, {})
        bundle = next(bundle for bundle in project.bundles if bundle.name == handler.bundle)
        made_up = CheckedDag(dag, bundle, {task_id: handler}, {task_id: project.host_of(handler)})
        return cls(made_up, Task(task_id, Kind.STUB, handler.location))

    def literals(self) -> dict[str, Any]:
        """The arguments that are written in the Dag."""
        sources = {name: argument.source for name, argument in self.task.arguments.items()}
        return {name: source.value for name, source in sources.items() if isinstance(source, Constant)}

    def recall(self, earlier: RunRecord, instance: TaskInstance, limits: Limits) -> dict[str, Any]:
        """The arguments that an instance had. Literals that hold secrets were not stored, and come from the Dag."""
        if not instance.try_number:
            message = f"`{instance.label}` did not start in the run `{earlier.run.run_id}`, so it had no inputs"
            raise DiagnosticError(Code.USAGE, message, hint="give them with --args instead")
        inputs = _inputs(self.checked.dag, earlier, limits)
        try:
            # A try that was killed left no record, but its producers' results are still there.
            arguments = (
                inputs.recall(instance.inputs, self.task, instance.map_index)
                if instance.inputs
                else inputs.arguments(self.task, instance.map_index)
            )
        except CannotExpand as error:
            raise DiagnosticError(Code.USAGE, f"the inputs of `{instance.label}` are not known: {error}") from None
        literals = self.literals()
        secret = {name: value for name, value in redact(literals).items() if value != literals[name]}
        return {name: literals[name] for name in secret} | {n: json.loads(given.text) for n, given in arguments.items()}

    def given(self, arguments: dict[str, Any]) -> "HandlerCall":
        """The same task with these arguments and no others, and without its mapping and its callbacks."""
        handler = self.checked.handlers[self.task.task_id]
        defaults = {name: json.loads(text) for name, text in stub_defaults(self.task, handler).items()}
        at = handler.location
        bound = {name: Argument(Constant(value), at, at) for name, value in (defaults | arguments).items()}
        task_id, timeout = self.task.task_id, self.task.execution_timeout
        task = Task(task_id, Kind.STUB, at, (), bound, params=self.task.params, execution_timeout=timeout)
        dag = replace(self.checked.dag, tasks=self.checked.dag.tasks | {task_id: task})
        alone = CheckedDag(dag, self.checked.bundle, {task_id: handler}, {task_id: self.checked.hosts[task_id]})
        return HandlerCall(alone, task)

    def check(self) -> list[Diagnostic]:
        alone = replace(self.checked.dag, tasks={self.task.task_id: self.task})
        return list(check_arguments(alone, self.checked.handlers, TypeComparer()))

    def run(self, setting: RunSetting, run: Run, map_index: int, earlier: RunRecord | None) -> TaskResult:
        """What it pushes goes to a throwaway store, from which it can pull the XComs of `earlier`."""
        with tempfile.TemporaryDirectory(prefix="coordinator-") as folder, RunStore(Path(folder)) as store:
            record = store.create(replace(run))
            inputs = _inputs(self.checked.dag, self._with_others(record, earlier), setting.limits)
            context = RunContext(setting, record, inputs, lambda task_id: 0, earlier.variables() if earlier else {})
            instance = TaskInstance(self.task.task_id, map_index, try_number=1)
            task_try = TaskTry(context, instance, RetryBudget(retries=0))

            def interrupt() -> None:
                task_try.stop("the call was interrupted")

            # In a thread, because cancelling takes a lock that the try may hold when a signal comes.
            with (
                setting.observer.running(None, self.checked.dag, setting.masker, interrupt),
                ThreadPoolExecutor(1) as thread,
            ):
                try:
                    result = result_of(thread.submit(task_try.run))
                finally:
                    interrupt()
            xcoms: Mapping[str, bytes] = record.xcoms_of(instance.task_id, map_index) | result.xcoms
        instance.state, instance.error, instance.traceback = result.state, result.error, result.traceback
        return task_result(instance, lambda: xcoms)

    def _with_others(self, record: RunRecord, earlier: RunRecord | None) -> RunRecord:
        if earlier:
            for other in earlier.instances():
                if other.task_id != self.task.task_id:
                    record.save([other], [Outputs(other, earlier.xcoms_of(other.task_id, other.map_index))])
        return record


def _inputs(dag: Dag, record: RunRecord, limits: Limits) -> Inputs:
    counts = Counter(instance.task_id for instance in record.instances() if instance.map_index >= 0)
    return Inputs(dag, record, limits, counts.__getitem__)


def _not_found(project: CheckedProject, dag_id: str, task_id: str) -> DiagnosticError:
    ids = [handler.id for handler in project.handlers]
    known = sorted({each.name for each in ids if each.dag_id in (dag_id, None)})
    checked = project.dags.get(dag_id)
    if not known and not checked:
        hint = did_you_mean(dag_id, {*project.dags, *(each.dag_id for each in ids if each.dag_id)})
        return DiagnosticError(Code.UNKNOWN_DAG, f"no Dag or handler has the Dag id `{dag_id}`", hint=hint)
    hint = did_you_mean(task_id, known) or (f"its handlers are {listed(known)}" if known else None)
    if checked and (task := checked.dag.tasks.get(task_id)) and task.kind is not Kind.STUB:
        hint = "that task is not a stub"
    return DiagnosticError(Code.UNKNOWN_TASK, f"Dag `{dag_id}` has no handler for `{task_id}`", hint=hint)
