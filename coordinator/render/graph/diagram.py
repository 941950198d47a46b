"""What there is to draw of a Dag: a box for each task, and an edge with its types for each dependency."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from coordinator.checks.dataflow import Dataflow, Produced
from coordinator.model.dag import Derived, Kind, Output, Task
from coordinator.model.diagnostics import Code, Diagnostic, Severity
from coordinator.model.run import State, TaskInstance
from coordinator.model.wording import clipped
from coordinator.workspace.checked import CheckedDag

NOT_RUN = "not run"
_LANGUAGES = {"python": "Python", "typescript": "TypeScript", "go": "Go", "java": "Java"}
_MISMATCHES = (Code.TYPE_MISMATCH, Code.POSSIBLE_MISMATCH)
_MOST_TELLING_FIRST = (
    *(State.FAILED, State.RUNNING, State.UP_FOR_RETRY, State.UP_FOR_RESCHEDULE, State.QUEUED),
    *(State.UPSTREAM_FAILED, NOT_RUN, State.SUCCESS, State.SKIPPED),
)
_LONGEST_LABEL = 32


@dataclass
class Box:
    task_id: str
    runner: str
    """For people: a handler's language, an operator's name, or why there is neither."""
    language: str | None = None
    is_mapped: bool = False
    severity: Severity | None = None
    states: Counter[str] = field(default_factory=Counter)
    """How many instances are in each state, if a run is shown."""

    @property
    def state(self) -> str | None:
        return min(self.states, key=_MOST_TELLING_FIRST.index, default=None)

    @property
    def outcome(self) -> str:
        """Such as "success", "1 of 12 failed" or, with no run, "mapped"."""
        if not self.state:
            return "mapped" * self.is_mapped
        share = f"{self.states[self.state]} of {self.states.total()} " * (self.states.total() > 1)
        return share + self.state.replace("_", " ")


@dataclass
class Edge:
    upstream: str
    downstream: str
    arguments: dict[str, str] = field(default_factory=dict)
    """The type of each argument that it carries. An edge with none only orders its tasks."""
    severity: Severity | None = None

    @property
    def label(self) -> str:
        types = (name if kind == "Any" else kind for name, kind in self.arguments.items())
        return clipped(", ".join(dict.fromkeys(types)), _LONGEST_LABEL)


@dataclass
class Diagram:
    boxes: dict[str, Box]
    edges: list[Edge]


def diagram_of(
    loaded: CheckedDag, diagnostics: Sequence[Diagnostic], instances: Sequence[TaskInstance] | None
) -> Diagram:
    """`instances` are those of a run, which may have had tasks that the Dag has lost since."""
    flow, tasks = Dataflow(loaded.dag, loaded.handlers), loaded.dag.tasks
    about: dict[str | None, list[Diagnostic]] = defaultdict(list)
    for diagnostic in diagnostics:
        about[diagnostic.task_id].append(diagnostic)
    boxes = {task_id: _box(task, loaded, about[task_id]) for task_id, task in tasks.items()}
    for instance in instances or ():
        box = boxes.setdefault(instance.task_id, Box(instance.task_id, "removed"))
        box.states[instance.state or NOT_RUN] += 1
    for box in (box for box in boxes.values() if instances is not None and not box.states):
        box.states[NOT_RUN] = 1
    edges = (edge for task in tasks.values() for edge in _edges_into(task, flow, about[task.task_id]))
    return Diagram(boxes, [edge for edge in edges if edge.upstream in tasks])


def _box(task: Task, loaded: CheckedDag, diagnostics: list[Diagnostic]) -> Box:
    handler = loaded.handlers.get(task.task_id)
    if handler:
        runner = _LANGUAGES.get(handler.language, handler.language)
    elif task.kind is Kind.STUB:
        runner = "stub" if any(d.code is Code.FOREIGN_QUEUE for d in diagnostics) else "no handler"
    else:
        runner = task.operator or (task.call.classpath.rpartition(".")[2] if task.call else "empty")
    return Box(task.task_id, runner, handler.language if handler else None, task.is_mapped, _worst(diagnostics))


def _edges_into(task: Task, flow: Dataflow, diagnostics: list[Diagnostic]) -> Iterator[Edge]:
    edges = {upstream: Edge(upstream, task.task_id) for upstream in task.upstream}
    mismatches: dict[str, list[Diagnostic]] = defaultdict(list)
    for name, argument_value in flow.argument_values(task):
        for part in argument_value.sources if isinstance(argument_value, Derived) else (argument_value,):
            if not isinstance(part, Produced | Output):
                continue
            edge = edges.setdefault(part.task_id, Edge(part.task_id, task.task_id))
            edge.arguments[name] = part.shape.name() if isinstance(part, Produced) else _keyed_type(part, flow)
            if isinstance(part, Produced):
                found = (d for d in diagnostics if d.code in _MISMATCHES and _producer_of(d) == part.task_id)
                mismatches[part.task_id] += found
                edge.severity = _worst(mismatches[part.task_id])
    yield from edges.values()


def _producer_of(diagnostic: Diagnostic) -> str | None:
    return next((related.task_id for related in diagnostic.related if related.role == "producer"), None)


def _keyed_type(output: Output, flow: Dataflow) -> str:
    fields = (branch.fields.get(output.key) for branch in flow.result_of(output.task_id).branches())
    return next((shape.name() for shape in fields if shape), "Any")


def _worst(diagnostics: list[Diagnostic]) -> Severity | None:
    return "error" if any(d.is_error for d in diagnostics) else "warning" if diagnostics else None
