"""Holds queued instances until the run, their pool and their task each have room for them."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import count

from coordinator.model.dag import Task
from coordinator.model.run import State, TaskInstance

_Entry = tuple[int, int, TaskInstance]


class Slots:
    """Higher `priority_weight` goes first, then the order of arrival. A pool with no size has no limit."""

    def __init__(self, tasks: Mapping[str, Task], parallelism: int, pools: Mapping[str, int]) -> None:
        self._tasks = tasks
        self._free = parallelism
        self._free_in_pool = dict(pools)
        self._active: Counter[str] = Counter()
        self._queues: dict[str | None, list[_Entry]] = defaultdict(list)
        self._parked: dict[str, list[_Entry]] = defaultdict(list)
        self._order = count()

    def add(self, instance: TaskInstance) -> None:
        self._queue((-self._tasks[instance.task_id].priority, next(self._order), instance))

    def take(self) -> Iterator[TaskInstance]:
        """Each instance that can start now. Its slots are held until `release`."""
        while self._free:
            open_queues = [queue for pool, queue in self._queues.items() if queue and self._fits(pool, queue[0][2])]
            if not open_queues:
                return
            entry = heapq.heappop(min(open_queues, key=lambda queue: queue[0]))
            instance = entry[2]
            task = self._tasks[instance.task_id]
            if instance.state is not State.QUEUED:
                self._unpark(task)
            elif self._active[task.task_id] == task.max_active:
                heapq.heappush(self._parked[task.task_id], entry)
            else:
                self._occupy(task, 1)
                yield instance

    def release(self, instance: TaskInstance) -> None:
        task = self._tasks[instance.task_id]
        self._occupy(task, -1)
        self._unpark(task)

    def _queue(self, entry: _Entry) -> None:
        pool = self._tasks[entry[2].task_id].pool
        heapq.heappush(self._queues[pool if pool in self._free_in_pool else None], entry)

    def _unpark(self, task: Task) -> None:
        if parked := self._parked.get(task.task_id):
            self._queue(heapq.heappop(parked))

    def _fits(self, pool: str | None, instance: TaskInstance) -> bool:
        return pool is None or self._tasks[instance.task_id].pool_slots <= self._free_in_pool[pool]

    def _occupy(self, task: Task, change: int) -> None:
        self._free -= change
        self._active[task.task_id] += change
        if task.pool in self._free_in_pool:
            self._free_in_pool[task.pool] -= change * task.pool_slots
