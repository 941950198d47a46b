"""Runs the checks that go beyond stubs over each task of one Dag."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from coordinator.checks.assignability import TypeComparer
from coordinator.checks.branches import BranchChecker
from coordinator.checks.calls import check_call
from coordinator.checks.dataflow import Dataflow
from coordinator.checks.graph import Graph
from coordinator.checks.keys import Keys
from coordinator.checks.plain_tasks import PlainTaskChecker
from coordinator.checks.reads import ReadChecker
from coordinator.checks.structure import check_settings
from coordinator.checks.templates import check_templates
from coordinator.model.contract import Handler
from coordinator.model.dag import Dag, Task
from coordinator.model.diagnostics import Diagnostic, Related
from coordinator.model.facts import Body


class WholeDagChecker:
    """`handlers` and `handler_bodies` are by task id."""

    def __init__(
        self, dag: Dag, handlers: Mapping[str, Handler], handler_bodies: Mapping[str, Body], comparer: TypeComparer
    ) -> None:
        bodies = {task_id: facts.function.body for task_id, facts in dag.facts.tasks.items() if facts.function}
        graph = Graph(dag)
        self._dag = dag
        self._handler_bodies = handler_bodies
        self._flow = Dataflow(dag, handlers)
        self._keys = Keys(dag, self._flow, {**bodies, **handler_bodies})
        self._reads = ReadChecker(dag, graph, self._keys)
        self._plain_tasks = PlainTaskChecker(dag, self._flow, comparer)
        self._branches = BranchChecker(dag, graph)

    def check(self) -> Iterator[Diagnostic]:
        yield from check_settings(self._dag)
        for task in self._dag.tasks.values():
            yield from (self._blame(task, diagnostic) for diagnostic in dict.fromkeys(self._check_task(task)))

    def _check_task(self, task: Task) -> Iterator[Diagnostic]:
        facts = self._dag.facts.of(task.task_id)
        yield from self._keys.check(task)
        yield from self._plain_tasks.check_mapping(task)
        for call in facts.calls:
            yield from check_call(task, call, self._flow)
        if facts.templates:
            yield from check_templates(task, facts.templates, self._dag.facts.vocabulary)
            yield from self._reads.check(task, facts.templates.reads)
        if facts.function:
            yield from self._plain_tasks.check_arguments(task, facts.function)
            yield from self._reads.check_function(task, facts.function)
        if body := self._handler_bodies.get(task.task_id):
            yield from self._reads.check_handler(task, body)
        if facts.choices:
            yield from self._branches.check(task, facts.choices)

    def _blame(self, task: Task, diagnostic: Diagnostic) -> Diagnostic:
        """One that lies in a function or a template file also points to its task."""
        task = self._dag.tasks[diagnostic.task_id or task.task_id]
        related = diagnostic.related
        if (diagnostic.file, diagnostic.line) != (task.location.file, task.location.line):
            related = (Related("task", task.location, task.task_id), *related)
        return replace(diagnostic, dag_id=self._dag.dag_id, task_id=task.task_id, related=related)
