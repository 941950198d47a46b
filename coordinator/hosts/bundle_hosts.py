"""The keeper of a bundle's hosts: it starts each when it is first asked for, and stops it when it is out of date."""

import contextlib
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.hosts.host import Host
from coordinator.hosts.interrupts import result_of
from coordinator.hosts.local.pool import LocalHost
from coordinator.hosts.local.spares import Spares
from coordinator.hosts.local.spec import CommandHostSpec, HostSpec, PythonHostSpec
from coordinator.hosts.records.record import read_observed
from coordinator.model.contract import Contract
from coordinator.model.limits import Limits
from coordinator.readers.bundles.scan import CONTRACT_NAMES
from coordinator.readers.bundles.source_index import Snapshot, are_unchanged, changed_between, snapshot

_CLOSE_SECONDS = 3.0
"""How long a build may take to notice that its host has been closed."""


@dataclass(eq=False)
class _Kept:
    host: LocalHost
    ready: Future[None] = field(default_factory=Future)
    ready_at: float = float("inf")
    made_from: Snapshot = field(default_factory=dict)
    users: int = 0


class BundleHosts:
    """Any thread may use it. A host that is borrowed keeps running, even if it is replaced meanwhile.

    Without `follows_edits` it notes no files, and `refresh` does nothing. Of the Python hosts that were started for
    single Dags, `most_spare_hosts` are kept while nothing uses them.
    """

    def __init__(
        self,
        bundle: str,
        limits: Limits,
        announce: Callable[[str], None],
        *,
        follows_edits: bool,
        most_spare_hosts: int = 8,
    ) -> None:
        self.bundle = bundle
        self._most_spare_hosts = most_spare_hosts
        self._limits = limits
        self._announce = announce
        self._follows_edits = follows_edits
        self._lock = threading.Lock()
        self._current: dict[HostSpec, _Kept] = {}
        """The one that was used last comes last."""
        self._unclosed: set[_Kept] = set()
        self._spares = Spares(limits)
        self._stopping: list[threading.Thread] = []
        self._is_closed = False

    def start(self, specs: Sequence[HostSpec]) -> None:
        """Have these start in the background, if they are not running."""
        with self._lock:
            for spec in specs:
                self._take(spec).users -= 1

    def expect_edits(self, specs: Sequence[PythonHostSpec]) -> None:
        """Keep a process in waiting for each of these, to take its place."""
        for spec in specs:
            self._spares.prepare(spec)

    def is_ready(self, spec: HostSpec) -> bool:
        """Whether it could be borrowed without waiting. This starts nothing."""
        with self._lock:
            return spec in self._current and self._current[spec].ready.done()

    def running(self) -> list[LocalHost]:
        with self._lock:
            return [kept.host for kept in self._unclosed if kept.ready.done()]

    def contracts(self, specs: Sequence[HostSpec]) -> list[Contract]:
        with self.borrow(specs) as hosts:
            return [host.contract for host in hosts]

    @contextlib.contextmanager
    def borrow(self, specs: Sequence[HostSpec]) -> Iterator[list[Host]]:
        """The hosts, once they have started or failed to. Those that are not running yet start side by side."""
        with self._lock:
            borrowed = [self._take(spec) for spec in specs]
        try:
            for kept in borrowed:
                result_of(kept.ready)
            yield [kept.host for kept in borrowed]
        finally:
            with self._lock:
                for kept in borrowed:
                    kept.users -= 1
            self._stop_unused()

    def refresh(self, planned: Sequence[HostSpec], is_dag_file: Callable[[Path], bool] = lambda _: False) -> None:
        """Let go of each host whose files have changed. `planned` are the hosts that the bundle now asks for.

        An edit to a YAML Dag file changes no host.
        """
        if not self._follows_edits:
            return
        other_hosts = [spec.folder for spec in planned if isinstance(spec, CommandHostSpec)]
        seen = {}
        with self._lock:
            started = [kept for kept in self._current.values() if kept.ready.done()]
        for kept in started:
            spec = kept.host.spec
            if (spec.name, type(spec)) not in seen:
                seen[spec.name, type(spec)] = _sources(spec)
            changed = changed_between(kept.made_from, seen[spec.name, type(spec)] | _reported(kept.host))
            has_changed = any(_may_read(spec, path, other_hosts) and not is_dag_file(Path(path)) for path in changed)
            if has_changed or not self._has_same_inputs(kept.host):
                self._let_go(kept)
        self._stop_unused()

    def let_go(self, specs: Collection[HostSpec]) -> None:
        """Stop these once nothing uses them. Whoever asks for one next gets a new process."""
        with self._lock:
            for spec in specs:
                self._current.pop(spec, None)
        self._stop_unused()

    def forget(self, host: str, files: Collection[Path]) -> None:
        """Let go of each process of a Python host that has imported one of these files."""
        with self._lock:
            specs = [spec for spec in self._current if isinstance(spec, PythonHostSpec) and spec.name == host]
        self.let_go([spec for spec in specs if not set(spec.files).isdisjoint(files)])

    def retry_faulty(self, started_before: float) -> bool:
        """Let go of the hosts that reported a fault, whose cause may not be in a file. True if there were any."""
        with self._lock:
            older = [kept for kept in self._current.values() if kept.ready_at < started_before]
        faulty = [kept for kept in older if any(d.is_error for d in kept.host.contract.diagnostics)]
        for kept in faulty:
            self._let_go(kept)
        self._stop_unused()
        return bool(faulty)

    def close(self) -> None:
        """Stop every host, and every build. Nothing can be started afterwards."""
        with self._lock:
            self._is_closed = True
            everything, self._unclosed, self._current = self._unclosed, set(), {}
        with contextlib.ExitStack() as stack:
            stack.callback(self._spares.close)
            for thread in self._stopping:
                stack.callback(thread.join)
            for kept in everything:
                stack.callback(_wait_for_start, kept)
                stack.callback(kept.host.close)

    def _take(self, spec: HostSpec) -> _Kept:
        kept = self._current.pop(spec, None)
        if kept is None:
            kept = _Kept(LocalHost(spec, self.bundle, self._limits, self._announce))
            if self._is_closed:
                kept.host.close()
            self._unclosed.add(kept)
            threading.Thread(target=self._start, args=[kept], daemon=True).start()
        self._current[spec] = kept
        kept.users += 1
        return kept

    def _start(self, kept: _Kept) -> None:
        try:
            is_built = not self._is_closed and kept.host.build()
            # A build writes among the sources, so they are noted after it, and before anything is loaded.
            if self._follows_edits and not (isinstance(kept.host.spec, PythonHostSpec) and kept.host.spec.is_apart):
                kept.made_from = _sources(kept.host.spec)
            if is_built:
                kept.host.start(self._spares)
                kept.made_from = _reported(kept.host) | kept.made_from
        except BaseException as error:
            kept.ready.set_exception(error)
        else:
            kept.ready_at = time.monotonic()
            kept.ready.set_result(None)

    def _has_same_inputs(self, host: LocalHost) -> bool:
        """Whether what it read on import is unchanged, wherever that lies."""
        if not isinstance(host.spec, PythonHostSpec):
            return True
        return are_unchanged(read_observed(host.contract.extension, self.bundle, host.spec.name).own_inputs)

    def _let_go(self, kept: _Kept) -> None:
        with self._lock:
            if self._current.get(kept.host.spec) is kept:
                del self._current[kept.host.spec]

    def _stop_unused(self) -> None:
        with self._lock:
            spare = [spec for spec, kept in self._current.items() if not kept.users and _is_for_one_dag(spec)]
            for spec in spare[: -self._most_spare_hosts]:
                del self._current[spec]
            unused = {kept for kept in self._unclosed - set(self._current.values()) if not kept.users}
            self._unclosed -= unused
            # In the background, since a host's exit hooks may take a second, and nobody needs to wait for them.
            self._stopping = [thread for thread in self._stopping if thread.is_alive()]
            for kept in unused:
                self._stopping.append(threading.Thread(target=kept.host.close, daemon=True))
                self._stopping[-1].start()


def _is_for_one_dag(spec: HostSpec) -> bool:
    return isinstance(spec, PythonHostSpec) and bool(spec.held or spec.request)


def _wait_for_start(kept: _Kept) -> None:
    with contextlib.suppress(TimeoutError):
        kept.ready.exception(_CLOSE_SECONDS)


def _sources(spec: HostSpec) -> Snapshot:
    files = snapshot([spec.folder, *(spec.manifest.sources if spec.manifest else ())], without=CONTRACT_NAMES)
    if isinstance(spec, PythonHostSpec):
        # A new file in `plugins` counts, though nothing imports it. The project's root may be vast.
        others = [*spec.roots[1:], *spec.paths[: spec.paths.index(spec.folder)]]
        files |= snapshot(others, suffix=".py")
    return files


def _reported(host: LocalHost) -> Snapshot:
    """The files that a host in another language says that it has read."""
    return snapshot(map(Path, host.contract.imported_files))


def _may_read(spec: HostSpec, path: str, other_hosts: list[Path]) -> bool:
    """A build or a task may read any file, even an ignored one, unless it is another host's."""
    if isinstance(spec, PythonHostSpec) and path.endswith(".py"):
        return True
    return not any(spec.folder in folder.parents and path.startswith(f"{folder}/") for folder in other_hosts)
