"""Reads a host's answer to `Describe`."""

import functools
import json
import os
from pathlib import Path

from coordinator.model.contract import Contract, Handler, HandlerId, Parameter, Schema, Signature
from coordinator.model.diagnostics import Code, Diagnostic, Location
from handler_sdk._protocol import host_pb2 as pb


def read_contract(response: pb.DescribeResponse, bundle: str, host: str, folder: Path) -> Contract:
    """`folder` is the host's, against which relative paths are read."""

    @functools.cache
    def path(file: str) -> str:
        return os.path.normpath(folder / file)

    def locate(location: pb.Location) -> Location:
        return Location(path(location.file), location.line or None)

    def read_handler(handler: pb.Handler) -> Handler:
        handler_id = _id_in(handler)
        parameters = {parameter.name: read_parameter(parameter) for parameter in handler.parameters}
        signature = Signature(handler.name or handler_id.name, parameters, read_schema(handler.returns))
        location = locate(handler.location)
        return Handler(
            handler_id, signature, location, response.language, bundle, host, handler.documentation, handler.loaded_by
        )

    def read_error(error: pb.LoadError) -> Diagnostic:
        location = locate(error.location)
        if error.dag_id or error.task_id or error.handler_name or error.is_warning:
            code = Code.UNCHECKED_TYPE if error.is_warning else Code.INVALID_HANDLER
            return _id_in(error).blame(Diagnostic(code, error.message, location))
        return Diagnostic(Code.IMPORT_FAILED, f"cannot load `{Path(location.file).name}`: {error.message}", location)

    return Contract(
        tuple(map(read_handler, response.handlers)),
        tuple(map(read_error, response.load_errors)),
        response.extension,
        tuple(map(path, response.imported_files)),
    )


def _id_in(message: pb.Handler | pb.LoadError) -> HandlerId:
    if message.handler_name:
        return HandlerId(None, message.handler_name)
    return HandlerId(message.dag_id, message.task_id)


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
