"""Compares the keys that are read from a task's XComs with those that it pushes."""

from collections.abc import Mapping
from enum import Enum, auto

import msgspec

from coordinator.checks.dataflow import Dataflow
from coordinator.checks.names import is_typo_hint
from coordinator.model.dag import RETURN_VALUE, Dag, Output, Task
from coordinator.model.diagnostics import Location
from coordinator.model.facts import Body, Mention
from coordinator.model.schema import ANY
from coordinator.model.wording import did_you_mean

_PUSHED_BY_AIRFLOW = (RETURN_VALUE, "skipmixin_key")


class Absence(Enum):
    NOT_A_FIELD = auto()
    """The record that the producer declares lacks it."""
    NEVER_PUSHED = auto()
    NOT_SPLIT = auto()
    """It may be in the result, which is pushed only whole."""


class AbsentKey(msgspec.Struct, frozen=True):
    name: str
    location: Location
    reader: str
    producer: Task
    absence: Absence
    known: tuple[str, ...]
    """The keys that the producer does have."""


class _Result(msgspec.Struct, frozen=True):
    """The keys of what a task returns."""

    keys: tuple[str, ...]
    has_all_keys: bool
    is_declared: bool = False
    """True if they are the fields of a record in its signature, and not those of its `return` statements."""


class Keys:
    def __init__(self, dag: Dag, flow: Dataflow, bodies: Mapping[str, Body]) -> None:
        """`bodies` are those of plain tasks and Python handlers, by task id."""
        self._dag = dag
        self._flow = flow
        self._bodies = bodies

    def of_output(self, reader: Task, output: Output, location: Location) -> AbsentKey | None:
        """For an `output["key"]` that `reader` is given."""
        return self._absent(reader, output.task_id, output.key, location, holds_to_the_record=True)

    def of_pull(self, reader: Task, task_id: str, key: Mention) -> AbsentKey | None:
        """One that only some runs reach counts only if it is a typo."""
        found = self._absent(reader, task_id, key.name, key.location, holds_to_the_record=False)
        if found and key.is_conditional:
            is_a_typo = found.absence is Absence.NEVER_PUSHED and is_typo_hint(did_you_mean(key.name, found.known))
            return found if is_a_typo else None
        return found

    def _absent(
        self, reader: Task, task_id: str, key: str, at: Location, *, holds_to_the_record: bool
    ) -> AbsentKey | None:
        producer, body = self._dag.tasks.get(task_id), self._bodies.get(task_id)
        pushes = body.pushes if body else ()
        if not producer or key in pushes or key in _PUSHED_BY_AIRFLOW:
            return None
        result = self._result(task_id, body)
        pushes_no_more = bool(body and not body.may_push_more)
        known = (*(result.keys if producer.multiple_outputs else ()), *pushes)
        is_never_pushed = key not in known and (pushes_no_more or is_typo_hint(did_you_mean(key, known)))
        absence = None
        if holds_to_the_record and result.is_declared and key not in result.keys:
            absence, known = Absence.NOT_A_FIELD, result.keys
        elif producer.multiple_outputs:
            absence = Absence.NEVER_PUSHED if result.has_all_keys and is_never_pushed else None
        elif key in result.keys:
            absence = Absence.NOT_SPLIT if pushes_no_more or not body else None
        elif pushes_no_more and not result.has_all_keys and not pushes:
            absence = Absence.NOT_SPLIT
        elif is_never_pushed:
            absence = Absence.NEVER_PUSHED
        return AbsentKey(key, at, reader.task_id, producer, absence, known) if absence else None

    def _result(self, task_id: str, body: Body | None) -> _Result:
        branches = [branch for branch in self._flow.result_of(task_id).branches() if branch.type != "null"]
        if branches and all(branch.fields for branch in branches):
            return _Result(tuple(name for branch in branches for name in branch.fields), True, is_declared=True)
        function = self._dag.facts.of(task_id).function
        if not body or (function and not function.gives_the_result):
            return _Result((), False)
        dicts = [returned for returned in body.returns if returned.type in ("object", ANY)]
        keys = dict.fromkeys(word.name for returned in dicts for word in returned.words or ())
        return _Result(tuple(keys), all(returned.words is not None for returned in dicts))
