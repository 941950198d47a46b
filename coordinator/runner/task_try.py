"""One try of one instance, from its arguments to its result. Each runs in a thread of its own."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import msgspec

from coordinator.checks.arguments import stub_defaults
from coordinator.hosts import airflow_messages
from coordinator.hosts.dispatch import Dispatch, with_defaults
from coordinator.hosts.execution import Timeout, failed
from coordinator.model import payload
from coordinator.model.contract import Handler
from coordinator.model.dag import RETURN_VALUE, Kind, Output, Task
from coordinator.model.payload import Payload
from coordinator.model.run import State, TaskInstance, explain
from coordinator.model.wording import inert
from coordinator.readers.config.for_tests import how_to_give
from coordinator.runner.arguments import mappable
from coordinator.runner.plain_columns import argument_faults, promised_to_stubs
from coordinator.runner.run_context import RunContext
from coordinator.runner.scheduling.states import CannotExpand
from coordinator.runner.store.run_record import Outputs
from coordinator.runner.try_masking import shown_arguments
from coordinator.runner.try_services import HandlerServices, TaskRunnerServices, TryNotes, TryScope
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.installed_airflow import install_hint, needs_airflow

_OPERATOR_GRACE = 5.0
"""Airflow's task runner enforces a timeout itself, and then runs callbacks. Ours is for when it cannot."""
_EVENTS = {State.SUCCESS: "success", State.SKIPPED: "skipped", State.FAILED: "failure", State.UP_FOR_RETRY: "retry"}


class RetryBudget(msgspec.Struct, frozen=True):
    retries: int
    """The highest try number after which there may be another try."""
    is_mapped_over: bool = False
    reschedules: int = 0


@dataclass
class TryResult:
    state: State
    outputs: Outputs | None = None
    error: str | None = None
    traceback: str | None = None
    notes: TryNotes = field(default_factory=TryNotes)
    inputs: str | None = None
    """A stub's arguments, for `call --from-run`."""
    arguments: str | None = None
    """Any task's, for people."""


class TaskTry:
    """`arguments` replace those that the Dag gives an operator."""

    def __init__(
        self, context: RunContext, instance: TaskInstance, budget: RetryBudget, arguments: dict[str, Any] | None = None
    ) -> None:
        self.instance = instance
        self._context = context
        self._prepared = prepared = context.prepared
        self._limits = context.command.config.limits
        self._task = context.dag.tasks[instance.task_id]
        self._budget = budget
        self._given = arguments or {}
        self._scope = TryScope(context, instance)
        self._to_handler = Dispatch(HandlerServices(self._scope), self._limits)
        self._to_airflow = Dispatch(TaskRunnerServices(self._scope, self._run_body), self._limits)
        self._is_direct = self._task.kind is Kind.STUB and not prepared.rules.of(instance.task_id).needs_task_runner
        """True for a stub that goes to its handler without Airflow's task runner."""
        self._stop_reason: str | None = None
        self._body_failure: pb.Failure | None = None
        self._inputs: str | None = None
        self._arguments: str | None = None

    def stop(self, reason: str) -> None:
        """Cancel it for good: it is not retried."""
        self._stop_reason = reason
        self._to_handler.cancel(reason)
        self._to_airflow.cancel(reason)

    def run(self) -> TryResult:
        """Raises only if the store fails."""
        scope, ending = self._scope, ""
        try:
            result = self._result(self._outcome())
            ending = inert(explain(result.error, result.traceback))
            if self._is_direct and result.state in _EVENTS:
                self._call_back(_EVENTS[result.state], result.error)
        finally:
            scope.log.close(ending)
            scope.files.remove_leftovers()
        if scope.store_error:
            raise scope.store_error
        arguments = self._arguments or scope.notes.arguments
        return replace(result, notes=scope.notes, inputs=self._inputs, arguments=arguments)

    def _outcome(self) -> pb.Outcome:
        if self._is_direct:
            return self._run_handler()
        if self._task.kind is not Kind.STUB and self._task.task_id not in self._prepared.fakes:
            return self._run_plain_task()
        # Airflow's task runner runs the task's hooks and callbacks, and asks for its body in between.
        outcome = self._run_operator(None)
        if (cause := self._body_failure) and outcome.HasField("failure"):
            message, traceback = map(self._scope.masker.mask, (cause.message, cause.traceback))
            return failed(message, retryable=outcome.failure.retryable, traceback=traceback)
        return outcome

    def _run_plain_task(self) -> pb.Outcome:
        refusal = self._column_faults(Kind.STUB)
        outcome = self._run_operator(_timeout(self._task, _OPERATOR_GRACE), refusal)
        if outcome.HasField("failure") and not self._stop_reason and (faults := self._column_faults(Kind.OPERATOR)):
            outcome.failure.message += f"\n{faults}"
            outcome.failure.traceback += f"{faults}\n" if outcome.failure.traceback else ""
        return outcome

    def _column_faults(self, from_kind: Kind) -> str:
        dag, inputs, scope = self._context.dag, self._context.inputs, self._scope
        faults = argument_faults(dag, self.instance.key, inputs, scope.files, self._given, from_kind)
        return scope.masker.mask("\n".join(faults))

    def _run_handler(self) -> pb.Outcome:
        task, checked = self._task, self._prepared.checked
        if not (handler := checked.handlers.get(task.task_id)):
            return failed(f"there is no handler to run `{task.task_id}` of Dag `{checked.dag.dag_id}`", retryable=False)
        try:
            arguments = self._gather_arguments(handler)
        except CannotExpand as error:
            return failed(str(error), retryable=False)
        if self._is_direct:
            self._call_back("execute", None)
        host = self._prepared.fakes.get(task.task_id) or self._prepared.hosts.handlers[task.task_id]
        return self._to_handler.call_handler(host, handler, self._for_protocol(), arguments, _timeout(task, 0))

    def _gather_arguments(self, handler: Handler) -> dict[str, Payload]:
        """They are also noted, for the history."""
        inputs, masker = self._context.inputs, self._scope.masker
        given = inputs.arguments(self._task, self.instance.key)
        arguments = with_defaults(handler, stub_defaults(self._task, handler), given)
        for name, argument in arguments.items():
            masker.add_json(name, argument.text)
        self._inputs, self._arguments = inputs.for_history(arguments, masker.names), shown_arguments(arguments, masker)
        return arguments

    def _run_body(self, arguments: dict[str, str]) -> airflow_messages.HandlerEnding:
        """A stub's handler, or the fake of an operator."""
        if self._task.kind is Kind.STUB:
            ending = self._run_handler()
        else:
            self._note_fields(arguments)
            ending = self._prepared.fakes[self._task.task_id].outcome_as_text(arguments, self._scope.files.folder)
        if ending.HasField("success"):
            return airflow_messages.HandlerEnding("success", msgspec.Raw(ending.success.value or payload.NULL))
        if ending.HasField("skip"):
            return airflow_messages.HandlerEnding("skipped", message=ending.skip.reason)
        self._body_failure = ending.failure
        return airflow_messages.HandlerEnding("failed", None, ending.failure.message, ending.failure.retryable)

    def _note_fields(self, fields: dict[str, str]) -> None:
        """Those of a faked operator, which a test will look at. Airflow's own note of them cuts long ones short."""
        notes = self._scope.notes
        if not self._task.declared:
            whole = json.loads(notes.rendered or "{}") | {name: json.loads(text) for name, text in fields.items()}
            notes.rendered = self._scope.masker.mask_json("", payload.dump(whole)).decode()

    def _run_operator(self, timeout: Timeout | None, refusal: str = "") -> pb.Outcome:
        if not (host := self._prepared.hosts.airflow):
            message = needs_airflow(f"`{self._task.operator}`") + f"; {install_hint()}"
            return failed(message, retryable=False)
        job = airflow_messages.RunOperator(
            self._context.details(self.instance.iteration),
            may_retry=self.instance.try_number <= self._budget.retries,
            reschedules=self._budget.reschedules,
            first_start=datetime.fromtimestamp(self.instance.started or 0, UTC),
            limits=self._limits,
            arguments=self._given,
            answer=self._context.command.overrides.answers.get(self._task.task_id),
            is_faked=self._task.task_id in self._prepared.fakes,
            known_xcoms=list(self._known_xcoms()),
            refusal=refusal,
            promised=promised_to_stubs(self._context.dag, self._task),
        )
        return self._to_airflow.run_job(host, self._for_protocol(), job, timeout)

    def _known_xcoms(self) -> Iterator[tuple[str, str, str]]:
        for source, stored in self._context.inputs.settled_xcoms(self._task, self.instance.key):
            self._scope.masker.add_json(source.key, stored)
            yield source.task_id, source.key, stored.decode()

    def _call_back(self, event: str, error: str | None) -> None:
        """As in Airflow, a callback that fails is logged and changes nothing."""
        if event in self._task.callbacks and (host := self._prepared.hosts.airflow):
            job = airflow_messages.RunCallbacks(self._context.details(self.instance.iteration), event, error)
            outcome = self._to_airflow.run_job(host, self._for_protocol(), job)
            if outcome.HasField("failure"):
                self._scope.log.write(f"on_{event}_callback failed: {outcome.failure.message}\n".encode())

    def _for_protocol(self) -> pb.Context:
        return self._context.for_protocol(self.instance, self._budget.retries)

    def _result(self, outcome: pb.Outcome) -> TryResult:
        scope = self._scope
        if outcome.HasField("success") and scope.notes.again_at:
            return TryResult(State.UP_FOR_RESCHEDULE)
        if outcome.HasField("success"):
            try:
                outputs = scope.outputs(self._xcoms(outcome.success.value), scope.notes.asset_events)
                return TryResult(State.SUCCESS, outputs)
            except (CannotExpand, ValueError) as error:
                outcome = failed(str(error), retryable=False)
        if outcome.HasField("skip"):
            scope.log.write(f"skipped: {outcome.skip.reason}\n".encode() if outcome.skip.reason else b"")
            return TryResult(State.SKIPPED)
        failure = outcome.failure
        retries = failure.retryable and not self._stop_reason and self.instance.try_number <= self._budget.retries
        return TryResult(
            State.UP_FOR_RETRY if retries else State.FAILED,
            None,
            self._advised(failure.message),
            failure.traceback or None,
        )

    def _advised(self, error: str) -> str:
        """In a test, an error that names a missing variable or connection says how to give one."""
        for key, kind in reversed(self._scope.notes.missing.items()) if self._context.command.overrides.is_test else ():
            if key in error:
                return f"{error}\n{how_to_give(kind, key)}"
        return error

    def _xcoms(self, value: bytes) -> dict[str, bytes]:
        """What a handler's result becomes. Airflow's task runner has pushed its own already."""
        task, inputs = self._task, self._context.inputs
        if self._budget.is_mapped_over:
            result = value or inputs.xcom(task.task_id, RETURN_VALUE, None, self.instance.key)
            mappable(result, Output(task.task_id), self._limits)
        if not task.pushes_result or value in (b"", payload.NULL):
            return {}
        xcoms = {}
        if task.multiple_outputs:
            if not isinstance(parsed := json.loads(value), dict):
                kind = type(parsed).__name__
                raise ValueError(f"the task has `multiple_outputs`, so its result must be a dict, not a {kind}")
            if "" in parsed:
                raise ValueError("the task has `multiple_outputs`, so no key of its result may be empty")
            xcoms = {key: payload.dump(item) for key, item in parsed.items()}
        xcoms[RETURN_VALUE] = value
        return {key: self._scope.backends.store_xcom(key, text) for key, text in xcoms.items()}


def _timeout(task: Task, grace: float) -> Timeout | None:
    if task.execution_timeout is None:
        return None
    return Timeout(task.execution_timeout + grace, airflow_messages.timed_out(task.execution_timeout))
