"""The hosts of one bundle, kept in step with its files."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from coordinator.hosts.local.pool import Host
from coordinator.hosts.local.spec import Launch, plan_hosts
from coordinator.model.diagnostics import Diagnostic, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.readers.bundles.scan import Contents
from coordinator.readers.bundles.snapshot import Snapshot, snapshot
from coordinator.readers.host_manifest import read_manifest

DagFiles = Callable[[], Collection[Path]]
"""Gives a bundle's YAML Dag files. It is only called when edits are followed."""


def plan_bundle(
    root: Path, contents: Contents, limits: Limits, env: dict[str, str], isolation: str | None
) -> tuple[list[Launch], list[Diagnostic]]:
    """The hosts that a bundle asks for, and what is wrong with its manifests."""
    manifests, diagnostics, files = [], [], contents.python
    for path in contents.manifests:
        try:
            manifests.append(read_manifest(path, limits))
        except DiagnosticError as error:
            diagnostics.append(error.diagnostic)
            # They may be meant for another interpreter, and each would add a misleading error.
            files = [file for file in files if not file.is_relative_to(path.parent)]
    return plan_hosts(root, files, manifests, env, isolation), diagnostics


class BundleHosts:
    """With `follows_edits`, each `update` keeps the hosts whose files are unchanged."""

    def __init__(self, bundle: str, limits: Limits, announce: Callable[[str], None], *, follows_edits: bool) -> None:
        self.hosts: list[Host] = []
        self._bundle = bundle
        self._limits = limits
        self._announce = announce
        self._follows_edits = follows_edits
        self._made_from: dict[Host, Snapshot] = {}
        self._unclosed: set[Host] = set()

    def update(self, launches: Sequence[Launch], dag_files: DagFiles = tuple) -> list[Host]:
        """Start what is needed, side by side. Returns the hosts that this replaces, for the caller to `retire`.

        An edit to one of `dag_files` replaces only a host that loads that file.
        """
        others = [launch.folder for launch in launches if not launch.files]
        threads = ThreadPoolExecutor(max(len(launches), 1))
        try:
            hosts = list(threads.map(lambda launch: self._provide(launch, dag_files, others), launches))
        finally:
            threads.shutdown(wait=False)
        replaced, self.hosts = [host for host in self.hosts if host not in hosts], hosts
        return replaced

    def expire(self, host: Host) -> None:
        """Have the next `update` replace a host even if its files are unchanged."""
        self._made_from.pop(host, None)

    def retire(self, host: Host) -> None:
        host.close()
        self._unclosed.discard(host)
        self._made_from.pop(host, None)

    def close(self) -> None:
        for host in list(self._unclosed):
            self.retire(host)

    def _provide(self, launch: Launch, dag_files: DagFiles, others: list[Path]) -> Host:
        def sources() -> Snapshot:
            return _sources(launch, dag_files(), others) if self._follows_edits else {}

        now = sources()
        for host in self.hosts:
            if self._follows_edits and host.launch == launch and self._made_from.get(host) == now:
                return host
        host = Host(launch, self._bundle, self._limits)
        self._unclosed.add(host)
        is_built = host.build(self._announce)
        # A build writes among the sources, so they are noted after it, and before anything is loaded.
        self._made_from[host] = sources() if launch.manifest and launch.manifest.build else now
        if is_built:
            host.start()
        for notice in host.description.notices:
            self._announce(f"{launch.folder}: {notice}")
        return host


def _sources(launch: Launch, dag_files: Collection[Path], others: list[Path]) -> Snapshot:
    """Any file may be read at import, even an ignored one, unless it is a Dag's or another host's."""
    not_read = set(map(str, dag_files)) - set(map(str, launch.files))
    nested = tuple(f"{folder}/" for folder in others if launch.folder in folder.parents)
    files = snapshot([launch.folder, *(launch.manifest.sources if launch.manifest else ())])
    if launch.files:
        files |= {path: status for path, status in snapshot(launch.roots[1:]).items() if path.endswith(".py")}
    return {
        path: status
        for path, status in files.items()
        if path not in not_read and (not path.startswith(nested) or (launch.files and path.endswith(".py")))
    }
