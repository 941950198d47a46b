"""Checks what each task of a Dag is given against what it takes."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

from coordinator.checks.fit import Fit, Fitter, Level
from coordinator.checks.flow import Flow, Inflow, Produced
from coordinator.checks.literals import Misfit, locate, misfits
from coordinator.diagnostics import Code, Diagnostic, Location, did_you_mean, listed, near_miss
from coordinator.graph import Constant, Dag, Derived, Kind, Opaque, Output, Task
from coordinator.nodes import Scalar
from coordinator.shapes import Shape, show_signature
from coordinator.signatures import Handler, Parameter, Schema
from coordinator.surprises import surprises

_WHAT_CROSSES = "a stub takes JSON literals and whole results of tasks; a handler can read the rest from its context"


def check_arguments(dag: Dag, handlers: Mapping[str, Handler], fitter: Fitter) -> Iterator[Diagnostic]:
    checker = _Checker(dag, handlers, fitter)
    for task in dag.tasks.values():
        handler = handlers.get(task.task_id)
        for diagnostic in dict.fromkeys(checker.check(task, handler)):
            notes = (_note("handler", handler), *diagnostic.notes) if handler else diagnostic.notes
            yield replace(diagnostic, dag_id=dag.dag_id, task_id=task.task_id, notes=notes)


def stub_defaults(task: Task, handler: Handler) -> dict[str, str]:
    """The stub's defaults that the handler needs, as JSON: those for its parameters that have none."""
    declared = task.declared.parameters.values() if task.declared else ()
    return needed_defaults({p.name: p.default for p in declared if p.default is not None}, handler)


def needed_defaults(defaults: Mapping[str, str], handler: Handler) -> dict[str, str]:
    wanted = handler.signature.parameters
    return {name: text for name, text in defaults.items() if name in wanted and wanted[name].required}


class _Checker:
    def __init__(self, dag: Dag, handlers: Mapping[str, Handler], fitter: Fitter) -> None:
        self._dag = dag
        self._handlers = handlers
        self._flow = Flow(dag, handlers)
        self._fitter = fitter
        self._misfits: dict[tuple[str, int, int], tuple[list[Misfit], Constant]] = {}

    def check(self, task: Task, handler: Handler | None) -> Iterator[Diagnostic]:
        yield from self._keyed_reads(task)
        if task.kind is not Kind.STUB:
            yield from self._plain_task(task)
            return
        inflows = list(self._flow.inflows(task))
        parameters = handler.signature.parameters if handler else {}
        faulty = set()
        for name, inflow in inflows:
            for diagnostic in self._argument(task, name, inflow, parameters.get(name)):
                faulty.add(name)
                yield diagnostic
        if handler:
            given = dict.fromkeys([*(name for name, _ in inflows), *(axis.name for axis in task.axes if axis.name)])
            yield from self._names(task, handler, list(given))
            yield from self._annotations(task, handler, given.keys() - faulty)
            yield from self._defaults(task, handler, set(given))

    def _argument(self, task: Task, name: str, inflow: Inflow, parameter: Parameter | None) -> Iterator[Diagnostic]:
        location = task.arguments[name].value_location if name in task.arguments else task.location
        schema = parameter.schema if parameter else True
        if isinstance(inflow, Produced):
            yield from self._edge(task, name, inflow, schema, location)
        elif isinstance(inflow, Constant):
            yield from self._literal(task, name, inflow, schema, location)
        elif what := _refusal(inflow):
            message = f"the argument `{name}` of `{task.task_id}` is {what}"
            yield Diagnostic(Code.UNSUPPORTED_ARGUMENT, message, location, None, notes=(_WHAT_CROSSES,))

    def _literal(self, task: Task, name: str, literal: Constant, schema: Schema, at: Location) -> Iterator[Diagnostic]:
        key = name, id(literal.value), id(schema)
        if key not in self._misfits:
            self._misfits[key] = misfits(name, literal.value, schema), literal
        reported = set()
        for misfit in self._misfits[key][0]:
            code = Code.INVALID_ARGUMENT if misfit.is_certain else Code.POSSIBLE_MISMATCH
            location, hint = locate(literal.node, misfit, at)
            reported.add(location)
            yield Diagnostic(
                code, f"the argument `{name}{misfit.steps}` of `{task.task_id}` {misfit.problem}", location, hint
            )

        def is_flag(scalar: Scalar) -> bool:
            """`yes` for a flag means what it says."""
            fits = scalar is literal.node and scalar.location not in reported
            return fits and Shape.of(schema).name() in ("bool", "bool | None")

        if literal.node:
            yield from surprises(literal.node, "argument", name, is_flag)

    def _edge(self, task: Task, name: str, produced: Produced, schema: Schema, at: Location) -> Iterator[Diagnostic]:
        fit = self._fitter.fit(produced.shape, Shape.of(schema))
        producer = self._handlers.get(produced.task_id)
        for diagnostic in _mismatch(fit, produced.origin, f"the parameter `{name}` of `{task.task_id}`", name, at):
            yield replace(diagnostic, notes=(_note("producer", producer),) if producer else ())

    def _plain_task(self, task: Task) -> Iterator[Diagnostic]:
        """Only edges from stubs: Airflow holds nobody to the annotations between two plain tasks."""
        parameters = task.declared.parameters if task.declared else {}
        for name, inflow in self._flow.inflows(task) if parameters else ():
            producer = self._dag.tasks.get(inflow.task_id) if isinstance(inflow, Produced) else None
            if producer and producer.kind is Kind.STUB and name in parameters:
                yield from self._argument(task, name, inflow, parameters[name])

    def _names(self, task: Task, handler: Handler, given: list[str]) -> Iterator[Diagnostic]:
        parameters = handler.signature.parameters
        absent = [name for name in parameters if name not in given]
        for name in (name for name in given if name not in parameters):
            location = task.arguments[name].name_location if name in task.arguments else task.location
            hint = f"it takes {listed(parameters)}" if parameters else "it takes no arguments"
            if meant := near_miss(name, absent):
                hint = f"did you mean `{meant}`?"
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
            fit = self._fitter.fit(Shape.of(declared[name].schema), Shape.of(wanted[name].schema))
            yield from _mismatch(fit, f"the stub's annotation of `{name}`", "its handler's", name, task.location)
        fit = self._fitter.fit(Shape.of(handler.signature.returns), Shape.of(task.declared.returns))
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
                message = f"the default of `{name}` is {own.default} in the stub, but its handler's {theirs} is used"
                yield Diagnostic(
                    Code.DIFFERENT_DEFAULT, message, task.location, "make them equal, or pass the argument"
                )

    def _keyed_reads(self, task: Task) -> Iterator[Diagnostic]:
        for output, location in task.keyed_reads:
            branches = [b for b in self._flow.result_of(output.task_id).branches() if b.type != "null"]
            fields = [name for branch in branches for name in branch.fields]
            if not branches or not all(branch.fields for branch in branches) or output.key in fields:
                continue
            message = f"the result of `{output.task_id}` has no key `{output.key}`"
            if hint := did_you_mean(output.key, fields):
                yield Diagnostic(Code.MISSPELT_XCOM_KEY, message, location, hint)
            else:
                hint = f"it has {listed(fields)}; any other key must be pushed by hand"
                yield Diagnostic(Code.UNKNOWN_XCOM_KEY, message, location, hint)


def _refusal(inflow: Inflow) -> str:
    match inflow:
        case Opaque(what):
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
    return f"{role}: {show_signature(handler.signature)} at {handler.location}"
