"""Makes the outline of a checked Dag."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from coordinator.checks.dataflow import Dataflow, Produced
from coordinator.model.contract import Handler, Signature
from coordinator.model.dag import Constant, Dag, Derived, Kind, Output, Task, TaskGroup
from coordinator.model.diagnostics import Code, Diagnostic, Location, Severity
from coordinator.model.masking import Masker
from coordinator.model.outline import EdgeOutline, Finding, GroupOutline, Outline, TaskOutline
from coordinator.model.schema import show_signature
from coordinator.model.wording import clipped

_LANGUAGES = {"python": "Python", "typescript": "TypeScript", "go": "Go", "java": "Java"}
_MISMATCHES = (Code.TYPE_MISMATCH, Code.POSSIBLE_MISMATCH)
_LONGEST_LITERAL = 4096


def outline_of(dag: Dag, handlers: Mapping[str, Handler], diagnostics: Sequence[Diagnostic], masker: Masker) -> Outline:
    """`handlers` are by task id. `masker` should know the Dag's secrets, and learns those in parameters' defaults."""
    about: dict[str | None, list[Diagnostic]] = defaultdict(list)
    for diagnostic in diagnostics:
        about[diagnostic.task_id].append(diagnostic)
    group_of = {task_id: group.group_id for group in dag.task_groups for task_id in group.task_ids}
    flow = Dataflow(dag, handlers)
    tasks: list[TaskOutline] = []
    edges: list[EdgeOutline] = []
    for task_id, task in dag.tasks.items():
        tasks.append(_task(task, handlers.get(task_id), group_of.get(task_id), about[task_id], masker))
        edges += (edge for edge in _edges_into(task, flow, about[task_id]) if edge.upstream in dag.tasks)
    return Outline(
        dag.dag_id,
        _text(dag.location.file),
        tuple(tasks),
        tuple(edges),
        tuple(_group(group, dag) for group in dag.task_groups),
        tuple(finding_of(diagnostic, masker) for diagnostic in diagnostics),
    )


def _group(group: TaskGroup, dag: Dag) -> GroupOutline:
    loop = dag.loops.get(group.group_id)
    label = _text(group.label) + (f" (a loop of up to {loop.max_iterations:,})" if loop else "")
    return GroupOutline(group.group_id, label, group.parent, group.group_id in dag.groups)


def finding_of(diagnostic: Diagnostic, masker: Masker) -> Finding:
    return Finding(
        diagnostic.severity,
        diagnostic.code.slug,
        masker.mask(diagnostic.message),
        diagnostic.hint and masker.mask(diagnostic.hint),
        _place(diagnostic.location),
        diagnostic.task_id,
    )


def _task(
    task: Task, handler: Handler | None, group: str | None, diagnostics: list[Diagnostic], masker: Masker
) -> TaskOutline:
    signature = handler.signature if handler else task.declared
    return TaskOutline(
        task.task_id,
        _runner(task, handler, diagnostics),
        language=handler.language if handler else None,
        is_mapped=task.is_mapped,
        group=group,
        mapped_group=task.mapped_group,
        loop=task.loop,
        signature=_signature(signature, masker) if signature else None,
        arguments=tuple(task.arguments),
        literals={
            name: _literal(name, argument.source.value, masker)
            for name, argument in task.arguments.items()
            if isinstance(argument.source, Constant)
        },
        outputs={
            name: (argument.source.task_id, argument.source.key)
            for name, argument in task.arguments.items()
            if isinstance(argument.source, Output)
        },
        declared_at=_place(task.location),
        display_name=_display_name(task, masker),
        handled_at=_place(handler.location) if handler else None,
    )


def _display_name(task: Task, masker: Masker) -> str | None:
    name = task.display_name
    return masker.mask(str(name)) if name and name != task.task_id else None


def _runner(task: Task, handler: Handler | None, diagnostics: list[Diagnostic]) -> str:
    if handler:
        return _LANGUAGES.get(handler.language, handler.language)
    if task.kind is Kind.STUB:
        return "stub" if any(d.code is Code.FOREIGN_QUEUE for d in diagnostics) else "no handler"
    return task.operator or (task.call.classpath.rpartition(".")[2] if task.call else "empty")


def _signature(signature: Signature, masker: Masker) -> str:
    for parameter in signature.parameters.values():
        if parameter.default:
            masker.add_named(parameter.name, json.loads(parameter.default))
    return masker.mask(show_signature(signature))


def _literal(name: str, value: Any, masker: Masker) -> str:
    text = json.dumps(masker.names.redact({name: value})[name], ensure_ascii=False, default=str)
    return clipped(masker.mask(text), _LONGEST_LITERAL)


def _edges_into(task: Task, flow: Dataflow, diagnostics: list[Diagnostic]) -> Iterator[EdgeOutline]:
    carried: dict[str, dict[str, str]] = {upstream: {} for upstream in task.upstream}
    for name, value in flow.argument_values(task):
        for part in value.sources if isinstance(value, Derived) else (value,):
            if isinstance(part, Produced):
                carried.setdefault(part.task_id, {})[name] = part.shape.name()
            elif isinstance(part, Output):
                carried.setdefault(part.task_id, {})[name] = _keyed_type(part, flow)
    for upstream, arguments in carried.items():
        mismatches = (d for d in diagnostics if d.code in _MISMATCHES and _producer_of(d) == upstream)
        yield EdgeOutline(upstream, task.task_id, arguments, _worst(mismatches))


def _producer_of(diagnostic: Diagnostic) -> str | None:
    return next((related.task_id for related in diagnostic.related if related.role == "producer"), None)


def _keyed_type(output: Output, flow: Dataflow) -> str:
    fields = (branch.fields.get(output.key) for branch in flow.result_of(output.task_id).branches())
    return next((shape.name() for shape in fields if shape), "Any")


def _worst(diagnostics: Iterable[Diagnostic]) -> Severity | None:
    worst = max(diagnostics, key=lambda diagnostic: diagnostic.is_error, default=None)
    return worst.severity if worst else None


def _place(location: Location | None) -> str | None:
    return _text(str(location)) if location else None


def _text(text: str) -> str:
    """A file's name may hold bytes that are no text, which JSON cannot."""
    return text.encode(errors="backslashreplace").decode()
