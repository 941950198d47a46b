"""Writes the contracts of a project's own bundles, checks that they are current, and compares them with earlier ones.

None of this needs the Dags, and git bundles are not fetched: their contracts are kept in their own repositories.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from coordinator.checks.compatibility import breaking_changes
from coordinator.hosts.builds.folder import build_outputs
from coordinator.hosts.builds.sources import file_hashes
from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.contracts import sources
from coordinator.hosts.contracts.entries import contract_in, entries_of
from coordinator.hosts.contracts.saved import contract_path
from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.hosts.plan import BundlePlan
from coordinator.hosts.records.record import FileRecord, read_observed
from coordinator.model.contract import Contract, Handler
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.readers.bundles.fetch import Bundle, fetch
from coordinator.readers.bundles.git import files_at
from coordinator.readers.bundles.gitignore import repository_of
from coordinator.readers.bundles.scan import CONTRACT_NAMES
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import Config
from coordinator.readers.contract_file import (
    VERSION,
    WRITE_AGAIN,
    ContractFile,
    Sources,
    decode_contract,
    read_contract_bytes,
)
from coordinator.readers.files import absolute
from coordinator.workspace.host_options import host_options

Announce = Callable[[str], None]


@dataclass
class Outcome:
    states: dict[Path, str] = field(default_factory=dict)
    """For each contract: "written", "current", "stale", "missing", "failed" or "compared"."""
    diagnostics: list[Diagnostic] = field(default_factory=list)


def write_contracts(config: Config, announce: Announce) -> Outcome:
    """Every host is started. One that has an error keeps the contract that it had."""
    outcome = Outcome()
    for bundle in local_bundles(config, outcome):
        for spec, contract in bundle.describe(bundle.hosts, announce):
            path = contract_path(spec, bundle.specs)
            outcome.diagnostics += contract.diagnostics
            if _has_errors(contract):
                outcome.states[path] = "failed"
            else:
                outcome.states[path] = _write(path, bundle.contract_file(spec, contract).encode())
        others = [each for each in bundle.saved.diagnostics if Path(each.file or "") not in outcome.states]
        outcome.diagnostics += others
    return outcome


def check_contracts(config: Config) -> Outcome:
    """By their digests alone, so nothing is built or started."""
    outcome = Outcome()
    for bundle in local_bundles(config, outcome):
        for spec in bundle.hosts:
            path = contract_path(spec, bundle.specs)
            outcome.states[path] = "current"
            if path not in bundle.contents.contracts:
                outcome.states[path] = "missing"
                outcome.diagnostics.append(_missing(path, spec))
        for diagnostic in bundle.saved.diagnostics:
            outcome.states[Path(diagnostic.file or "")] = "stale"
            is_outdated = diagnostic.code is Code.OUTDATED_CONTRACT
            outcome.diagnostics.append(replace(diagnostic, code=Code.STALE_CONTRACT) if is_outdated else diagnostic)
    return outcome


def compare_contracts(config: Config, against: str, announce: Announce) -> Outcome:
    """What the present handlers break of the contracts in a file, or else at a git ref."""
    outcome = Outcome()
    bundles = list(local_bundles(config, outcome))
    file = absolute(against, config.directory)
    if file.is_file():
        before = _handlers_in({file: read_contract_bytes(file, config.limits)}, "", config, outcome)
        offers = [bundle.present_handlers(announce, outcome) for bundle in bundles]
        if None not in offers:
            ids = {handler.id for handler in before}
            after = max(filter(None, offers), key=lambda offer: sum(h.id in ids for h in offer), default=[])
            outcome.diagnostics += breaking_changes(before, after)
        return outcome
    for bundle in bundles:
        before = _handlers_in(bundle.contracts_at(against), bundle.name, config, outcome)
        if before and (present := bundle.present_handlers(announce, outcome)) is not None:
            outcome.diagnostics += breaking_changes(before, present)
    if not outcome.states:
        message = f"the bundles have no contracts at `{against}`, so nothing was compared"
        outcome.diagnostics.append(Diagnostic(Code.OUTDATED_CONTRACT, message, hint=WRITE_AGAIN))
    return outcome


class LocalBundle:
    """One look at a bundle that is a folder."""

    def __init__(self, bundle: Bundle, config: Config) -> None:
        self.bundle = bundle
        self.name, self._root, self._config = bundle.name, bundle.path, config
        plan = BundlePlan(bundle.name, bundle.path, config.ignore_syntax, config.limits, host_options(config, None))
        self.contents, self.specs, self.saved = plan.contents, plan.specs, plan.saved
        self.errors = [each for each in plan.file_diagnostics if each.is_error]
        self.hosts = [host for spec in self.specs if (host := self._for_handlers(spec))]
        """Those that need a contract. A Python host imports only the files that may register a handler."""

    def describe(self, hosts: list[HostSpec], announce: Announce) -> list[tuple[HostSpec, Contract]]:
        with contextlib.closing(BundleHosts(self.name, self._config.limits, announce, follows_edits=False)) as keeper:
            return list(zip(hosts, keeper.contracts(hosts), strict=True))

    def present_handlers(self, announce: Announce, outcome: Outcome) -> list[Handler] | None:
        """None if some may be missing because of an error, since they would all seem to have been removed."""
        contracts = list(self.saved.contracts.values())
        undescribed = [spec for spec in self.hosts if spec.name not in self.saved.contracts]
        contracts += (contract for _, contract in self.describe(undescribed, announce))
        outcome.diagnostics += (each for contract in contracts for each in contract.diagnostics if each.is_error)
        if self.errors or any(map(_has_errors, contracts)):
            return None
        return [handler for contract in contracts for handler in contract.handlers]

    def contracts_at(self, ref: str) -> dict[Path, bytes]:
        try:
            found = files_at(self._root, ref, CONTRACT_NAMES)
        except ValueError as error:
            message = f"`{ref}` is neither a file nor a git ref of `{self._root}`: {error}"
            raise DiagnosticError(Code.USAGE, message, hint="a shallow clone must fetch the ref first") from None
        # One that is there, and that the scan passed over, is ignored.
        return {path: data for path, data in found.items() if path in self.contents.contracts or not path.exists()}

    def contract_file(self, spec: HostSpec, contract: Contract) -> ContractFile:
        files = sources.evident_sources(spec, self.contents.packed)
        outputs = files & build_outputs(spec.manifest) if spec.manifest else set()
        language = next((handler.language for handler in contract.handlers), "")
        without_dags = None
        if isinstance(spec, PythonHostSpec):
            observed = read_observed(contract.extension, self.name, spec.name)
            modules = (file for reads in (*observed.records, observed.shared) for file in reads.modules)
            files |= {sources.relative(file, spec.folder) for file in modules if self._owns(file)}
            without_dags = sorted(sources.relative(file, spec.folder) for file in _without_dags(observed.records))
        made_from = Sources(sorted(files - outputs), sorted(outputs), without_dags)
        masker = masker_for({**self._config.variables, **spec.env})
        file = ContractFile(VERSION, language, entries_of(contract, spec.folder, masker), made_from, digest="")
        digest = file.digest_with(file_hashes(made_from.files, spec.folder))
        return msgspec.structs.replace(file, digest=digest)

    def _for_handlers(self, spec: HostSpec) -> HostSpec | None:
        if not isinstance(spec, PythonHostSpec):
            return spec
        files = sources.handler_files(spec, self.contents.packed)
        if not files and not self._has_python_contract(spec):
            return None
        return spec.narrowed(set(files)) if self._config.safe_mode else spec

    def _has_python_contract(self, spec: HostSpec) -> bool:
        """Another host's contract may have been put among the Dag files, and must not be written over."""
        path, limits = contract_path(spec, self.specs), self._config.limits
        try:
            return decode_contract(read_contract_bytes(path, limits), path, limits).sources.handler_files is not None
        except DiagnosticError:
            return False

    def _owns(self, file: str) -> bool:
        """Whether a clone would have it too."""
        tops = (self._root, repository_of(self._root) or self._config.layout.root)
        return any(Path(file).is_relative_to(top) for top in tops)


def local_bundles(config: Config, outcome: Outcome) -> Iterator[LocalBundle]:
    local = [source for source in config.sources if isinstance(source.origin, Path)]
    if not local:
        hint = "run this in the handlers' repository, with --bundle PATH"
        raise DiagnosticError(Code.UNAVAILABLE_BUNDLE, "none of the bundles is a local folder", hint=hint)
    for source in local:
        bundle = LocalBundle(fetch(source, config.home), config)
        outcome.diagnostics += bundle.errors
        yield bundle


def _handlers_in(files: dict[Path, bytes], bundle: str, config: Config, outcome: Outcome) -> list[Handler]:
    handlers: list[Handler] = []
    for path, data in files.items():
        handlers += contract_in(decode_contract(data, path, config.limits), path, bundle, str(path)).handlers
        outcome.states[path] = "compared"
    return handlers


def _without_dags(records: list[FileRecord]) -> Iterator[str]:
    for record in records:
        if record.file and not (record.dag_ids or record.export.diagnostics or record.export.uncalled):
            yield record.file


def _has_errors(contract: Contract) -> bool:
    return any(diagnostic.is_error for diagnostic in contract.diagnostics)


def _missing(path: Path, spec: HostSpec) -> Diagnostic:
    if path.exists():
        message = f"`{path.name}` is not read, because `.airflowignore` matches it"
        return Diagnostic(Code.MISSING_CONTRACT, message, Location(str(path)), "change the rule that matches it")
    return Diagnostic(Code.MISSING_CONTRACT, f"this host has no `{path.name}`", spec.location, WRITE_AGAIN)


def _write(path: Path, data: bytes) -> str:
    """A Dag processor may be reading the file, so it is replaced in one step."""
    with contextlib.suppress(OSError):
        if path.read_bytes().replace(b"\r\n", b"\n") == data:
            return "current"
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        message = f"cannot write `{path.name}`: {error.strerror}"
        raise DiagnosticError(Code.MISSING_CONTRACT, message, Location(str(path))) from None
    return "written"
