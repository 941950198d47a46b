"""Starts a run, or takes up an earlier one, and sees it to its end."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from coordinator.checks.literals import violations
from coordinator.hosts import airflow_messages
from coordinator.hosts.dispatch import Dispatch
from coordinator.model.dag import Constant, Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.masking import Masker, redact
from coordinator.model.run import Run, RunOptions, State, TaskInstance
from coordinator.runner.arguments import Inputs
from coordinator.runner.fingerprints import describe_change, fingerprints
from coordinator.runner.loop import Loop
from coordinator.runner.requests import LocalServices
from coordinator.runner.run_context import RunContext, RunSetting
from coordinator.runner.scheduling.pools import Slots
from coordinator.runner.scheduling.states import TaskStates
from coordinator.runner.store.run_record import RunRecord
from coordinator.workspace.checked import CheckedDag
from handler_sdk._protocol import host_pb2 as pb

DEFAULT_PARALLELISM = 16
"""Airflow's own default for one Dag."""


def preflight(dag: Dag, conf: dict[str, Any], origin: RunOptions) -> Iterator[Diagnostic]:
    """What rules out this run of a Dag that has no errors of its own."""
    params = dag.params | conf
    for name, schema in dag.param_schemas.items():
        if name not in params:
            message = f"the param `{name}` has no default"
            yield Diagnostic(Code.INVALID_PARAM, message, dag.location, "give it with --conf", dag.dag_id)
        for violation in violations(name, params[name], schema, is_param=True) if name in params else ():
            if violation.is_certain:
                message = f"the param `{name}{violation.steps}` {violation.problem}"
                yield Diagnostic(Code.INVALID_PARAM, message, dag.location, violation.hint, dag.dag_id)
    for task in dag.tasks.values():
        if task.pool_slots > (size := origin.pools.get(task.pool, task.pool_slots)):
            message = f"`{task.task_id}` takes {task.pool_slots} slots of the pool `{task.pool}`, which has {size}"
            yield Diagnostic(Code.USAGE, message, task.location, "raise --pool", dag.dag_id, task.task_id)


def new_run(dag: Dag, conf: dict[str, Any], logical_date: datetime | None, origin: RunOptions) -> Run:
    now = datetime.now(UTC)
    moment = (logical_date or now).astimezone(UTC).isoformat()
    # No colons, at which bash would split the id while completing it.
    run_id = f"manual__{now:%Y%m%dT%H%M%S.%fZ}"
    return Run(dag.dag_id, run_id, moment, (moment, moment), redact(conf), origin, fingerprints(dag), now.timestamp())


class DagRun:
    """One run. `record` must be claimed. If it holds instances, those that succeeded or skipped themselves are kept."""

    def __init__(self, setting: RunSetting, record: RunRecord) -> None:
        dag, origin = setting.checked.dag, record.run.origin
        self._setting = setting
        self._dag = dag
        self._earlier = [_for_resuming(instance) for instance in record.instances()]
        inputs = Inputs(dag, record, setting.limits, lambda task_id: self._schedule.count_of(task_id))
        self._schedule = TaskStates(dag, inputs.length_of, self._earlier)
        self._context = RunContext(setting, record, inputs, self._schedule.count_of)
        parallelism = min(
            origin.parallelism or dag.max_active_tasks or DEFAULT_PARALLELISM, dag.max_active_tasks or 4096
        )
        self._loop = Loop(self._context, self._schedule, Slots(dag.tasks, parallelism, origin.pools), parallelism)
        self.interrupt = self._loop.interrupt

    def run(self) -> None:
        """The verdict is left in the ledger's run. Raises `DiagnosticError` if the store fails."""
        record, dag = self._context.record, self._dag
        run = record.run
        self._context.variables |= record.variables()
        if self._earlier:
            now = fingerprints(dag)
            if change := describe_change(run.fingerprints, now, dag):
                self._setting.warn(change)
            run.fingerprints = now
        run.state, run.interrupted, run.ended = State.RUNNING, False, None
        try:
            if pending := [instance for instance in self._earlier if instance.state is None]:
                record.save(pending, cleared=pending)
            if dag.has_intervals and not self._earlier:
                self._infer_interval()
            record.save_run()
            self._loop.run()
            has_failed = self._loop.stop_reason is not None or self._schedule.has_failed()
            run.state, run.ended = State.FAILED if has_failed else State.SUCCESS, time.time()
            run.interrupted = has_failed and self._loop.was_interrupted
            record.save_run()
        except BaseException:
            run.state, run.interrupted, run.ended = State.FAILED, True, None
            raise
        if (event := "failure" if has_failed else "success") in dag.callbacks and not run.interrupted:
            self._ask_airflow(airflow_messages.RunCallbacks(self._context.run_start, event, self._loop.stop_reason))

    def instances(self) -> list[TaskInstance]:
        """In the Dag's order. After the store has failed, only what it holds is known to have happened."""
        if self._context.record.run.ended:
            return self._schedule.instances
        return [replace(i, state=None) if i.state is State.RUNNING else i for i in self._context.record.instances()]

    def _infer_interval(self) -> None:
        outcome = self._ask_airflow(airflow_messages.InferInterval())
        if outcome is not None and outcome.HasField("failure"):
            dag = self._dag
            message = f"the timetable of `{dag.dag_id}` gave no data interval: {outcome.failure.message}"
            raise DiagnosticError(Code.INVALID_DAG, message, dag.location)
        if outcome is not None:
            self._context.record.run.data_interval = tuple(json.loads(outcome.success.value))

    def _ask_airflow(self, job: airflow_messages.Job) -> pb.Outcome | None:
        """For a job of the whole Dag, whose output is logged as that of a task with no id."""
        if not (host := self._setting.hosts.airflow):
            return None
        whole = TaskInstance("", try_number=1)
        services = LocalServices(self._context, whole, is_operator=True)
        try:
            return Dispatch(services, self._setting.limits).run_job(host, self._context.for_protocol(whole, 0), job)
        finally:
            services.try_log.close()


def _for_resuming(instance: TaskInstance) -> TaskInstance:
    is_done = instance.state is State.SUCCESS or (
        instance.state is State.SKIPPED and instance.try_number and not instance.error
    )
    return instance if is_done else TaskInstance(instance.task_id, instance.map_index, try_number=instance.try_number)


def learn_secrets(checked: CheckedDag, conf: dict[str, Any], masker: Masker) -> None:
    """Tell a masker the secrets that are written in a Dag, in its hosts' settings and in a run's conf."""
    dag = checked.dag
    for spec in {id(spec): spec for spec in (checked.airflow_host, *checked.hosts.values()) if spec}.values():
        masker.add_environment(spec.env)
    for named in (dag.params, conf):
        masker.add_named("", named)
    for task in dag.tasks.values():
        masker.add_named("", [task.params, task.call and task.call.arguments])
        for name, argument in task.arguments.items():
            if isinstance(argument.source, Constant):
                masker.add_named(name, argument.source.value)
