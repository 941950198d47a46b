"""Gets a host ready to start, and publishes what that took. `coordinator.hosts.builds` does the work."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from coordinator.hosts import counts
from coordinator.hosts.builds import environment, folder
from coordinator.hosts.builds.job import Job
from coordinator.hosts.builds.store import Publication
from coordinator.hosts.builds.writable_copy import writable_manifest
from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.model.diagnostics import DiagnosticError
from coordinator.model.limits import Limits
from coordinator.readers.contract_file import ContractFile


def ensure_ready(
    spec: HostSpec, limits: Limits, announce: Callable[[str], None], is_wanted: Callable[[], bool] = lambda: True
) -> set[str]:
    """Its libraries come first, so that its build can use them. Returns the sources that changed during the build.

    Whatever is running is ended, with all that it started, once `is_wanted` is false.
    """
    if not spec.manifest:
        return set()
    job = Job(spec.manifest, spec.env, spec.builds, limits, announce, is_wanted)
    try:
        if isinstance(spec, PythonHostSpec) and spec.environment:
            environment.ensure_installed(spec.environment, replace(job, key="requirements"))
        return folder.ensure_built(job)
    except DiagnosticError:
        if is_wanted():
            counts.add("build_failures")
        raise


def ready_to_start(
    spec: HostSpec, limits: Limits, announce: Callable[[str], None], is_wanted: Callable[[], bool]
) -> HostSpec:
    """As `ensure_ready`. Returns what to start, which for a `command` in a read-only folder is in a copy of that."""
    if isinstance(spec, PythonHostSpec):
        ensure_ready(spec, limits, announce, is_wanted)
        return spec
    job = Job(spec.manifest, spec.env, spec.builds, limits, announce, is_wanted)
    ready = None
    # An edit that comes during a build does not reach the copy that is being built.
    while (wanted := replace(spec, manifest=writable_manifest(job))) != ready:
        ensure_ready(ready := wanted, limits, announce, is_wanted)
    return wanted


def publish(
    spec: HostSpec, contract: ContractFile, limits: Limits, announce: Callable[[str], None]
) -> Iterator[Publication]:
    """The host must be ready."""
    assert spec.manifest
    job = Job(spec.manifest, spec.env, spec.builds, limits, announce)
    if isinstance(spec, PythonHostSpec) and spec.environment:
        yield environment.publish(spec.environment, replace(job, key="requirements"))
    if spec.manifest.build and (published := folder.publish(job, contract)):
        yield published
