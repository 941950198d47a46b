"""Starts a run, or takes up an earlier one, and sees it to its end."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from coordinator.checks.literals import violations
from coordinator.hosts import airflow_messages
from coordinator.hosts.execution import Execution
from coordinator.model.dag import Constant, Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.model.masking import Masker, redact
from coordinator.model.run import Run, RunOptions, State, TaskInstance
from coordinator.runner.arguments import Inputs
from coordinator.runner.fingerprints import describe_change, fingerprints
from coordinator.runner.loop import Loop
from coordinator.runner.requests import TryServices
from coordinator.runner.run_context import Observer, RunContext
from coordinator.runner.scheduling.pools import Slots
from coordinator.runner.scheduling.states import TaskStates
from coordinator.runner.store.run_record import RunRecord
from coordinator.workspace.workspace import LoadedDag
from handler_sdk._protocol import host_pb2 as pb

DEFAULT_PARALLELISM = 16
"""Airflow's own default for one Dag."""


def preflight(loaded: LoadedDag, conf: dict[str, Any], origin: RunOptions) -> Iterator[Diagnostic]:
    """What rules out this run of a Dag that has no errors of its own."""
    dag = loaded.dag
    params = dag.params | conf
    for name, schema in dag.param_schemas.items():
        if name not in params:
            message = f"the param `{name}` has no default"
            yield Diagnostic(Code.INVALID_PARAM, message, dag.location, "give it with --conf", dag.dag_id)
        for violation in violations(name, params[name], schema) if name in params else ():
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
    """`record` must be claimed. If it holds instances, those that succeeded or skipped themselves are kept."""

    def __init__(
        self,
        loaded: LoadedDag,
        record: RunRecord,
        conf: dict[str, Any],
        limits: Limits,
        masker: Masker,
        observer: Observer,
    ) -> None:
        dag, origin = loaded.dag, record.run.origin
        self._earlier = [_for_resuming(instance) for instance in record.instances()]
        inputs = Inputs(dag, record, limits, lambda task_id: self._schedule.count_of(task_id))
        self._schedule = TaskStates(dag, inputs.length_of, self._earlier)
        self._scope = RunContext(loaded, record, inputs, self._schedule.count_of, conf, limits, masker, observer)
        parallelism = min(
            origin.parallelism or dag.max_active_tasks or DEFAULT_PARALLELISM, dag.max_active_tasks or 4096
        )
        self._loop = Loop(self._scope, self._schedule, Slots(dag.tasks, parallelism, origin.pools), parallelism)
        self.interrupt = self._loop.interrupt
        learn_secrets(loaded, conf, masker)

    @property
    def was_interrupted(self) -> bool:
        return self._loop.was_interrupted

    def run(self) -> None:
        """The verdict is left in the ledger's run. Raises `DiagnosticError` if the store fails."""
        record, dag = self._scope.record, self._scope.loaded.dag
        run = record.run
        self._scope.variables |= record.variables()
        if self._earlier:
            now = fingerprints(dag)
            if change := describe_change(run.fingerprints, now, dag):
                self._scope.observer.warned(change)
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
            self._ask_airflow(airflow_messages.RunCallbacks(self._scope.run_start, event, self._loop.stop_reason))

    def instances(self) -> list[TaskInstance]:
        """In the Dag's order. After the store has failed, only what it holds is known to have happened."""
        if self._scope.record.run.ended:
            return self._schedule.instances
        return [replace(i, state=None) if i.state is State.RUNNING else i for i in self._scope.record.instances()]

    def _infer_interval(self) -> None:
        outcome = self._ask_airflow(airflow_messages.InferInterval())
        if outcome is not None and outcome.HasField("failure"):
            dag = self._scope.loaded.dag
            message = f"the timetable of `{dag.dag_id}` gave no data interval: {outcome.failure.message}"
            raise DiagnosticError(Code.INVALID_DAG, message, dag.location)
        if outcome is not None:
            self._scope.record.run.data_interval = tuple(json.loads(outcome.success.value))

    def _ask_airflow(self, job: airflow_messages.Job) -> pb.Outcome | None:
        """For a job of the whole Dag, whose output is logged as that of a task with no id."""
        if not (host := self._scope.loaded.airflow_host):
            return None
        whole = TaskInstance("", try_number=1)
        services = TryServices(self._scope, whole, is_operator=True)
        try:
            return host.execute(
                Execution(
                    pb.Start(context=self._scope.context(whole, 0), extension=airflow_messages.pack(job)), services
                )
            )
        finally:
            services.try_log.close()


def _for_resuming(instance: TaskInstance) -> TaskInstance:
    is_done = instance.state is State.SUCCESS or (
        instance.state is State.SKIPPED and instance.try_number and not instance.error
    )
    return instance if is_done else TaskInstance(instance.task_id, instance.map_index, try_number=instance.try_number)


def learn_secrets(loaded: LoadedDag, conf: dict[str, Any], masker: Masker) -> None:
    dag = loaded.dag
    for host in filter(None, {loaded.airflow_host, *loaded.hosts.values()}):
        masker.add_environment(host.launch.env)
    for named in (dag.params, conf):
        masker.add_named("", named)
    for task in dag.tasks.values():
        masker.add_named("", [task.params, task.call and task.call.arguments])
        for name, argument in task.arguments.items():
            if isinstance(argument.source, Constant):
                masker.add_named(name, argument.source.value)
