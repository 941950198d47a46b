"""One try of one instance, from its arguments to its result. Each runs in a thread of its own."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from coordinator.checks.arguments import stub_defaults
from coordinator.hosts import airflow_messages
from coordinator.hosts.execution import Execution, failed
from coordinator.model import payload
from coordinator.model.dag import RETURN_VALUE, Kind, Output, Task
from coordinator.model.run import State, TaskInstance, explain
from coordinator.runner.arguments import Input, mappable
from coordinator.runner.requests import TryServices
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
class Result:
    state: State
    xcoms: dict[str, bytes] = field(default_factory=dict)
    error: str | None = None
    traceback: str | None = None
    skips: tuple[str, ...] = ()
    again_at: datetime | None = None
    inputs: str | None = None


class TaskTry:
    def __init__(self, scope: RunContext, instance: TaskInstance, budget: RetryBudget) -> None:
        self.instance = instance
        self._scope = scope
        self._task = scope.loaded.dag.tasks[instance.task_id]
        self._budget = budget
        self._services = TryServices(scope, instance, is_operator=self._task.kind is Kind.OPERATOR)
        self._execution: Execution | None = None
        self._stop_reason: str | None = None
        self._inputs: str | None = None

    def stop(self, reason: str) -> None:
        """Cancel it for good: it is not retried."""
        self._stop_reason = reason
        if current := self._execution:
            current.cancel(reason)

    def run(self) -> Result:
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
        task, loaded = self._task, self._scope.loaded
        if task.task_id not in loaded.handlers:
            return failed(f"there is no handler to run `{task.task_id}` of Dag `{loaded.dag.dag_id}`", retryable=False)
        defaults = stub_defaults(task, loaded.handlers[task.task_id])
        arguments = {name: Input(text.encode()) for name, text in defaults.items()}
        arguments |= self._scope.inputs.arguments(task, self.instance.map_index)
        self._inputs = self._scope.inputs.for_history(arguments)
        for name, given in arguments.items():
            if len(given.value) > self._scope.limits.max_value_bytes:
                return failed(
                    f"the argument `{name}` {payload.over_limit(given.value, self._scope.limits)}", retryable=False
                )
        self._call_back("execute", None)
        start = self._start()
        start.arguments.update({name: given.value for name, given in arguments.items()})
        outcome = loaded.hosts[task.task_id].execute(self._open(start), _timeout(task, 0))
        for name in outcome.failure.arguments:
            if name in arguments and arguments[name].producer:
                outcome.failure.message += f"\n`{name}` comes from the task `{arguments[name].producer}`"
        return outcome

    def _run_operator(self) -> pb.Outcome:
        if not (host := self._scope.loaded.airflow_host):
            return failed(
                f"`{self._task.operator}` needs Airflow, which is not installed; {INSTALL_HINT}", retryable=False
            )
        began = datetime.fromtimestamp(self.instance.started or 0, UTC)
        may_retry = self.instance.try_number <= self._budget.retries
        job = airflow_messages.RunOperator(self._scope.run_start, may_retry, self._budget.reschedules, began)
        return host.execute(self._open(self._start(job)), _timeout(self._task, _OPERATOR_GRACE))

    def _call_back(self, event: str, error: str | None) -> None:
        """As in Airflow, a callback that fails is logged and changes nothing."""
        if event in self._task.callbacks and (host := self._scope.loaded.airflow_host):
            outcome = host.execute(
                self._open(self._start(airflow_messages.RunCallbacks(self._scope.run_start, event, error)))
            )
            if outcome.HasField("failure"):
                self._services.log(f"on_{event}_callback failed: {outcome.failure.message}\n".encode())

    def _start(self, job: airflow_messages.Job | None = None) -> pb.Start:
        return pb.Start(
            context=self._scope.context(self.instance, self._budget.retries),
            max_value_bytes=self._scope.limits.max_value_bytes,
            extension=airflow_messages.pack(job) if job else b"",
        )

    def _open(self, start: pb.Start) -> Execution:
        current = self._execution = Execution(start, self._services)
        if self._stop_reason:
            current.cancel(self._stop_reason)
        return current

    def _result(self, outcome: pb.Outcome) -> Result:
        mask, services = self._scope.masker.mask, self._services
        if outcome.HasField("success") and services.again_at:
            return Result(State.UP_FOR_RESCHEDULE, again_at=services.again_at)
        if outcome.HasField("success"):
            try:
                xcoms = self._xcoms(outcome.success.value)
                return Result(State.SUCCESS, xcoms, skips=tuple(dict.fromkeys(services.skips)), inputs=self._inputs)
            except (CannotExpand, ValueError) as error:
                outcome = failed(str(error), retryable=False)
        if outcome.HasField("skip"):
            services.log(f"skipped: {outcome.skip.reason}\n".encode() if outcome.skip.reason else b"")
            return Result(State.SKIPPED, inputs=self._inputs)
        failure = outcome.failure
        retries = failure.retryable and not self._stop_reason and self.instance.try_number <= self._budget.retries
        return Result(
            State.UP_FOR_RETRY if retries else State.FAILED,
            error=mask(failure.message),
            traceback=mask(failure.traceback) or None,
            again_at=services.again_at,
            inputs=self._inputs,
        )

    def _xcoms(self, value: bytes) -> dict[str, bytes]:
        """What a stub's result becomes. An operator has pushed its own already."""
        task, scope = self._task, self._scope
        has_value = task.pushes_result and value not in (b"", payload.NULL)
        if has_value and (problem := payload.over_limit(value, scope.limits)):
            raise ValueError(f"the result {problem}")
        if self._budget.is_mapped_over:
            mappable(value or scope.inputs.xcom(task.task_id, RETURN_VALUE, None), Output(task.task_id), scope.limits)
        if not has_value:
            return {}
        if not task.multiple_outputs:
            return {RETURN_VALUE: value}
        if not isinstance(parsed := json.loads(value), dict):
            raise ValueError(
                f"the task has `multiple_outputs`, so its result must be a dict, not a {type(parsed).__name__}"
            )
        return {key: payload.dump(item) for key, item in parsed.items()} | {RETURN_VALUE: value}


def _timeout(task: Task, grace: float) -> tuple[float, str] | None:
    if task.execution_timeout is None:
        return None
    return task.execution_timeout + grace, airflow_messages.timed_out(task.execution_timeout)
