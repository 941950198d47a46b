"""The bundles that a server has been asked about. It stops the hosts of those that are no longer used."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from coordinator.hosts.daemon.bundle import ServedBundle
from coordinator.hosts.daemon.framing import BundleRef, BundleStatus, Status

_OLD_COMMIT_SECONDS = 60.0
"""How long the hosts of an old commit wait for the next task of a run that still has it."""


@dataclass(eq=False)
class _Entry:
    bundle: ServedBundle
    users: int = 0
    used_at: float = 0.0


class ServedBundles:
    """A context manager that owns the hosts. A private server gives a folder for `hints`."""

    def __init__(self, announce: Callable[[str], None], hints: Path | None = None) -> None:
        self._announce = announce
        self._hints = hints
        self._lock = threading.Lock()
        self._entries: dict[BundleRef, _Entry] = {}
        self._preferred: dict[str, str | None] = {}
        """By bundle, the commit that new runs use."""

    def __enter__(self) -> "ServedBundles":
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.ExitStack() as stack:
            for entry in list(self._entries.values()):
                stack.callback(entry.bundle.close)

    @contextlib.contextmanager
    def using(self, reference: BundleRef) -> Iterator[ServedBundle]:
        with self._lock:
            if reference not in self._entries:
                self._entries[reference] = _Entry(ServedBundle(reference, self._announce, self._hints))
            entry = self._entries[reference]
            entry.users += 1
            entry.used_at = time.monotonic()
        try:
            yield entry.bundle
        finally:
            with self._lock:
                entry.users -= 1
                entry.used_at = time.monotonic()

    def prefer(self, reference: BundleRef) -> None:
        with self._lock:
            self._preferred[reference.name] = reference.version

    def status(self) -> Status:
        with self._lock:
            entries = list(self._entries.items())
        bundles = (
            BundleStatus(reference.name, reference.version, reference.path, entry.users, entry.bundle.status())
            for reference, entry in entries
        )
        return Status(os.getpid(), tuple(bundles))

    def drop_idle(self, seconds: float) -> None:
        """An old commit is given a tenth of the time, and at most a minute."""
        with self._lock:
            now = time.monotonic()
            dropped = {}
            for reference, entry in self._entries.items():
                allowed = min(seconds / 10, _OLD_COMMIT_SECONDS) if self._is_old(reference) else seconds
                if not entry.users and now - entry.used_at > allowed:
                    dropped[reference] = entry
            for reference in dropped:
                del self._entries[reference]
        for reference, entry in dropped.items():
            entry.bundle.close()
            self._announce(f"stopped the idle hosts of {reference}")

    def _is_old(self, reference: BundleRef) -> bool:
        """The preferred commit is not, and nor is one that no other commit has been used after."""
        if reference.version is None or self._preferred.get(reference.name) == reference.version:
            return False
        commits = {
            other.version: entry.used_at
            for other, entry in self._entries.items()
            if other.name == reference.name and other.version
        }
        return self._preferred.get(reference.name) in commits or commits[reference.version] < max(commits.values())
