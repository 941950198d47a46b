"""The hosts that a bundle's files ask for at one moment. Making a plan builds and starts nothing."""

from pathlib import Path

from coordinator.hosts.builds.job import BuildSettings
from coordinator.hosts.contracts.saved import find_saved, mismatch
from coordinator.hosts.daemon.catalogue import Catalogue, Place
from coordinator.hosts.daemon.framing import BundleRef
from coordinator.hosts.local.spec import HostOptions, HostSpec, PythonHostSpec, plan_hosts, skipped_files_note
from coordinator.model.contract import Contract, Handler
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.readers.bundles.scan import scan

_ENVIRONMENT = {"PYTHON_OPERATORS_VIRTUAL_ENV_MODE": "1"}
"""Lets a host import Airflow without the metadata database, which tasks and parses are not allowed to reach."""


class Plan:
    def __init__(self, bundle: BundleRef) -> None:
        root, paths = Path(bundle.path), tuple(map(Path, bundle.import_paths))
        contents = scan(root, bundle.ignore_syntax, bundle.limits)
        builds = BuildSettings(bundle.build_store, Path(bundle.environments))
        options = HostOptions(
            env=_ENVIRONMENT, safe_mode=bundle.safe_mode, paths_before=paths, builds=builds, on_airflow=True
        )
        self.own_specs, manifest_errors = plan_hosts(root, contents, bundle.limits, options)
        saved = find_saved(bundle.name, self.own_specs, contents, bundle.limits)
        self.specs = {spec.name: spec for spec in (*self.own_specs, *saved.copies)}
        """By name, with one for each folder that holds only a contract file."""
        self.saved = saved.contracts
        """By the name of its host, each contract file that matches its sources."""
        self.diagnostics = [*contents.diagnostics, *manifest_errors, *saved.diagnostics]
        self.skipped_files_note = skipped_files_note(self.own_specs)
        self.catalogue: Catalogue | None = None
        """Set once every host has said what it offers."""
        self._narrowed: dict[Place, HostSpec] = {}

    def host_at(self, place: Place) -> HostSpec:
        """A task's Python host imports one file, so that no other team's imports can change the task."""
        if place not in self._narrowed:
            spec = self.specs[place.host]
            if isinstance(spec, PythonHostSpec):
                spec = spec.narrowed({Path(place.loaded_by)})
            self._narrowed[place] = spec
        return self._narrowed[place]

    def why_lacking(self, handler: Handler, spec: HostSpec, started: Contract) -> tuple[Diagnostic, ...]:
        """Why a host that was started for a task does not have the handler as the catalogue has it."""
        if errors := tuple(diagnostic for diagnostic in started.diagnostics if diagnostic.is_error):
            return errors
        if spec.name in self.saved and (differences := mismatch(self.saved[spec.name], started, spec)):
            return tuple(differences)
        message = f"the host of this task does not have the handler for {handler.id} as it was checked"
        hint = "its file was edited just now, or works only if another file is imported first"
        return (Diagnostic(Code.CONTRACT_MISMATCH, message, handler.location, hint),)
