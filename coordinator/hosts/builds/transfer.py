"""Reads and writes the objects of a build store. Each function raises OSError, and FileNotFoundError for no object.

A folder is reached directly. Object storage needs libraries that are slow to import and start threads, so another
process reaches it: one of Airflow's that has offered to, or else a program that is started for the purpose.
"""

import contextlib
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from coordinator.hosts.builds.job import Job

MISSING_STATUS = 3
"""How the program exits when there is no such object."""
_PROGRAM = "coordinator.airflow.object_storage"

Downloader = Callable[[str, IO[bytes], Job], bool]
"""Copies the object at a URI into a file. False if it turned out to be unable to try."""

_offered: dict[Downloader, Path] = {}


def offer(downloader: Downloader, bundle: Path) -> None:
    """Let this process download with it for the hosts in a bundle's folder."""
    _offered[downloader] = bundle


def withdraw(downloader: Downloader) -> None:
    _offered.pop(downloader, None)


@contextlib.contextmanager
def downloaded(uri: str, job: Job) -> Iterator[IO[bytes]]:
    """The object, open for reading. One that is over `max_build_bytes` may be cut off somewhere after that."""
    if path := _local_path(uri):
        with path.open("rb") as local:
            yield local
        return
    with tempfile.NamedTemporaryFile(prefix="coordinator-entry-") as file:
        offers = [each for each, bundle in _offered.copy().items() if job.manifest.folder.is_relative_to(bundle)]
        if not offers or not offers[-1](uri, file, job):
            file.truncate(0)
            _run_program(job, "get", uri, file.name, str(job.limits.max_build_bytes))
        file.seek(0)
        yield file


def upload(source: Path, uri: str, job: Job) -> None:
    """Readers see the whole object or none of it."""
    if not (path := _local_path(uri)):
        _run_program(job, "put", uri, str(source))
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        shutil.copyfile(source, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _local_path(uri: str) -> Path | None:
    parts = urlsplit(uri)
    return Path(unquote(parts.path)) if parts.scheme == "file" else None


def _run_program(job: Job, *arguments: str) -> None:
    command = [sys.executable, "-P", "-m", _PROGRAM, *arguments]
    status, output = job.finish(command, None, {**os.environ, **job.settings.store_env})
    if status == MISSING_STATUS:
        raise FileNotFoundError
    if status:
        raise OSError(output.rpartition("\n")[2])
