"""The host under test, kept running from one case to the next."""

import dataclasses
import sys
from pathlib import Path

from conformance import life, wire
from conformance.cases import PATIENCE_SECONDS, Case
from conformance.description import check_description, check_schemas_held
from conformance.files import with_files
from conformance.tries import check_try
from coordinator.hosts.builds.folder import ensure_built
from coordinator.hosts.builds.job import Job
from coordinator.hosts.local.process import HostProcess
from coordinator.model.limits import Limits
from coordinator.readers.host_manifest import read_manifest
from handler_sdk._protocol import host_pb2 as pb


class Subject:
    """Builds the host in a folder. Raises `DiagnosticError` if it cannot."""

    def __init__(self, folder: Path) -> None:
        self._manifest = read_manifest(folder.resolve() / "handler-host.yaml", Limits())
        self._request = pb.DescribeRequest(isolation=self._manifest.isolation or "")
        if not self._manifest.command:
            python = self._manifest.python or sys.executable
            command = (sys.executable, "-m", "handler_sdk._host", "--python", python)
            self._manifest = dataclasses.replace(self._manifest, command=command)
            self._request.files.extend(str(file) for file in sorted(self._manifest.folder.glob("*.py")))
        ensure_built(Job(self._manifest))
        self._host: HostProcess | None = None
        self._described = pb.DescribeResponse()

    def check(self, case: Case) -> None:
        """Raises `Mismatch` if the host fails the case, and `HostError` if it does not start."""
        reusable = False
        try:
            reusable = self._run(case)
        finally:
            if not reusable:
                self.close()

    def close(self) -> None:
        if self._host:
            self._host.stop()
            self._host = None

    def _run(self, case: Case) -> bool:
        """True if the coordinator would go on using the process."""
        match case.spec:
            case {"describe": spec}:
                self._started()
                check_description(self._described, spec, self._manifest.folder)
                return True
            case {"execute": _}:
                with with_files(case.spec) as spec:
                    seen = check_try(self._started(), spec)
                if seen.outcome is not None and seen.outcome.HasField("success"):
                    check_schemas_held(self._described, wire.start(spec).start, seen.outcome.success)
                return self._described.isolates_tries or (seen.outcome is not None and not seen.cancelled)
            case {"orphan": "idle"}:
                life.check_idle_orphan(self._started())
                return False
            case {"orphan": "busy"}:
                life.check_busy_orphan(self._started())
                return False
            case {"start": "without-socket"}:
                life.check_start_without_socket(self._manifest)
                return True
        raise ValueError(f"the case `{case.name}` is of no known kind")

    def _started(self) -> HostProcess:
        if self._host is None:
            self._host = HostProcess(self._manifest.command, self._manifest.folder, self._manifest.env)
            self._described = self._host.describe(self._request, PATIENCE_SECONDS)
        return self._host
