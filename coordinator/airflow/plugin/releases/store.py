"""Keeps a bundle's release in Airflow's Variables, which every task and every parse can read and write.

A Variable cannot be locked, so each fact has its own: nobody who writes one can undo another.
"""

import contextlib
import hashlib
import logging
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from airflow.sdk.exceptions import AirflowException

from coordinator.airflow.compat import variables as airflow_variables
from coordinator.hosts.daemon.framing import short
from coordinator.model.contract import HandlerId
from coordinator.model.diagnostics import Code
from coordinator.readers.config.environment import masker_for

FORMAT = 1
LONGEST_TEXT = 8000
"""Of the errors that are kept."""
_MOST_EARLIER = 10
_PLAIN_NAME = re.compile(r"[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*")
_LONGEST_NAME = 90
_DESCRIPTION = "Kept by task-coordinator. Use `coordinator releases` to see or to change it."

Commit = Annotated[str, msgspec.Meta(pattern=r"^\w[^/\\]*$")]
"""Airflow makes a folder's name of it."""

log = logging.getLogger(__name__)


class Release(msgspec.Struct, frozen=True):
    """A commit that has been built and loaded, and what that gave."""

    commit: Commit
    loaded_at: float
    faults: tuple[str, ...] = ()
    """Its errors, each as its code and its file."""
    handlers: tuple[HandlerId, ...] | None = None
    """None once it has been replaced, to keep the Variable small."""

    @property
    def lacks_a_host(self) -> bool:
        return any(fault.partition(" ")[0] in (Code.BUILD_FAILED, Code.HOST_FAILED) for fault in self.faults)

    def has_new_faults(self, other: "Release | None") -> bool:
        return not set(self.faults) <= set(other.faults if other else ())

    def is_broken(self, other: "Release | None") -> bool:
        """Whether it is unfit to replace the other. A new fault may be harmless, and a handler removed on purpose."""
        if self.lacks_a_host or other is None:
            return self.lacks_a_host
        has_lost_a_handler = other.handlers is None or not set(other.handlers) <= set(self.handlers or ())
        return self.has_new_faults(other) and has_lost_a_handler


class _Stored(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT


class Releases(_Stored, frozen=True):
    """A bundle's release, and those before it."""

    current: Release
    earlier: tuple[Release, ...] = ()
    """The latest comes first."""
    is_provisional: bool = False
    """True if it is only one node's best knowledge, which another's may correct."""

    @property
    def commit(self) -> str:
        return self.current.commit

    def followed_by(self, release: Release) -> "Releases":
        earlier = (msgspec.structs.replace(self.current, handlers=None), *self.earlier)
        return Releases(release, tuple(each for each in earlier if each.commit != release.commit)[:_MOST_EARLIER])

    def back_to(self, commit: str) -> "Releases | None":
        """Without the releases after that one, so that no Dag falls back on them. None if it never was one."""
        both = (self.current, *self.earlier)
        return next((Releases(each, both[at + 1 :]) for at, each in enumerate(both) if each.commit == commit), None)


class Hold(_Stored, frozen=True):
    """Why the newest commit is not the release. It spares the other nodes the same wait."""

    commit: Commit
    state: Literal["building", "broken"]
    noted_at: float
    build_seconds: float
    by_parse: bool
    """The Dag processor may lack the time or the tools that a worker has."""
    errors: str = ""


class DagRelease(_Stored, frozen=True):
    """The commit that a Dag fitted when it was last parsed. Only parses write it."""

    dag_id: str
    commit: Commit
    release: Commit
    """The release at that time. If the two differ, the Dag did not fit it."""
    source_digest: str
    """Of the Dag's file. It is empty if the Dag needs a commit that is not released yet."""
    misfit: str = ""

    def is_about(self, digest: str) -> bool:
        return bool(digest) and digest == self.source_digest

    def warning(self, bundle: str) -> str | None:
        """If the Dag does not use the release: one line that does not vary, and then the details."""
        if self.commit == self.release:
            return None
        problem = f"Dag `{self.dag_id}` does not fit release {short(self.release)} of the bundle `{bundle}`"
        return f"{problem}, so it stays on {short(self.commit)}\n\n{self.misfit}".rstrip()


_Kind = TypeVar("_Kind", bound=_Stored)


class StoreError(AirflowException):
    """A Variable could not be read or written. Going on without it might undo a release."""


class ReleaseStore:
    """Each method may raise `StoreError`. `variables` has the functions of `compat.variables`."""

    def __init__(self, bundle: str, variables: Any = airflow_variables) -> None:
        self._bundle = bundle
        self._prefix = f"coordinator__{_as_key(bundle)}__"
        self._variables = variables

    def releases(self) -> Releases | None:
        return self._read("release", Releases)

    def set_releases(self, releases: Releases) -> None:
        self._write("release", releases)

    def pinned(self) -> Releases | None:
        """It takes the place of `releases`."""
        return self._read("pin", Releases, may_be_lost=False)

    def pin(self, releases: Releases) -> None:
        self._write("pin", releases)

    def unpin(self) -> None:
        """The pinned commit stays the release until another is built, so what was rolled back cannot slip in."""
        if pinned := self._read("pin", Releases):
            self.set_releases(pinned)
        with self._reaching("delete"):
            self._variables.delete(f"{self._prefix}pin")

    def hold(self, commit: str) -> Hold | None:
        hold = self._read("hold", Hold)
        return hold if hold and hold.commit == commit else None

    def set_hold(self, hold: Hold) -> None:
        self._write("hold", hold)

    def dag(self, dag_id: str) -> DagRelease | None:
        return self._read(f"dag__{_as_key(dag_id)}", DagRelease)

    def set_dag(self, record: DagRelease) -> None:
        self._write(f"dag__{_as_key(record.dag_id)}", record)

    def dags(self) -> list[DagRelease]:
        with self._reaching("read"):
            keys = self._variables.keys(f"{self._prefix}dag__")
        return [record for key in keys if (record := self._read(key.removeprefix(self._prefix), DagRelease))]

    def _read(self, name: str, kind: type[_Kind], *, may_be_lost: bool = True) -> _Kind | None:
        """One that is damaged counts as absent if it `may_be_lost`, since it will be written again."""
        key = self._prefix + name
        with self._reaching("read"):
            text = self._variables.read(key)
        if text is None:
            return None
        try:
            if (version := msgspec.json.decode(text, type=_Stored).format) != FORMAT:
                raise StoreError(f"the Variable `{key}` has format {version}; upgrade task-coordinator on this node")
            return msgspec.json.decode(text, type=kind)
        except msgspec.DecodeError as error:
            problem = f"the Variable `{key}` is damaged ({error})"
            if not may_be_lost:
                raise StoreError(f"{problem}; use `coordinator releases {self._bundle} --pin`, or `--unpin`") from None
            log.warning("%s, so it is left aside", problem)
            return None

    def _write(self, name: str, value: _Stored) -> None:
        with self._reaching("write"):
            self._variables.write(self._prefix + name, msgspec.json.encode(value).decode(), _DESCRIPTION)

    @contextlib.contextmanager
    def _reaching(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = masker_for().mask(str(error).strip().partition("\n")[0])
            raise StoreError(f"cannot {verb} the release of `{self._bundle}` in Airflow's Variables: {cause}") from None


class NoVariables:
    """Stands in for the Variables where there is no database, as when a test of a project's own loads a `DagBag`."""

    def __init__(self) -> None:
        self.values: dict[str, str] = {}

    def read(self, key: str) -> str | None:
        return self.values.get(key)

    def write(self, key: str, value: str, description: str) -> None:
        self.values[key] = value


def _as_key(name: str) -> str:
    """Airflow asks its secrets backends for each key first, and the strictest take only letters, digits, - and _."""
    if _PLAIN_NAME.fullmatch(name) and len(name) <= _LONGEST_NAME:
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name)[:_LONGEST_NAME]
    return f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
