"""Checks what templates and function bodies take from the context: its keys, params and XComs."""

import functools
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from coordinator.checks.graph import Graph
from coordinator.checks.keys import Keys
from coordinator.checks.names import instead_of_removed, is_typo_hint, task_meant
from coordinator.model.dag import Dag, Task
from coordinator.model.diagnostics import Code, Diagnostic, Related
from coordinator.model.facts import Body, Function, Mention, Pull, Reads
from coordinator.model.wording import did_you_mean, listed, near_miss

_HANDLER_KEYS = (
    *("conn", "dag", "dag_run", "data_interval_end", "data_interval_start", "ds", "ds_nodash", "logical_date"),
    *("params", "run_id", "task", "task_instance", "task_instance_key_str", "ti", "try_number", "ts", "ts_nodash"),
    *("ts_nodash_with_tz", "var"),
)
"""The keys of a handler's context. Its SDK may be newer than we are, so a key that is like none of them is let be."""


class ReadChecker:
    """A read that only some runs reach is reported only if it is a typo: its code may serve other Dags too."""

    def __init__(self, dag: Dag, graph: Graph, keys: Keys) -> None:
        self._dag = dag
        self._graph = graph
        self._keys = keys
        # One function may serve thousands of tasks.
        self._task_meant = functools.cache(lambda name: task_meant(name, dag.tasks))

    def check_function(self, task: Task, function: Function) -> Iterator[Diagnostic]:
        """What the Dag passes by name is in the function's context too, and hides what Airflow would put there."""
        known = [*self._dag.facts.vocabulary.context_keys, *function.given]
        reads = function.body.reads
        if not function.is_wrapped:
            is_complete = not function.may_be_given_more
            yield from _context_keys(reads.names, known, is_complete)
            for parameter in function.body.optional_parameters if is_complete else ():
                is_ordinary = parameter.name in known or parameter.name == "conf"
                if not is_ordinary and (hint := instead_of_removed(parameter.name)):
                    message = f"`{parameter.name}` is always None, since Airflow 3 removed it from the context"
                    yield Diagnostic(Code.REMOVED_CONTEXT_KEY, message, parameter.location, str(hint))
        yield from self._check_body(task, Reads(pulls=reads.pulls) if "params" in function.given else reads)

    def check_handler(self, task: Task, body: Body) -> Iterator[Diagnostic]:
        keys = (key for key in body.reads.names if instead_of_removed(key.name) or near_miss(key.name, _HANDLER_KEYS))
        yield from _context_keys(keys, _HANDLER_KEYS, is_complete=True)
        yield from self._check_body(task, body.reads)

    def check(self, task: Task, reads: Reads) -> Iterator[Diagnostic]:
        """The params and the pulls."""
        for param in reads.params:
            yield from self._param(task, param)
        for pull in reads.pulls:
            yield from self._pull(task, pull)

    def _check_body(self, task: Task, reads: Reads) -> Iterator[Diagnostic]:
        """Where only triggers start a Dag, its code often takes from `params` what their `conf` gives."""
        dag = self._dag
        if not (dag.facts.is_scheduled or dag.timetable or dag.options.get("schedule")):
            declared = self._declared_params(task)
            undeclared = (param for param in reads.params if param.name not in declared)
            reads = replace(reads, params=tuple(param for param in undeclared if near_miss(param.name, declared)))
        yield from self.check(task, reads)

    def _declared_params(self, task: Task) -> dict[str, None]:
        return dict.fromkeys([*self._dag.params, *self._dag.param_schemas, *task.params])

    def _param(self, task: Task, param: Mention) -> Iterator[Diagnostic]:
        declared = self._declared_params(task)
        if param.name in declared or self._dag.facts.of(task.task_id).may_have_more_params:
            return
        hint = did_you_mean(param.name, declared)
        if is_typo_hint(hint) or not param.is_conditional:
            message = f"the param `{param.name}` is not declared, so reading it fails unless the run's `conf` has it"
            hint = hint or (f"the params are {listed(declared)}" if declared else "declare it in the Dag's `params`")
            yield Diagnostic(Code.UNDECLARED_PARAM, message, param.location, hint)

    def _pull(self, task: Task, pull: Pull) -> Iterator[Diagnostic]:
        source = pull.task_id
        if source.name not in self._dag.tasks:
            hint = self._task_meant(source.name)
            if is_typo_hint(hint) or not source.is_conditional:
                message = f"there is no task `{source.name}` to pull from, so the value is None"
                yield Diagnostic(Code.PULL_UNKNOWN_TASK, message, source.location, hint)
        elif source.name == task.task_id or self._graph.is_upstream(source.name, of=task.task_id):
            if pull.key and source.name != task.task_id:
                yield from self._keys.check_pull(source.name, pull.key)
        elif not source.is_conditional and not self._dag.facts.of(task.task_id).is_sensor:
            yield self._not_upstream(task, source)

    def _not_upstream(self, task: Task, source: Mention) -> Diagnostic:
        if self._graph.is_upstream(task.task_id, of=source.name):
            problem, hint = "runs after it", "the value will be None"
        else:
            problem, hint = "may not have run yet", f"make `{source.name}` upstream of `{task.task_id}`"
        message = f"`{task.task_id}` pulls from `{source.name}`, which {problem}"
        related = (Related("producer", self._dag.tasks[source.name].location, source.name),)
        return Diagnostic(Code.PULL_NOT_UPSTREAM, message, source.location, hint, related=related)


def removed_key(key: Mention) -> Diagnostic | None:
    hint = instead_of_removed(key.name)
    message = f"Airflow 3 removed `{key.name}` from the context"
    return Diagnostic(Code.REMOVED_CONTEXT_KEY, message, key.location, hint) if hint else None


def _context_keys(keys: Iterable[Mention], known: Collection[str], is_complete: bool) -> Iterator[Diagnostic]:
    for key in (key for key in keys if key.name not in known):
        hint = did_you_mean(key.name, known)
        if removed := removed_key(key):
            yield removed
        elif is_typo_hint(hint) or (is_complete and not key.is_conditional):
            yield Diagnostic(Code.UNKNOWN_CONTEXT_KEY, f"the context has no key `{key.name}`", key.location, hint)
