"""The bundle plan: the hosts that a bundle's files ask for at one moment. Making one builds and starts nothing."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from coordinator.hosts.contracts.saved import find_saved, mismatch
from coordinator.hosts.local.spec import HostOptions, HostSpec, PythonHostSpec
from coordinator.model.contract import Contract, Handler, HandlerId
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.model.wording import counted
from coordinator.readers.bundles.scan import scan
from coordinator.readers.host_manifest import read_manifest


class BundlePlan:
    """A Python file belongs to the nearest Python manifest above it, or else to the bundle's own host.

    A Python host may be left with no `files`, and then there is no need to start it.
    """

    def __init__(self, name: str, root: Path, ignore_syntax: str, limits: Limits, options: HostOptions) -> None:
        self.name = name
        self.contents = scan(root, ignore_syntax, limits)
        self.options = options
        self.file_diagnostics = list(self.contents.diagnostics)
        """What is wrong with its folders, files and manifests."""
        self.specs = self._plan_hosts(root, limits)
        self.saved = find_saved(name, self.specs, self.contents, limits)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        # A host whose contract is at fault is started instead, so no handler is lost.
        return [*self.file_diagnostics, *(replace(each, claims=()) for each in self.saved.diagnostics)]

    @functools.cached_property
    def hosts(self) -> dict[str, HostSpec]:
        """By name, with one for each folder that holds only a contract."""
        return {spec.name: spec for spec in (*self.specs, *self.saved.copies)}

    @property
    def skipped_files_note(self) -> str | None:
        """For a stub that has no handler, in case it is in a file that was not imported."""
        count = sum(len(spec.skipped) for spec in self.hosts.values() if isinstance(spec, PythonHostSpec))
        if not count:
            return None
        return (
            f"skipped: {counted(count, 'Python file')} that can hold no Dag or handler; to have one imported, write"
            " `task_handler` in it, even in a comment, or set `[core] dag_discovery_safe_mode = False`"
        )

    def after_build(self, spec: PythonHostSpec) -> PythonHostSpec:
        """A build may install the library through which a skipped file registers handlers."""
        if spec.skipped:
            everything = {*spec.files, *spec.skipped}
            spec = self._without_scripts(spec.with_files(file for file in self.contents.python if file in everything))
            self.hosts[spec.name] = spec
        return spec

    def _plan_hosts(self, root: Path, limits: Limits) -> list[HostSpec]:
        manifests, files = [], self.contents.python
        for path in self.contents.manifests:
            try:
                manifests.append(read_manifest(path, limits))
            except DiagnosticError as error:
                self.file_diagnostics.append(error.diagnostic)
                # They may be meant for another interpreter, and each would add a misleading error.
                files = [file for file in files if not file.is_relative_to(path.parent)]
        specs: list[HostSpec] = [self.options.command_host(manifest) for manifest in manifests if manifest.command]
        by_folder = {manifest.folder: manifest for manifest in manifests if not manifest.command}
        owned: dict[Path, list[Path]] = {}
        for file in files:
            folder = next((parent for parent in file.parents if parent in by_folder), root) if by_folder else root
            owned.setdefault(folder, []).append(file)
        for folder, own in owned.items():
            spec = self.options.python_host(root, by_folder.get(folder)).with_files(own)
            specs.append(self._without_scripts(spec) if self.options.safe_mode else spec)
        return specs

    def _without_scripts(self, spec: PythonHostSpec) -> PythonHostSpec:
        discovery = spec.discovery(self.contents.packed)
        imported: list[Path] = []
        skipped: list[Path] = []
        for file in spec.files:
            (imported if discovery.is_imported(str(file)) else skipped).append(file)
        return replace(spec, files=tuple(imported), skipped=tuple(skipped))


def host_for(spec: HostSpec, handlers: Iterable[Handler]) -> HostSpec:
    """The host that runs these. A Python host imports only their files, so that no other can change the task."""
    if isinstance(spec, PythonHostSpec):
        return spec.narrowed({Path(handler.loaded_by) for handler in handlers})
    return spec


def why_unfit(
    started: Contract,
    spec: HostSpec,
    handlers: Collection[Handler],
    wanted: Collection[HandlerId],
    saved: Contract | None,
) -> list[Diagnostic]:
    """Why a host that was started for these handlers cannot run them as they were checked. Empty if it can.

    `wanted` are all the ids under which their stubs could have found one.
    """
    differences = mismatch(saved, started, spec) if saved else []
    if differences := [each for each in differences if HandlerId.blamed_by(each) in wanted]:
        return differences
    if (handler := started.lacks(handlers)) is None:
        return []
    if causes := [diagnostic for diagnostic in started.diagnostics if diagnostic.is_error]:
        return causes
    message = f"the host that was started for this run does not have the handler for {handler.id} as it was checked"
    hint = "its file was edited just now, or gives something else each time that it is imported"
    return [Diagnostic(Code.CONTRACT_MISMATCH, message, handler.location, hint)]
