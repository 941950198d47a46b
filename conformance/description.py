"""Judges a host's answer to `Describe`."""

import re
from collections import Counter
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
        listed = Counter(f"{handler.dag_id}.{handler.task_id}" for handler in described.handlers)
        wanted = Counter(f"{DAG_ID}.{task}" for task in spec["tasks"])
        demand(not wanted - listed, f"these handlers are missing: {', '.join(wanted - listed)}")
        demand(not listed - wanted, f"these handlers are unexpected: {', '.join(listed - wanted)}")
    if "load_errors" in spec:
        _check_load_errors(described, spec["load_errors"], folder)
    if "task" in spec:
        handler = next((handler for handler in described.handlers if handler.task_id == spec["task"]), None)
        if handler is None:
            raise Mismatch(f"no handler has the task id `{spec['task']}`")
        _check_handler(handler, spec, folder)


def _check_load_errors(described: pb.DescribeResponse, tasks: list[str], folder: Path) -> None:
    errors = described.load_errors
    what = f"the list of refused tasks (for {brief([error.message for error in errors])})"
    refused = [f"{error.dag_id}.{error.task_id}" for error in errors]
    demand_same(what, refused, [f"{DAG_ID}.{task}" for task in tasks])
    for error in errors:
        demand(error.message, "a load error has no message")
        _check_location(error.location, error.task_id, folder)


def _check_handler(handler: pb.Handler, spec: Spec, folder: Path) -> None:
    if "located" in spec:
        demand(handler.name, "the handler has no name")
        _check_location(handler.location, handler.task_id, folder)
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


def _check_location(location: pb.Location, task_id: str, folder: Path) -> None:
    file = (folder / location.file).resolve()
    demand(file.is_file() and file.is_relative_to(folder), f"`{location.file}` is not a file of {folder}")
    lines = file.read_text(errors="replace").splitlines()
    nearby = "".join(lines[max(0, location.line - 1 - _NEARBY_LINES) : location.line + _NEARBY_LINES])
    named = _letters(task_id) in _letters(nearby)
    demand(location.line and named, f"`{task_id}` is not written near {location.file}:{location.line}")


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())
