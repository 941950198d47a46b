"""Works out what a try was given, from what the store kept of it."""

import functools
import json
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from coordinator.model import payload
from coordinator.model.dag import RETURN_VALUE
from coordinator.model.outline import TaskOutline
from coordinator.model.run import TryRecord
from coordinator.render.graph.diagram import Diagram
from coordinator.render.graph.history import History

_UNSET: tuple[object, ...] = (None, "", [], {})


@dataclass(frozen=True)
class Given:
    """One argument. It has no `text` if it was too large to keep, or if it has been replaced since."""

    name: str
    text: bytes | None
    producer: str | None = None
    size: int | None = None
    key: str | None = None
    """Set if the text was to be read from that XCom of its producer."""
    is_inferred: bool = False
    """True if it was not recorded, and the Dag may have been different then, or rendered it."""


class _Stored(msgspec.Struct):
    """An argument as the store has it: its value, or where to read it, or only its size."""

    value: msgspec.Raw = msgspec.Raw()
    task: str | None = None
    key: str | None = None
    size: int | None = None


class ArgumentReader:
    def __init__(self, history: History, diagram: Diagram) -> None:
        self._history = history
        self._tasks = diagram.tasks
        self._producers: dict[tuple[str, str], list[str]] = {}
        for edge in diagram.outline.edges:
            for name in edge.arguments:
                self._producers.setdefault((edge.downstream, name), []).append(edge.upstream)
        # A thousand mapped instances may all have been given the same result.
        self._xcom = functools.cache(self._read_xcom)

    def read(self, attempt: TryRecord) -> tuple[list[Given] | None, dict[str, bytes]]:
        """Its arguments, or None if none were recorded, and those of its rendered fields that are set."""
        if attempt.arguments is not None:
            stored = msgspec.json.decode(attempt.arguments, type=dict[str, _Stored])
            return [self._given(name, part, attempt) for name, part in stored.items()], {}
        if attempt.rendered is None:
            return None, {}
        fields = json.loads(attempt.rendered)
        arguments = self._of_function(fields, attempt)
        return arguments, {name: payload.dump(value) for name, value in fields.items() if value not in _UNSET}

    def _of_function(self, fields: dict[str, Any], attempt: TryRecord) -> list[Given]:
        """A plain task's arguments are among its rendered fields, from which they are taken out.

        Airflow records a long field as cut text, and the results of a mapped task only as an object's name. Those
        arguments are found through the outline.
        """
        task = self._tasks[attempt.task_id]
        was_cut = any(isinstance(fields.get(field), str) for field in ("op_args", "op_kwargs"))
        given = {}
        for name, value in _take_call(fields, task).items():
            producers = self._producers.get((task.task_id, name), [])
            given[name] = Given(name, payload.dump(value), producers[0] if len(producers) == 1 else None)
        resumes = self._history.resumes
        is_of_outline = not resumes or attempt.started >= resumes[-1].started
        for name, (producer, key) in task.outputs.items():
            is_mapped = producer in self._tasks and self._tasks[producer].is_mapped
            if is_mapped if name in given else was_cut:
                found = self._given(name, _Stored(task=producer, key=key, size=0), attempt)
                given[name] = replace(found, is_inferred=not is_of_outline)
        for name, text in task.literals.items():
            if was_cut and name not in given:
                given[name] = Given(name, text.encode(), is_inferred=True)
        return list(given.values())

    def _given(self, name: str, stored: _Stored, attempt: TryRecord) -> Given:
        if len(stored.value):
            return Given(name, bytes(stored.value), stored.task)
        # The store's first format gives neither a key nor a size.
        key = RETURN_VALUE if stored.size is None else stored.key
        if key is None or stored.task is None or stored.task not in self._tasks:
            return Given(name, None, stored.task, stored.size)
        group = self._tasks[stored.task].mapped_group
        shares_group = group is not None and group == self._tasks[attempt.task_id].mapped_group
        text, pushed_at = self._xcom(stored.task, key, attempt.map_index if shares_group else None)
        is_replaced = pushed_at > attempt.started
        return Given(name, None if is_replaced else text, stored.task, stored.size, key)

    def _read_xcom(self, task_id: str, key: str, map_index: int | None) -> tuple[bytes, float]:
        """As its consumers get it, with the time at which its producer last started."""
        instances = self._history.instances_of(task_id, map_index)
        pushed = [xcoms[key] for xcoms in map(self._history.xcoms_of, instances) if key in xcoms]
        # An instance that a resume has cleared, and has not run again, has lost its XComs too.
        starts = [i.started or float("inf") for i in instances if i.try_number]
        if map_index is None and self._tasks[task_id].is_mapped:
            return payload.join(pushed), max(starts, default=0)
        return pushed[0] if pushed else payload.NULL, max(starts, default=0)


def _take_call(fields: dict[str, Any], task: TaskOutline) -> dict[str, Any]:
    """Takes the arguments of a Python function out of its operator's fields, as far as their names are known."""
    by_name: dict[str, Any] = fields.pop("op_kwargs") if isinstance(fields.get("op_kwargs"), dict) else {}
    names = [name for name in task.arguments if name not in by_name]
    if isinstance(fields.get("op_args"), list) and len(fields["op_args"]) <= len(names):
        return dict(zip(names, fields.pop("op_args"), strict=False)) | by_name
    return by_name
