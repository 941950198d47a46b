"""The connection to the store, which threads share, and which reports trouble as a diagnostic."""

import contextlib
import errno
import fcntl
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.readers.config.home import make_home
from coordinator.runner.store.migrations import prepare

_FILE = "runs.db"
_BUSY_SECONDS = 60

Batch = tuple[str, Sequence[Sequence[object]]]
"""A statement, and the rows for each of which it is run."""


class Database:
    def __init__(self, home: Path, *, is_scratch: bool = False) -> None:
        """A scratch store never waits for the disk, so a power cut may damage it."""
        self.path = home / _FILE
        self._lock = threading.RLock()
        self._is_exclusive = False
        with self.reporting(), contextlib.ExitStack() as stack:
            make_home(home)
            self._lock_file = stack.enter_context((home / "lock").open("w"))
            self._connection = sqlite3.connect(
                self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            stack.callback(self._connection.close)
            with self.exclusively():
                prepare(self._connection, home, "OFF" if is_scratch else "NORMAL")
            self._resources = stack.pop_all()

    @staticmethod
    def exists(home: Path) -> bool:
        """Also true if that cannot be told, so that opening it says why."""
        try:
            return (home / _FILE).exists()
        except OSError:
            return True

    def close(self) -> None:
        with self._lock:
            self._resources.close()

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self.reporting():
            return self._connection.execute(statement, values).fetchall()

    def write(self, *batches: Batch) -> None:
        """Run each statement for each of its rows, all in one transaction."""
        with self.exclusively(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            for statement, rows in batches:
                if rows:
                    self._connection.executemany(statement, rows)

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keeps other writers out, in any thread or process. It may be nested.

        SQLite's own locks are not enough: it does not wait for them while it switches to WAL, and before 3.51.3 a
        checkpoint that races with another process's commit can lose that commit.
        """
        with self._lock, self.reporting():
            was_exclusive = self._is_exclusive
            try:
                fcntl.flock(self._lock_file, fcntl.LOCK_EX)
                self._is_exclusive = True
                yield
            finally:
                self._is_exclusive = was_exclusive
                if not was_exclusive:
                    fcntl.flock(self._lock_file, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise DiagnosticError(
                Code.STORE_FAILED, f"cannot use the run store: {cause}", Location(str(self.path)), _advice(error)
            ) from None


def _advice(error: sqlite3.Error | OSError) -> str:
    # SQLite reports a full disk as an I/O error if it is the WAL's index that cannot grow, and a quota likewise.
    is_full = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
    if is_full or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "see that its disk has room, and try again; `coordinator resume` goes on with a run that had begun"
    return "COORDINATOR_HOME chooses its folder"
