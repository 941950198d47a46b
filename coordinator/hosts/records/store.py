"""Keeps the records of one host's files, between loads and between commands, and tells which of them still hold.

They are only a cache. A file that is missing, damaged, of another version or cannot be written costs a load, and two
commands that save at once each replace the whole file.
"""

import contextlib
import functools
import os
import tempfile
import time
import zlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import msgspec

from coordinator.hosts.records.record import FileRecord, Reads
from coordinator.hosts.records.secrets import SecretFinder
from coordinator.readers.bundles.source_index import present_state
from coordinator.readers.config.home import make_home
from handler_sdk._protocol.inputs import ALL_VARIABLES, Inputs, digest

FOLDER_NAME = "records"
_MAGIC = b"task-coordinator records 1\n"
_KEPT_SECONDS = 14 * 24 * 3600
"""The records of a host that has not changed for this long, such as an old commit's, are removed."""


class Circumstances:
    """A host's surroundings at one moment, with which records are made and compared. It looks at each input once.

    `setup` stands for whatever counts for every file, and `planned` are the files that have records of their own.
    """

    def __init__(self, setup: str, environment: Mapping[str, str], planned: Collection[str]) -> None:
        self.planned = planned
        self.environment = environment
        self._states = {"setup:": setup}

    @functools.cached_property
    def secrets(self) -> SecretFinder:
        return SecretFinder(self.environment)

    def hold(self, inputs: Inputs) -> bool:
        return all(self.state(key) == state for key, state in inputs.items())

    def state(self, key: str) -> str:
        if key not in self._states:
            self._states[key] = self._look_at(key)
        return self._states[key]

    def completed(self, reads: Reads, *, is_shared: bool = False) -> Inputs:
        """The inputs that a host has noted, and those that only we can see."""
        # Airflow's settings are part of the setup.
        names = [name for name in reads.variables if not name.startswith("AIRFLOW__")]
        if is_shared:
            # A library that looks at a secret passes it to no Dag, and so only its presence is kept.
            keys = ["setup:", *(f"{'set' if self.secrets.is_secret(name) else 'variable'}:{name}" for name in names)]
        else:
            keys = [*(f"variable:{name}" for name in names), *(f"planned:{module}" for module in reads.modules)]
        return reads.inputs | {key: self.state(key) for key in keys}

    def _look_at(self, key: str) -> str:
        match key.split(":", 1):
            case ["planned", file]:
                return str(file in self.planned)
            case ["set", name]:
                return str(name in self.environment)
            case ["variable", name]:
                value = sorted(self.environment.items()) if name == ALL_VARIABLES else self.environment.get(name)
                return "" if value is None else digest(ascii(value).encode())
        return present_state(key)


class _Stored(msgspec.Struct):
    shared: Inputs
    records: dict[str, FileRecord]


class RecordStore:
    """`folder` is where it lasts, if anywhere, and `name` tells it from the other stores there."""

    def __init__(self, folder: Path | None, name: str) -> None:
        self._path = folder / digest(os.fsencode(name)) if folder else None
        self._known: _Stored | None = None
        self._on_disk: dict[str, FileRecord] = {}
        """Each record as it may be written down."""

    def holding(self, now: Circumstances, files: Iterable[str]) -> dict[str, FileRecord]:
        """The records of these files whose inputs are unchanged. Not each of them `is_reusable`."""
        known = self._read()
        if not now.hold(known.shared):
            self.clear()
            return {}
        return {file: record for file in files if (record := known.records.get(file)) and now.hold(record.inputs)}

    def add(self, now: Circumstances, records: Iterable[FileRecord], shared: Reads) -> dict[str, FileRecord]:
        """Returns them as `holding` will. Call `save` afterwards."""
        inputs = now.completed(shared, is_shared=True)
        if any(self._read().shared.get(key, state) != state for key, state in inputs.items()):
            self.clear()
        known = self._read()
        known.shared |= inputs
        added = {}
        for record in records:
            completed = added[record.file] = record.with_inputs(now.completed(record))
            known.records[record.file] = completed
            self._on_disk[record.file] = _fit_to_keep(completed, now)
        return added

    def clear(self) -> None:
        self._known, self._on_disk = _Stored({}, {}), {}

    def save(self, now: Circumstances) -> None:
        known = self._read()
        for file in known.records.keys() - set(now.planned):
            del known.records[file], self._on_disk[file]
        if self._path:
            with contextlib.suppress(OSError, UnicodeError):
                _write(self._path, msgspec.msgpack.encode(_Stored(known.shared, self._on_disk)))

    def _read(self) -> _Stored:
        if self._known is None:
            self._known = _Stored({}, {})
            with contextlib.suppress(OSError, msgspec.DecodeError):
                data = memoryview(self._path.read_bytes() if self._path else b"")
                body = data[len(_header(b"")) :]
                if data[: len(_header(b""))] == _header(body):
                    self._known = msgspec.msgpack.decode(body, type=_Stored)
            self._on_disk = dict(self._known.records)
        return self._known


def _fit_to_keep(record: FileRecord, now: Circumstances) -> FileRecord:
    """Of a file that may have seen a secret, only the ids are kept, and not even a digest of the secret."""
    if record.is_reusable and not now.secrets.may_be_in(record):
        return msgspec.structs.replace(record, variables=())
    secrets = {f"variable:{name}" for name in record.variables if now.secrets.is_secret(name)}
    inputs = {key: state for key, state in record.inputs.items() if key not in secrets}
    return msgspec.structs.replace(record, inputs=inputs, variables=(), description=None)


def _header(body: bytes | memoryview) -> bytes:
    return _MAGIC + zlib.crc32(body).to_bytes(4)


def _write(path: Path, body: bytes) -> None:
    make_home(path.parent.parent)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(_header(body) + body)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    for other in path.parent.iterdir():
        if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
            other.unlink()
