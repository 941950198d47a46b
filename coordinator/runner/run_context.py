"""A run in progress, as its tries see it."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Protocol

from coordinator.hosts import airflow_messages
from coordinator.hosts.host import Host
from coordinator.model import payload
from coordinator.model.assets import AssetEvent
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.masking import Masker
from coordinator.model.run import Run, TaskInstance
from coordinator.model.wording import listed
from coordinator.runner.arguments import Inputs
from coordinator.runner.backends import Backends
from coordinator.runner.command import Command
from coordinator.runner.history import RunHistory
from coordinator.runner.observer import Observer
from coordinator.runner.plan import RunPlan
from coordinator.runner.store.files import LocalFiles, files_for_call
from coordinator.runner.store.run_record import RunRecord
from handler_sdk._protocol import host_pb2 as pb


class OtherRuns(Protocol):
    """The other runs of a command, as one of them acts on them."""

    def trigger(self, parent: RunPlan, instance: TaskInstance, wanted: airflow_messages.TriggerRun) -> bool:
        """Start a run for a task. False if it exists already. Raises ValueError if it cannot be started."""

    def note_awaited(self, run: Run) -> None:
        """A task has asked about a run that has not started."""


class RunContext:
    """What the tries of one run share. A task that is called on its own has no `others`, and changes no history.

    `run_job` has Airflow do a job for the whole Dag. `expanded` are the instances of the run that a call reads.
    """

    def __init__(
        self,
        command: Command,
        plan: RunPlan,
        record: RunRecord,
        observer: Observer,
        run_job: Callable[["RunContext", Host, airflow_messages.Job], pb.Outcome],
        others: OtherRuns | None = None,
        share_slots: Callable[[TaskInstance], None] = lambda instance: None,
        expanded: Iterable[TaskInstance] = (),
    ) -> None:
        self.command = command
        self.plan = plan
        self.prepared = plan.prepared
        self.dag = plan.prepared.checked.dag
        self.record = record
        self.observer = observer
        self.others = others
        self.share_slots = share_slots
        """For an instance that waits for another run: the slots that it holds become free for that run's tasks."""
        load_xcom = Backends(plan.prepared, partial(run_job, self)).load_xcom
        self.inputs = Inputs(self.dag, record, command.config.limits, load_xcom, expanded)
        self.history = RunHistory(command.store, command, self.note_read, others.note_awaited if others else None)
        self.variables: dict[str, str | None] = {}
        """Those that tasks have set. They last for the run."""
        self.declared_secrets = Masker()
        """Those that tasks asked to have masked. Even a large value is searched for these."""
        self._read = {(plan.run.dag_id, plan.run.run_id)}

    def details(self, iteration: int = 0) -> airflow_messages.RunDetails:
        run, bundle = self.record.run, self.prepared.checked.bundle
        started, environment = datetime.fromtimestamp(run.started, UTC), self.command.overrides.environment
        return airflow_messages.RunDetails(
            started,
            run.run_after,
            run.run_type,
            bundle.name,
            str(bundle.path),
            run.asset_events,
            environment,
            iteration,
        )

    @property
    def supplied_events(self) -> list[AssetEvent]:
        """Those that the run was given, which are in no other run's history."""
        return [event for event in self.record.run.asset_events if event.source is None]

    def new_files(self) -> LocalFiles:
        """The place for a try's files. Those of a call go to the real store, so that they can be looked at."""
        return self.record.files_for_try() if self.others else files_for_call(self.command.config.home)

    def recall(self, record: RunRecord) -> None:
        """Go on from what a stored run's tasks left: their variables and their secrets."""
        self.variables |= record.variables()
        self._learn_secrets(record)

    def warn_if_faked(self, source: Run) -> None:
        """For a run from which this one takes results, events or states."""
        if source.fakes and not self.plan.run.fakes:
            dag_id = self.dag.dag_id
            message = f"`{dag_id}` reads from the run `{source.reference}`, which faked {listed(source.fakes)}"
            hint = f"run `{source.dag_id}` without fakes, unless this is a test too"
            self.command.warn(Diagnostic(Code.FAKED_INPUT, message, hint=hint, dag_id=dag_id))

    def note_read(self, dag_id: str, run_id: str) -> None:
        """This run takes something from another, whose secrets must then be masked here too."""
        if (dag_id, run_id) not in self._read and (source := self.command.store.get(dag_id, run_id)):
            self._learn_secrets(self.command.store.record(source))
            self.warn_if_faked(source)
            if source.ended:
                self._read.add((dag_id, run_id))

    def _learn_secrets(self, record: RunRecord) -> None:
        for text in set(record.secrets()):
            self.command.masker.add_found(text)
            self.declared_secrets.add_found(text)

    def for_protocol(self, instance: TaskInstance, retries: int) -> pb.Context:
        run, dag = self.record.run, self.dag
        task = dag.tasks.get(instance.task_id)
        return pb.Context(
            dag_id=run.dag_id,
            task_id=instance.task_id,
            run_id=run.run_id,
            map_index=instance.map_index,
            try_number=instance.try_number,
            retries=retries,
            logical_date=run.logical_date,
            data_interval_start=run.data_interval[0],
            data_interval_end=run.data_interval[1],
            params=payload.dump(dag.params | (task.params if task else {}) | self.plan.conf),
            conf=payload.dump(self.plan.conf),
        )
