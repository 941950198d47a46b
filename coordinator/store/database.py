"""The connection to the store, which threads share, and which reports trouble as a diagnostic."""

import contextlib
import fcntl
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from coordinator.diagnostics import Code, DiagnosticError, Location
from coordinator.store.schema import migrate

_FILE = "runs.db"
_BUSY_SECONDS = 60


class Database:
    def __init__(self, home: Path) -> None:
        self.path = home / _FILE
        self._lock = threading.RLock()
        with self.reporting():
            _make_home(home)
            self._connection = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                # SQLite does not wait for its own lock while it switches to WAL.
                with (home / "lock").open("w") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    # In WAL mode, NORMAL loses nothing when a process is killed. A power cut may undo the last commits.
                    for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON"):
                        self._connection.execute(f"PRAGMA {pragma}")
                    migrate(self._connection)
            except BaseException:
                self._connection.close()
                raise

    @staticmethod
    def exists(home: Path) -> bool:
        """Also true if that cannot be told, so that opening it says why."""
        try:
            return (home / _FILE).exists()
        except OSError:
            return True

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self.reporting():
            return self._connection.execute(statement, values).fetchall()

    def write(self, *batches: tuple[str, Sequence[Sequence[object]]]) -> None:
        """Run each statement for each of its rows, all in one transaction."""
        with self._lock, self.reporting(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            for statement, rows in batches:
                if rows:
                    self._connection.executemany(statement, rows)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            hint = "COORDINATOR_HOME chooses its folder"
            raise DiagnosticError(
                Code.STORE_FAILED, f"cannot use the run store: {cause}", Location(str(self.path)), hint
            ) from None


def _make_home(home: Path) -> None:
    """Private to the user, since it holds the tasks' data, and kept out of version control."""
    with contextlib.suppress(FileExistsError):
        home.mkdir(mode=0o700, parents=True)
        (home / ".gitignore").write_text("*\n")
