"""Decides which instances exist, which may run, and which end without running. It does no I/O."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from coordinator.model.dag import Dag, Task
from coordinator.model.run import FINAL, InstanceKey, State, TaskInstance
from coordinator.runner.scheduling.trigger_rules import Tally, decide


class CannotExpand(Exception):
    """What a task is mapped over is not a list that it can use."""


@dataclass(slots=True, eq=False)
class _Node:
    """A task, or one iteration of a task in a loop."""

    task: Task
    iteration: int
    instances: list[TaskInstance]
    """Until a mapped task is expanded, one instance with no index stands for it."""
    ended: Tally = field(default_factory=lambda: Tally(pending=1))
    """Its instances, as far as those downstream have been told."""
    has_begun: bool = False
    is_expanded: bool = False
    outside: Tally = field(default_factory=Tally)
    """The upstream instances that count for all of its own: all but those in the same mapped group."""
    outside_setups: Tally = field(default_factory=Tally)
    inside: list["_Node"] = field(default_factory=list)
    downstream: list["_Node"] = field(default_factory=list)
    watchers: list["_Node"] = field(default_factory=list)
    """Tasks that depend on it with no edge: as a setup, in a teardown's scope, or as what they map over."""
    skipped_indexes: frozenset[int] = frozenset()
    is_skipped_from_outside: bool = False
    """True if a branch outside its loop has skipped it, which holds for each iteration."""
    scope_done: int = 0

    @property
    def unfinished(self) -> int:
        return self.ended.pending

    def shares_group(self, other: "_Node") -> bool:
        return self.task.mapped_group is not None and self.task.mapped_group == other.task.mapped_group


class TaskStates:
    """After each call, `ready` holds the instances newly queued, and `changed` all those that need saving.

    `earlier` are a resumed run's instances: the ones that are final stay so, and the rest keep their try number.
    `absent` tasks get no instance, so as on Airflow a task that needs one of them never runs.
    `length_of` is given a mapped task and its iteration.
    """

    def __init__(
        self,
        dag: Dag,
        length_of: Callable[[Task, int], int],
        earlier: Iterable[TaskInstance] = (),
        absent: Iterable[str] = (),
    ) -> None:
        self.ready: list[TaskInstance] = []
        self.changed: dict[TaskInstance, None] = {}
        self._dag = dag
        self._length_of = length_of
        self._earlier = {instance.key: instance for instance in earlier}
        self._absent = set(absent)
        self._steps: deque[tuple[_Node, TaskInstance | None]] = deque()
        self._nodes: dict[str, list[_Node]] = {task_id: [] for task_id in dag.tasks}
        """A task has one for each iteration so far."""
        self._not_begun: deque[list[_Node]] = deque()
        self._add_nodes(dag.tasks.values())

    def begin(self) -> None:
        self._settle()

    @property
    def instances(self) -> list[TaskInstance]:
        return [instance for node in self._present for instance in node.instances]

    @property
    def _present(self) -> list[_Node]:
        return [node for task_id, nodes in self._nodes.items() if task_id not in self._absent for node in nodes]

    def take_ready(self) -> list[TaskInstance]:
        ready, self.ready = self.ready, []
        return ready

    def finish(self, instance: TaskInstance, state: State) -> None:
        self._end(self._nodes[instance.task_id][max(instance.iteration - 1, 0)], instance, state)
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

    def _node(self, task_id: str, seen_from: _Node) -> _Node:
        """Within a loop, that of the same iteration. From outside, the latest."""
        nodes = self._nodes[task_id]
        is_in_same_loop = seen_from.task.loop is not None and seen_from.task.loop == nodes[0].task.loop
        return nodes[seen_from.iteration - 1 if is_in_same_loop else -1]

    def _add_nodes(self, tasks: Iterable[Task]) -> None:
        """For all the Dag's tasks, or for another iteration of a loop's."""
        added = []
        for task in tasks:
            iteration = len(self._nodes[task.task_id]) + 1 if task.loop else 0
            added.append(_Node(task, iteration, [TaskInstance(task.task_id, iteration=iteration)]))
            self._nodes[task.task_id].append(added[-1])
        for node in added:
            self._connect(node)
        self._not_begun.append([node for node in added if node.task.task_id not in self._absent])

    def _connect(self, node: _Node) -> None:
        task = node.task
        for upstream in (self._node(task_id, node) for task_id in task.upstream):
            upstream.downstream.append(node)
            if node.shares_group(upstream):
                node.inside.append(upstream)
            else:
                for tally in _tallies(upstream, node):
                    tally.add(upstream.ended)
        for task_id in dict.fromkeys((*task.indirect_setups, *task.teardown_scope, *self._dag.mapped_over(task))):
            self._node(task_id, node).watchers.append(node)

    def _begin(self, nodes: list[_Node]) -> None:
        for node in nodes:
            node.has_begun = True
            if not node.task.is_mapped:
                node.instances = [self._create(node, -1)]
            else:
                self.changed[node.instances[0]] = None
        for node in nodes:
            if not node.task.is_mapped and node.instances[0].state in FINAL and node.unfinished:
                self._spread(node, node.instances[0])
            elif node.is_skipped_from_outside:
                self._skip(node, -1)
            elif node.task.is_mapped and not self._dag.mapped_over(node.task):
                self._expand(node)
            self._steps.append((node, None))

    def _repeat(self, gate: _Node) -> None:
        """Add an iteration to a loop. Whatever waits for the loop from outside now waits for that iteration."""
        loop = gate.task.loop
        body = [task for task in self._dag.tasks.values() if task.loop == loop]
        self._add_nodes(body)
        for task in body:
            old, new = self._nodes[task.task_id][-2:]
            new.is_skipped_from_outside = old.is_skipped_from_outside
            new.watchers += (watcher for watcher in old.watchers if watcher.task.loop != loop)
        self._nodes[gate.task.task_id][-1].downstream += gate.downstream
        gate.downstream = []

    def _create(self, node: _Node, map_index: int) -> TaskInstance:
        key = InstanceKey(node.task.task_id, map_index, node.iteration)
        instance = self._earlier.get(key) or TaskInstance(key.task_id, map_index, iteration=node.iteration)
        self.changed[instance] = None
        return instance

    def _end(self, node: _Node, instance: TaskInstance, state: State) -> None:
        instance.state = state
        self.changed[instance] = None
        self._spread(node, instance)

    def _spread(self, node: _Node, instance: TaskInstance) -> None:
        """Tell those downstream of an instance that it is final."""
        node.ended.pending -= 1
        is_first_of_its_state = node.ended.count(instance.state) == 1
        if instance.state is State.SUCCESS:
            self._obey(node, instance)
        for after in node.downstream:
            if after.shares_group(node):
                is_news_to_all = after.task.group_view == "all" and (is_first_of_its_state or not node.unfinished)
                self._wake(after, -1 if is_news_to_all else instance.map_index)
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

    def _obey(self, node: _Node, instance: TaskInstance) -> None:
        """Do what an instance that has succeeded asked for: skip tasks, or go round its loop again."""
        for task_id in filter(self._nodes.__contains__, instance.skips):
            task = self._dag.tasks[task_id]
            if instance.map_index >= 0:
                # One instance of a mapped task skips only instances with its own index.
                if task.is_mapped:
                    self._skip(self._node(task_id, node), instance.map_index)
            elif task.loop in (None, node.task.loop):
                self._skip(self._node(task_id, node), -1)
            else:
                for target in self._nodes[task_id]:
                    target.is_skipped_from_outside = True
                    if target.has_begun:
                        self._skip(target, -1)
        loop = self._dag.loops.get(node.task.loop or "")
        if loop and loop.gate == instance.task_id and instance.continues_loop and node.iteration < loop.max_iterations:
            self._repeat(node)

    def _wake(self, node: _Node, map_index: int) -> None:
        self._steps.append((node, node.instances[map_index] if node.is_expanded and map_index >= 0 else None))

    def _skip(self, node: _Node, map_index: int) -> None:
        if map_index >= 0 and not node.is_expanded:
            node.skipped_indexes |= {map_index}
            return
        for instance in node.instances if map_index < 0 else node.instances[map_index : map_index + 1]:
            if instance.state in (None, State.QUEUED) and node.task.task_id not in self._absent:
                self._end(node, instance, State.SKIPPED)

    def _settle(self) -> None:
        while self._steps or self._not_begun:
            if self._not_begun:
                self._begin(self._not_begun.popleft())
                continue
            node, only = self._steps.popleft()
            for instance in [only] if only else node.instances:
                if instance.state is None and node.task.task_id not in self._absent:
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
                is_whole = map_index < 0 or task.group_view == "all"
                seen = before.ended if is_whole else self._tally([before.task.task_id], node, map_index)
                upstream.add(seen)
                if before.task.is_setup:
                    setups.add(seen)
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
        while node.scope_done < len(scope) and not self._node(scope[node.scope_done], node).unfinished:
            node.scope_done += 1
        if node.task.mapped_group is None:
            return node.scope_done < len(scope)
        return self._tally(scope[node.scope_done :], node, map_index).pending > 0

    def _decide_expansion(self, node: _Node) -> State | None:
        if any(before.is_expanded for before in node.inside):
            if node.task.group_view == "outside at first":
                # Its rule needs a success, and with nothing upstream outside the group there can be none.
                has_any = node.outside.finished or node.outside.pending
                return decide(node.task.trigger_rule, node.outside, Tally()) if has_any else State.UPSTREAM_FAILED
            return State.QUEUED if node.task.group_view == "own index" else self._decide(node, -1)
        if (state := self._decide(node, -1)) in FINAL:
            return state
        sources = [self._node(task_id, node) for task_id in self._dag.mapped_over(node.task)]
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
            length = self._length_of(node.task, node.iteration)
        except CannotExpand as error:
            stand_in.error = str(error)
            self._end(node, stand_in, State.FAILED)
            return
        if not length:
            self._end(node, stand_in, State.SKIPPED)
            return
        self.changed.pop(stand_in, None)
        node.instances = [self._create(node, index) for index in range(length)]
        node.is_expanded, node.ended.pending = True, length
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
            for state in _states(self._node(task_id, seen_from), seen_from, map_index):
                tally.count(state)
        return tally


def _tallies(upstream: _Node, node: _Node) -> tuple[Tally, ...]:
    return (node.outside, node.outside_setups) if upstream.task.is_setup else (node.outside,)


def _states(node: _Node, seen_from: _Node, map_index: int) -> Iterator[State | None]:
    """Within a mapped group, an instance sees only the instances with its own index."""
    same_index = node.is_expanded and map_index >= 0 and node.shares_group(seen_from)
    return (instance.state for instance in ([node.instances[map_index]] if same_index else node.instances))
