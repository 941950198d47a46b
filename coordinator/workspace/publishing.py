"""Builds the hosts of a project's own bundles, and puts those that start in the build store."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from coordinator.hosts.local.build import ensure_ready, publish
from coordinator.hosts.local.spec import HostSpec
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import Config
from coordinator.workspace.contracts import LocalBundle, Outcome, local_bundles


class PublishedHost(NamedTuple):
    folder: Path
    state: Literal["published", "current", "skipped", "failed"]
    keys: tuple[str, ...] = ()
    """Those of its entries in the store."""


def publish_hosts(config: Config, announce: Callable[[str], None]) -> tuple[list[PublishedHost], list[Diagnostic]]:
    """One host at a time. One that fails does not stop the others."""
    hosts, outcome = [], Outcome()
    for bundle in local_bundles(config, outcome):
        outcome.diagnostics += bundle.saved.diagnostics
        for spec in bundle.specs:
            if not spec.manifest or not spec.manifest.is_built:
                continue
            try:
                hosts.append(_publish(spec, bundle, config, announce, outcome.diagnostics))
            except DiagnosticError as error:
                message = masker_for({**config.environment, **spec.env}).mask(error.diagnostic.message)
                outcome.diagnostics.append(replace(error.diagnostic, message=message))
                hosts.append(PublishedHost(spec.folder, "failed"))
    return hosts, outcome.diagnostics


def _publish(
    spec: HostSpec, bundle: LocalBundle, config: Config, announce: Callable[[str], None], found: list[Diagnostic]
) -> PublishedHost:
    assert spec.manifest
    if changed := ensure_ready(spec, config.limits, announce):
        message = f"`{min(changed)}` changed while the host was built, so no clone would ask for this build"
        hint = "if the build writes it, commit the result, or else remove it from git and ignore it"
        raise DiagnosticError(Code.BUILD_FAILED, message, spec.manifest.locate("build"), hint)
    # What has been installed may show that more files can register handlers.
    bundle = LocalBundle(bundle.bundle, config)
    host = next((each for each in bundle.hosts if each.name == spec.name), spec)
    [(_, contract)] = bundle.describe([host], announce)
    found += contract.diagnostics
    if any(diagnostic.is_error for diagnostic in contract.diagnostics):
        return PublishedHost(spec.folder, "failed")
    entries = list(publish(spec, bundle.contract_file(host, contract), config.limits, announce))
    if not entries:
        return PublishedHost(spec.folder, "skipped")
    is_new = any(entry.is_new for entry in entries)
    return PublishedHost(spec.folder, "published" if is_new else "current", tuple(entry.key for entry in entries))
