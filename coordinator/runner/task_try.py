"""One try of one instance, from its arguments to its result. Each runs in a thread of its own."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from coordinator.checks.arguments import stub_defaults
from coordinator.hosts import airflow_messages
from coordinator.hosts.dispatch import Dispatch, with_defaults
from coordinator.hosts.execution import Timeout, failed
from coordinator.model import payload
from coordinator.model.dag import RETURN_VALUE, Kind, Output, Task
from coordinator.model.run import State, TaskInstance, explain
from coordinator.runner.arguments import mappable
from coordinator.runner.requests import LocalServices
from coordinator.runner.run_context import RunContext
from coordinator.runner.scheduling.states import CannotExpand
from handler_sdk._protocol import INSTALL_HINT
from handler_sdk._protocol import host_pb2 as pb

_OPERATOR_GRACE = 5.0
"""Airflow's task runner enforces a timeout itself, and then runs callbacks. Ours is for when it cannot."""
_EVENTS = {State.SUCCESS: "success", State.SKIPPED: "skipped", State.FAILED: "failure", State.UP_FOR_RETRY: "retry"}


@dataclass(frozen=True)
class RetryBudget:
    retries: int
    """The highest try number after which there may be another try."""
    is_mapped_over: bool = False
    reschedules: int = 0


@dataclass
class TryResult:
    state: State
    xcoms: dict[str, bytes] = field(default_factory=dict)
    error: str | None = None
    traceback: str | None = None
    skips: tuple[str, ...] = ()
    again_at: datetime | None = None
    inputs: str | None = None


class TaskTry:
    def __init__(self, context: RunContext, instance: TaskInstance, budget: RetryBudget) -> None:
        self.instance = instance
        self._context = context
        self._setting = context.setting
        self._task = context.setting.checked.dag.tasks[instance.task_id]
        self._budget = budget
        self._services = LocalServices(context, instance, is_operator=self._task.kind is Kind.OPERATOR)
        self._dispatch = Dispatch(self._services, context.setting.limits)
        self._stop_reason: str | None = None
        self._inputs: str | None = None

    def stop(self, reason: str) -> None:
        """Cancel it for good: it is not retried."""
        self._stop_reason = reason
        self._dispatch.cancel(reason)

    def run(self) -> TryResult:
        """Raises only if the store fails."""
        ending = ""
        try:
            result = self._result(self._outcome())
            ending = explain(result.error, result.traceback)
            if self._task.kind is Kind.STUB and result.state in _EVENTS:
                self._call_back(_EVENTS[result.state], result.error)
        finally:
            self._services.try_log.close(ending)
        if self._services.store_error:
            raise self._services.store_error
        return result

    def _outcome(self) -> pb.Outcome:
        try:
            return self._run_stub() if self._task.kind is Kind.STUB else self._run_operator()
        except CannotExpand as error:
            return failed(str(error), retryable=False)

    def _run_stub(self) -> pb.Outcome:
        task, checked = self._task, self._setting.checked
        if not (handler := checked.handlers.get(task.task_id)):
            return failed(f"there is no handler to run `{task.task_id}` of Dag `{checked.dag.dag_id}`", retryable=False)
        given = self._context.inputs.arguments(task, self.instance.map_index)
        arguments = with_defaults(handler, stub_defaults(task, handler), given)
        self._inputs = self._context.inputs.for_history(arguments)
        self._call_back("execute", None)
        host = self._setting.hosts.handlers[task.task_id]
        return self._dispatch.call_handler(host, handler, self._for_protocol(), arguments, _timeout(task, 0))

    def _run_operator(self) -> pb.Outcome:
        if not (host := self._setting.hosts.airflow):
            message = f"`{self._task.operator}` needs Airflow, which is not installed; {INSTALL_HINT}"
            return failed(message, retryable=False)
        job = airflow_messages.RunOperator(
            self._context.run_start,
            may_retry=self.instance.try_number <= self._budget.retries,
            reschedules=self._budget.reschedules,
            first_start=datetime.fromtimestamp(self.instance.started or 0, UTC),
            environment=self._setting.own_environment,
        )
        return self._dispatch.run_job(host, self._for_protocol(), job, _timeout(self._task, _OPERATOR_GRACE))

    def _call_back(self, event: str, error: str | None) -> None:
        """As in Airflow, a callback that fails is logged and changes nothing."""
        if event in self._task.callbacks and (host := self._setting.hosts.airflow):
            job = airflow_messages.RunCallbacks(self._context.run_start, event, error)
            outcome = self._dispatch.run_job(host, self._for_protocol(), job)
            if outcome.HasField("failure"):
                self._services.log(f"on_{event}_callback failed: {outcome.failure.message}\n".encode())

    def _for_protocol(self) -> pb.Context:
        return self._context.for_protocol(self.instance, self._budget.retries)

    def _result(self, outcome: pb.Outcome) -> TryResult:
        services = self._services
        if outcome.HasField("success") and services.again_at:
            return TryResult(State.UP_FOR_RESCHEDULE, again_at=services.again_at)
        if outcome.HasField("success"):
            try:
                xcoms = self._xcoms(outcome.success.value)
                return TryResult(State.SUCCESS, xcoms, skips=tuple(dict.fromkeys(services.skips)), inputs=self._inputs)
            except (CannotExpand, ValueError) as error:
                outcome = failed(str(error), retryable=False)
        if outcome.HasField("skip"):
            services.log(f"skipped: {outcome.skip.reason}\n".encode() if outcome.skip.reason else b"")
            return TryResult(State.SKIPPED, inputs=self._inputs)
        failure = outcome.failure
        retries = failure.retryable and not self._stop_reason and self.instance.try_number <= self._budget.retries
        return TryResult(
            State.UP_FOR_RETRY if retries else State.FAILED,
            error=failure.message,
            traceback=failure.traceback or None,
            again_at=services.again_at,
            inputs=self._inputs,
        )

    def _xcoms(self, value: bytes) -> dict[str, bytes]:
        """What a stub's result becomes. An operator has pushed its own already."""
        task, inputs = self._task, self._context.inputs
        has_value = task.pushes_result and value not in (b"", payload.NULL)
        if self._budget.is_mapped_over:
            mappable(value or inputs.xcom(task.task_id, RETURN_VALUE, None), Output(task.task_id), self._setting.limits)
        if not has_value:
            return {}
        if not task.multiple_outputs:
            return {RETURN_VALUE: value}
        if not isinstance(parsed := json.loads(value), dict):
            raise ValueError(
                f"the task has `multiple_outputs`, so its result must be a dict, not a {type(parsed).__name__}"
            )
        return {key: payload.dump(item) for key, item in parsed.items()} | {RETURN_VALUE: value}


def _timeout(task: Task, grace: float) -> Timeout | None:
    if task.execution_timeout is None:
        return None
    return Timeout(task.execution_timeout + grace, airflow_messages.timed_out(task.execution_timeout))
