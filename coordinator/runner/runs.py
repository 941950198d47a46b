"""Starts a run, or takes up an earlier one, and sees it to its end."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from coordinator import jobs
from coordinator.checks.literals import misfits
from coordinator.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.graph import Constant, Dag
from coordinator.hosts.tries import Try
from coordinator.limits import Limits
from coordinator.runner.fingerprints import describe_change, fingerprints
from coordinator.runner.inputs import Inputs
from coordinator.runner.loop import Loop
from coordinator.runner.schedule import Schedule
from coordinator.runner.scope import Observer, Scope
from coordinator.runner.services import TryServices
from coordinator.runner.slots import Slots
from coordinator.secrets import Secrets, redact
from coordinator.store.ledger import Ledger
from coordinator.store.records import Instance, Origin, Run, State
from coordinator.workspace import LoadedDag
from handler_sdk._protocol import host_pb2 as pb

DEFAULT_PARALLELISM = 16
"""Airflow's own default for one Dag."""


def refusals(loaded: LoadedDag, conf: dict[str, Any], origin: Origin) -> Iterator[Diagnostic]:
    """What rules out this run of a Dag that has no errors of its own."""
    dag = loaded.dag
    params = dag.params | conf
    for name, schema in dag.param_schemas.items():
        if name not in params:
            message = f"the param `{name}` has no default"
            yield Diagnostic(Code.INVALID_PARAM, message, dag.location, "give it with --conf", dag.dag_id)
        for misfit in misfits(name, params[name], schema) if name in params else ():
            if misfit.is_certain:
                message = f"the param `{name}{misfit.steps}` {misfit.problem}"
                yield Diagnostic(Code.INVALID_PARAM, message, dag.location, misfit.hint, dag.dag_id)
    for task in dag.tasks.values():
        if task.pool_slots > (size := origin.pools.get(task.pool, task.pool_slots)):
            message = f"`{task.task_id}` takes {task.pool_slots} slots of the pool `{task.pool}`, which has {size}"
            yield Diagnostic(Code.USAGE, message, task.location, "raise --pool", dag.dag_id, task.task_id)


def new_run(dag: Dag, conf: dict[str, Any], logical_date: datetime | None, origin: Origin) -> Run:
    now = datetime.now(UTC)
    moment = (logical_date or now).astimezone(UTC).isoformat()
    # No colons, at which bash would split the id while completing it.
    run_id = f"manual__{now:%Y%m%dT%H%M%S.%fZ}"
    return Run(dag.dag_id, run_id, moment, (moment, moment), redact(conf), origin, fingerprints(dag), now.timestamp())


class Runner:
    """`ledger` must be claimed. If it holds instances, those that succeeded or skipped themselves are kept."""

    def __init__(
        self,
        loaded: LoadedDag,
        ledger: Ledger,
        conf: dict[str, Any],
        limits: Limits,
        secrets: Secrets,
        observer: Observer,
    ) -> None:
        dag, origin = loaded.dag, ledger.run.origin
        self._earlier = [_for_resuming(instance) for instance in ledger.instances()]
        inputs = Inputs(dag, ledger, limits, lambda task_id: self._schedule.count_of(task_id))
        self._schedule = Schedule(dag, inputs.length_of, self._earlier)
        self._scope = Scope(loaded, ledger, inputs, self._schedule.count_of, conf, limits, secrets, observer)
        parallelism = min(
            origin.parallelism or dag.max_active_tasks or DEFAULT_PARALLELISM, dag.max_active_tasks or 4096
        )
        self._loop = Loop(self._scope, self._schedule, Slots(dag.tasks, parallelism, origin.pools), parallelism)
        self.interrupt = self._loop.interrupt
        learn_secrets(loaded, conf, secrets)

    @property
    def was_interrupted(self) -> bool:
        return self._loop.was_interrupted

    def run(self) -> None:
        """The verdict is left in the ledger's run. Raises `DiagnosticError` if the store fails."""
        ledger, dag = self._scope.ledger, self._scope.loaded.dag
        run = ledger.run
        self._scope.variables |= ledger.variables()
        if self._earlier:
            now = fingerprints(dag)
            if change := describe_change(run.fingerprints, now, dag):
                self._scope.observer.warned(change)
            run.fingerprints = now
        run.state, run.interrupted, run.ended = State.RUNNING, False, None
        try:
            if pending := [instance for instance in self._earlier if instance.state is None]:
                ledger.save(pending, cleared=pending)
            if dag.has_intervals and not self._earlier:
                self._infer_interval()
            ledger.save_run()
            self._loop.run()
            has_failed = self._loop.stop_reason is not None or self._schedule.has_failed()
            run.state, run.ended = State.FAILED if has_failed else State.SUCCESS, time.time()
            run.interrupted = has_failed and self._loop.was_interrupted
            ledger.save_run()
        except BaseException:
            run.state, run.interrupted, run.ended = State.FAILED, True, None
            raise
        if (event := "failure" if has_failed else "success") in dag.callbacks and not run.interrupted:
            self._ask_airflow(jobs.RunCallbacks(self._scope.run_start, event, self._loop.stop_reason))

    def instances(self) -> list[Instance]:
        """In the Dag's order. After the store has failed, only what it holds is known to have happened."""
        if self._scope.ledger.run.ended:
            return self._schedule.instances
        return [replace(i, state=None) if i.state is State.RUNNING else i for i in self._scope.ledger.instances()]

    def _infer_interval(self) -> None:
        outcome = self._ask_airflow(jobs.InferInterval())
        if outcome is not None and outcome.HasField("failure"):
            dag = self._scope.loaded.dag
            message = f"the timetable of `{dag.dag_id}` gave no data interval: {outcome.failure.message}"
            raise DiagnosticError(Code.INVALID_DAG, message, dag.location)
        if outcome is not None:
            self._scope.ledger.run.data_interval = tuple(json.loads(outcome.success.value))

    def _ask_airflow(self, job: jobs.Job) -> pb.Outcome | None:
        """For a job of the whole Dag, whose output is logged as that of a task with no id."""
        if not (host := self._scope.loaded.airflow_host):
            return None
        whole = Instance("", try_number=1)
        services = TryServices(self._scope, whole, is_operator=True)
        try:
            return host.execute(
                Try(pb.Start(context=self._scope.context(whole, 0), extension=jobs.pack(job)), services)
            )
        finally:
            services.try_log.close()


def _for_resuming(instance: Instance) -> Instance:
    is_done = instance.state is State.SUCCESS or (
        instance.state is State.SKIPPED and instance.try_number and not instance.error
    )
    return instance if is_done else Instance(instance.task_id, instance.map_index, try_number=instance.try_number)


def learn_secrets(loaded: LoadedDag, conf: dict[str, Any], secrets: Secrets) -> None:
    dag = loaded.dag
    for host in filter(None, {loaded.airflow_host, *loaded.hosts.values()}):
        secrets.add_environment(host.launch.env)
    for named in (dag.params, conf):
        secrets.add_named("", named)
    for task in dag.tasks.values():
        secrets.add_named("", [task.params, task.call and task.call.arguments])
        for name, argument in task.arguments.items():
            if isinstance(argument.source, Constant):
                secrets.add_named(name, argument.source.value)
