"""Reads XComs for those who consume them: a stub's arguments, and the items that a task is mapped over."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal

from coordinator.model import payload
from coordinator.model.dag import (
    RETURN_VALUE,
    Constant,
    Dag,
    Derived,
    GroupItem,
    Items,
    Kind,
    MappedOver,
    Output,
    Row,
    Task,
    Value,
)
from coordinator.model.limits import Limits
from coordinator.model.masking import SensitiveNames
from coordinator.model.payload import Payload
from coordinator.model.run import InstanceKey, TaskInstance
from coordinator.runner.scheduling.states import CannotExpand
from coordinator.runner.store.run_record import RunRecord


class Inputs:
    """The values that flow into one run's tasks.

    `load` gives the value for what is stored, where an XCom backend stands between. It may raise ValueError.
    """

    def __init__(
        self,
        dag: Dag,
        record: RunRecord,
        limits: Limits,
        load: Callable[[bytes], bytes],
        expanded: Iterable[TaskInstance] = (),
    ) -> None:
        """`expanded` are the instances of a run that has ended, from which the lengths of its tasks are known."""
        self._dag = dag
        self._record = record
        self._limits = limits
        self._load = load
        self._counts = Counter((each.task_id, each.iteration) for each in expanded if each.map_index >= 0)
        self._items: dict[object, list[bytes]] = {}

    def count_of(self, task_id: str, reader: InstanceKey) -> int:
        """How many instances a mapped task has been expanded to."""
        return sum(self._counts[task_id, iteration] for iteration in self._iterations(task_id, reader))

    def across(self, task_id: str, key: str, reader: InstanceKey) -> list[bytes]:
        """What each instance of a task pushed under a key. Those that pushed nothing are left out."""
        is_mapped = task_id in self._dag.tasks and self._dag.tasks[task_id].is_mapped
        values: list[bytes] = []
        for iteration in self._iterations(task_id, reader):
            found = self._record.xcoms_across(task_id, key, iteration)
            wanted = range(self._counts[task_id, iteration]) if is_mapped else (-1,)
            values += (found[index] for index in wanted if index in found)
        return values

    def owner(self, task_id: str, map_index: int, reader: InstanceKey) -> InstanceKey:
        """The one instance that a reader means by an index. Raises ValueError from outside the task's loop."""
        if self._is_outside_its_loop(task_id, reader):
            raise ValueError(f"`{task_id}` is in a loop, so from outside it is read as a list, and not by an index")
        return InstanceKey(task_id, map_index, self._iterations(task_id, reader)[0])

    def xcom(self, task_id: str, key: str, map_index: int | None, reader: InstanceKey) -> bytes | None:
        """As plain JSON. With no index, a mapped task gives a list, and so does a task of a loop from outside it."""
        producer = self._dag.tasks.get(task_id)
        if producer and map_index is None and (producer.is_mapped or self._is_outside_its_loop(task_id, reader)):
            return payload.join([self._plain(stored, producer) for stored in self.across(task_id, key, reader)])
        stored = self._record.xcom(self.owner(task_id, -1 if map_index is None else map_index, reader), key)
        return stored and self._plain(stored, producer)

    def _is_outside_its_loop(self, task_id: str, reader: InstanceKey) -> bool:
        producer, consumer = self._dag.tasks.get(task_id), self._dag.tasks.get(reader.task_id)
        return bool(producer and producer.loop and not (consumer and consumer.loop == producer.loop))

    def _iterations(self, task_id: str, reader: InstanceKey) -> list[int]:
        """Those of a task that a reader sees."""
        if self._is_outside_its_loop(task_id, reader):
            return sorted({instance.iteration for instance in self._record.instances(task_id)})
        return [reader.iteration if task_id in self._dag.tasks and self._dag.tasks[task_id].loop else 0]

    def _plain(self, stored: bytes, producer: Task | None) -> bytes:
        try:
            value = self._load(stored)
            return payload.untag(value) if producer and producer.kind is Kind.OPERATOR else value
        except (ValueError, LookupError, OverflowError) as error:
            raise CannotExpand(f"an XCom of `{producer.task_id if producer else ''}` cannot be read: {error}") from None

    def expand(self, task: Task, iteration: int) -> int:
        """Settle how many instances a mapped task has."""
        reader = InstanceKey(task.task_id, -1, iteration)
        length = math.prod(self._length(axis.source, reader) for axis in self._dag.axes_of(task))
        if length > self._limits.max_map_length and self._dag.mapped_over(task):
            raise CannotExpand(f"it would have {length:,} instances, over {self._limits.cite('max_map_length')}")
        # Airflow does not limit lists that are written in the Dag, but a few short ones can multiply past any memory.
        if length > max(self._limits.max_map_length, 1_000_000):
            limit = self._limits.cite("max_map_length")
            raise CannotExpand(f"it would have {length:,} instances, over both a million and {limit}")
        self._counts[task.task_id, iteration] = length
        return length

    def arguments(self, task: Task, reader: InstanceKey) -> dict[str, Payload]:
        given = {name: self._input(argument.source, task, reader) for name, argument in task.arguments.items()}
        return given | self._along(task.axes, task, reader)

    def argument(self, task: Task, name: str, reader: InstanceKey) -> Payload | None:
        """One of them alone, since a plain task's others may be of a kind that only Airflow can work out."""
        if name in task.arguments:
            return self._input(task.arguments[name].source, task, reader)
        return self._along(task.axes, task, reader, only=name).get(name)

    def settled_xcoms(self, task: Task, reader: InstanceKey) -> Iterator[tuple[Output, bytes]]:
        """The small XComs among a task's arguments, as they are stored, whose producers are sure to have ended."""
        if task.trigger_rule != "all_success":
            return
        for source in (argument.source for argument in task.arguments.values()):
            is_settled = isinstance(source, Output) and source.task_id in task.upstream
            if isinstance(source, Output) and is_settled and not self._is_outside_its_loop(source.task_id, reader):
                stored = self._record.xcom(self.owner(source.task_id, -1, reader), source.key, payload.SMALL_BYTES)
                if stored and payload.is_simple(stored):
                    yield source, stored

    def for_history(self, arguments: Mapping[str, Payload], names: SensitiveNames) -> str:
        """The arguments as history keeps them. One that holds a secret is left out."""
        parts = []
        for name, given in arguments.items():
            if given.is_whole_result:
                parts.append(b'%s:{"task":%s}' % (payload.dump(name), payload.dump(given.producer)))
            elif given.producer or names.redact(literal := {name: json.loads(given.text)}) == literal:
                parts.append(b'%s:{"value":%s}' % (payload.dump(name), given.text))
        return f"{{{b','.join(parts).decode()}}}"

    def recall(self, stored: str, task: Task, reader: InstanceKey) -> dict[str, Payload]:
        """The arguments that `for_history` kept."""
        return {
            name: self._input(Output(part["task"]) if "task" in part else Constant(part["value"]), task, reader)
            for name, part in json.loads(stored).items()
        }

    def _input(self, source: Value, task: Task, reader: InstanceKey) -> Payload:
        match source:
            case Constant():
                return Payload(payload.dump(source.value))
            case Output():
                producer = self._dag.tasks.get(source.task_id)
                same_group = producer and task.mapped_group and producer.mapped_group == task.mapped_group
                value = self.xcom(source.task_id, source.key, reader.map_index if same_group else None, reader)
                return Payload(value or payload.NULL, source.task_id, is_whole_result=source.key == RETURN_VALUE)
            case GroupItem():
                along = self._along(self._dag.groups[source.group_id], task, reader, only=source.name)
                return along.get(source.name, Payload(payload.NULL))
        raise CannotExpand(f"a stub cannot be given {source}")

    def _along(
        self, axes: tuple[MappedOver, ...], task: Task, reader: InstanceKey, only: str | None = None
    ) -> dict[str, Payload]:
        """`only` spares the other arguments of a group, which may be ones that a stub could not take."""
        given: dict[str, Payload] = {}
        rest = reader.map_index
        for axis in reversed(axes):
            rest, index = divmod(rest, self._length(axis.source, reader))
            if only and axis.name not in (None, only):
                continue
            source = axis.source.items[index] if isinstance(axis.source, Items) else axis.source
            if isinstance(source, Row):
                parts = {name: part for name, part in source.arguments.items() if only in (None, name)}
                given |= {name: self._input(part, task, reader) for name, part in parts.items()}
                continue
            if isinstance(axis.source, Output):
                item = Payload(self._items_of(axis.source, reader)[index], axis.source.task_id)
            else:
                item = self._input(source, task, reader)
            if axis.name is not None:
                given[axis.name] = item
            elif isinstance(row := payload.load_exactly(item.text), dict):
                given |= {name: Payload(payload.dump_exactly(value), item.producer) for name, value in row.items()}
            else:
                raise CannotExpand(f"`expand_kwargs` takes mappings, but item {index} is {_kind_of(row)}")
        return given

    def _length(self, source: Value, reader: InstanceKey) -> int:
        match source:
            case Items():
                return len(source.items)
            case Output():
                return len(self._items_of(source, reader))
            case Derived():
                combine = {"zip": min, "concat": sum}.get(source.operation, max)
                length: int = combine([self._length(part, reader) for part in source.sources])  # type: ignore[operator]
                return length
        raise CannotExpand(f"a task cannot be mapped over {source}")

    def _items_of(self, source: Output, reader: InstanceKey) -> list[bytes]:
        if (seen := (source, *self._iterations(source.task_id, reader)[-1:])) not in self._items:
            value = self.xcom(source.task_id, source.key, None, reader)
            self._items[seen] = list(map(payload.dump_exactly, mappable(value, source, self._limits)))
        return self._items[seen]


def mappable(value: bytes | None, source: Output, limits: Limits) -> list[object]:
    """The items of a value that a task is mapped over. A dict gives its (key, value) pairs."""
    parsed = payload.load_exactly(value or payload.NULL)
    what = "the result" if source.key == RETURN_VALUE else f"the XCom `{source.key}`"
    if not isinstance(parsed, list | dict):
        kind = _kind_of(parsed)
        raise CannotExpand(f"a task is mapped over {what} of `{source.task_id}`, which is {kind}, not a list or a dict")
    if len(parsed) > limits.max_map_length:
        problem = f"has {len(parsed):,} items, over {limits.cite('max_map_length')}"
        raise CannotExpand(f"a task is mapped over {what} of `{source.task_id}`, which {problem}")
    return list(parsed.items()) if isinstance(parsed, dict) else parsed


def _kind_of(parsed: object) -> str:
    return "None" if parsed is None else f"a {'float' if isinstance(parsed, Decimal) else type(parsed).__name__}"
