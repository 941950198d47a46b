"""Works out what a try was given, from what the store kept of it."""

import functools
import json
import re
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from coordinator.model import payload
from coordinator.model.dag import RETURN_VALUE
from coordinator.model.outline import TaskOutline
from coordinator.model.run import InstanceKey, TryRecord
from coordinator.render.graph.diagram import Diagram
from coordinator.render.graph.history import History

_UNSET: tuple[object, ...] = (None, "", [], {})
_CALL_FIELDS = ("op_args", "op_kwargs")
_PRINTED_OBJECT = re.compile(r"_(Map|Zip|Concat)Result\(|LazyXComSequence\(")
_INFERRED = "Not recorded. This is what the Dag passes, before any rendering."
_REPLACED = "No copy was kept, and its producer has run again since."
_NOT_RECORDED = "Not kept: the release that stored this run did not record it."


@dataclass(frozen=True)
class Given:
    """One argument. If it has no `text`, its `note` says why, or else its `size` does."""

    name: str
    text: bytes | None
    producer: str | None = None
    size: int | None = None
    source: tuple[InstanceKey, str] | None = None
    """The instance and the key of the XCom, if the text was read from one."""
    note: str | None = None


class _Stored(msgspec.Struct):
    """An argument as the store has it: its value, or where to read it, or only its size, or why it lacks these."""

    value: msgspec.Raw = msgspec.Raw()
    task: str | None = None
    key: str | None = None
    size: int | None = None
    lack: str | None = None


class ArgumentReader:
    def __init__(self, history: History, diagram: Diagram) -> None:
        self._history = history
        self._tasks = diagram.tasks
        self._producers: dict[tuple[str, str], list[str]] = {}
        for edge in diagram.outline.edges:
            for name in edge.arguments:
                self._producers.setdefault((edge.downstream, name), []).append(edge.upstream)
        self._last_iterations = {instance.task_id: instance.iteration for instance in history.instances}
        # A thousand mapped instances may all have been given the same result.
        self._xcom = functools.cache(self._read_xcom)

    def read(self, attempt: TryRecord) -> tuple[list[Given] | None, dict[str, bytes]]:
        """Its arguments, or None if none were recorded, and those of its rendered fields that are set."""
        fields = json.loads(attempt.rendered or "{}")
        if attempt.arguments is not None:
            stored = msgspec.json.decode(attempt.arguments, type=dict[str, _Stored])
            arguments = [self._given(name, part, attempt) for name, part in stored.items()]
        elif attempt.rendered is not None:
            arguments = self._among_fields(fields, attempt)
        else:
            return None, {}
        return arguments, {name: payload.dump(value) for name, value in fields.items() if value not in _UNSET}

    def _among_fields(self, fields: dict[str, Any], attempt: TryRecord) -> list[Given]:
        """In the store's second format, a plain task's arguments are among its rendered fields, and are taken out.

        Airflow records a long field as cut text, and a lazy sequence as its `repr`. Such arguments are found through
        the outline, where they can be.
        """
        task = self._tasks[attempt.task_id]
        was_cut = any(isinstance(fields.get(field), str) for field in _CALL_FIELDS)
        given = {}
        for name, value in _take_call(fields, task).items():
            is_printed = isinstance(value, str) and _PRINTED_OBJECT.match(value)
            text, note = (None, _NOT_RECORDED) if is_printed else (payload.dump(value), None)
            given[name] = Given(name, text, self._producer_of(task.task_id, name), note=note)
        resumes = self._history.resumes
        is_of_outline = not resumes or attempt.started >= resumes[-1].started
        for name, (producer, key) in task.outputs.items():
            is_mapped = producer in self._tasks and (self._tasks[producer].is_mapped or self._tasks[producer].loop)
            if is_mapped if name in given else was_cut:
                found = self._given(name, _Stored(task=producer, key=key, size=0), attempt)
                given[name] = found if is_of_outline or found.note else replace(found, note=_INFERRED)
        if was_cut:
            for name, literal in task.literals.items():
                given.setdefault(name, Given(name, literal.encode(), note=_INFERRED))
            for name in [*task.arguments, *(name for to, name in self._producers if to == task.task_id)]:
                given.setdefault(name, Given(name, None, self._producer_of(task.task_id, name), note=_NOT_RECORDED))
            if task.is_mapped and not task.mapped_group and not any(g.note == _NOT_RECORDED for g in given.values()):
                given[""] = Given("what it is mapped over", None, note=_NOT_RECORDED)
        return list(given.values())

    def _producer_of(self, task_id: str, name: str) -> str | None:
        producers = self._producers.get((task_id, name), [])
        return producers[0] if len(producers) == 1 else None

    def _given(self, name: str, stored: _Stored, attempt: TryRecord) -> Given:
        producer = stored.task or (self._producer_of(attempt.task_id, name) if attempt.rendered else None)
        if len(stored.value):
            return Given(name, bytes(stored.value), producer, note=stored.lack and f"Not kept whole: {stored.lack}.")
        if stored.lack:
            return Given(name, None, producer, note=f"Not kept: {stored.lack}.")
        # The store's first format gives neither a key nor a size.
        key = RETURN_VALUE if stored.size is None and stored.key is None else stored.key
        if key is None or stored.task is None or stored.task not in self._tasks:
            return Given(name, None, producer, stored.size)
        source = self._instance_read(stored.task, attempt)
        text, pushed_at = self._xcom(source, key)
        if pushed_at > attempt.started:
            return Given(name, None, producer, note=_REPLACED)
        return Given(name, text, producer, source=(source, key))

    def _instance_read(self, task_id: str, attempt: TryRecord) -> InstanceKey:
        """That in the consumer's own mapped group and loop. -1 stands for every index, and 0 for every iteration."""
        producer, consumer = self._tasks[task_id], self._tasks[attempt.task_id]
        shares_group = producer.mapped_group is not None and producer.mapped_group == consumer.mapped_group
        iteration = attempt.iteration if producer.loop and producer.loop == consumer.loop else 0
        return InstanceKey(task_id, attempt.map_index if shares_group else -1, iteration)

    def _read_xcom(self, source: InstanceKey, key: str) -> tuple[bytes, float]:
        """As its consumers get it, with the time at which its producer last started."""
        task_id, index, iteration = source
        is_of_whole_loop = bool(self._tasks[task_id].loop) and not iteration
        iterations = range(1, self._last_iterations.get(task_id, 0) + 1) if is_of_whole_loop else [iteration]
        instances = [
            i for n in iterations for i in self._history.instances_of(task_id, None if index < 0 else index, n)
        ]
        pushed = [xcoms[key] for xcoms in (self._history.xcoms_of(each.key) for each in instances) if key in xcoms]
        # An instance that a resume has cleared, and has not run again, has lost its XComs too.
        starts = [i.started or float("inf") for i in instances if i.try_number]
        if is_of_whole_loop or (index < 0 and self._tasks[task_id].is_mapped):
            return payload.join(pushed), max(starts, default=0)
        return pushed[0] if pushed else payload.NULL, max(starts, default=0)


def _take_call(fields: dict[str, Any], task: TaskOutline) -> dict[str, Any]:
    """Takes the arguments of a Python function out of its operator's fields, as far as their names are known."""
    by_name: dict[str, Any] = fields.pop("op_kwargs") if isinstance(fields.get("op_kwargs"), dict) else {}
    names = [name for name in task.arguments if name not in by_name]
    if isinstance(fields.get("op_args"), list) and len(fields["op_args"]) <= len(names):
        return dict(zip(names, fields.pop("op_args"), strict=False)) | by_name
    return by_name
