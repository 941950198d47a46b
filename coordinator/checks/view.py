"""The view of one Dag that every rule is given."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from coordinator.checks.assignability import TypeComparer
from coordinator.checks.branches import Branch
from coordinator.checks.dataflow import ArgumentValue, Dataflow
from coordinator.checks.graph import Graph
from coordinator.checks.keys import AbsentKey, Keys
from coordinator.model.contract import Handler, Schema
from coordinator.model.dag import Dag, Output, Task
from coordinator.model.facts import AssetMention, Body, DagLink, Function, Pull, RenderFacts, TaskFacts, TemplateFacts
from coordinator.model.masking import SensitiveNames
from coordinator.model.schedule import Schedule
from coordinator.model.whole_preview import schedule_of


class LoadedDags:
    """All the Dags of a project. One that is absent may still live in another bundle or deployment."""

    def __init__(self, dags: Sequence[Dag] = (), variable_names: Iterable[str] = ()) -> None:
        self.lookups = {name for name in variable_names if name.startswith(("AIRFLOW_CONN_", "AIRFLOW_VAR_"))}
        """The environment variables that set connections and variables."""
        self.dags = {dag.dag_id: dag for dag in reversed(dags)}

    @cached_property
    def triggered(self) -> set[str]:
        """The ids of the Dags that some task triggers, perhaps with a logical date of its own choice."""
        links = (link for dag in self.dags.values() for facts in dag.facts.tasks.values() for link in facts.links)
        return {link.dag_id.name for link in links if link.is_trigger}

    @cached_property
    def updated_assets(self) -> dict[str, AssetMention]:
        """By name and by URI."""
        outlets = (o for dag in self.dags.values() for facts in dag.facts.tasks.values() for o in facts.outlets)
        return {identifier: outlet for outlet in outlets for identifier in outlet.identifiers}


class DagView:
    """A Dag, with what several rules need to know of it. Nothing is worked out until a rule asks for it.

    `handlers` and `bodies`, which are those of Python handlers, are by task id.
    """

    def __init__(
        self,
        dag: Dag,
        handlers: Mapping[str, Handler],
        bodies: Mapping[str, Body],
        comparer: TypeComparer,
        loaded: LoadedDags,
        sensitive_names: SensitiveNames,
    ) -> None:
        self.dag = dag
        self.handlers = handlers
        self.handler_bodies = [(dag.tasks[task_id], body) for task_id, body in bodies.items()]
        self.comparer = comparer
        self.loaded = loaded
        self.sensitive_names = sensitive_names
        self.graph = Graph(dag)
        self.flow = Dataflow(dag, handlers)

    @cached_property
    def facts(self) -> list[tuple[Task, TaskFacts]]:
        """The tasks that have any."""
        tasks = self.dag.tasks
        return [(tasks[task_id], facts) for task_id, facts in self.dag.facts.tasks.items() if task_id in tasks]

    @cached_property
    def templates(self) -> list[tuple[Task, TemplateFacts]]:
        return [(task, facts.templates) for task, facts in self.facts if facts.templates]

    @cached_property
    def rendered(self) -> list[tuple[Task, RenderFacts]]:
        return [(task, facts.rendered) for task, facts in self.facts if facts.rendered]

    @cached_property
    def schedule(self) -> Schedule:
        return schedule_of(self.dag)

    @cached_property
    def functions(self) -> list[tuple[Task, Function]]:
        return [(task, facts.function) for task, facts in self.facts if facts.function]

    @cached_property
    def bodies(self) -> list[tuple[Task, Body]]:
        """Those of plain tasks and of Python handlers."""
        return [*((task, function.body) for task, function in self.functions), *self.handler_bodies]

    @cached_property
    def pulls(self) -> list[tuple[Task, Pull]]:
        """Those of templates, of bodies and of the user's own operators."""
        reads = [
            *((task, templates.reads) for task, templates in self.templates),
            *((task, body.reads) for task, body in self.bodies),
            *((task, facts.operator_reads) for task, facts in self.facts if facts.operator_reads),
        ]
        return [(task, pull) for task, each in reads for pull in each.pulls]

    @cached_property
    def branches(self) -> list[Branch]:
        return [Branch(self.dag, self.graph, task, facts.choices) for task, facts in self.facts if facts.choices]

    @cached_property
    def links(self) -> list[tuple[Task, DagLink, Dag | None]]:
        """Each trigger and sensor, with the other Dag if that is loaded."""
        return [(task, link, self.loaded.dags.get(link.dag_id.name)) for task, f in self.facts for link in f.links]

    @cached_property
    def annotated_arguments(self) -> list[tuple[Task, str, ArgumentValue | None, Schema]]:
        """Each thing that a plain task is given, with the name and the schema of its parameter."""
        return [
            (task, name, self.flow.field_read(given) if isinstance(given, Output) else given, parameter.schema)
            for task, function in self.functions
            if task.declared and not function.is_wrapped
            for name, given in self.flow.argument_values(task)
            if (parameter := task.declared.parameters.get(name))
        ]

    @cached_property
    def absent_keys(self) -> list[AbsentKey]:
        """The keys that are read from the XComs of an upstream task, and that it does not push."""
        keys = Keys(self.dag, self.flow, {task.task_id: body for task, body in self.bodies})
        found = [keys.of_output(task, *read) for task in self.dag.tasks.values() for read in task.keyed_reads]
        for task, pull in self.pulls:
            if pull.key and self.graph.is_upstream(pull.task_id.name, of=task.task_id):
                found.append(keys.of_pull(task, pull.task_id.name, pull.key))
        return [key for key in found if key]

    def context_keys(self, task: Task, function: Function | None = None) -> tuple[str, ...]:
        """What the Dag passes by name is in a function's context too, and hides what Airflow would put there."""
        in_loop = ("loop",) if task.loop else ()
        return (*self.dag.facts.vocabulary.context_keys, *in_loop, *(function.given if function else ()))
