"""Holds queued instances until the command, the run, their pool and their task each have room for them."""

import heapq
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from itertools import count

from coordinator.model.dag import Dag, Task
from coordinator.model.run import State, TaskInstance
from coordinator.model.run_rules import RunRules

_Entry = tuple[int, int, TaskInstance]


class Capacity:
    """The room that all the runs of one command share. A pool with no size has no limit."""

    def __init__(self, parallelism: int, pools: Mapping[str, int]) -> None:
        self.lock = threading.Lock()
        self.free = parallelism
        self.free_in_pool = dict(pools)
        self.active: Counter[tuple[str, str]] = Counter()
        """By Dag id and task id."""
        self.listeners: list[Callable[[], None]] = []

    def announce(self) -> None:
        """Tell each run that something which it may be waiting for has changed."""
        for listener in list(self.listeners):
            listener()


class Slots:
    """One run's queue. Higher `priority_weight` goes first, then the order of arrival."""

    def __init__(self, dag: Dag, rules: RunRules, parallelism: int, shared: Capacity) -> None:
        self.shared = shared
        self._dag = dag
        self._rules = rules
        self._free = parallelism
        self._active: Counter[str] = Counter()
        self._sharing: set[TaskInstance] = set()
        """The instances that hold some of the shared room."""
        self._queues: dict[str | None, list[_Entry]] = defaultdict(list)
        self._parked: dict[str, list[_Entry]] = {}
        """By task id, the instances of a task that has as many running as it may."""
        self._order = count()

    @property
    def is_waiting(self) -> bool:
        return bool(self._parked) or any(list(self._queues.values()))

    def add(self, instance: TaskInstance) -> None:
        self._queue((-self._dag.tasks[instance.task_id].priority, next(self._order), instance))

    def take(self) -> list[TaskInstance]:
        """The instances that can start now. Their slots are held until `release`."""
        taken = []
        with self.shared.lock:
            while self._free and self.shared.free and (entry := self._next()):
                instance = entry[2]
                task = self._dag.tasks[instance.task_id]
                if instance.state is not State.QUEUED:
                    continue
                if self._has_room(task):
                    self._occupy(task, 1)
                    self._occupy_shared(task, 1)
                    self._sharing.add(instance)
                    taken.append(instance)
                else:
                    heapq.heappush(self._parked.setdefault(task.task_id, []), entry)
        return taken

    def release(self, instance: TaskInstance) -> None:
        self._occupy(self._dag.tasks[instance.task_id], -1)
        self._release_shared(instance)

    def share(self, instance: TaskInstance) -> None:
        """It goes on running, but others may have its share. Any thread may call it."""
        if self._release_shared(instance):
            self.shared.announce()

    def release_all(self) -> None:
        for instance in list(self._sharing):
            self._release_shared(instance)

    def _next(self) -> _Entry | None:
        for task_id in [task_id for task_id in self._parked if self._has_room(self._dag.tasks[task_id])]:
            self._queue(heapq.heappop(self._parked[task_id]))
            if not self._parked[task_id]:
                del self._parked[task_id]
        open_queues = [queue for pool, queue in self._queues.items() if queue and self._fits(pool, queue[0][2])]
        return heapq.heappop(min(open_queues, key=lambda queue: queue[0])) if open_queues else None

    def _queue(self, entry: _Entry) -> None:
        pool = self._dag.tasks[entry[2].task_id].pool
        heapq.heappush(self._queues[pool if pool in self.shared.free_in_pool else None], entry)

    def _fits(self, pool: str | None, instance: TaskInstance) -> bool:
        return pool is None or self._dag.tasks[instance.task_id].pool_slots <= self.shared.free_in_pool[pool]

    def _has_room(self, task: Task) -> bool:
        in_all_runs = self.shared.active[self._dag.dag_id, task.task_id]
        is_at_cap = in_all_runs == (self._rules.of(task.task_id).max_active or None)
        return self._active[task.task_id] != task.max_active and not is_at_cap

    def _occupy(self, task: Task, change: int) -> None:
        self._free -= change
        self._active[task.task_id] += change

    def _release_shared(self, instance: TaskInstance) -> bool:
        with self.shared.lock:
            if was_holding := instance in self._sharing:
                self._sharing.remove(instance)
                self._occupy_shared(self._dag.tasks[instance.task_id], -1)
        return was_holding

    def _occupy_shared(self, task: Task, change: int) -> None:
        self.shared.free -= change
        self.shared.active[self._dag.dag_id, task.task_id] += change
        if task.pool in self.shared.free_in_pool:
            self.shared.free_in_pool[task.pool] -= change * task.pool_slots
