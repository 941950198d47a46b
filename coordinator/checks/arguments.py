"""Checks what each task of a Dag is given against what it takes."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

from coordinator.checks.assignability import Fit, Level, TypeComparer
from coordinator.checks.dataflow import ArgumentValue, Dataflow, Produced
from coordinator.checks.literals import Violation, locate, violations
from coordinator.checks.sendability import secrets_on_edge, unsendable_types
from coordinator.model.ambiguous_yaml import ambiguous_scalars
from coordinator.model.contract import Handler, Parameter, Schema
from coordinator.model.dag import Constant, Dag, Derived, Kind, Output, Task, Unsendable
from coordinator.model.diagnostics import Code, Diagnostic, Location, Related
from coordinator.model.masking import MASK, SensitiveNames
from coordinator.model.schema import SchemaView, show_signature
from coordinator.model.wording import clipped, did_you_mean, listed, near_miss
from coordinator.model.yaml_nodes import Scalar

_LONGEST_SIGNATURE = 400
"""In a note. A table may have hundreds of columns."""
_WHAT_CROSSES = "a stub takes JSON literals and whole results of tasks; a handler can read the rest from its context"


def check_arguments(
    dag: Dag, handlers: Mapping[str, Handler], comparer: TypeComparer, names: SensitiveNames
) -> Iterator[Diagnostic]:
    checker = _Checker(dag, handlers, comparer, names)
    for task in dag.tasks.values():
        handler = handlers.get(task.task_id)
        for diagnostic in dict.fromkeys(checker.check(task, handler)):
            if handler:
                notes = (_note("handler", handler), *diagnostic.notes)
                related = (Related("handler", handler.location), *diagnostic.related)
                diagnostic = replace(diagnostic, notes=notes, related=related)
            yield replace(diagnostic, dag_id=dag.dag_id, task_id=task.task_id)


def stub_defaults(task: Task, handler: Handler) -> dict[str, str]:
    """The stub's defaults that the handler needs, as JSON: those for its parameters that have none."""
    declared = task.declared.parameters.values() if task.declared else ()
    return handler.needed_defaults({p.name: p.default for p in declared if p.default is not None})


class _Checker:
    def __init__(
        self, dag: Dag, handlers: Mapping[str, Handler], comparer: TypeComparer, names: SensitiveNames
    ) -> None:
        self._dag = dag
        self._handlers = handlers
        self._flow = Dataflow(dag, handlers)
        self._comparer = comparer
        self._sensitive_names = names
        self._violations: dict[tuple[str, int, int], tuple[list[Violation], Constant]] = {}

    def check(self, task: Task, handler: Handler | None) -> Iterator[Diagnostic]:
        if task.kind is not Kind.STUB:
            yield from self._plain_task(task)
            return
        argument_values = list(self._flow.argument_values(task))
        # With no handler to go by, the stub's own annotations say what it takes.
        signature = handler.signature if handler else task.declared
        parameters = signature.parameters if signature else {}
        faulty = set()
        for name, value in argument_values:
            for diagnostic in self._argument(task, name, value, parameters.get(name)):
                faulty.add(name)
                yield diagnostic if handler else _as_warning(diagnostic)
        if handler:
            given = dict.fromkeys(
                [*(name for name, _ in argument_values), *(axis.name for axis in task.axes if axis.name)]
            )
            yield from self._names(task, handler, list(given))
            yield from self._annotations(task, handler, given.keys() - faulty)
            yield from self._defaults(task, handler, set(given))
            yield from unsendable_types(handler, given)

    def _argument(
        self, task: Task, name: str, argument_value: ArgumentValue, parameter: Parameter | None
    ) -> Iterator[Diagnostic]:
        location = task.arguments[name].value_location if name in task.arguments else task.location
        schema = parameter.schema if parameter else True
        if isinstance(argument_value, Produced):
            yield from self._edge(task, name, argument_value, schema, location)
        elif isinstance(argument_value, Constant):
            yield from self._literal(task, name, argument_value, schema, location)
        elif what := _refusal(argument_value):
            message = f"the argument `{name}` of `{task.task_id}` is {what}"
            yield Diagnostic(Code.UNSUPPORTED_ARGUMENT, message, location, None, notes=(_WHAT_CROSSES,))

    def _literal(self, task: Task, name: str, literal: Constant, schema: Schema, at: Location) -> Iterator[Diagnostic]:
        key = name, id(literal.value), id(schema)
        if key not in self._violations:
            self._violations[key] = violations(name, literal.value, schema, self._sensitive_names), literal
        reported = set()
        for violation in self._violations[key][0]:
            code = Code.INVALID_ARGUMENT if violation.is_certain else Code.POSSIBLE_MISMATCH
            location, hint = locate(literal.node, violation, at)
            reported.add(location)
            yield Diagnostic(
                code, f"the argument `{name}{violation.steps}` of `{task.task_id}` {violation.problem}", location, hint
            )

        def is_flag(scalar: Scalar) -> bool:
            """`yes` for a flag means what it says."""
            fits = scalar is literal.node and scalar.location not in reported
            return fits and SchemaView.of(schema).name() in ("bool", "bool | None")

        if literal.node:
            yield from ambiguous_scalars(literal.node, "argument", name, self._sensitive_names, is_flag)

    def _edge(self, task: Task, name: str, produced: Produced, schema: Schema, at: Location) -> Iterator[Diagnostic]:
        fit = self._comparer.fit(produced.shape, SchemaView.of(schema))
        producer = self._handlers.get(produced.task_id)
        for diagnostic in _mismatch(fit, produced.origin, f"the parameter `{name}` of `{task.task_id}`", name, at):
            source = producer or self._dag.tasks[produced.task_id]
            related = (Related("producer", source.location, produced.task_id),)
            yield replace(diagnostic, notes=(_note("producer", producer),) if producer else (), related=related)
        yield from secrets_on_edge(produced.shape, SchemaView.of(schema), produced.origin, name, at)

    def _plain_task(self, task: Task) -> Iterator[Diagnostic]:
        """Only edges from stubs. The rest can only be warnings, and are for the rules."""
        parameters = task.declared.parameters if task.declared else {}
        for name, argument_value in self._flow.argument_values(task) if parameters else ():
            producer = self._dag.tasks.get(argument_value.task_id) if isinstance(argument_value, Produced) else None
            if producer and producer.kind is Kind.STUB and name in parameters:
                yield from self._argument(task, name, argument_value, parameters[name])

    def _names(self, task: Task, handler: Handler, given: list[str]) -> Iterator[Diagnostic]:
        parameters = handler.signature.parameters
        absent = [name for name in parameters if name not in given]
        for name in (name for name in given if name not in parameters):
            location = task.arguments[name].name_location if name in task.arguments else task.location
            hint = f"it takes {listed(parameters)}" if parameters else "it takes no arguments"
            if meant := near_miss(name, absent):
                hint = did_you_mean(name, [meant]) or hint
                absent.remove(meant)
            message = f"`{handler.signature.name}` has no parameter `{name}`"
            yield Diagnostic(Code.UNKNOWN_ARGUMENT, message, location, hint)
        defaults = stub_defaults(task, handler)
        for name in absent if not self._flow.has_unknown_arguments(task) else ():
            if parameters[name].required and name not in defaults:
                message = f"`{task.task_id}` is not given the argument `{name}`, which its handler requires"
                yield Diagnostic(Code.MISSING_ARGUMENT, message, task.location)

    def _annotations(self, task: Task, handler: Handler, names: set[str]) -> Iterator[Diagnostic]:
        if not task.declared:
            return
        declared, wanted = task.declared.parameters, handler.signature.parameters
        for name in (name for name in declared if name in names and name in wanted):
            fit = self._comparer.fit(SchemaView.of(declared[name].schema), SchemaView.of(wanted[name].schema))
            yield from _mismatch(fit, f"the stub's annotation of `{name}`", "its handler's", name, task.location)
        fit = self._comparer.fit(SchemaView.of(handler.signature.returns), SchemaView.of(task.declared.returns))
        source = f"the result of the handler of `{task.task_id}`"
        yield from _mismatch(fit, source, "the stub's return annotation", "result", task.location)

    def _defaults(self, task: Task, handler: Handler, given: set[str]) -> Iterator[Diagnostic]:
        wanted = handler.signature.parameters
        for name, own in task.declared.parameters.items() if task.declared else ():
            if name in given or name not in wanted or own.default is None:
                continue
            theirs = wanted[name].default
            if wanted[name].required:
                yield from self._literal(
                    task, name, Constant(json.loads(own.default)), wanted[name].schema, task.location
                )
            elif theirs is not None and json.loads(theirs) != json.loads(own.default):
                shown = {name: json.loads(own.default)}
                is_secret = self._sensitive_names.is_sensitive(name) or self._sensitive_names.redact(shown) != shown
                stubs = MASK if is_secret else own.default
                message = f"the default of `{name}` is {stubs} in the stub, but its handler's {theirs} is used"
                yield Diagnostic(
                    Code.DIFFERENT_DEFAULT, message, task.location, "make them equal, or pass the argument"
                )


def _as_warning(diagnostic: Diagnostic) -> Diagnostic:
    """A stub's annotation binds nobody: its handler, once there is one, may well take the value."""
    is_of_a_type = diagnostic.code in (Code.INVALID_ARGUMENT, Code.TYPE_MISMATCH, Code.SECRET_ON_EDGE)
    return replace(diagnostic.with_uncertain_fix(), code=Code.ANNOTATION_MISMATCH) if is_of_a_type else diagnostic


def _refusal(argument_value: ArgumentValue) -> str:
    match argument_value:
        case Unsendable(what):
            return what
        case Output(task_id, key):
            return f"the XCom `{key}` of `{task_id}`"
        case Derived(operation):
            return f"the result of `.{operation.removesuffix('_longest')}()`"
    return ""


def _mismatch(fit: Fit, source: str, target: str, name: str, location: Location) -> Iterator[Diagnostic]:
    if fit.level >= Level.SOMETIMES:
        is_certain = fit.level is Level.NEVER
        where = f"at `{name}{fit.path}`, " if fit.path else ""
        message = f"{source} {'does' if is_certain else 'may'} not fit {target}: {where}{fit.problem}"
        yield Diagnostic(Code.TYPE_MISMATCH if is_certain else Code.POSSIBLE_MISMATCH, message, location, fit.hint)


def _note(role: str, handler: Handler) -> str:
    return f"{role}: {clipped(show_signature(handler.signature), _LONGEST_SIGNATURE)} at {handler.location}"
