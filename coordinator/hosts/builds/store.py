"""The build store: what builds have made, under the digest of their sources and the platform.

An entry is one object, so that it is written in one step. It has a line of JSON, and then a gzipped tar file.
"""

import contextlib
import hashlib
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from coordinator.hosts import counts
from coordinator.hosts.builds import archive, transfer
from coordinator.hosts.builds.archive import BadArchive
from coordinator.hosts.builds.job import Job
from coordinator.model.diagnostics import DiagnosticError
from coordinator.readers.contract_file import ContractFile

VERSION = 1


class _Header(msgspec.Struct):
    version: int
    key: str
    sha256: str
    """Of all that follows the header's line."""
    contract: ContractFile | None = None
    """What the host offered. An environment has none, since many commits share it."""


class Publication(NamedTuple):
    key: str
    is_new: bool
    """False if the store already had it."""


class Unavailable(Exception):
    """The store cannot give an entry. The message is a whole sentence."""


def entry_key(kind: str, digest: str) -> str:
    library = "-gnu" if platform.libc_ver()[0] == "glibc" else ""
    return f"{sys.platform}-{platform.machine()}{library}/{kind}-{digest}"


def fetch(key: str, folder: Path, job: Job) -> None:
    """Unpack an entry as the new folder `folder`, or leave nothing there and raise `Unavailable`."""
    try:
        with _verified(key, job) as packed:
            folder.mkdir(parents=True)
            archive.unpack(packed, folder, job.limits)
    except (OSError, BadArchive) as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise Unavailable(_explain(error, key)) from None
    counts.add("build_fetches")


@contextlib.contextmanager
def building(problem: Unavailable | None, job: Job) -> Iterator[None]:
    """Surrounds a build. `problem` is why the store did not spare it, which the error of a failed one says too."""
    counts.add("builds")
    if problem:
        job.announce(str(problem))
    try:
        yield
    except DiagnosticError as error:
        if not problem:
            raise
        found = error.diagnostic
        hint = "publish these sources with `coordinator build` on this platform, or make the build work here"
        raise DiagnosticError(found.code, f"{found.message}\n{problem}", found.location, hint) from None


def publish(key: str, folder: Path, names: Iterable[str], contract: ContractFile | None, job: Job) -> Publication:
    """Put these paths of `folder` in the store, unless it has a sound entry already."""
    try:
        with contextlib.suppress(FileNotFoundError, BadArchive), _verified(key, job):
            return Publication(key, is_new=False)
        with tempfile.TemporaryFile() as packed, tempfile.NamedTemporaryFile(prefix="coordinator-entry-") as entry:
            archive.pack(folder, names, packed, job.limits)
            packed.seek(0)
            header = _Header(VERSION, key, hashlib.file_digest(packed, "sha256").hexdigest(), contract)
            entry.write(msgspec.json.encode(header) + b"\n")
            packed.seek(0)
            shutil.copyfileobj(packed, entry)
            entry.flush()
            if entry.tell() > job.limits.max_build_bytes:
                raise archive.too_large(job.limits)
            transfer.upload(Path(entry.name), _uri(key, job), job)
    except BadArchive as error:
        raise job.error(f"cannot publish the host: its entry {error}") from None
    except OSError as error:
        raise job.error(f"cannot publish the host to the build store: {error}") from None
    return Publication(key, is_new=True)


@contextlib.contextmanager
def _verified(key: str, job: Job) -> Iterator[IO[bytes]]:
    """The entry's tar file."""
    with transfer.downloaded(_uri(key, job), job) as file:
        if os.fstat(file.fileno()).st_size > job.limits.max_build_bytes:
            raise archive.too_large(job.limits)
        line = file.readline(job.limits.max_value_bytes)
        try:
            header = msgspec.json.decode(line, type=_Header)
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise BadArchive("is damaged: its first line is not a header") from None
        if (header.version, header.key) != (VERSION, key):
            raise BadArchive(f"is another's: it says that it is `v{header.version}/{header.key}`")
        if hashlib.file_digest(file, "sha256").hexdigest() != header.sha256:  # type: ignore[call-overload]
            raise BadArchive("is damaged: its contents do not match their checksum")
        file.seek(len(line))
        yield file


def _uri(key: str, job: Job) -> str:
    return f"{job.settings.store}/v{VERSION}/{key}"


def _explain(error: OSError | BadArchive, key: str) -> str:
    if isinstance(error, FileNotFoundError):
        return f"the build store has no entry `{key}`"
    if isinstance(error, BadArchive):
        return f"the build store's entry `{key}` {error}"
    return f"cannot fetch `{key}` from the build store: {error}"
