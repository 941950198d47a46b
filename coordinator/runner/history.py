"""What a task can learn of other runs and of assets, from the store."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from enum import Enum
from typing import Protocol

from coordinator.hosts import airflow_messages
from coordinator.hosts.airflow_messages import FoundInstance, FoundRun
from coordinator.model import payload
from coordinator.model.assets import Asset, AssetEvent
from coordinator.model.dag import Dag
from coordinator.model.run import FINAL, UNENDED, Run, State, TaskInstance
from coordinator.model.run_rules import RunRules
from coordinator.runner.store.runs import RunStore

_GOOD = (State.SUCCESS, State.SKIPPED)
_END_OF_TIME = "9999"


class Definitions(Protocol):
    """What only the Dags themselves can say."""

    def find_asset(self, name: str | None, uri: str | None) -> Asset | None: ...

    def tasks_in_group(self, dag_id: str, group_id: str) -> list[str]: ...


class Past(Enum):
    """Whether a task that has `depends_on_past` may run."""

    MET = "met"
    UNMET = "unmet"
    PENDING = "pending"


class RunHistory:
    """One run's view of the others. Of a date's runs only the newest counts, since Airflow would have just one."""

    def __init__(
        self,
        store: RunStore,
        definitions: Definitions,
        on_read: Callable[[str, str], None],
        on_wait: Callable[[Run], None] | None,
    ) -> None:
        """`on_read` is told the Dag and the id of each run from which something is taken.

        `on_wait` is told of each run that a task asks about before its start. Without it, this changes nothing.
        """
        self._on_read = on_read
        self._on_wait = on_wait
        self._store = store
        self._definitions = definitions

    def find_runs(self, question: airflow_messages.FindRuns) -> list[FoundRun]:
        store, dag_id = self._store, question.dag_id
        dates = list(dict.fromkeys(map(as_stored, question.logical_dates or ())))
        found: Sequence[Run | None]
        if question.run_ids:
            found = [store.get(dag_id, run_id) for run_id in dict.fromkeys(question.run_ids)]
        else:
            found = [store.on_date(dag_id, date) for date in dates] if dates else store.runs(dag_id)
        runs = [run for run in found if run and (not dates or run.logical_date in dates)]
        for run in runs:
            self._on_read(run.dag_id, run.run_id)
            if self._on_wait and run.state is State.QUEUED:
                self._on_wait(run)
        if not question.with_instances:
            return list(map(FoundRun, runs))
        task_ids = set(question.task_ids or ())
        if question.group_id:
            task_ids.update(self._definitions.tasks_in_group(dag_id, question.group_id))
        is_filtered = bool(task_ids or question.group_id)
        return [
            FoundRun(run, [_found(i) for i in self._instances(run) if not is_filtered or i.task_id in task_ids])
            for run in runs
        ]

    def note_sources(self, events: Iterable[AssetEvent]) -> None:
        """For events that the run reads."""
        for dag_id, run_id in {(event.source.dag_id, event.source.run_id): None for event in events if event.source}:
            self._on_read(dag_id, run_id)

    def find_earlier_run(self, question: airflow_messages.FindEarlierRun) -> FoundRun | None:
        if found := self._earlier_run(question):
            self._on_read(found.run.dag_id, found.run.run_id)
        return found

    def _earlier_run(self, question: airflow_messages.FindEarlierRun) -> FoundRun | None:
        for run in self._runs_before(question.dag_id, as_stored(question.before) or _END_OF_TIME):
            if question.task_id is None and question.state in (None, run.state):
                return FoundRun(run)
            for instance in self._instances(run, question.task_id) if question.task_id else ():
                if instance.map_index == question.map_index and question.state in (None, instance.state):
                    return FoundRun(run, [_found(instance)])
        return None

    def find_xcoms(self, question: airflow_messages.FindXComs, own: Run) -> list[bytes]:
        """`own` is the run of the task that asks, which may not be in the store."""
        is_own = (question.dag_id, question.run_id) == (own.dag_id, own.run_id)
        stored = self._store.get(question.dag_id, question.run_id)
        runs = [stored] if stored else []
        # Airflow's default is the asking task's run id, whatever the Dag. Here the other Dag's runs have their own.
        anchor = stored or (own if question.run_id == own.run_id else None)
        if anchor and not stored and not is_own:
            runs += filter(None, [self._store.on_date(question.dag_id, anchor.logical_date)])
        if anchor and question.with_earlier_runs:
            runs += self._runs_before(question.dag_id, anchor.logical_date or anchor.run_after)
        values: list[bytes] = []
        for run in runs:
            by_index = self._store.record(run).xcoms_across(question.task_id, question.key)
            if not by_index and any(each.iteration for each in self._instances(run, question.task_id)):
                raise ValueError(f"`{question.task_id}` is in a loop, whose XComs can be read only in their own run")
            values += (value for index, value in by_index.items() if question.map_index in (None, index))
            if by_index:
                self._on_read(run.dag_id, run.run_id)
            if values and question.map_index is not None:
                break
        return values

    def answer_about_assets(self, question: airflow_messages.AssetQuestion, supplied: list[AssetEvent]) -> bytes | None:
        """`supplied` are events that only the asking run has."""
        events = self._store.asset_events
        match question:
            case airflow_messages.FindAsset(name, uri):
                emitted = (event.asset for event in [*supplied, *events.all()])
                matching = (asset for asset in emitted if name in (None, asset.name) and uri in (None, asset.uri))
                return airflow_messages.encode(self._definitions.find_asset(name, uri) or next(matching, None))
            case airflow_messages.FindAssetEvents(condition):
                found = list(filter(condition.concerns, [*events.all(), *supplied]))
                self.note_sources(found)
                return airflow_messages.encode(found)
            case airflow_messages.GetAssetState(uri, key):
                return payload.dump(json.loads(events.state(uri, key) or "null"))
            case airflow_messages.SetAssetState(uri, key, value) if self._on_wait:
                events.set_state(uri, key, json.dumps(value))
        return None

    def past_of(self, run: Run, dag: Dag, rules: RunRules, task_id: str) -> tuple[Past, Run | None]:
        """The verdict on a task's `depends_on_past`, and the run that it depends on."""
        own = rules.of(task_id)
        if run.options.ignores_past or not run.logical_date:
            return Past.MET, None
        previous = self._store.before(run.dag_id, run.logical_date, skip_manual=rules.catchup)
        if previous is None or (rules.catchup and own.start_date and previous.logical_date < as_stored(own.start_date)):
            return Past.MET, previous
        self._on_read(previous.dag_id, previous.run_id)
        instances = self._instances(previous, task_id)
        if not instances and previous.state in UNENDED:
            return Past.PENDING, previous
        if not instances:
            earlier = self._runs_before(run.dag_id, run.logical_date)
            is_first = own.ignore_first_depends_on_past and not any(self._instances(r, task_id) for r in earlier)
            return Past.MET if is_first else Past.UNMET, previous
        for task in dag.tasks.values() if own.wait_for_downstream else ():
            if task_id in task.upstream:
                instances += self._instances(previous, task.task_id)
        lacking = [instance for instance in instances if instance.state not in _GOOD]
        if lacking and previous.state in UNENDED and not any(instance.state in FINAL for instance in lacking):
            return Past.PENDING, previous
        return Past.UNMET if lacking else Past.MET, previous

    def _runs_before(self, dag_id: str, logical_date: str) -> Iterator[Run]:
        """Latest first."""
        while run := self._store.before(dag_id, logical_date):
            yield run
            logical_date = run.logical_date

    def _instances(self, run: Run, task_id: str | None = None) -> list[TaskInstance]:
        """Those of a run that is about to be run again are out of date, and those of a killed one are not running."""
        if run.state is State.QUEUED:
            return []
        instances = self._store.record(run).instances(task_id)
        for instance in instances:
            if run.state not in UNENDED and instance.state is State.RUNNING:
                instance.state = State.FAILED
        return instances


def as_stored(moment: datetime | None) -> str:
    """A date as the store has it, in which form dates sort as text."""
    return moment.astimezone(UTC).isoformat() if moment else ""


def _found(i: TaskInstance) -> FoundInstance:
    return FoundInstance(i.task_id, i.map_index, i.state, i.try_number, i.started, i.ended)
