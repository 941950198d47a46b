"""Lets a server fetch from the build store through a client that is waiting for it.

A task or a parse has imported Airflow already, and only it can read a connection from Airflow's database.
"""

import itertools
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from coordinator.hosts.builds import transfer
from coordinator.hosts.builds.job import POLL_SECONDS, Job
from coordinator.hosts.daemon.framing import BundleRef, Download, Downloaded, FrameSocket

_numbers = itertools.count()


@dataclass
class _Pending:
    file: IO[bytes]
    ended: threading.Event = field(default_factory=threading.Event)
    last: Downloaded | None = None
    """None if the client has left."""


class ClientDownloads:
    """The downloads for a bundle's hosts that one client is asked for. Close it when the client stops waiting."""

    def __init__(self, link: FrameSocket, bundle: BundleRef) -> None:
        self._link = link
        self._lock = threading.Lock()
        self._pending: dict[int, _Pending] = {}
        self._is_open = True
        transfer.offer(self._download, Path(bundle.path))

    def receive(self, piece: Downloaded) -> None:
        with self._lock:
            if not (pending := self._pending.get(piece.number)):
                return
            try:
                pending.file.write(piece.data)
            except OSError as error:
                piece = Downloaded(piece.number, end="failed", error=str(error))
            if piece.end:
                del self._pending[piece.number]
                pending.last = piece
                pending.ended.set()

    def close(self) -> None:
        transfer.withdraw(self._download)
        with self._lock:
            self._is_open = False
            while self._pending:
                self._pending.popitem()[1].ended.set()

    def _download(self, uri: str, file: IO[bytes], job: Job) -> bool:
        number, pending = next(_numbers), _Pending(file)
        with self._lock:
            if not self._is_open:
                return False
            self._pending[number] = pending
        try:
            self._link.send(Download(number, uri, job.limits.max_build_bytes))
            while not pending.ended.wait(POLL_SECONDS):
                job.check()
        finally:
            with self._lock:
                self._pending.pop(number, None)
        if pending.last is None or pending.last.end == "declined":
            return False
        if pending.last.end == "missing":
            raise FileNotFoundError
        if pending.last.end == "failed":
            raise OSError(pending.last.error)
        return True
