"""Runs one task on its own. It goes through the same code as a try of a run, but leaves nothing in the history."""

import contextlib
import json
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from coordinator.checks.arguments import check_arguments, stub_defaults
from coordinator.checks.assignability import TypeComparer
from coordinator.hosts.interrupts import result_of
from coordinator.model.binding import HandlerLookup, ids_serving
from coordinator.model.dag import Argument, Constant, Dag, Derived, Kind, Output, Task
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.masking import SensitiveNames
from coordinator.model.run import InstanceKey, TaskInstance
from coordinator.model.run_rules import RunRules
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.home import make_home
from coordinator.runner.arguments import Inputs
from coordinator.runner.command import Command
from coordinator.runner.plan import RunPlan
from coordinator.runner.results import Refusal, ShownTry, TaskResult, task_result, with_local_paths
from coordinator.runner.run_context import RunContext
from coordinator.runner.scheduling.states import CannotExpand
from coordinator.runner.store.files import CALLS
from coordinator.runner.store.run_record import Outputs, RunRecord
from coordinator.runner.store.runs import RunStore
from coordinator.runner.task_try import RetryBudget, TaskTry
from coordinator.runner.try_services import run_dag_job
from coordinator.workspace.checked import CheckedDag, CheckedProject
from coordinator.workspace.workspace import Workspace


class TaskCall(msgspec.Struct, frozen=True):
    """A task, with its Dag. If no Dag has a stub for a handler yet, one is made up."""

    checked: CheckedDag
    task: Task
    replaced: dict[str, Any] = msgspec.field(default_factory=dict)
    """The arguments or fields that an operator gets in place of the Dag's."""

    @classmethod
    def find(cls, workspace: Workspace, dag_id: str, task_id: str) -> "TaskCall":
        project = workspace.load(dag_id)
        checked = project.dags.get(dag_id)
        task = checked.dag.tasks.get(task_id) if checked else None
        if checked and task and task.kind is Kind.OPERATOR:
            if not checked.is_loaded:
                raise Refusal(checked.errors, dag_id, None, len(checked.errors))
            return cls(checked.with_stubs(()), task)
        if not checked or task_id not in checked.handlers:
            project = workspace.load()
        try:
            return cls._find_handler(project, dag_id, task_id)
        except DiagnosticError as error:
            suspects = [d for d in project.load_diagnostics if d.is_error and d.dag_id in (None, dag_id)]
            raise Refusal([*suspects, error.diagnostic], dag_id) from None

    @classmethod
    def _find_handler(cls, project: CheckedProject, dag_id: str, task_id: str) -> "TaskCall":
        checked = project.dags.get(dag_id)
        if checked and task_id in checked.handlers:
            return cls(checked.with_stubs([task_id]), checked.dag.tasks[task_id])
        match = HandlerLookup(project.handlers, project.load_diagnostics).match(ids_serving(dag_id, task_id, task_id))
        if match.errors or (match.handler and match.doubts):
            raise Refusal(list(match.errors or match.doubts), dag_id)
        if (handler := match.handler) is None:
            raise _not_found(project, dag_id, task_id)
        dag = checked.dag if checked else Dag(dag_id, handler.location, {})
        bundle = next(bundle for bundle in project.bundles if bundle.name == handler.bundle)
        made_up = CheckedDag(dag, bundle, {task_id: handler}, {task_id: project.host_of(handler)})
        return cls(made_up, Task(task_id, Kind.STUB, handler.location))

    def given(
        self, arguments: dict[str, Any] | None, earlier: RunRecord | None, instance: TaskInstance, command: Command
    ) -> "TaskCall":
        """The same task, ready to run with these arguments. With `earlier`, they override single ones of that run."""
        if self.task.kind is Kind.OPERATOR:
            return msgspec.structs.replace(self, replaced=arguments or {})
        if earlier:
            arguments = self._recall(earlier, instance, command) | (arguments or {})
        return self._alone(self._literals() if arguments is None else arguments)

    def _literals(self) -> dict[str, Any]:
        """The arguments that are written in the Dag."""
        sources = {name: argument.source for name, argument in self.task.arguments.items()}
        return {name: source.value for name, source in sources.items() if isinstance(source, Constant)}

    def _recall(self, earlier: RunRecord, instance: TaskInstance, command: Command) -> dict[str, Any]:
        """The arguments that an instance had. Literals that hold secrets were not stored, and come from the Dag."""
        if not instance.try_number:
            message = f"`{instance.label}` did not start in the run `{earlier.run.run_id}`, so it had no inputs"
            raise DiagnosticError(Code.USAGE, message, hint="give them with --args instead")
        inputs = Inputs(self.checked.dag, earlier, command.config.limits, lambda stored: stored, earlier.instances())
        try:
            # A try that was killed left no record, but its producers' results are still there.
            arguments = (
                inputs.recall(instance.inputs, self.task, instance.key)
                if instance.inputs
                else inputs.arguments(self.task, instance.key)
            )
        except CannotExpand as error:
            raise DiagnosticError(Code.USAGE, f"the inputs of `{instance.label}` are not known: {error}") from None
        literals = self._literals()
        secret = [name for name, value in command.masker.names.redact(literals).items() if value != literals[name]]
        return {name: literals[name] for name in secret} | {n: json.loads(given.text) for n, given in arguments.items()}

    def _alone(self, arguments: dict[str, Any]) -> "TaskCall":
        """The same task with these arguments and no others, and without its mapping and its callbacks."""
        handler = self.checked.handlers[self.task.task_id]
        defaults = {name: json.loads(text) for name, text in stub_defaults(self.task, handler).items()}
        at = handler.location
        bound = {name: Argument(Constant(value), at, at) for name, value in (defaults | arguments).items()}
        task_id, timeout = self.task.task_id, self.task.execution_timeout
        task = Task(
            task_id, Kind.STUB, at, (), bound, params=self.task.params, execution_timeout=timeout, loop=self.task.loop
        )
        dag = msgspec.structs.replace(
            self.checked.dag, tasks=self.checked.dag.tasks | {task_id: task}, run_rules=RunRules()
        )
        alone = CheckedDag(dag, self.checked.bundle, {task_id: handler}, {task_id: self.checked.hosts[task_id]})
        return TaskCall(alone, task)

    def check(self, has_earlier_run: bool, names: SensitiveNames) -> list[Diagnostic]:
        if self.task.kind is Kind.OPERATOR:
            return [] if has_earlier_run else list(self._missing_results())
        alone = msgspec.structs.replace(self.checked.dag, tasks={self.task.task_id: self.task})
        return list(check_arguments(alone, self.checked.handlers, TypeComparer(), names))

    def _missing_results(self) -> Iterator[Diagnostic]:
        """Airflow would pass None in place of the result of a task that has not run."""
        dag, task = self.checked.dag, self.task
        sources = {name: argument.source for name, argument in task.arguments.items()}
        sources |= {axis.name: axis.source for axis in task.axes if axis.name}
        for name, source in sources.items():
            if isinstance(source, Output | Derived) and name not in self.replaced:
                message = f"`{task.task_id}` needs `{name}`, which is another task's result"
                yield Diagnostic(Code.MISSING_ARGUMENT, message, task.location, None, dag.dag_id, task.task_id)

    def run(self, command: Command, plan: RunPlan, key: InstanceKey, earlier: RunRecord | None) -> TaskResult:
        """What it pushes goes to a throwaway store, from which it can pull the XComs of `earlier`."""
        home, observer = command.config.home, command.observer
        map_index = max(key.map_index, 0) if self.task.is_mapped else key.map_index
        iteration = max(key.iteration, 1) if self.task.loop else 0
        with (
            tempfile.TemporaryDirectory(prefix="coordinator-") as folder,
            RunStore(Path(folder), is_scratch=True) as store,
        ):
            record = self._with_others(store.create(replace(plan.run, parent=None)), earlier, iteration)
            context = RunContext(
                command, plan, record, observer, run_dag_job, expanded=earlier.instances() if earlier else ()
            )
            if earlier:
                context.recall(earlier)
                context.history.note_sources(earlier.run.asset_events)
                context.warn_if_faked(earlier.run)
            instance = TaskInstance(key.task_id, map_index, try_number=1, started=time.time(), iteration=iteration)
            task_try = TaskTry(context, instance, RetryBudget(retries=0), self.replaced)

            def interrupt() -> None:
                task_try.stop("the call was interrupted")

            # In a thread, because cancelling takes a lock that the try may hold when a signal comes.
            with (
                observer.running(None, self.checked.dag, command.masker, interrupt),
                ThreadPoolExecutor(1) as thread,
            ):
                try:
                    result = result_of(thread.submit(task_try.run))
                finally:
                    interrupt()
            stored = record.xcoms_of(instance.key) | dict(result.outputs.xcoms if result.outputs else {})
        xcoms = {name: with_local_paths(text, home) for name, text in stored.items()}
        if (home / CALLS).exists():
            with contextlib.suppress(OSError):
                make_home(home)
        instance.ended = time.time()
        instance.state, instance.error, instance.traceback = result.state, result.error, result.traceback
        return task_result(instance, lambda: xcoms, lambda: ShownTry(result.notes.rendered, result.arguments))

    def _with_others(self, record: RunRecord, earlier: RunRecord | None, iteration: int) -> RunRecord:
        if earlier:
            for other in earlier.instances():
                if (other.task_id, other.iteration) != (self.task.task_id, iteration):
                    record.save([other], [Outputs(other, earlier.xcoms_of(other.key))])
        return record


def _not_found(project: CheckedProject, dag_id: str, task_id: str) -> DiagnosticError:
    ids = [handler.id for handler in project.handlers]
    known = sorted({each.name for each in ids if each.dag_id in (dag_id, None)})
    checked = project.dags.get(dag_id)
    if not known and not checked:
        hint = did_you_mean(dag_id, {*project.dags, *(each.dag_id for each in ids if each.dag_id)})
        return DiagnosticError(Code.UNKNOWN_DAG, f"no Dag or handler has the Dag id `{dag_id}`", hint=hint)
    operators = [i for i, task in checked.dag.tasks.items() if task.kind is Kind.OPERATOR] if checked else []
    hint = did_you_mean(task_id, [*known, *operators]) or (f"its handlers are {listed(known)}" if known else None)
    if checked and (task := checked.dag.tasks.get(task_id)) and task.kind is Kind.EMPTY:
        hint = "that task is empty, and has nothing to run"
    return DiagnosticError(Code.UNKNOWN_TASK, f"Dag `{dag_id}` has no handler for `{task_id}`", hint=hint)
