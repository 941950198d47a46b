"""The bundles that a server has been asked about. It stops the hosts of those that are no longer used."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from coordinator.hosts.daemon.bundle import ServedBundle
from coordinator.hosts.daemon.framing import BundleRef, BundleStatus, Following, Released, Status

_OLD_COMMIT_SECONDS = 60.0
"""How long the hosts of an old commit wait for the next task of a run that still has it."""


@dataclass(eq=False)
class _Entry:
    bundle: ServedBundle
    users: int = 0
    tries: int = 0
    """Those of its users that are tasks."""
    used_at: float = 0.0


class ServedBundles:
    """A context manager that owns the hosts. `folder` and `is_shared` are as for a `ServedBundle`."""

    def __init__(self, announce: Callable[[str], None], folder: Path, *, is_shared: bool) -> None:
        self._announce = announce
        self._folder = folder
        self._is_shared = is_shared
        self._lock = threading.Lock()
        self._entries: dict[BundleRef, _Entry] = {}
        self._following: dict[str, Following] = {}
        self._released: dict[str, Released] = {}

    def __enter__(self) -> "ServedBundles":
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.ExitStack() as stack:
            for entry in list(self._entries.values()):
                stack.callback(entry.bundle.close)

    @contextlib.contextmanager
    def using(self, reference: BundleRef, *, for_try: bool = False) -> Iterator[ServedBundle]:
        with self._lock:
            if reference not in self._entries:
                bundle = ServedBundle(reference, self._announce, self._folder, is_shared=self._is_shared)
                self._entries[reference] = _Entry(bundle)
            entry = self._entries[reference]
            entry.users += 1
            entry.tries += for_try
            entry.used_at = time.monotonic()
        try:
            yield entry.bundle
        finally:
            with self._lock:
                entry.users -= 1
                entry.tries -= for_try
                entry.used_at = time.monotonic()

    def note(self, news: Following | Released) -> None:
        with self._lock:
            if isinstance(news, Following):
                self._following[news.name] = news
            else:
                self._released[news.name] = news

    def discard(self, reference: BundleRef) -> None:
        """Stop a commit's builds and hosts, unless it is the release or a task is using it."""
        with self._lock:
            entry, released = self._entries.get(reference), self._released.get(reference.name)
            if not entry or entry.tries or (released and released.commit == reference.version):
                return
            del self._entries[reference]
        entry.bundle.close()

    def status(self) -> Status:
        with self._lock:
            entries, following, released = list(self._entries.items()), dict(self._following), dict(self._released)
        bundles = (
            BundleStatus(reference.name, reference.version, reference.path, entry.users, entry.bundle.status())
            for reference, entry in entries
        )
        return Status(os.getpid(), tuple(bundles), following, released)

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
        """The release is not, nor the newest commit that is ready, nor one that no other has been used after."""
        released, following = self._released.get(reference.name), self._following.get(reference.name)
        wanted = {released and released.commit, following and following.state == "ready" and following.newest}
        if reference.version is None or reference.version in wanted:
            return False
        commits = {
            other.version: entry.used_at
            for other, entry in self._entries.items()
            if other.name == reference.name and other.version
        }
        return not wanted.isdisjoint(commits) or commits[reference.version] < max(commits.values())
