"""Finds the contracts of a bundle that can stand in for their hosts. Nothing here builds or starts anything."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.hosts.builds.sources import is_aside
from coordinator.hosts.contracts.entries import contract_in
from coordinator.hosts.contracts.sources import why_stale
from coordinator.hosts.local.spec import CommandHostSpec, HostSpec, PythonHostSpec
from coordinator.model.contract import Contract, Handler
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location, Related
from coordinator.model.limits import Limits
from coordinator.readers.bundles.gitignore import unignored_files
from coordinator.readers.bundles.scan import CONTRACT_NAMES, Contents
from coordinator.readers.contract_file import WRITE_AGAIN, ContractFile, decode_contract, read_contract_bytes
from coordinator.readers.host_manifest import Manifest


@dataclass
class Saved:
    contracts: dict[str, Contract] = field(default_factory=dict)
    """Those that match their sources, by the name of their host."""
    handler_files: set[Path] = field(default_factory=set)
    """The Python files that they describe in full, because those make no Dags."""
    copies: list[HostSpec] = field(default_factory=list)
    """One for each contract that has a folder to itself. Such a host can be checked against, but not started."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """One for each contract that is stale or damaged."""


def find_saved(bundle: str, specs: Sequence[HostSpec], contents: Contents, limits: Limits) -> Saved:
    """Return the contract files that match their sources. `specs` are the hosts that `contents` asks for."""
    saved = Saved()
    owners = {contract_path(spec, specs): spec for spec in specs} if contents.contracts else {}
    for path in contents.contracts:
        spec = owners.get(path)
        name = spec.name if spec else str(path)
        try:
            file, contract = _decoded(read_contract_bytes(path, limits), path, limits, bundle, name)
        except DiagnosticError as error:
            saved.diagnostics.append(error.diagnostic)
            continue
        if spec is None and all(map(is_aside, unignored_files(path.parent))):
            saved.copies.append(CommandHostSpec(Manifest(path), ""))
            saved.contracts[name] = contract
        elif spec is None or isinstance(spec, PythonHostSpec) != (file.sources.handler_files is not None):
            hint = "remove it or, if it is a copy to check against, give it a folder of its own"
            saved.diagnostics.append(_outdated(path, "its folder has no such host", hint))
        elif reason := why_stale(file, spec, contents.packed):
            saved.diagnostics.append(_outdated(path, reason, WRITE_AGAIN))
        else:
            saved.contracts[name] = contract
            saved.handler_files.update(path.parent / each for each in file.sources.handler_files or ())
    return saved


def contract_path(spec: HostSpec, specs: Sequence[HostSpec]) -> Path:
    """`specs` are all the hosts of its bundle."""
    is_shared = any(isinstance(other, CommandHostSpec) and other.folder == spec.folder for other in specs)
    return spec.folder / CONTRACT_NAMES[is_shared and isinstance(spec, PythonHostSpec)]


def mismatch(saved: Contract, started: Contract, spec: HostSpec) -> list[Diagnostic]:
    """How a host that has started differs from its contract. `spec` may import only some of the host's files."""
    known = {handler.id for handler in saved.handlers}
    found = [
        _mismatch(handler, saved, "gives another signature to" if handler.id in known else "lacks")
        for handler in _not_in(saved, started.handlers)
    ]
    if any(diagnostic.is_error for diagnostic in started.diagnostics):
        return found
    offered = {handler.id for handler in started.handlers}
    expected = [handler for handler in saved.handlers if handler.id not in offered]
    if isinstance(spec, PythonHostSpec):
        files = set(map(str, spec.files))
        expected = [handler for handler in expected if handler.loaded_by in files]
    return [*found, *(_mismatch(handler, saved, "has, and its host lacks,") for handler in expected)]


def _not_in(contract: Contract, handlers: Sequence[Handler]) -> list[Handler]:
    return [handler for handler in handlers if contract.lacks([handler])] if contract.lacks(handlers) else []


@functools.lru_cache(maxsize=64)
def _decoded(data: bytes, path: Path, limits: Limits, bundle: str, host: str) -> tuple[ContractFile, Contract]:
    """The same objects for the same text, so that Dags need not be checked again."""
    file = decode_contract(data, path, limits)
    return file, contract_in(file, path, bundle, host)


def _outdated(path: Path, reason: str, hint: str) -> Diagnostic:
    return Diagnostic(Code.OUTDATED_CONTRACT, f"`{path.name}` is out of date: {reason}", Location(str(path)), hint)


def _mismatch(handler: Handler, saved: Contract, verb: str) -> Diagnostic:
    message = f"the contract {verb} the handler for {handler.id}"
    hint = f"{WRITE_AGAIN}; if a data file or a library shapes the handlers, list it under `sources`"
    related = (Related("contract", Location(saved.file)),)
    return handler.id.blame(Diagnostic(Code.CONTRACT_MISMATCH, message, handler.location, hint, related=related))
