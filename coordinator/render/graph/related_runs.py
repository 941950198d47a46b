"""The part of a page's data that ties a run to others: its asset events, and the runs that it led to."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from coordinator.model import payload
from coordinator.model.assets import AssetEvent, EventSource
from coordinator.model.masking import Masker
from coordinator.model.run import InstanceKey, Run, State, TaskInstance
from coordinator.model.wording import clipped
from coordinator.render.graph.history import History
from coordinator.render.graph.values import ValueTable

_LONGEST_ERROR = 300
"""A task id and a map index."""


class RelatedRuns:
    def __init__(self, history: History, masker: Masker, values: ValueTable) -> None:
        self._history = history
        self._store = history.store
        self._masker = masker
        self._values = values
        self._emitted: dict[InstanceKey, list[AssetEvent]] = defaultdict(list)
        for event in self._store.asset_events.of_run(history.run.number):
            if event.source:
                self._emitted[_instance(event.source)].append(event)
        for dag_id, run_id in {(e.source.dag_id, e.source.run_id) for e in history.run.asset_events if e.source}:
            if earlier := self._store.get(dag_id, run_id):
                self._learn_secrets(earlier)

    def events_of(self, instance: TaskInstance) -> list[dict[str, Any]]:
        """Those of all its tries."""
        return [self._event(event, None) for event in self._emitted.get(instance.key, [])]

    def started_by(self) -> list[dict[str, Any]]:
        return [self._event(event, _source_of(event)) for event in self._history.run.asset_events]

    def led_to(self, instances: list[TaskInstance]) -> list[dict[str, Any]]:
        """Each run, followed by those that it led to. Its `origins` are places in `instances`."""
        places = {instance.key: place for place, instance in enumerate(instances)}
        own = self._history.run
        found: list[dict[str, Any]] = []
        seen = {own.number}
        direct = {run.number: (run, origins) for run, origins in [*self._next_after(own), *self._run_again()]}
        waiting = [(run, origins, 0) for run, origins in reversed(direct.values())]
        while waiting:
            run, origins, depth = waiting.pop()
            if run.number not in seen:
                seen.add(run.number)
                shown = sorted({places[origin] for origin in origins if origin in places})
                found.append(self._run(run) | {"depth": depth, "origins": shown})
                later = [each for each, _ in self._next_after(run) if each.number not in direct]
                waiting += ((each, origins, depth + 1) for each in reversed(later))
        return found

    def _next_after(self, run: Run) -> Iterator[tuple[Run, list[InstanceKey]]]:
        """With the instances that led to each. A run that waited for several assets is the child of only one run."""
        for child in self._store.children(run):
            if child.cause and child.cause.task:
                yield child, [child.cause.task]
        for consumer in self._store.consumers(run):
            sources = [event.source for event in consumer.asset_events if event.source]
            own = [source for source in sources if (source.dag_id, source.run_id) == (run.dag_id, run.run_id)]
            yield consumer, list(map(_instance, own))

    def _run_again(self) -> Iterator[tuple[Run, list[InstanceKey]]]:
        """With `reset_dag_run`, a task may trigger a run that another made, and which stays that one's child."""
        history = self._history
        for instance in history.instances:
            rendered = (latest := history.tries_of(instance).get(instance.try_number)) and latest.rendered
            if rendered and '"trigger_dag_id"' in rendered:
                run_id = json.loads(history.record.xcom(instance.key, "trigger_run_id") or payload.NULL)
                if run := self._store.get(str(json.loads(rendered).get("trigger_dag_id")), str(run_id)):
                    yield run, [instance.key]

    def _run(self, run: Run) -> dict[str, Any]:
        assets = ", ".join(dict.fromkeys(event.asset.name for event in run.asset_events))
        page = f"./{run.dag_id}.html"
        return {
            "dagId": run.dag_id,
            "runId": run.run_id,
            "state": run.state,
            "interrupted": run.interrupted,
            "how": clipped(self._masker.mask(f"follows {assets}")) if assets else "triggered",
            "failure": self._failure(run) if run.state is State.FAILED else None,
            "command": shlex.join(["coordinator", "graph", run.dag_id, "--run", run.run_id, "--output", page]),
        }

    def _failure(self, run: Run) -> str | None:
        """The first, and how many more there are."""
        failed = [instance for instance in self._store.record(run).instances() if instance.state is State.FAILED]
        if not failed:
            return None
        self._learn_secrets(run)
        first = min(failed, key=lambda instance: instance.ended or 0)
        error = self._masker.mask_printed((first.error or "failed").encode(errors="replace")).decode(errors="replace")
        more = f" (and {len(failed) - 1:,} more)" * (len(failed) > 1)
        return f"{first.label}{more}: " + clipped(error.partition("\n")[0], _LONGEST_ERROR)

    def _event(self, event: AssetEvent, source: str | None) -> dict[str, Any]:
        mask = self._masker.mask
        return {
            "name": mask(event.asset.name),
            "uri": mask(event.asset.uri),
            "aliases": list(map(mask, event.aliases)),
            "partition": event.partition_key and mask(event.partition_key),
            "time": event.timestamp,
            "source": source,
            "extra": self._values.add("", payload.dump(event.extra)) if event.extra else None,
        }

    def _learn_secrets(self, run: Run) -> None:
        for secret in self._store.record(run).secrets():
            self._masker.add_found(secret)


def _instance(source: EventSource) -> InstanceKey:
    return InstanceKey(source.task_id, source.map_index, source.iteration)


def _source_of(event: AssetEvent) -> str:
    if not (source := event.source):
        return "supplied when the run was started"
    return f"from {_instance(source).label} of {source.dag_id}, {source.run_id}"
