"""One bundle that a server has been asked about, with its hosts kept in step with its files."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.daemon.catalogue import Catalogue, Place, RememberedPlaces
from coordinator.hosts.daemon.changes import ChangeWatch
from coordinator.hosts.daemon.framing import BundleRef, HostStatus
from coordinator.hosts.daemon.plan import Plan
from coordinator.hosts.host import Host
from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.model.contract import Contract, HandlerId

_CLOSE_SECONDS = 3.0
_LOOK_SECONDS = 0.5
_RETRY_SECONDS = 300.0
"""How long parses are told about a failure to load before loading is tried again. Its cause may not be in a file."""
_MOST_SPARE_HOSTS = 32
_MOST_ATTEMPTS = 3


class ServedBundle:
    """Any thread may use it, and no lock is held while a host is built or started.

    A shared server watches the files, and keeps the watch's markers in `folder`. A private one reads them at each use,
    and leaves hints there for the next.
    """

    def __init__(self, reference: BundleRef, announce: Callable[[str], None], folder: Path, *, is_shared: bool) -> None:
        self.skipped_files_note: str | None = None
        self.has_contract_files = False
        """Whether one stands in for a host in `describe`, unless that `starts_all`."""
        self._reference = reference
        self._announce = announce
        self._folder = folder
        self._hints = None if is_shared else folder
        self._hosts = BundleHosts(
            reference.name, reference.limits, announce, follows_edits=True, most_spare_hosts=_MOST_SPARE_HOSTS
        )
        self._planning = threading.Lock()
        self._plan: Plan | None = None
        self._latest = Catalogue([], [])
        """The last catalogue that was whole, which may be out of date."""
        self._serves_tasks = False
        """Until it does, a host that has a contract file is neither built nor started."""
        self._watch: ChangeWatch | None = None
        self._watcher: threading.Thread | None = None
        self._closed = threading.Event()

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def describe(self, *, starts_all: bool = False) -> Contract:
        if self._hosts.retry_faulty(time.monotonic() - _RETRY_SECONDS):
            self._forget_plan()
        plan = self._look()
        whole = self._catalogue(plan).whole
        if not starts_all:
            return whole
        self._serves_tasks = True
        with self._starting(plan.own_specs):
            return Catalogue(self._hosts.contracts(plan.own_specs), plan.diagnostics).whole

    @contextlib.contextmanager
    def borrow(self, wanted: Sequence[HandlerId]) -> Iterator[tuple[Contract, Host | None]]:
        """The handlers that have these ids, and the host of the first, which keeps running until the block ends."""
        asked_at, self._serves_tasks = time.monotonic(), True
        with contextlib.ExitStack() as stack:
            if hinted := self._borrow_by_hint(wanted, stack):
                yield hinted
                return
            for _ in range(_MOST_ATTEMPTS):
                stack.close()
                plan = self._look()
                offer, host = self._borrow(plan, wanted, stack)
                if host is None and self._hosts.retry_faulty(asked_at):
                    self._forget_plan()
                elif self._watch is None or self._plan is plan:
                    break
            yield offer, host

    def status(self) -> tuple[HostStatus, ...]:
        return tuple(
            HostStatus(
                host.spec.name,
                tuple(map(str, host.spec.files)) if isinstance(host.spec, PythonHostSpec) else (),
                len(host.contract.handlers),
                sum(diagnostic.is_error for diagnostic in host.contract.diagnostics),
                tuple(host.process_ids),
            )
            for host in self._hosts.running()
            if host.process_ids or host.contract.diagnostics
        )

    def close(self) -> None:
        self._closed.set()
        self._hosts.close()
        if self._watcher:
            self._watcher.join(_CLOSE_SECONDS)
        if self._watch:
            self._watch.close()

    def _look(self) -> Plan:
        """The plan for the files as they are now."""
        with self._planning:
            if self._hints is None and self._watch is None and not self.is_closed:
                self._watch = ChangeWatch(Path(self._reference.path), self._announce, self._folder)
                self._watcher = threading.Thread(target=self._follow_edits, args=[self._watch], daemon=True)
                self._watcher.start()
            has_changed = self._watch is None or self._watch.has_changed()
            if has_changed or self._plan is None:
                self._plan = Plan(self._reference)
                self._hosts.refresh(self._plan.own_specs)
                self.skipped_files_note = self._plan.skipped_files_note
                self.has_contract_files = any(spec.name in self._plan.saved for spec in self._plan.own_specs)
            return self._plan

    def _forget_plan(self) -> None:
        with self._planning:
            self._plan = None

    @contextlib.contextmanager
    def _starting(self, specs: Sequence[HostSpec]) -> Iterator[None]:
        """A host is compared with its files only once it is ready, so an edit during its start needs another look."""
        were_ready = all(map(self._hosts.is_ready, specs))
        yield
        if not were_ready and self._watch:
            self._forget_plan()

    def _contracts(self, plan: Plan, specs: Sequence[HostSpec]) -> list[Contract]:
        unknown = [spec for spec in specs if spec.name not in plan.saved]
        with self._starting(unknown):
            started = {spec.name: found for spec, found in zip(unknown, self._hosts.contracts(unknown), strict=True)}
        return [started.get(spec.name) or plan.saved[spec.name] for spec in specs]

    def _catalogue(self, plan: Plan) -> Catalogue:
        if plan.catalogue is None:
            remembered = self._hints and RememberedPlaces(self._hints, self._reference)
            plan.catalogue = Catalogue(self._contracts(plan, list(plan.specs.values())), plan.diagnostics)
            self._latest = plan.catalogue
            if remembered:
                remembered.save(plan.catalogue)
        return plan.catalogue

    def _catalogue_for(self, plan: Plan, wanted: Sequence[HandlerId]) -> Catalogue:
        """After an edit, a task does not wait for the build of a host that served only other tasks before it."""
        if plan.catalogue is None and (former := self._latest.first(wanted)):
            others = {handler.host for handler in self._latest.whole.handlers} - {former.host}
            specs = [
                spec
                for spec in plan.specs.values()
                if not (spec.name in others and spec.manifest and spec.manifest.is_built) or self._hosts.is_ready(spec)
            ]
            if len(specs) < len(plan.specs):
                partial = Catalogue(self._contracts(plan, specs), plan.diagnostics)
                if partial.first(wanted):
                    return partial
        return self._catalogue(plan)

    def _borrow(
        self, plan: Plan, wanted: Sequence[HandlerId], stack: contextlib.ExitStack
    ) -> tuple[Contract, Host | None]:
        catalogue = self._catalogue_for(plan, wanted)
        if not (handler := catalogue.first(wanted)):
            return catalogue.about(wanted), None
        spec = plan.host_at(Place(handler.host, handler.loaded_by))
        with self._starting([spec]):
            (host,) = stack.enter_context(self._hosts.borrow([spec]))
        if host.contract.lacks([handler]):
            return Contract(diagnostics=plan.why_lacking(handler, spec, host.contract)), None
        return Contract((handler,)), host

    def _borrow_by_hint(self, wanted: Sequence[HandlerId], stack: contextlib.ExitStack) -> tuple[Contract, Host] | None:
        if not self._hints or not (found := RememberedPlaces(self._hints, self._reference).first(wanted)):
            return None
        (handler_id, place), plan = found, self._look()
        if place.host not in plan.specs or place.host in plan.saved:
            return None
        (host,) = stack.enter_context(self._hosts.borrow([plan.host_at(place)]))
        handler = Catalogue([host.contract], []).first(wanted)
        return (Contract((handler,)), host) if handler and handler.id == handler_id else None

    def _follow_edits(self, watch: ChangeWatch) -> None:
        """Start new hosts as soon as a file changes, so that the next task need not wait for them."""
        announced: Contract | None = None
        plan: Plan | None = None
        while not self._closed.wait(_LOOK_SECONDS):
            manifests = [spec.manifest for spec in plan.specs.values() if spec.manifest] if plan else []
            differs = watch.compare_files([source for manifest in manifests for source in manifest.sources])
            if plan and not (differs or watch.is_working):
                continue
            earlier, plan = plan, self._look()
            whole = self._catalogue(plan).whole
            if self._serves_tasks and plan is not earlier:
                with self._starting(plan.own_specs):
                    self._hosts.contracts(plan.own_specs)
            if not _is_same(whole, announced) and not self._closed.is_set():
                counts = f"handlers: {len(whole.handlers)}, diagnostics: {len(whole.diagnostics)}"
                self._announce(f"{'reloaded' if announced else 'loaded'} {self._reference} ({counts})")
            announced = whole


def _is_same(contract: Contract, other: Contract | None) -> bool:
    """True if the same processes gave both."""
    if other is None or contract is other:
        return contract is other
    same_handlers = list(map(id, contract.handlers)) == list(map(id, other.handlers))
    return same_handlers and contract.diagnostics == other.diagnostics
