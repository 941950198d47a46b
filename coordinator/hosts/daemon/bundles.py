"""The bundles that a server has been asked about, with their hosts kept in step with their files."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.daemon.framing import BundleRef
from coordinator.hosts.host import Host
from coordinator.hosts.local.spec import HostOptions, HostSpec, plan_hosts
from coordinator.model.contract import Contract, HandlerId
from coordinator.model.diagnostics import Diagnostic
from coordinator.readers.bundles.scan import scan

_OPTIONS = HostOptions(env={"PYTHON_OPERATORS_VIRTUAL_ENV_MODE": "1"})
"""Lets a host import Airflow without the metadata database, which tasks and parses are not allowed to reach."""
_CLOSE_SECONDS = 3.0
_RETRY_SECONDS = 300.0
"""How long parses are told about a failure to load before loading is tried again. Its cause may not be in a file."""


class ServedBundle:
    """One bundle. Every use first compares its files with those that its hosts were made from.

    Watching alone would not do: events come late, and never on a network file system.
    """

    def __init__(self, place: BundleRef, announce: Callable[[str], None]) -> None:
        self._place = place
        self._announce = announce
        self._hosts = BundleHosts(place.name, place.limits, announce, follows_edits=True)
        self._specs: list[HostSpec] = []
        self._contracts: list[Contract] = []
        self._diagnostics: tuple[Diagnostic, ...] = ()
        self._refreshing = threading.Lock()
        self._refreshed_at = 0.0
        self._closed = threading.Event()
        self._watcher: threading.Thread | None = None

    def describe(self) -> Contract:
        asked_at = time.monotonic()
        with self._refreshing:
            self._hosts.retry_faulty(asked_at - _RETRY_SECONDS)
            self._refresh(asked_at)
            return Contract(tuple(h for contract in self._contracts for h in contract.handlers), self._diagnostics)

    @contextlib.contextmanager
    def borrow(self, wanted: Collection[HandlerId]) -> Iterator[tuple[Contract, dict[HandlerId, Host]]]:
        """The handlers that have these ids, and their hosts, which keep running until the block ends."""
        asked_at = time.monotonic()
        with contextlib.ExitStack() as stack:
            with self._refreshing:
                self._refresh(asked_at)
                if not self._offering(wanted) and self._hosts.retry_faulty(asked_at):
                    self._refresh(time.monotonic())
                hosts = stack.enter_context(self._hosts.borrow(self._offering(wanted)))
                diagnostics = tuple(d for d in self._diagnostics if HandlerId.blamed_by(d) in (None, *wanted))
            offered = [(h, host) for host in hosts for h in host.contract.handlers if h.id in wanted]
            yield Contract(tuple(h for h, _ in offered), diagnostics), {h.id: host for h, host in offered}

    def watch(self) -> None:
        """Start new hosts as soon as a file changes, so that the next task need not wait for them."""
        self._watcher = threading.Thread(target=self._follow_edits, daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closed.set()
        self._hosts.close()
        if self._watcher:
            self._watcher.join(_CLOSE_SECONDS)

    def _offering(self, wanted: Collection[HandlerId]) -> list[HostSpec]:
        offers = zip(self._specs, self._contracts, strict=True)
        return [spec for spec, contract in offers if any(handler.id in wanted for handler in contract.handlers)]

    def _refresh(self, asked_at: float) -> None:
        """Those who waited for the lock together share one look at the files."""
        if self._refreshed_at > asked_at or self._closed.is_set():
            return
        began, place, root = time.monotonic(), self._place, Path(self._place.path)
        contents = scan(root, place.ignore_syntax, place.limits)
        specs, manifest_errors = plan_hosts(root, contents, place.limits, _OPTIONS)
        self._hosts.refresh(specs)
        contracts = self._hosts.contracts(specs)
        load_errors = [diagnostic for contract in contracts for diagnostic in contract.diagnostics]
        self._diagnostics = (*contents.diagnostics, *manifest_errors, *load_errors)
        is_new = list(map(id, contracts)) != list(map(id, self._contracts))
        if self._watcher and is_new and not self._closed.is_set():
            handlers = sum(len(contract.handlers) for contract in contracts)
            counts = f"handlers: {handlers}, diagnostics: {len(self._diagnostics)}"
            self._announce(f"{'reloaded' if self._contracts else 'loaded'} `{place.name}` ({counts})")
        self._specs, self._contracts, self._refreshed_at = specs, contracts, began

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


class ServedBundles:
    """A context manager that owns the hosts."""

    def __init__(self, announce: Callable[[str], None], *, watches: bool) -> None:
        self._announce = announce
        self._watches = watches
        self._lock = threading.Lock()
        self._bundles: dict[BundleRef, ServedBundle] = {}
        self._users: Counter[BundleRef] = Counter()
        self._used_at: dict[BundleRef, float] = {}

    def __enter__(self) -> "ServedBundles":
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.ExitStack() as stack:
            for bundle in list(self._bundles.values()):
                stack.callback(bundle.close)

    @contextlib.contextmanager
    def using(self, place: BundleRef) -> Iterator[ServedBundle]:
        with self._lock:
            if place not in self._bundles:
                self._bundles[place] = ServedBundle(place, self._announce)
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
            self._announce(f"stopped the idle hosts of `{place.name}`")
