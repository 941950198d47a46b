"""Runs one handler on its own. It goes through the same code as a try of a run, but leaves nothing in the history."""

import contextlib
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coordinator.checks.arguments import check_arguments, stub_defaults
from coordinator.checks.assignability import TypeComparer
from coordinator.model.dag import Argument, Constant, Dag, Kind, Task
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.model.masking import Masker, redact
from coordinator.model.run import Run, TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.runner.arguments import Inputs
from coordinator.runner.dag_run import learn_secrets
from coordinator.runner.run_context import Observer, RunContext
from coordinator.runner.scheduling.states import CannotExpand
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.store.runs import RunStore
from coordinator.runner.task_try import RetryBudget, TaskTry
from coordinator.workspace.workspace import Inventory, LoadedDag


@dataclass(frozen=True)
class HandlerCall:
    """A handler, with its Dag. If no Dag has a stub for it yet, one is made up."""

    loaded: LoadedDag
    task: Task

    @classmethod
    def find(cls, inventory: Inventory, dag_id: str, task_id: str) -> "HandlerCall":
        loaded = inventory.dags.get(dag_id)
        if loaded and task_id in loaded.handlers:
            return cls(loaded, loaded.dag.tasks[task_id])
        found = [
            handler
            for handler in inventory.handlers
            if ((handler.id.dag_id or ""), handler.id.name) == (dag_id, task_id)
        ]
        if not found:
            raise _not_found(inventory, dag_id, task_id)
        handler, *others = found
        if others:
            message = f"`{task_id}` of Dag `{dag_id}` has two handlers: {handler.location} and {others[0].location}"
            raise DiagnosticError(Code.DUPLICATE_HANDLER, message, others[0].location, "remove one")
        task = Task(task_id, Kind.STUB, handler.location)
        dag = loaded.dag if loaded else Dag(dag_id, handler.location, {})
        bundle = next(bundle for bundle in inventory.bundles if bundle.name == handler.bundle)
        hosts = {task_id: inventory.hosts[id(handler)]}
        return cls(LoadedDag(dag, bundle, {task_id: handler}, hosts, None, [], is_loaded=True), task)

    def literals(self) -> dict[str, Any]:
        """The arguments that are written in the Dag."""
        sources = {name: argument.source for name, argument in self.task.arguments.items()}
        return {name: source.value for name, source in sources.items() if isinstance(source, Constant)}

    def recall(self, earlier: RunRecord, instance: TaskInstance, limits: Limits) -> dict[str, Any]:
        """The arguments that an instance had. Literals that hold secrets were not stored, and come from the Dag."""
        if not instance.try_number:
            message = f"`{instance.label}` did not start in the run `{earlier.run.run_id}`, so it had no inputs"
            raise DiagnosticError(Code.USAGE, message, hint="give them with --args instead")
        inputs = _inputs(self.loaded.dag, earlier, limits)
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
        return {name: literals[name] for name in secret} | {
            n: json.loads(given.value) for n, given in arguments.items()
        }

    def given(self, arguments: dict[str, Any]) -> "HandlerCall":
        """The same task with these arguments and no others, and without its mapping and its callbacks."""
        handler = self.loaded.handlers[self.task.task_id]
        defaults = {name: json.loads(text) for name, text in stub_defaults(self.task, handler).items()}
        at = handler.location
        bound = {name: Argument(Constant(value), at, at) for name, value in (defaults | arguments).items()}
        task = Task(
            handler.id.name,
            Kind.STUB,
            at,
            (),
            bound,
            params=self.task.params,
            execution_timeout=self.task.execution_timeout,
        )
        dag = replace(self.loaded.dag, tasks=self.loaded.dag.tasks | {task.task_id: task})
        return HandlerCall(replace(self.loaded, dag=dag), task)

    def check(self) -> list[Diagnostic]:
        alone = replace(self.loaded.dag, tasks={self.task.task_id: self.task})
        return list(check_arguments(alone, self.loaded.handlers, TypeComparer()))

    @contextlib.contextmanager
    def prepared(
        self,
        run: Run,
        conf: dict[str, Any],
        map_index: int,
        earlier: RunRecord | None,
        limits: Limits,
        masker: Masker,
        observer: Observer,
    ) -> Iterator[tuple[TaskTry, RunRecord]]:
        """The try, and the throwaway ledger that takes what it pushes. It can pull the XComs of `earlier`."""
        learn_secrets(self.loaded, conf, masker)
        with tempfile.TemporaryDirectory(prefix="coordinator-") as folder, RunStore(Path(folder)) as history:
            record = history.create(replace(run))
            for other in earlier.instances() if earlier else ():
                if earlier and other.task_id != self.task.task_id:
                    record.save([other], [(other, earlier.xcoms_of(other.task_id, other.map_index))])
            inputs = _inputs(self.loaded.dag, record, limits)
            scope = RunContext(self.loaded, record, inputs, lambda task_id: 0, conf, limits, masker, observer)
            scope.variables |= earlier.variables() if earlier else {}
            yield (
                TaskTry(scope, TaskInstance(self.task.task_id, map_index, try_number=1), RetryBudget(retries=0)),
                record,
            )


def _inputs(dag: Dag, record: RunRecord, limits: Limits) -> Inputs:
    counts = Counter(instance.task_id for instance in record.instances() if instance.map_index >= 0)
    return Inputs(dag, record, limits, counts.__getitem__)


def _not_found(inventory: Inventory, dag_id: str, task_id: str) -> DiagnosticError:
    known = sorted({handler.id.name for handler in inventory.handlers if (handler.id.dag_id or "") == dag_id})
    loaded = inventory.dags.get(dag_id)
    if not known and not loaded:
        hint = did_you_mean(dag_id, {*inventory.dags, *((handler.id.dag_id or "") for handler in inventory.handlers)})
        return DiagnosticError(Code.UNKNOWN_DAG, f"no Dag or handler has the Dag id `{dag_id}`", hint=hint)
    hint = did_you_mean(task_id, known) or (f"its handlers are {listed(known)}" if known else None)
    if loaded and (task := loaded.dag.tasks.get(task_id)) and task.kind is not Kind.STUB:
        hint = "that task is not a stub"
    return DiagnosticError(Code.UNKNOWN_TASK, f"Dag `{dag_id}` has no handler for `{task_id}`", hint=hint)
