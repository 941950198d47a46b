"""Turns a host's handlers into the entries of a contract file, and back."""

import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from coordinator.hosts.contracts.sources import relative
from coordinator.hosts.describe import read_schema
from coordinator.model.contract import Contract, Handler, HandlerId, Parameter, Schema, Signature, without_defaults
from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.model.masking import Masker
from coordinator.readers.contract_file import ContractFile, HandlerEntry, ParameterEntry


def entries_of(contract: Contract, folder: Path, masker: Masker) -> list[HandlerEntry]:
    """In a stable order. A default that holds a secret, as one taken from the environment may, is left out."""

    def is_secret(value: Any) -> bool:
        text = json.dumps(value)
        return masker.mask(text) != text

    warnings: dict[HandlerId | None, list[str]] = {}
    for diagnostic in contract.diagnostics:
        warnings.setdefault(HandlerId.blamed_by(diagnostic), []).append(diagnostic.message)
    entries = [
        HandlerEntry(
            dag_id=handler.id.dag_id,
            name=handler.id.name,
            function=handler.signature.name,
            file=relative(handler.location.file, folder),
            line=handler.location.line,
            loaded_by=handler.loaded_by and relative(handler.loaded_by, folder),
            documentation=handler.documentation,
            parameters=[_parameter_entry(each, is_secret) for each in handler.signature.parameters.values()],
            returns=without_defaults(handler.signature.returns, is_secret),
            warnings=warnings.get(handler.id, []),
        )
        for handler in contract.handlers
    ]
    return sorted(entries, key=lambda entry: (entry.dag_id or "", entry.name, entry.file, entry.line or 0))


def contract_in(file: ContractFile, path: Path, bundle: str, host: str) -> Contract:
    """What the file at `path` says that its host offers."""

    def absolute(name: str) -> str:
        return os.path.normpath(path.parent / name)

    handlers, warnings = [], []
    for entry in file.handlers:
        handler_id = HandlerId(entry.dag_id, entry.name)
        location = Location(absolute(entry.file), entry.line)
        parameters = {parameter.name: _parameter(parameter) for parameter in entry.parameters}
        signature = Signature(entry.function, parameters, _shared(entry.returns))
        loaded_by = entry.loaded_by and absolute(entry.loaded_by)
        handlers.append(
            Handler(handler_id, signature, location, file.language, bundle, host, entry.documentation, loaded_by)
        )
        warnings += [handler_id.blame(Diagnostic(Code.UNCHECKED_TYPE, text, location)) for text in entry.warnings]
    return Contract(tuple(handlers), tuple(warnings), file=str(path))


def _parameter_entry(parameter: Parameter, is_secret: Callable[[Any], bool]) -> ParameterEntry:
    default: Any = msgspec.UNSET
    if parameter.default is not None:
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(parameter.default)
            default = msgspec.UNSET if is_secret(value) else value
    return ParameterEntry(parameter.name, parameter.required, without_defaults(parameter.schema, is_secret), default)


def _parameter(entry: ParameterEntry) -> Parameter:
    default = None
    if entry.default is not msgspec.UNSET:
        default = json.dumps(entry.default, separators=(",", ":"), ensure_ascii=False)
    return Parameter(entry.name, _shared(entry.schema), entry.required, default)


def _shared(schema: Schema) -> Schema:
    return read_schema(json.dumps(schema).encode())
