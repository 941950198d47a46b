"""Judges a host's answer to `Describe`."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from jsonschema import Draft202012Validator, SchemaError
from referencing import Registry
from referencing.exceptions import Unresolvable

from conformance import wire
from conformance.cases import DAG_ID, Mismatch, Spec, brief, demand, demand_same
from handler_sdk._protocol import host_pb2 as pb

# A location may be that of a decorator, of a registration or of the function's first statement.
_NEARBY_LINES = 5


def check_description(described: pb.DescribeResponse, spec: Spec, folder: Path) -> None:
    if "identity" in spec:
        demand_same("the protocol version", described.protocol_version, 1)
        demand(described.language.islower(), f"the language {described.language!r} is not in lower case")
        demand(described.sdk, "the SDK has no name")
    if "tasks" in spec:
        listed = Counter(map(_id_of, described.handlers))
        wanted = Counter(_ids_in(spec["tasks"], spec.get("names", [])))
        demand(not wanted - listed, f"these handlers are missing: {', '.join(wanted - listed)}")
        demand(not listed - wanted, f"these handlers are unexpected: {', '.join(listed - wanted)}")
    if "load_errors" in spec:
        _check_load_errors(described, _ids_in(spec["load_errors"], spec.get("names", [])), folder)
    if "task" in spec:
        _check_handler(_find(described, f"{DAG_ID}.{spec['task']}"), spec, folder)
    if "name" in spec:
        _check_handler(_find(described, spec["name"]), spec, folder)


def check_schemas_held(described: pb.DescribeResponse, start: pb.Start, success: pb.Success) -> None:
    """Whatever a try took and sent must fit the schemas that its host publishes."""
    handler = _find(described, start.handler_name or f"{start.context.dag_id}.{start.context.task_id}")
    for parameter in handler.parameters:
        if parameter.name in start.arguments:
            taken = wire.decode(start.arguments[parameter.name])
            _check_schema(f"`{parameter.name}`", parameter.schema, {"accepts": [taken]})
    _check_schema("the result", handler.returns, {"accepts": [wire.decode(success.value or b"null")]})


def _id_of(entry: pb.Handler | pb.LoadError) -> str:
    """`DAG.TASK`, or the name of a named handler."""
    if not entry.handler_name:
        return f"{entry.dag_id}.{entry.task_id}"
    demand(not entry.dag_id and not entry.task_id, f"the named handler `{entry.handler_name}` has a Dag or a task")
    return entry.handler_name


def _ids_in(tasks: list[str], names: list[str]) -> list[str]:
    return [f"{DAG_ID}.{task}" for task in tasks] + names


def _find(described: pb.DescribeResponse, wanted: str) -> pb.Handler:
    for handler in described.handlers:
        if _id_of(handler) == wanted:
            return handler
    raise Mismatch(f"the host does not list the handler `{wanted}`")


def _check_load_errors(described: pb.DescribeResponse, wanted: list[str], folder: Path) -> None:
    errors = [error for error in described.load_errors if not error.is_warning]
    what = f"the list of refused handlers (for {brief([error.message for error in errors])})"
    demand_same(what, sorted(map(_id_of, errors)), sorted(wanted))
    for error in errors:
        demand(error.message, "a load error has no message")
        _check_location(error.location, error.handler_name or error.task_id, folder)


def _check_handler(handler: pb.Handler, spec: Spec, folder: Path) -> None:
    if "located" in spec:
        demand(handler.name, "the handler has no name")
        _check_location(handler.location, handler.handler_name or handler.task_id, folder)
    if "documentation" in spec and handler.documentation:
        demand_same("the documentation", handler.documentation, spec["documentation"])
    if "parameters" in spec:
        names = [parameter.name for parameter in handler.parameters]
        demand_same("the list of parameters", names, list(spec["parameters"]))
        for parameter in handler.parameters:
            _check_parameter(parameter, spec["parameters"][parameter.name])
    if "returns" in spec:
        _check_schema("the result", handler.returns, spec["returns"])


def _check_parameter(parameter: pb.Parameter, spec: Spec) -> None:
    what = f"`{parameter.name}`"
    demand_same(f"`required` of {what}", parameter.required, spec.get("required", True))
    if parameter.HasField("default_value"):
        demand("default" in spec, f"{what} has a default")
        demand_same(f"the default of {what}", wire.decode(parameter.default_value), spec["default"])
    _check_schema(what, parameter.schema, spec)


def _check_schema(what: str, text: bytes, spec: Spec) -> None:
    schema = wire.decode(text or b"{}")
    shown = f"the schema of {what}, {brief(text.decode())},"
    for keyword, value in spec.get("says", {}).items():
        demand(value in _values_of(keyword, schema), f"{shown} does not have `{keyword}: {value}`")
    try:
        Draft202012Validator.check_schema(schema)
        # An empty registry, or a `$ref` to another document would be fetched.
        validator = Draft202012Validator(schema, registry=Registry())
        for value in spec.get("accepts", []):
            demand(validator.is_valid(value), f"{shown} refuses {brief(value)}")
        for value in spec.get("refuses", []):
            demand(not validator.is_valid(value), f"{shown} accepts {brief(value)}")
    except SchemaError as error:
        raise Mismatch(f"{shown} is not JSON Schema 2020-12: {error.message}") from None
    except Unresolvable as error:
        raise Mismatch(f"{shown} does not stand alone: it refers to {error.ref}") from None


def _values_of(keyword: str, schema: object) -> Iterator[object]:
    """At any depth, since an SDK is free to put a part of a schema behind a `$ref`."""
    if isinstance(schema, dict):
        if keyword in schema:
            yield schema[keyword]
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from _values_of(keyword, part)


def _check_location(location: pb.Location, task_id: str, folder: Path) -> None:
    file = (folder / location.file).resolve()
    demand(file.is_file() and file.is_relative_to(folder), f"`{location.file}` is not a file of {folder}")
    lines = file.read_text(errors="replace").splitlines()
    nearby = "".join(lines[max(0, location.line - 1 - _NEARBY_LINES) : location.line + _NEARBY_LINES])
    named = _letters(task_id) in _letters(nearby)
    demand(location.line and named, f"`{task_id}` is not written near {location.file}:{location.line}")


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())
