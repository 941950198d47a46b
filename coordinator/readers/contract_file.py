"""The format of `handler-contract.json`. Every path in it starts from the file's own folder."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.model.payload import over_limit
from coordinator.readers.files import DISK

VERSION = 1
WRITE_AGAIN = "run `coordinator contract`, and commit the result"
_SCHEMA_NESTING = 200
"""A schema is about twice as deep as the values that it describes."""


class ParameterEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    required: bool
    schema: dict[str, Any] | bool
    default: Any = msgspec.UNSET


class HandlerEntry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    dag_id: str | None = None
    name: str
    """The task's id, or with no `dag_id` the name of a named handler."""
    function: str
    file: str
    line: int | None = None
    loaded_by: str = ""
    documentation: str = ""
    parameters: list[ParameterEntry]
    returns: dict[str, Any] | bool
    warnings: list[str] = []
    """The parts of its signature that cannot be checked."""


class Sources(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a host was made from."""

    files: list[str]
    outputs: list[str] = []
    """Files that its build wrote and git does not ignore. They may be there or not."""
    handler_files: list[str] | None = None
    """Only for our Python host: the files that made no Dag, and so need not be imported for a check."""


class ContractFile(msgspec.Struct, frozen=True):
    version: int
    language: str
    handlers: list[HandlerEntry]
    sources: Sources
    digest: str

    def digest_with(self, file_hashes: Iterable[str]) -> str:
        """It covers the rest of the contract too, so a bad merge or an edit by hand does not match."""
        content = msgspec.to_builtins([self.language, self.handlers, self.sources, list(file_hashes)])
        return "sha256:" + hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def encode(self) -> bytes:
        text = json.dumps(msgspec.to_builtins(self), indent=2, ensure_ascii=False)
        return f"{text}\n".encode(errors="backslashreplace")


def read_contract_bytes(path: Path, limits: Limits) -> bytes:
    try:
        return DISK.read(path, limits.max_value_bytes + 1)
    except OSError as error:
        raise _damaged(path, f"it cannot be read: {error.strerror}") from None


def decode_contract(data: bytes, path: Path, limits: Limits) -> ContractFile:
    if problem := over_limit(data, Limits(max_value_bytes=limits.max_value_bytes, max_nesting=_SCHEMA_NESTING)):
        raise _damaged(path, f"it {problem}")
    try:
        document = json.loads(data)
        version = document.get("version") if isinstance(document, dict) else None
        if isinstance(version, int) and version > VERSION:
            problem = f"it has version {version}, and this release reads version {VERSION}"
            raise _damaged(path, problem, hint="upgrade Task Coordinator")
        return msgspec.convert(document, ContractFile)
    except json.JSONDecodeError as error:
        problem = "it has a merge conflict" if b"\n<<<<<<< " in b"\n" + data else f"it is not valid JSON: {error.msg}"
        raise _damaged(path, problem, error.lineno) from None
    except (ValueError, msgspec.ValidationError) as error:
        raise _damaged(path, str(error)) from None


def _damaged(path: Path, problem: str, line: int | None = None, hint: str = WRITE_AGAIN) -> DiagnosticError:
    message = f"`{path.name}` cannot be used: {problem}"
    return DiagnosticError(Code.INVALID_CONTRACT, message, Location(str(path), line), hint)
