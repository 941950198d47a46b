"""Checks what plain tasks are given against their annotations, and what any task is mapped over.

Airflow holds nobody to an annotation, so only what can never fit is reported, and as Python would see it.
"""

from collections.abc import Iterator
from typing import Any

from coordinator.checks.assignability import Level, TypeComparer
from coordinator.checks.dataflow import Dataflow, Produced
from coordinator.checks.literals import Violation, violations
from coordinator.model.contract import Schema
from coordinator.model.dag import RETURN_VALUE, Constant, Dag, Kind, Output, Task
from coordinator.model.diagnostics import Code, Diagnostic, Related
from coordinator.model.facts import Function
from coordinator.model.schema import ANY, SchemaView

_NAMES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
"""The types that cannot be mapped over."""
_AS_JSON: dict[str, type] = {"string": str, "object": dict}


class PlainTaskChecker:
    def __init__(self, dag: Dag, flow: Dataflow, comparer: TypeComparer) -> None:
        self._dag = dag
        self._flow = flow
        self._comparer = comparer

    def check_arguments(self, task: Task, function: Function) -> Iterator[Diagnostic]:
        if function.is_wrapped or not task.declared:
            return
        for name, given in self._flow.argument_values(task):
            value = self._flow.field_read(given) if isinstance(given, Output) else given
            if not (parameter := task.declared.parameters.get(name)):
                continue
            if isinstance(value, Constant):
                yield from self._literal(task, name, value.value, parameter.schema)
            elif isinstance(value, Produced) and self._dag.tasks[value.task_id].kind is Kind.STUB:
                yield from self._from_handler(task, function, name, value)
            elif isinstance(value, Produced):
                yield from self._edge(task, name, value, SchemaView.of(parameter.schema))

    def check_mapping(self, task: Task) -> Iterator[Diagnostic]:
        """A mapped group is reported at its first tasks."""
        is_first = task.task_id in self._dag.facts.group_roots.get(task.mapped_group or "", ())
        for axis in self._dag.axes_of(task) if task.axes or is_first else ():
            source = axis.source
            producer = self._dag.tasks.get(source.task_id) if isinstance(source, Output) else None
            if producer and source == Output(producer.task_id, RETURN_VALUE) and not producer.is_mapped:
                types = self._result_types(producer)
                if types and types <= _NAMES.keys():
                    kind = " | ".join(sorted(_NAMES[name] for name in types))
                    message = f"`{producer.task_id}` returns {kind}, and only a list or a dict can be mapped over"
                    hint = "return a list, or pass the result through `.partial()`"
                    yield Diagnostic(Code.UNMAPPABLE_RESULT, message, task.location, hint, related=_by(producer))

    def _result_types(self, producer: Task) -> set[str]:
        function = self._dag.facts.of(producer.task_id).function
        if function and not function.gives_the_result:
            return set()
        types = {branch.type for branch in self._flow.result_of(producer.task_id).branches()}
        if not function:
            return types
        returned = {returned.type for returned in function.body.returns}
        # Nothing holds a plain task to its annotation, and a wrong `-> None` is common.
        if types in ({ANY}, {"null"}):
            return returned or {"null"}
        return types | (returned - {ANY})

    def _literal(self, task: Task, name: str, value: Any, schema: Schema) -> Iterator[Diagnostic]:
        for violation in violations(name, value, schema):
            if violation.is_certain and self._holds_in_python(task, violation, value, SchemaView.of(schema)):
                message = f"the argument `{name}{violation.steps}` of `{task.task_id}` {violation.problem}"
                hint = violation.hint
                if _is_template(value):
                    hint = "a template gives text, unless the Dag sets `render_template_as_native_obj`"
                yield Diagnostic(Code.ANNOTATION_MISMATCH, message, task.location, hint)

    def _holds_in_python(self, task: Task, violation: Violation, value: Any, wanted: SchemaView) -> bool:
        """A schema says more than its annotation does of None, of a bool, and of text that will be rendered."""
        for step in violation.path:
            value = value[step]
        if value is None or isinstance(value, bool):
            return False
        if not isinstance(value, str):
            return True
        if self._dag.facts.of(task.task_id).renders_objects:
            return False
        takes_text = any(branch.type == "string" for branch in wanted.branches())
        return not _is_template(value) or not (violation.path or takes_text)

    def _edge(self, task: Task, name: str, produced: Produced, wanted: SchemaView) -> Iterator[Diagnostic]:
        producer = self._dag.tasks[produced.task_id]
        function = self._dag.facts.of(producer.task_id).function
        types = {branch.type for branch in produced.shape.branches()}
        is_a_number = "boolean" in types and any(b.type in ("integer", "number") for b in wanted.branches())
        # A result of None is often passed only to order the two tasks.
        if not function or not function.gives_the_result or types == {"null"} or is_a_number:
            return
        fit = self._comparer.fit(produced.shape, wanted)
        if fit.level is Level.NEVER:
            where = f"at `{name}{fit.path}`, " if fit.path else ""
            target = f"the parameter `{name}` of `{task.task_id}`"
            message = f"{produced.origin} can never fit {target}: {where}{fit.problem}"
            yield Diagnostic(Code.ANNOTATION_MISMATCH, message, task.location, fit.hint, related=_by(producer))

    def _from_handler(self, task: Task, function: Function, name: str, produced: Produced) -> Iterator[Diagnostic]:
        """Whether the types fit as JSON is for `arguments` to say."""
        start = f"{produced.origin} reaches `{task.task_id}` as plain JSON"
        types = {branch.type for branch in produced.shape.branches()} - {"null"}
        plain = _AS_JSON.get(types.pop()) if len(types) == 1 else None
        lacking = [used for used in function.body.attributes.get(name, ()) if plain and not hasattr(plain, used)]
        if needed := function.classes.get(name):
            message = f"{start}, so `{name}` will hold no `{needed}`"
        elif plain and lacking:
            message = f"{start}, so `{name}` is a {plain.__name__} and has no `.{lacking[0]}`"
        else:
            return
        hint = "convert it in the task, or make the task a stub, whose handler gets the type that it declares"
        related = _by(self._dag.tasks[produced.task_id])
        yield Diagnostic(Code.UNCONVERTED_RESULT, message, task.location, hint, related=related)


def _is_template(value: Any) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def _by(producer: Task) -> tuple[Related, ...]:
    return (Related("producer", producer.location, producer.task_id),)
