"""Keeps the hosts of bundles running, and in step with their files."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from coordinator.hosts.bundle_hosts import BundleHosts, plan_bundle
from coordinator.hosts.daemon.framing import BundleRef
from coordinator.hosts.local.pool import Host
from coordinator.model.contract import Handler
from coordinator.model.diagnostics import Diagnostic
from coordinator.readers.bundles.scan import scan

_HOST_ENVIRONMENT = {"PYTHON_OPERATORS_VIRTUAL_ENV_MODE": "1"}
"""Lets a host import Airflow without the metadata database, which tasks and parses are not allowed to reach."""
_CLOSE_SECONDS = 3.0
_RETRY_SECONDS = 300.0
"""How long parses are told about a failure to load before loading is tried again. Its cause may not be in a file."""


@dataclass(frozen=True)
class Found:
    handlers: list[Handler] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    host: Host | None = None
    """Set for a try whose task has exactly one handler."""


class WarmBundle:
    """Every use first compares the files with those that the hosts were made from.

    Watching alone would not do: events come late, and never on a network file system.
    """

    def __init__(self, place: BundleRef, announce: Callable[[str], None]) -> None:
        self._place = place
        self._announce = announce
        self._fleet = BundleHosts(place.bundle, place.limits, announce, follows_edits=True)
        self._diagnostics: list[Diagnostic] = []
        self._refreshing = threading.Lock()
        self._refreshed_at = 0.0
        self._ready_at: dict[Host, float] = {}
        self._counting = threading.Lock()
        self._tries: Counter[Host] = Counter()
        self._replaced: set[Host] = set()
        self._closed = threading.Event()
        self._watcher: threading.Thread | None = None

    def describe(self) -> Found:
        asked_at = time.monotonic()
        with self._refreshing:
            self._expire_faulty(asked_at - _RETRY_SECONDS)
            self._refresh(asked_at)
            return Found([h for host in self._fleet.hosts for h in host.description.handlers], self._diagnostics)

    @contextlib.contextmanager
    def borrow(self, dag_id: str, task_id: str) -> Iterator[Found]:
        """The host keeps running until the block ends, even if it is replaced meanwhile."""
        asked_at = time.monotonic()
        with self._refreshing:
            self._refresh(asked_at)
            if not self._find(dag_id, task_id).handlers and self._expire_faulty(asked_at):
                self._refresh(time.monotonic())
            found = self._find(dag_id, task_id)
            with self._counting:
                self._tries.update([found.host] if found.host else [])
        try:
            yield found
        finally:
            with self._counting:
                self._tries -= Counter([found.host] if found.host else [])
            self._retire_unused()

    def watch(self) -> None:
        """Start new hosts as soon as a file changes, so that the next task need not wait for them."""
        self._watcher = threading.Thread(target=self._follow_edits, daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closed.set()
        self._fleet.close()
        # A refresh in progress needs a moment to end its build, unless it is waiting for somebody else's.
        if self._refreshing.acquire(timeout=_CLOSE_SECONDS):
            self._refreshing.release()
        self._fleet.close()
        if self._watcher:
            self._watcher.join(_CLOSE_SECONDS)

    def _find(self, dag_id: str, task_id: str) -> Found:
        matches = [
            (host, handler)
            for host in self._fleet.hosts
            for handler in host.description.handlers
            if handler.id.name == task_id and (handler.id.dag_id or "") == dag_id
        ]
        return Found([h for _, h in matches], self._diagnostics, matches[0][0] if len(matches) == 1 else None)

    def _expire_faulty(self, before: float) -> bool:
        faulty = [h for h, ready_at in self._ready_at.items() if h.description.diagnostics and ready_at < before]
        for host in faulty:
            self._fleet.expire(host)
        return bool(faulty)

    def _refresh(self, asked_at: float) -> None:
        """Those who waited for the lock together share one look at the files."""
        if self._refreshed_at > asked_at or self._closed.is_set():
            return
        began, place = time.monotonic(), self._place
        contents = scan(place.path, place.ignore_syntax, place.limits)
        launches, manifest_errors = plan_bundle(place.path, contents, place.limits, _HOST_ENVIRONMENT, None)
        replaced = self._fleet.update(launches)
        hosts, now = self._fleet.hosts, time.monotonic()
        self._diagnostics = [*contents.diagnostics, *manifest_errors]
        self._diagnostics += (diagnostic for host in hosts for diagnostic in host.description.diagnostics)
        if self._closed.is_set():
            self._fleet.close()
        elif self._watcher and set(hosts) != self._ready_at.keys():
            handlers = sum(len(host.description.handlers) for host in hosts)
            counts = f"handlers: {handlers}, diagnostics: {len(self._diagnostics)}"
            self._announce(f"{'reloaded' if self._ready_at else 'loaded'} `{place.bundle}` ({counts})")
        self._refreshed_at, self._ready_at = began, {host: self._ready_at.get(host, now) for host in hosts}
        with self._counting:
            self._replaced.update(replaced)
        self._retire_unused()

    def _retire_unused(self) -> None:
        with self._counting:
            unused = self._replaced - self._tries.keys()
            self._replaced -= unused
        for host in unused:
            self._fleet.retire(host)

    def _follow_edits(self) -> None:
        import watchfiles

        changes = watchfiles.watch(
            self._place.path, stop_event=self._closed, raise_interrupt=False, ignore_permission_denied=True
        )
        try:
            for _ in changes:
                changed_at = time.monotonic()
                with self._refreshing:
                    self._refresh(changed_at)
        except (OSError, RuntimeError) as error:
            self._announce(f"cannot watch `{self._place.path}`, so its next use will notice an edit: {error}")


class WarmBundles:
    """A context manager that owns the hosts."""

    def __init__(self, announce: Callable[[str], None], *, watches: bool) -> None:
        self._announce = announce
        self._watches = watches
        self._lock = threading.Lock()
        self._bundles: dict[BundleRef, WarmBundle] = {}
        self._users: Counter[BundleRef] = Counter()
        self._used_at: dict[BundleRef, float] = {}

    def __enter__(self) -> "WarmBundles":
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.ExitStack() as stack:
            for bundle in list(self._bundles.values()):
                stack.callback(bundle.close)

    @contextlib.contextmanager
    def using(self, place: BundleRef) -> Iterator[WarmBundle]:
        with self._lock:
            if place not in self._bundles:
                self._bundles[place] = WarmBundle(place, self._announce)
                if self._watches:
                    self._bundles[place].watch()
            self._users[place] += 1
            bundle = self._bundles[place]
        try:
            yield bundle
        finally:
            with self._lock:
                self._users -= Counter([place])
                self._used_at[place] = time.monotonic()

    def drop_idle(self, seconds: float) -> None:
        with self._lock:
            since = time.monotonic() - seconds
            idle = [place for place, at in self._used_at.items() if at < since and place not in self._users]
            dropped = {place: self._bundles.pop(place) for place in idle}
            self._used_at = {place: at for place, at in self._used_at.items() if place not in dropped}
        for place, bundle in dropped.items():
            bundle.close()
            self._announce(f"stopped the idle hosts of `{place.bundle}`")
