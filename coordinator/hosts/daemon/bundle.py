"""One bundle that a server has been asked about, with its hosts kept in step with its files."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.hosts.builds.job import BuildSettings
from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.daemon.catalogue import Catalogue
from coordinator.hosts.daemon.changes import ChangeWatch
from coordinator.hosts.daemon.framing import BundleRef, HostStatus
from coordinator.hosts.host import Host
from coordinator.hosts.local.spec import CommandHostSpec, HostOptions, HostSpec, PythonHostSpec
from coordinator.hosts.plan import BundlePlan, host_for, why_unfit
from coordinator.hosts.records.loader import HostLoad, HostLoader, Purpose
from coordinator.hosts.records.record import FileRecord
from coordinator.hosts.records.store import FOLDER_NAME
from coordinator.model.contract import Contract, Handler, HandlerId
from coordinator.readers.bundles.source_index import are_unchanged
from handler_sdk._protocol.inputs import Inputs

_CLOSE_SECONDS = 3.0
_LOOK_SECONDS = 0.5
_RETRY_SECONDS = 300.0
"""How long parses are told about a failure to load before loading is tried again. Its cause may not be in a file."""
_MOST_SPARE_HOSTS = 32
_MOST_ATTEMPTS = 3
_ENVIRONMENT = {"PYTHON_OPERATORS_VIRTUAL_ENV_MODE": "1"}
"""Lets a host import Airflow without the metadata database, which tasks and parses are not allowed to reach."""


@dataclass(eq=False)
class _Look:
    """What is known of the bundle since its files last changed."""

    plan: BundlePlan
    made_at: float = field(default_factory=time.monotonic)
    catalogues: dict[Purpose, Catalogue] = field(default_factory=dict)
    unwatched: Inputs = field(default_factory=dict)
    """What its files read on import from outside the bundle."""
    task_hosts: dict[tuple[str, str], HostSpec] = field(default_factory=dict)

    def host_for(self, handler: Handler) -> HostSpec:
        if (key := (handler.host, handler.loaded_by)) not in self.task_hosts:
            self.task_hosts[key] = host_for(self.plan.hosts[handler.host], [handler])
        return self.task_hosts[key]


class ServedBundle:
    """Any thread may use it, and none waits for the build of a host that it does not need.

    A shared server watches the files, and keeps the watch's markers in `folder`. A private one reads them at each use,
    and leaves its records there for the next.
    """

    def __init__(self, reference: BundleRef, announce: Callable[[str], None], folder: Path, *, is_shared: bool) -> None:
        self.skipped_files_note: str | None = None
        self.has_contract_files = False
        """Whether one stands in for a host in `describe`, unless that `starts_all`."""
        self._reference = reference
        self._announce = announce
        self._folder = folder
        self._is_shared = is_shared
        self._hosts = BundleHosts(
            reference.name, reference.limits, announce, follows_edits=True, most_spare_hosts=_MOST_SPARE_HOSTS
        )
        self._loader = HostLoader(self._hosts, reference.limits, None if is_shared else folder / FOLDER_NAME)
        self._planning = threading.Lock()
        self._current: _Look | None = None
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
        self._retry_failures(time.monotonic() - _RETRY_SECONDS)
        look = self._look()
        if not starts_all:
            return self._catalogue(look).whole
        self._serves_tasks = True
        return self._load(look, (HostLoad(look.plan, spec, None) for spec in look.plan.specs), Purpose.BINDING).whole

    @contextlib.contextmanager
    def borrow(self, wanted: Sequence[HandlerId]) -> Iterator[tuple[Contract, Host | None]]:
        """The handler for these ids and its host, which keeps running until the block ends, or why there is none."""
        asked_at, self._serves_tasks = time.monotonic(), True
        with contextlib.ExitStack() as stack:
            for _ in range(_MOST_ATTEMPTS):
                stack.close()
                look = self._look()
                offer, host = self._borrow(look, wanted, stack)
                is_retried = host is None and self._retry_failures(asked_at)
                if not is_retried and self._current is look:
                    break
            yield offer, host

    def status(self) -> tuple[HostStatus, ...]:
        """The hosts that run, and the Python files that have been described without one."""
        running = [
            HostStatus(
                host.spec.name,
                tuple(map(str, host.spec.files)) if isinstance(host.spec, PythonHostSpec) else (),
                len(host.contract.handlers),
                sum(diagnostic.is_error for diagnostic in host.contract.diagnostics),
                tuple(host.process_ids),
            )
            for host in self._hosts.running()
            if host.process_ids or host.contract.diagnostics
        ]
        for name, load in self._latest.loads.items():
            files = load.records.keys() - {file for host in running for file in host.files}
            offer = load.offer([load.records[file] for file in files])
            if files:
                errors = sum(diagnostic.is_error for diagnostic in offer.diagnostics)
                running.append(HostStatus(name, tuple(sorted(files)), len(offer.handlers), errors, ()))
        return tuple(running)

    def close(self) -> None:
        self._closed.set()
        self._hosts.close()
        if self._watcher:
            self._watcher.join(_CLOSE_SECONDS)
        if self._watch:
            self._watch.close()

    def _look(self) -> _Look:
        """For the files as they are now."""
        with self._planning:
            if self._is_shared and self._watch is None and not self.is_closed:
                self._watch = ChangeWatch(Path(self._reference.path), self._announce, self._folder)
                self._watcher = threading.Thread(target=self._follow_edits, args=[self._watch], daemon=True)
                self._watcher.start()
            has_changed = self._watch is None or self._watch.has_changed()
            if has_changed or self._current is None or not are_unchanged(self._current.unwatched):
                plan = _plan(self._reference)
                self._current = _Look(plan)
                self._hosts.refresh(plan.specs)
                self.skipped_files_note = plan.skipped_files_note
                self.has_contract_files = any(spec.name in plan.saved.contracts for spec in plan.specs)
            return self._current

    def _look_again(self) -> None:
        with self._planning:
            self._current = None

    def _retry_failures(self, before: float) -> bool:
        """Have what failed before that moment loaded again, since the cause may not be in a file. True if any did."""
        look = self._current
        has_failed = look and look.made_at < before and any(each.has_errors for each in look.catalogues.values())
        if is_retried := self._hosts.retry_faulty(before) or bool(has_failed):
            self._look_again()
        return is_retried

    @contextlib.contextmanager
    def _starting(self, look: _Look, specs: Sequence[HostSpec]) -> Iterator[None]:
        """A host is compared with its files only once it is ready, so an edit during its start needs another look."""
        were_ready = all(map(self._hosts.is_ready, specs))
        yield
        if not were_ready and self._watch:
            self._hosts.refresh(look.plan.specs)
            if not all(map(self._hosts.is_ready, specs)):
                self._look_again()

    def _load(self, look: _Look, loads: Iterable[HostLoad], purpose: Purpose) -> Catalogue:
        def is_wanted(load: HostLoad, file: str, record: FileRecord | None) -> bool:
            return load.saved is None or (purpose is Purpose.BINDING and load.discovery.may_register(file))

        loads = list(loads)
        with self._starting(
            look, [each.spec for each in loads if isinstance(each.spec, CommandHostSpec) and not each.saved]
        ):
            for done in [self._loader.load(load, is_wanted, purpose) for load in loads]:
                done.result()
        records = [record for load in loads for record in load.records.values()]
        look.unwatched = look.unwatched | {
            key: state for record in records for key, state in record.inputs_outside(self._reference.path).items()
        }
        return Catalogue(loads, look.plan.diagnostics)

    def _catalogue(self, look: _Look, purpose: Purpose = Purpose.CHECKING) -> Catalogue:
        if purpose not in look.catalogues:
            self._latest = look.catalogues[purpose] = self._load(look, HostLoad.all_of(look.plan), purpose)
        return look.catalogues[purpose]

    def _catalogue_for(self, look: _Look, wanted: Sequence[HandlerId]) -> Catalogue:
        """No other handler can win over one for the exact task, so that needs less to be known than a named one."""

        def is_settled(catalogue: Catalogue) -> bool:
            return (handler := catalogue.handler_for(wanted)) is not None and handler.id == wanted[0]

        if not look.catalogues and (former := self._latest.handler_for(wanted[:1])):
            others = {handler.host for handler in self._latest.whole.handlers} - {former.host}
            loads = [
                load for load in HostLoad.all_of(look.plan) if load.spec.name not in others or not _is_built(load.spec)
            ]
            if len(loads) < len(look.plan.hosts) and is_settled(partial := self._load(look, loads, Purpose.CHECKING)):
                return partial
        catalogue = self._catalogue(look)
        trusts_python = any(load.saved and isinstance(load.spec, PythonHostSpec) for load in catalogue.loads.values())
        return self._catalogue(look, Purpose.BINDING) if trusts_python and not is_settled(catalogue) else catalogue

    def _borrow(
        self, look: _Look, wanted: Sequence[HandlerId], stack: contextlib.ExitStack
    ) -> tuple[Contract, Host | None]:
        catalogue = self._catalogue_for(look, wanted)
        if not (handler := catalogue.handler_for(wanted)):
            return catalogue.why_none(wanted), None
        spec = look.host_for(handler)
        with self._starting(look, [spec]):
            (host,) = stack.enter_context(self._hosts.borrow([spec]))
        if errors := why_unfit(host.contract, spec, [handler], wanted, look.plan.saved.contracts.get(spec.name)):
            return Contract(diagnostics=tuple(errors)), None
        return Contract((handler,)), host

    def _follow_edits(self, watch: ChangeWatch) -> None:
        """Load the bundle as soon as a file changes, so that the next task need not wait for that."""
        announced: Contract | None = None
        look: _Look | None = None
        while not self._closed.wait(_LOOK_SECONDS):
            manifests = [spec.manifest for spec in look.plan.specs if spec.manifest] if look else []
            differs = watch.compare_files([source for manifest in manifests for source in manifest.sources])
            if look and not (differs or watch.is_working):
                continue
            earlier, look = look, self._look()
            whole = self._catalogue(look).whole
            if self._serves_tasks and look is not earlier:
                specs = [spec if isinstance(spec, CommandHostSpec) else spec.narrowed(()) for spec in look.plan.specs]
                with self._starting(look, specs):
                    self._hosts.contracts(specs)
            if not _is_same(whole, announced) and not self._closed.is_set():
                counts = f"handlers: {len(whole.handlers)}, diagnostics: {len(whole.diagnostics)}"
                self._announce(f"{'reloaded' if announced else 'loaded'} {self._reference} ({counts})")
            announced = whole


def _plan(bundle: BundleRef) -> BundlePlan:
    options = HostOptions(
        env=_ENVIRONMENT,
        safe_mode=bundle.safe_mode,
        paths_before=tuple(map(Path, bundle.import_paths)),
        builds=BuildSettings(bundle.build_store, Path(bundle.environments)),
        on_airflow=True,
    )
    return BundlePlan(bundle.name, Path(bundle.path), bundle.ignore_syntax, bundle.limits, options)


def _is_built(spec: HostSpec) -> bool:
    return bool(spec.manifest and spec.manifest.is_built)


def _is_same(contract: Contract, other: Contract | None) -> bool:
    """True if the same imports gave both."""
    if other is None or contract is other:
        return contract is other
    same_handlers = list(map(id, contract.handlers)) == list(map(id, other.handlers))
    return same_handlers and contract.diagnostics == other.diagnostics
