"""Checks the keys that are read from a task's XComs against those that it pushes."""

from collections.abc import Iterator, Mapping

import msgspec

from coordinator.checks.dataflow import Dataflow
from coordinator.checks.names import is_typo_hint
from coordinator.model.dag import RETURN_VALUE, Dag, Task
from coordinator.model.diagnostics import Code, Diagnostic, Location, Related
from coordinator.model.facts import Body, Mention
from coordinator.model.schema import ANY
from coordinator.model.wording import did_you_mean, listed

_PUSHED_BY_AIRFLOW = (RETURN_VALUE, "skipmixin_key")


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

    def check(self, task: Task) -> Iterator[Diagnostic]:
        """Each `output["key"]` that the task is given."""
        for output, location in task.keyed_reads:
            yield from self._check_key(output.task_id, output.key, location, may_be_an_error=True)

    def check_pull(self, task_id: str, key: Mention) -> Iterator[Diagnostic]:
        for found in self._check_key(task_id, key.name, key.location, may_be_an_error=False):
            if not key.is_conditional or (found.fix and found.fix.is_certain):
                yield found

    def _check_key(self, task_id: str, key: str, at: Location, *, may_be_an_error: bool) -> Iterator[Diagnostic]:
        producer, body = self._dag.tasks.get(task_id), self._bodies.get(task_id)
        pushes = body.pushes if body else ()
        if not producer or key in pushes or key in _PUSHED_BY_AIRFLOW:
            return
        result = self._result(task_id, body)
        pushes_no_more = bool(body and not body.may_push_more)
        known = (*(result.keys if producer.multiple_outputs else ()), *pushes)
        hint = None if key in known else did_you_mean(key, known)
        if may_be_an_error and result.is_declared and key not in result.keys:
            yield _not_a_field(task_id, key, result.keys, at)
        elif producer.multiple_outputs:
            if key not in known and result.has_all_keys and (pushes_no_more or is_typo_hint(hint)):
                yield _never_pushed(task_id, key, at, hint, known)
        elif key in result.keys:
            if pushes_no_more or not body:
                yield _not_split(producer, key, at)
        elif pushes_no_more and not result.has_all_keys and not pushes:
            yield _not_split(producer, key, at)
        elif pushes_no_more or is_typo_hint(hint):
            yield _never_pushed(task_id, key, at, hint, known)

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


def _never_pushed(task_id: str, key: str, at: Location, hint: str | None, known: tuple[str, ...]) -> Diagnostic:
    hint = hint or (f"it pushes {listed(known)}" if known else "it pushes no key of its own")
    return Diagnostic(Code.UNKNOWN_XCOM_KEY, f"`{task_id}` never pushes the key `{key}`", at, hint)


def _not_a_field(task_id: str, key: str, fields: tuple[str, ...], at: Location) -> Diagnostic:
    message = f"the result of `{task_id}` has no key `{key}`"
    if hint := did_you_mean(key, fields):
        return Diagnostic(Code.MISSPELT_XCOM_KEY, message, at, hint)
    hint = f"it has {listed(fields)}; any other key must be pushed by hand"
    return Diagnostic(Code.UNKNOWN_XCOM_KEY, message, at, hint)


def _not_split(producer: Task, key: str, at: Location) -> Diagnostic:
    message = f"`{producer.task_id}` pushes only its whole result, so it has no XCom `{key}`"
    hint = f"set `multiple_outputs` on `{producer.task_id}`, or take the key from the whole result"
    related = (Related("producer", producer.location, producer.task_id),)
    return Diagnostic(Code.NEEDS_MULTIPLE_OUTPUTS, message, at, hint, related=related)
