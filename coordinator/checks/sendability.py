"""Finds declared types that cannot pass between tasks: secrets, and classes that have no JSON form."""

import json
from collections.abc import Collection, Iterator
from itertools import islice

import msgspec
from msgspec.structs import replace

from coordinator.model.contract import Handler, Schema
from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.model.schema import ANY, SchemaView, Variant

_INSTEAD_OF_A_SECRET = (
    "results are stored in clear, so pass the id of a connection or a variable, and read the secret where it is needed"
)
_INSTEAD_OF_A_CLASS = "use a dataclass, a model or a `File`, or annotate the class with a validator and a serializer"
_MARKS = ("x-secret", "x-unsendable", "x-rounded")
_MOST_REMEMBERED = 4096
_marked: dict[int, tuple[Schema, bool]] = {}
"""By `id`. Each schema is kept, so that its id stays its own."""


def secrets_on_edge(
    produced: SchemaView, wanted: SchemaView, origin: str, name: str, location: Location
) -> Iterator[Diagnostic]:
    """`origin` is such as "the result of `load`", and `name` is the parameter that takes it."""
    for path, _ in islice(marked_parts(produced, wanted, "x-secret"), 1):
        message = f"{origin} holds a secret at `{name}{path}`, which would arrive as asterisks"
        yield Diagnostic(Code.SECRET_ON_EDGE, message, location, _INSTEAD_OF_A_SECRET)


def marked_parts(produced: SchemaView, wanted: SchemaView, mark: str) -> Iterator[tuple[str, list[Variant]]]:
    """The path of each part of a result that has one of `_MARKS` and is read, with what reads it."""
    if _is_marked(produced.root):
        yield from _marked_parts(mark, produced, wanted.branches(), "", set())


def unsendable_types(handler: Handler, given: Collection[str]) -> Iterator[Diagnostic]:
    """Looks at a handler's result, and at those of its parameters that are `given` an argument."""
    signature = handler.signature
    schemas = {name: parameter.schema for name, parameter in signature.parameters.items() if name in given}
    for name, schema in [*schemas.items(), (None, signature.returns)]:
        if _is_marked(schema) and (found := _unsendable(SchemaView.of(schema), {})):
            what = f"the parameter `{name}`" if name else "the result"
            verb = "can never" if found.is_certain else "cannot always"
            where = f"at `{name or 'result'}{found.path}`, " if found.path else ""
            message = f"{what} of `{signature.name}` {verb} be sent: {where}`{found.name}` has no JSON form"
            code = Code.UNSENDABLE_TYPE if found.is_certain else Code.UNCHECKED_TYPE
            yield Diagnostic(code, message, handler.location, _INSTEAD_OF_A_CLASS)


def _is_marked(schema: Schema) -> bool:
    """Whether a schema may hold one of `_MARKS`. Nearly none does, and many tasks share each."""
    if (known := _marked.get(id(schema))) is None:
        if len(_marked) >= _MOST_REMEMBERED:
            _marked.clear()
        text = json.dumps(schema)
        known = _marked[id(schema)] = schema, any(mark in text for mark in _MARKS)
    return known[1]


def _marked_parts(
    mark: str, produced: SchemaView, readers: list[Variant], path: str, seen: set[object]
) -> Iterator[tuple[str, list[Variant]]]:
    key = id(produced.schema), *(id(reader.schema) for reader in readers if reader.type != ANY)
    if not readers or key in seen:
        return
    seen.add(key)
    for branch in produced.branches():
        if branch.schema.get(mark):
            yield path, readers
        for step, part in _parts(branch):
            inner = [variant for reader in readers for variant in _readers_of(step, reader)]
            yield from _marked_parts(mark, part, inner, path + step, seen)


def _readers_of(step: str, reader: Variant) -> list[Variant]:
    """What reads one part of a value. A record reads only the fields that it lists."""
    if reader.type == ANY:
        return [reader]
    if step.startswith(".") and (field := reader.field_names.get(step[1:])):
        return reader.fields[field].branches()
    if step.startswith(".") and reader.fields and "additionalProperties" not in reader.schema:
        return []
    parts = [part for own_step, part in _parts(reader) if step == "[]" or not own_step.startswith(".")]
    return [variant for part in parts or [SchemaView.of(True)] for variant in part.branches()]


class _Unsendable(msgspec.Struct, frozen=True):
    name: str
    path: str = ""
    is_certain: bool = True
    """False if a value can do without it, by taking another branch or leaving a field out."""


def _unsendable(shape: SchemaView, known: dict[int, _Unsendable | None]) -> _Unsendable | None:
    key = id(shape.schema)
    if key not in known:
        known[key] = None
        branches = shape.branches()
        findings = [_unsendable_branch(branch, known) for branch in branches]
        # A validator may make the object out of any JSON.
        if (first := next(filter(None, findings), None)) and not any(branch.is_validator for branch in branches):
            is_certain = all(found and found.is_certain for found in findings)
            known[key] = replace(first, is_certain=is_certain)
    return known[key]


def _unsendable_branch(branch: Variant, known: dict[int, _Unsendable | None]) -> _Unsendable | None:
    if "x-unsendable" in branch.schema:
        return _Unsendable(branch.name())
    findings = []
    for step, part in _parts(branch):
        if found := _unsendable(part, known):
            is_optional = step.startswith(".") and step[1:] not in branch.required
            findings.append(_Unsendable(found.name, step + found.path, found.is_certain and not is_optional))
    return max(findings, key=lambda found: found.is_certain, default=None)


def _parts(branch: Variant) -> Iterator[tuple[str, SchemaView]]:
    """What a value holds, each with its step of a path."""
    yield from ((f".{name}", field) for name, field in branch.fields.items())
    yield from ((f"[{index}]", item) for index, item in enumerate(branch.positions))
    yield from (("[]", branch.part(key)) for key in ("items", "additionalProperties") if key in branch.schema)
