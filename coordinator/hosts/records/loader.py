"""Finds out what each host of a bundle offers: from its contract, from its files' records, or by starting it.

The commands, the API, the editor and Airflow all ask here, which is why they bind a stub to the same handler.
"""

import enum
import functools
import math
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path

from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.contracts.saved import mismatch
from coordinator.hosts.local.spec import SETTING_PREFIX, HostSpec, PythonHostSpec
from coordinator.hosts.plan import BundlePlan
from coordinator.hosts.records.record import FileRecord, read_observed
from coordinator.hosts.records.store import Circumstances, RecordStore
from coordinator.model.contract import Contract, Handler, HandlerId
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.limits import Limits
from coordinator.readers.bundles.discovery import Discovery
from coordinator.readers.bundles.source_index import snapshot, version_of
from coordinator.readers.files import DISK
from handler_sdk._protocol.inputs import Kind, digest

_FILES_WORTH_A_PROCESS = 16
_MOST_PROCESSES = 8
_READ_BY_PYTHON = ("PYTHON", "LANG", "LC_", "TZ", "AIRFLOW_HOME", "AIRFLOW_CONFIG")
"""The beginnings of the variables that are read before anything can be observed."""

Wanted = Callable[["HostLoad", str, FileRecord | None], bool]
"""Whether a file must be loaded. It is given the file's last record, if that record's inputs are unchanged."""


class Purpose(enum.Enum):
    CHECKING = enum.auto()
    COMPARING = enum.auto()
    """A check beside one of another commit, which has as much to import. Each takes half of the cores."""
    TYPING = enum.auto()
    """A check of an editor's unsaved text. No file has changed, so even a record that is in doubt will do."""
    FINDING = enum.auto()
    """A run looks for its Dag, and may go on to use the processes."""
    BINDING = enum.auto()
    """The same for its handlers. A Python host may register others here than where its contract was written."""


@dataclass
class HostLoad:
    """What has been learnt of one host."""

    plan: BundlePlan
    spec: HostSpec
    saved: Contract | None
    """Its contract file, if that matches its sources."""
    started: Contract = field(default_factory=Contract)
    """What a host in another language said, or why a Python host did not start."""
    records: dict[str, FileRecord] = field(default_factory=dict)
    """Those of the Python files that were wanted."""
    known: dict[str, FileRecord] = field(default_factory=dict)
    """The same, and the other records whose inputs are unchanged."""

    @classmethod
    def all_of(cls, plan: BundlePlan) -> list["HostLoad"]:
        """One for each host, with nothing learnt yet."""
        return [cls(plan, spec, plan.saved.contracts.get(name)) for name, spec in plan.hosts.items()]

    @functools.cached_property
    def discovery(self) -> Discovery:
        assert isinstance(self.spec, PythonHostSpec)
        return self.spec.discovery(self.plan.contents.packed)

    def offer(self, records: Collection[FileRecord] | None = None) -> Contract:
        """Its handlers and their diagnostics: all of them, or those of some records."""
        records = self.records.values() if records is None else records
        diagnostics = [*self.started.diagnostics, *(each for record in records for each in self._diagnostics(record))]
        found = Contract((*self.started.handlers, *_handlers_in(records)), tuple(diagnostics))
        if self.saved is None:
            return found
        if isinstance(self.spec, PythonHostSpec) and records:
            diagnostics += mismatch(self.saved, found, self.spec.with_files(Path(each.file) for each in records))
        return Contract(self.saved.handlers, (*self.saved.diagnostics, *diagnostics))

    def uncalled_dags(self, record: FileRecord) -> Iterator[Diagnostic]:
        """Another file may call its `@dag` function if it names both that and this file, in a function if need be."""
        path = Path(record.file)
        module = path.parent.name if path.stem == "__init__" else path.stem
        for name, diagnostic in record.export.uncalled.items():
            texts = ("\n".join(DISK.lines(file)) for file in self.known if file != record.file)
            if not any(name in text and module in text for text in texts):
                yield diagnostic

    def _diagnostics(self, record: FileRecord) -> Iterator[Diagnostic]:
        for diagnostic in record.contract.diagnostics:
            is_failure = HandlerId.blamed_by(diagnostic) is None
            yield replace(diagnostic, claims=self.discovery.claims(record.file)) if is_failure else diagnostic


class HostLoader:
    """Lasts as long as a bundle is in use, and any thread may use it. `folder` is where its records last.

    Without `uses_records`, every file that is wanted is imported. With `reuses_varying`, a record will do although
    its file reads the clock.
    """

    def __init__(
        self,
        hosts: BundleHosts,
        limits: Limits,
        folder: Path | None,
        *,
        uses_records: bool = True,
        reuses_varying: bool = False,
    ) -> None:
        self._hosts = hosts
        self._limits = limits
        self._folder = folder
        self._uses_records = uses_records
        self._reuses_varying = reuses_varying
        self._stores: dict[str, RecordStore] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def load(self, load: HostLoad, is_wanted: Wanted, purpose: Purpose) -> Future[None]:
        """Add to `load` in the background."""
        done: Future[None] = Future()

        def work() -> None:
            try:
                with self._locks[load.spec.name]:
                    if isinstance(load.spec, PythonHostSpec):
                        self._load_files(load, is_wanted, purpose)
                    elif load.saved is None:
                        [load.started] = self._hosts.contracts([load.spec])
            except BaseException as error:
                done.set_exception(error)
            else:
                done.set_result(None)

        threading.Thread(target=work, daemon=True).start()
        return done

    def _load_files(self, load: HostLoad, is_wanted: Wanted, purpose: Purpose) -> None:
        described = set() if purpose is Purpose.BINDING else load.plan.saved.handler_files
        if not self._build(load, is_wanted, described):
            return
        spec = load.spec
        assert isinstance(spec, PythonHostSpec)
        now = Circumstances(self._setup_of(spec), spec.variables, dict.fromkeys(map(str, spec.files)))
        store = self._stores.setdefault(spec.name, RecordStore(self._folder, spec.name))
        files = [str(file) for file in spec.files if file not in described and str(file) not in load.records]
        known = store.holding(now, files) if self._uses_records else {}
        stale = []
        for file in files:
            record = known.get(file)
            if not is_wanted(load, file, record):
                continue
            will_do = purpose is Purpose.TYPING or (self._reuses_varying and record and not record.doubt)
            if record and (record.is_reusable or (will_do and record.description is not None)):
                load.records[file] = record
            else:
                stale.append(Path(file))
        if stale:
            self._hosts.forget(spec.name, stale)
            self._import(load, stale, store, now, purpose)
            store.save(now)
        load.known |= known | load.records
        load.records = {file: load.records[file] for file in now.planned if file in load.records}

    def _build(self, load: HostLoad, is_wanted: Wanted, described: Collection[Path]) -> bool:
        """A build writes what the files read, so it comes before their records are compared. False if it fails."""
        spec = load.spec
        assert isinstance(spec, PythonHostSpec)
        if not spec.manifest or not spec.manifest.is_built:
            return True
        files = [*spec.files, *(() if load.saved else spec.skipped)]
        if not any(is_wanted(load, str(file), None) for file in files if file not in described):
            return False
        [load.started] = self._hosts.contracts([spec.narrowed(())])
        load.spec = load.plan.after_build(spec)
        vars(load).pop("discovery", None)
        return not load.started.diagnostics

    def _import(
        self, load: HostLoad, files: list[Path], store: RecordStore, now: Circumstances, purpose: Purpose
    ) -> None:
        """A process leaves out the files that it cannot be trusted with. It always takes its first, so this ends."""
        assert isinstance(load.spec, PythonHostSpec)
        while files:
            specs = [_host_of(load.spec, share) for share in _shares(files, purpose)]
            contracts = self._hosts.contracts(specs)
            self._hosts.let_go([spec for spec in specs if spec.is_apart])
            for contract in contracts:
                observed = read_observed(contract.extension, load.plan.name, load.spec.name)
                records = [_with_own_text(record) for record in observed.records if record.file]
                if not records:
                    load.started = contract
                    return
                load.records |= store.add(now, records, observed.shared)
            files = [file for file in files if str(file) not in load.records]

    def _setup_of(self, spec: PythonHostSpec) -> str:
        """Airflow imports every plug-in, though only the first file to need one is seen to."""
        plugins = snapshot(spec.paths[: spec.paths.index(spec.folder)], suffix=".py")
        settings = {n: value for n, value in spec.variables.items() if n.startswith((SETTING_PREFIX, *_READ_BY_PYTHON))}
        settings.pop(f"{SETTING_PREFIX}COORDINATOR__CACHE", None)
        places = spec.command, spec.directory, spec.paths, self._hosts.bundle
        return digest(ascii((places, self._limits, plugins, sorted(settings.items()))).encode())


def _shares(files: Sequence[Path], purpose: Purpose) -> list[Sequence[Path]]:
    """The files of each process. A run may go on to use a process that has one file."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    most = min(math.ceil(cores / 2) if purpose is Purpose.COMPARING else cores, _MOST_PROCESSES)
    is_for_run = purpose in (Purpose.FINDING, Purpose.BINDING)
    count = len(files) if is_for_run and len(files) <= most else math.ceil(len(files) / _FILES_WORTH_A_PROCESS)
    size = math.ceil(len(files) / min(count, most))
    return [files[start : start + size] for start in range(0, len(files), size)]


def _host_of(spec: PythonHostSpec, files: Sequence[Path]) -> PythonHostSpec:
    return replace(spec.narrowed(set(files)), is_apart=len(files) > 1)


def _with_own_text(record: FileRecord) -> FileRecord:
    """A file that took its process down was not seen to read even itself."""
    if record.inputs:
        return record
    return record.with_inputs({Kind.CONTENT.of(record.file): version_of(record.file)})


def _handlers_in(records: Collection[FileRecord]) -> Iterator[Handler]:
    """A module that several files import, or that is reached through a link, declares its handlers once."""
    first_file: dict[str, str] = {}
    for record in records:
        for handler, module in zip(record.contract.handlers, record.declared_by, strict=True):
            if first_file.setdefault(module, record.file) == record.file:
                yield handler
