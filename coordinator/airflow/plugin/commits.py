"""Chooses the commit of a handler bundle that this node uses: the newest, unless it cannot be fetched or is broken."""

import contextlib
import fcntl
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from airflow.sdk.exceptions import AirflowException, AirflowTaskTimeout

from coordinator.airflow.compat import core, git_bundles
from coordinator.airflow.plugin.settings import Deployment, Folder, client
from coordinator.hosts.daemon.framing import short
from coordinator.model.contract import Contract, HandlerId
from coordinator.model.diagnostics import Diagnostic
from coordinator.readers.config.environment import masker_for
from coordinator.render.diagnostics import Renderer

_FORMAT = 1
_FETCH_SECONDS = 120.0
_RETRY_SECONDS = 300.0
"""How long a broken commit is left alone. Its fault may be a registry's, and pass."""


class Choice(NamedTuple):
    version: str
    fallback: str | None = None
    """Why it is not the newest: one line that names the commits, and then the details."""


class _Record(msgspec.Struct, frozen=True):
    """What this node has learnt about a bundle."""

    format: int
    good: str
    handlers: list[HandlerId]
    faults: list[str]
    """Those of the good commit, each as its code and its file."""
    looked_at: float
    broken: str | None = None
    """A newer commit."""
    reason: str | None = None
    tried_at: float = 0.0


class Commits:
    """One bundle on this node. With `for_parse`, a commit is judged by its contract files, and so is not built."""

    def __init__(self, name: str, deployment: Deployment, say: Callable[[str], None], *, for_parse: bool = False):
        self._name = name
        self._deployment = deployment
        self._say = say
        self._for_parse = for_parse
        self._bundle = deployment.bundles.get_bundle(name)
        self.has_versions: bool = self._bundle.supports_versioning
        self.refresh_interval: float = self._bundle.refresh_interval

    def folder(self, version: str | None) -> Folder:
        """The bundle on this node's disk. The good commit needs no remote, and no lock that a fetch may hold."""
        bundle = self._deployment.bundles.get_bundle(self._name, version)
        record = self._read(for_parse=False)
        if not (version and record and record.good == version and bundle.path.is_dir()):
            self._initialize(bundle)
        return Folder(self._name, bundle.path, version)

    def choose(self, known_since: float) -> Choice:
        """What `coordinator serve` has built, if it has looked since that time, or else what a look finds now."""
        record = self._read(for_parse=False)
        if record and record.looked_at >= known_since and self._is_followed():
            return Choice(record.good, record.reason)
        try:
            return self.look(retry_before=known_since)
        except FetchError as error:
            if not (record := self._read(for_parse=self._for_parse) or record):
                raise
            return Choice(record.good, _fallback(f"the bundle `{self._name}` cannot be fetched", record, str(error)))

    def look(self, retry_before: float = 0.0) -> Choice:
        """Fetch the newest commit, and build it if it is new. Raises `FetchError`."""
        began, newest = time.time(), self.newest()
        record = self._read(for_parse=self._for_parse)
        if record and newest == record.good:
            record = msgspec.structs.replace(record, broken=None, reason=None)
        elif not (record and newest == record.broken and record.tried_at > max(retry_before, began - _RETRY_SECONDS)):
            record = self._judge(newest, record)
        self._write(msgspec.structs.replace(record, looked_at=began))
        return Choice(record.good, record.reason)

    def newest(self) -> str:
        """Raises `FetchError`."""
        bundle = self._deployment.bundles.get_bundle(self._name)
        self._initialize(bundle)
        return str(core.unpack_bundle_version(bundle.get_current_version(), bundle)[0])

    def load(self, version: str) -> tuple[Folder, Contract]:
        with core.BundleVersionLock(self._name, version):
            folder = self.folder(version)
            reference = self._deployment.reference(folder)
            described = client.describe(self._deployment.socket, reference, self._say, starts_all=not self._for_parse)
            return folder, described.contract

    @contextlib.contextmanager
    def followed(self) -> Iterator[None]:
        """Within this block, the node's tasks and parses leave the fetching to this process."""
        with self._follower_lock().open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @staticmethod
    def changed_at(dag: Any) -> float:
        """When a Dag's file reached this node. It may need handlers that were pushed just before it."""
        with contextlib.suppress(OSError):
            return Path(dag.fileloc).stat().st_mtime
        return 0.0

    def _judge(self, version: str, last: _Record | None) -> _Record:
        """A commit is broken if it has a new fault and has lost a handler. Either alone may be meant."""
        folder, contract = self.load(version)
        errors = [diagnostic for diagnostic in contract.diagnostics if diagnostic.is_error]
        handlers = [handler.id for handler in contract.handlers]
        new_errors = [error for error in errors if last and _fault(error, folder) not in last.faults]
        if last and new_errors and set(last.handlers) - set(handlers):
            problem = f"commit {short(version)} of the bundle `{self._name}` cannot be built or loaded"
            reason = _fallback(problem, last, Renderer(masker_for()).as_plain_text(new_errors))
            return msgspec.structs.replace(last, broken=version, reason=reason, tried_at=time.time())
        return _Record(_FORMAT, version, handlers, [_fault(error, folder) for error in errors], 0.0)

    def _initialize(self, bundle: Any) -> None:
        began = time.monotonic()
        try:
            # A parse has a limit of its own, and there is only one timer.
            with contextlib.nullcontext() if self._for_parse else core.timeout(_FETCH_SECONDS):
                git_bundles.initialize(bundle)
        except AirflowTaskTimeout:
            if self._for_parse:
                raise
            raise FetchError(f"fetching `{self._name}` was given up after {time.monotonic() - began:.0f} s") from None
        except Exception as error:
            cause = masker_for().mask(str(error.__cause__ or error).strip())
            raise FetchError(f"fetching `{self._name}` failed: {cause}") from None

    def _is_followed(self) -> bool:
        try:
            with self._follower_lock().open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _follower_lock(self) -> Path:
        return Path(self._bundle.base_dir, "coordinator_follower.lock")

    def _record_file(self, *, for_parse: bool) -> Path:
        return Path(self._bundle.base_dir, "coordinator_checked.json" if for_parse else "coordinator_built.json")

    def _read(self, *, for_parse: bool) -> _Record | None:
        try:
            record = msgspec.json.decode(self._record_file(for_parse=for_parse).read_bytes(), type=_Record)
        except (OSError, msgspec.DecodeError):
            return None
        return record if record.format == _FORMAT else None

    def _write(self, record: _Record) -> None:
        file = self._record_file(for_parse=self._for_parse)
        with contextlib.suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}", delete=False) as draft:
                draft.write(msgspec.json.encode(record))
            Path(draft.name).replace(file)


class FetchError(AirflowException):
    """A bundle could not be brought to this node. A later try may fare better."""


def _fault(error: Diagnostic, folder: Folder) -> str:
    return f"{error.code} {(error.file or '').removeprefix(str(folder.path))}"


def _fallback(problem: str, record: _Record, details: str) -> str:
    return f"{problem}, so its last good commit, {short(record.good)}, is used\n\n{details}"
