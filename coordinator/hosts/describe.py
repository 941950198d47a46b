"""Reads a host's answer to `Describe`."""

import functools
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.model.contract import Handler, HandlerId, Parameter, Schema, Signature
from coordinator.model.diagnostics import Code, Diagnostic, Location
from handler_sdk._protocol import host_pb2 as pb


@dataclass(frozen=True)
class Description:
    handlers: list[Handler] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    extension: bytes = b""


def read_description(response: pb.DescribeResponse, bundle: str, folder: Path) -> Description:
    """`folder` is the host's, against which relative paths are read."""

    @functools.cache
    def path(file: str) -> str:
        return os.path.normpath(folder / file)

    def locate(location: pb.Location) -> Location:
        return Location(path(location.file), location.line or None)

    description = Description(notices=list(response.notices), extension=response.extension)
    for handler in response.handlers:
        parameters = {p.name: read_parameter(p) for p in handler.parameters}
        signature = Signature(handler.name or handler.task_id, parameters, read_schema(handler.returns))
        description.handlers.append(
            Handler(
                HandlerId(handler.dag_id, handler.task_id),
                signature,
                locate(handler.location),
                response.language,
                bundle,
            )
        )
    for error in response.load_errors:
        location = locate(error.location)
        if error.dag_id or error.task_id:
            ids = {"dag_id": error.dag_id or None, "task_id": error.task_id or None}
            description.diagnostics.append(Diagnostic(Code.INVALID_HANDLER, error.message, location, None, **ids))  # type: ignore[arg-type]
        else:
            message = f"cannot load `{Path(location.file).name}`: {error.message}"
            description.diagnostics.append(Diagnostic(Code.IMPORT_FAILED, message, location))
    return description


def read_parameter(parameter: pb.Parameter) -> Parameter:
    default = parameter.default_value.decode(errors="replace") if parameter.HasField("default_value") else None
    return Parameter(parameter.name, read_schema(parameter.schema), parameter.required, default)


@functools.lru_cache(maxsize=8192)
def read_schema(text: bytes) -> Schema:
    """Equal texts give one object, which lets the checks remember their results. Nonsense is not checked."""
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError):
        return True
    return schema if isinstance(schema, dict) else True
