"""Works out the type of what flows into each argument of a task."""

from collections.abc import Iterator, Mapping

import msgspec

from coordinator.model.contract import Handler
from coordinator.model.dag import (
    RETURN_VALUE,
    Constant,
    Dag,
    Derived,
    GroupItem,
    Items,
    MappedOver,
    Output,
    Row,
    Task,
    Unsendable,
    Value,
)
from coordinator.model.schema import ANY, SchemaView, Variant

_UNKNOWN = SchemaView.of(True)


class Produced(msgspec.Struct, frozen=True):
    """A value that is known only by its type."""

    shape: SchemaView
    origin: str
    """Such as "the result of `load`"."""
    task_id: str


ArgumentValue = Value | Produced


class Dataflow:
    def __init__(self, dag: Dag, handlers: Mapping[str, Handler]) -> None:
        self._dag = dag
        self._handlers = handlers

    def result_of(self, task_id: str) -> SchemaView:
        """One instance's result: the handler's word, or else the annotation of the stub or plain task."""
        task, handler = self._dag.tasks.get(task_id), self._handlers.get(task_id)
        if handler and handler.signature.returns is not True:
            return SchemaView.of(handler.signature.returns)
        return SchemaView.of(task.declared.returns) if task and task.declared else _UNKNOWN

    def argument_values(self, task: Task) -> Iterator[tuple[str, ArgumentValue]]:
        """Each argument's name with each thing that it may be given. A mapped one comes once for each item."""
        for name, argument in task.arguments.items():
            yield from ((name, argument_value) for argument_value in self._whole(argument.source, task))
        for axis in task.axes:
            yield from self._along(axis, task)

    def has_unknown_arguments(self, task: Task) -> bool:
        """True if `.expand_kwargs()` may supply names that cannot be seen before the run."""
        return any(
            axis.name is None
            and not (isinstance(axis.source, Items) and all(isinstance(i, Row) for i in axis.source.items))
            for axis in task.axes
        )

    def field_read(self, output: Output) -> Produced | None:
        """What `output["key"]` gives, if the producer declares a record and pushes its fields."""
        producer, records = self._dag.tasks.get(output.task_id), self.result_of(output.task_id).branches()
        if not producer or producer.is_mapped or producer.loop or not producer.multiple_outputs or len(records) != 1:
            return None
        field = records[0].fields.get(output.key)
        return Produced(field, f"`{output.key}` of the result of `{output.task_id}`", output.task_id) if field else None

    def expanded_fields(self, task: Task) -> list[str]:
        """The names that `.expand_kwargs()` supplies, if it is over a task's list of one kind of record."""
        wholes = (whole for axis in task.axes if axis.name is None for whole in self._whole(axis.source, task))
        items = [item for whole in wholes for item in self._items(whole, task)]
        records = items[0].shape.branches() if len(items) == 1 and isinstance(items[0], Produced) else []
        return list(records[0].fields) if len(records) == 1 else []

    def _whole(self, source: Value, consumer: Task) -> Iterator[ArgumentValue]:
        if isinstance(source, GroupItem):
            for axis in self._dag.groups[source.group_id]:
                yield from (
                    argument_value for name, argument_value in self._along(axis, consumer) if name == source.name
                )
        elif isinstance(source, Output) and source.key == RETURN_VALUE:
            yield self._output(source.task_id, consumer)
        else:
            yield source

    def _output(self, task_id: str, consumer: Task) -> Produced:
        shape, producer = self.result_of(task_id), self._dag.tasks.get(task_id)
        same_instance = producer and not producer.axes and producer.mapped_group == consumer.mapped_group
        is_of_each_iteration = producer and producer.loop not in (None, consumer.loop)
        if not producer or ((not producer.is_mapped or same_instance) and not is_of_each_iteration):
            return Produced(shape, f"the result of `{task_id}`", task_id)
        # An instance that returns None writes no XCom, and so adds no item.
        items = _union([_narrowed(branch) for branch in shape.branches() if branch.type != "null"], shape)
        return Produced(
            SchemaView({"type": "array", "items": items.schema}, shape.root), f"the results of `{task_id}`", task_id
        )

    def _along(self, axis: MappedOver, consumer: Task) -> Iterator[tuple[str, ArgumentValue]]:
        for whole in self._whole(axis.source, consumer):
            for item in self._items(whole, consumer):
                if axis.name is not None:
                    yield axis.name, item
                elif isinstance(item, Row):
                    for name, source in item.arguments.items():
                        yield from ((name, argument_value) for argument_value in self._whole(source, consumer))
                elif isinstance(item, Produced):
                    for branch in item.shape.branches():
                        for name, field in branch.fields.items():
                            yield name, Produced(field, f"`{name}` of {item.origin}", item.task_id)
                else:
                    yield "expand_kwargs", item

    def _items(self, whole: ArgumentValue, consumer: Task) -> Iterator[ArgumentValue]:
        if isinstance(whole, Items):
            for item in whole.items:
                yield from self._whole(item, consumer)
        elif isinstance(whole, Produced):
            items = [_item_of(branch) for branch in whole.shape.branches()]
            yield Produced(_union(items, whole.shape), f"each item of {whole.origin}", whole.task_id)
        elif isinstance(whole, Constant) and isinstance(whole.value, list):
            yield from map(Constant, whole.value)
        elif isinstance(whole, Derived | Unsendable | Output):
            yield whole


def _narrowed(branch: Variant) -> object:
    if branch.type == ANY:
        return True
    title = {"title": branch.title} if branch.title else {}
    return {**branch.schema, **title, "type": branch.type, **({"enum": list(branch.values)} if branch.values else {})}


def _item_of(branch: Variant) -> object:
    """Mapping over a dict gives its (key, value) pairs."""
    if branch.type == "object":
        value = True if branch.fields else branch.part("additionalProperties").schema
        return {"type": "array", "prefixItems": [{"type": "string"}, value], "minItems": 2, "maxItems": 2}
    return branch.part("items").schema if branch.type == "array" and not branch.positions else True


def _union(schemas: list[object], within: SchemaView) -> SchemaView:
    return SchemaView(schemas[0] if len(schemas) == 1 else {"anyOf": schemas or [True]}, within.root)
