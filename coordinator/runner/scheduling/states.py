"""Decides which instances exist, which may run, and which end without running. It does no I/O."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from coordinator.model.dag import Dag, Task
from coordinator.model.run import FINAL, State, TaskInstance
from coordinator.runner.scheduling.trigger_rules import Tally, decide


class CannotExpand(Exception):
    """What a task is mapped over is not a list that it can use."""


@dataclass(slots=True, eq=False)
class _Node:
    task: Task
    instances: list[TaskInstance]
    """Until a mapped task is expanded, one instance with no index stands for it."""
    unfinished: int = 1
    is_expanded: bool = False
    outside: Tally = field(default_factory=Tally)
    """The upstream instances that count for all of its own: all but those in the same mapped group."""
    outside_setups: Tally = field(default_factory=Tally)
    inside: list["_Node"] = field(default_factory=list)
    downstream: list["_Node"] = field(default_factory=list)
    watchers: list["_Node"] = field(default_factory=list)
    """Tasks that depend on it with no edge: as a setup, in a teardown's scope, or as what they map over."""
    skipped_indexes: frozenset[int] = frozenset()
    scope_done: int = 0

    def shares_group(self, other: "_Node") -> bool:
        return self.task.mapped_group is not None and self.task.mapped_group == other.task.mapped_group


class TaskStates:
    """After each call, `ready` holds the instances newly queued, and `changed` all those that need saving.

    `earlier` are a resumed run's instances: the ones that are final stay so, and the rest keep their try number.
    `absent` tasks get no instance, so as on Airflow a task that needs one of them never runs.
    """

    def __init__(
        self,
        dag: Dag,
        length_of: Callable[[Task], int],
        earlier: Iterable[TaskInstance] = (),
        absent: Iterable[str] = (),
    ) -> None:
        self.ready: list[TaskInstance] = []
        self.changed: dict[TaskInstance, None] = {}
        self._dag = dag
        self._length_of = length_of
        self._earlier = {(instance.task_id, instance.map_index): instance for instance in earlier}
        self._steps: deque[tuple[_Node, TaskInstance | None]] = deque()
        self._nodes = {task_id: _Node(task, [TaskInstance(task_id)]) for task_id, task in dag.tasks.items()}
        for node in self._nodes.values():
            self._connect(node)
        self._absent = {self._nodes[task_id] for task_id in absent}
        self._present = [node for node in self._nodes.values() if node not in self._absent]

    def begin(self) -> None:
        for node in self._present:
            if not node.task.is_mapped:
                node.instances = [self._create(node, -1)]
            else:
                self.changed[node.instances[0]] = None
        for node in self._present:
            if not node.task.is_mapped and node.instances[0].state in FINAL:
                self._spread(node, node.instances[0])
            elif node.task.is_mapped and not self._dag.mapped_over(node.task):
                self._expand(node)
            self._steps.append((node, None))
        self._settle()

    @property
    def instances(self) -> list[TaskInstance]:
        return [instance for node in self._present for instance in node.instances]

    def take_ready(self) -> list[TaskInstance]:
        ready, self.ready = self.ready, []
        return ready

    def finish(self, instance: TaskInstance, state: State) -> None:
        self._end(self._nodes[instance.task_id], instance, state)
        self._settle()

    def skip_unstarted(self, reason: str, *, but: Callable[[Task], bool] = lambda task: False) -> None:
        """The reason is stored as their error, by which a resume tells them from those that the Dag skipped."""
        unstarted = [
            (node, instance)
            for node in self._present
            for instance in node.instances
            if instance.state not in FINAL and instance.state is not State.RUNNING and not but(node.task)
        ]
        for node, instance in unstarted:
            instance.error, instance.traceback = reason, None
            self._end(node, instance, State.SKIPPED)
        self._settle()

    def has_failed(self) -> bool:
        """Airflow judges a run by its last tasks, looking past teardowns that are not meant to fail it."""
        nodes = self._present
        if any(instance.state not in FINAL for instance in self.instances):
            return True
        last = [n for n in nodes if n.task.counts_for_run and not any(d.task.counts_for_run for d in n.downstream)]
        last = last or [node for node in nodes if not node.downstream]
        return any(i.state not in (State.SUCCESS, State.SKIPPED) for node in last for i in node.instances)

    def _connect(self, node: _Node) -> None:
        task = node.task
        for upstream in map(self._nodes.__getitem__, task.upstream):
            upstream.downstream.append(node)
            if node.shares_group(upstream):
                node.inside.append(upstream)
            else:
                for tally in _tallies(upstream, node):
                    tally.pending += 1
        for task_id in dict.fromkeys((*task.indirect_setups, *task.teardown_scope, *self._dag.mapped_over(task))):
            self._nodes[task_id].watchers.append(node)

    def _create(self, node: _Node, map_index: int) -> TaskInstance:
        instance = self._earlier.get((node.task.task_id, map_index)) or TaskInstance(node.task.task_id, map_index)
        self.changed[instance] = None
        return instance

    def _end(self, node: _Node, instance: TaskInstance, state: State) -> None:
        instance.state = state
        self.changed[instance] = None
        self._spread(node, instance)

    def _spread(self, node: _Node, instance: TaskInstance) -> None:
        """Tell those downstream of an instance that it is final."""
        node.unfinished -= 1
        for task_id in instance.skips if instance.state is State.SUCCESS else ():
            # One instance of a mapped task skips only instances with its own index.
            if (target := self._nodes.get(task_id)) and (instance.map_index < 0 or target.task.is_mapped):
                self._skip(target, instance.map_index)
        for after in node.downstream:
            if after.shares_group(node):
                self._wake(after, instance.map_index)
                continue
            counts = []
            for tally in _tallies(node, after):
                tally.pending -= 1
                counts.append(tally.count(instance.state))
            # No rule tells two of a state from one, so a wide fan-in is looked at only a few times.
            if counts[0] == 1 or not after.outside.pending:
                self._wake(after, -1)
        for watcher in node.watchers:
            if watcher.shares_group(node):
                self._wake(watcher, instance.map_index)
            elif not node.unfinished:
                self._wake(watcher, -1)

    def _wake(self, node: _Node, map_index: int) -> None:
        self._steps.append((node, node.instances[map_index] if node.is_expanded and map_index >= 0 else None))

    def _skip(self, node: _Node, map_index: int) -> None:
        if map_index >= 0 and not node.is_expanded:
            node.skipped_indexes |= {map_index}
            return
        for instance in node.instances if map_index < 0 else node.instances[map_index : map_index + 1]:
            if instance.state in (None, State.QUEUED) and node not in self._absent:
                self._end(node, instance, State.SKIPPED)

    def _settle(self) -> None:
        while self._steps:
            node, only = self._steps.popleft()
            for instance in [only] if only else node.instances:
                if instance.state is None and node not in self._absent:
                    self._consider(node, instance)

    def _consider(self, node: _Node, instance: TaskInstance) -> None:
        stands_in = node.task.is_mapped and not node.is_expanded
        state = self._decide_expansion(node) if stands_in else self._decide(node, instance.map_index)
        if state is State.QUEUED and stands_in:
            self._expand(node)
        elif state is State.QUEUED:
            instance.state = state
            self.ready.append(instance)
        elif state:
            self._end(node, instance, state)

    def _decide(self, node: _Node, map_index: int) -> State | None:
        task = node.task
        upstream, setups = node.outside, node.outside_setups
        if node.inside:
            upstream, setups = replace(upstream), replace(setups)
            for before in node.inside:
                for state in _states(before, node, map_index):
                    upstream.count(state)
                    if before.task.is_setup:
                        setups.count(state)
        state = decide(task.trigger_rule, upstream, setups)
        if task.indirect_setups and task.trigger_rule != "always":
            indirect = self._tally(task.indirect_setups, node, map_index)
            if (by_setups := decide("all_success", indirect, indirect)) is not State.QUEUED:
                return by_setups or (state if state in FINAL else None)
        if state is State.QUEUED and task.teardown_scope and self._scope_is_open(node, map_index):
            return None
        return state

    def _scope_is_open(self, node: _Node, map_index: int) -> bool:
        scope = node.task.teardown_scope
        while node.scope_done < len(scope) and not self._nodes[scope[node.scope_done]].unfinished:
            node.scope_done += 1
        if node.task.mapped_group is None:
            return node.scope_done < len(scope)
        return self._tally(scope[node.scope_done :], node, map_index).pending > 0

    def _decide_expansion(self, node: _Node) -> State | None:
        if any(before.is_expanded for before in node.inside):
            return State.QUEUED
        if (state := self._decide(node, -1)) in FINAL:
            return state
        sources = [self._nodes[task_id] for task_id in self._dag.mapped_over(node.task)]
        if any(source.unfinished for source in sources):
            return None
        # A mapped source with failed instances still gives a list, only a shorter one.
        whole = self._tally([source.task.task_id for source in sources if not source.is_expanded], node, -1)
        by_sources = decide("all_success", whole, whole)
        return state if by_sources is State.QUEUED else by_sources

    def _expand(self, node: _Node) -> None:
        stand_in = node.instances[0]
        if stand_in.state is not None:
            return
        try:
            length = self._length_of(node.task)
        except CannotExpand as error:
            stand_in.error = str(error)
            self._end(node, stand_in, State.FAILED)
            return
        if not length:
            self._end(node, stand_in, State.SKIPPED)
            return
        self.changed.pop(stand_in, None)
        node.instances = [self._create(node, index) for index in range(length)]
        node.is_expanded, node.unfinished = True, length
        for after in node.downstream:
            if after.shares_group(node):
                self._wake(after, -1)
            else:
                for tally in _tallies(node, after):
                    tally.pending += length - 1
        for instance in node.instances:
            if instance.state in FINAL:
                self._spread(node, instance)
            elif instance.map_index in node.skipped_indexes:
                self._end(node, instance, State.SKIPPED)
        self._wake(node, -1)

    def _tally(self, task_ids: Iterable[str], seen_from: _Node, map_index: int) -> Tally:
        tally = Tally()
        for task_id in task_ids:
            for state in _states(self._nodes[task_id], seen_from, map_index):
                tally.count(state)
        return tally


def _tallies(upstream: _Node, node: _Node) -> tuple[Tally, ...]:
    return (node.outside, node.outside_setups) if upstream.task.is_setup else (node.outside,)


def _states(node: _Node, seen_from: _Node, map_index: int) -> Iterator[State | None]:
    """Within a mapped group, an instance sees only the instances with its own index."""
    same_index = node.is_expanded and map_index >= 0 and node.shares_group(seen_from)
    return (instance.state for instance in ([node.instances[map_index]] if same_index else node.instances))
