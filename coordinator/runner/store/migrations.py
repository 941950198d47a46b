"""The store's tables. A released migration is never edited: a change is one more entry."""

import contextlib
import sqlite3
from collections.abc import Callable
from pathlib import Path

from coordinator.runner.store.files import LocalFiles


def _adopt_files_of_other_runs(connection: sqlite3.Connection, home: Path) -> None:
    """Before format 3, a result could name a file in the folder of another run, and lose it with that run."""
    with_files = """SELECT rowid FROM xcoms WHERE instr(value, CAST('"$file"' AS BLOB))"""
    for (row,) in connection.execute(with_files).fetchall():
        [(run, value)] = connection.execute("SELECT run, value FROM xcoms WHERE rowid = ?", [row])
        with contextlib.suppress(ValueError):
            adopted = LocalFiles(home, home / "runs" / str(run)).adopt(value)
            connection.execute("UPDATE xcoms SET value = ? WHERE rowid = ?", [adopted, row])


_Step = str | Callable[[sqlite3.Connection, Path], None]

MIGRATIONS: tuple[tuple[_Step, ...], ...] = (
    (
        """CREATE TABLE runs (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            run_id TEXT NOT NULL UNIQUE,
            dag_id TEXT NOT NULL,
            state TEXT NOT NULL,
            interrupted INTEGER NOT NULL,
            started REAL NOT NULL,
            ended REAL,
            logical_date TEXT NOT NULL,
            data_interval_start TEXT NOT NULL,
            data_interval_end TEXT NOT NULL,
            conf TEXT NOT NULL,
            origin TEXT NOT NULL,
            fingerprints TEXT NOT NULL
        )""",
        """CREATE TABLE instances (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            task_id TEXT NOT NULL,
            map_index INTEGER NOT NULL,
            state TEXT,
            try_number INTEGER NOT NULL,
            started REAL,
            ended REAL,
            error TEXT,
            traceback TEXT,
            skips TEXT,
            inputs TEXT,
            PRIMARY KEY (run, task_id, map_index)
        )""",
        """CREATE TABLE xcoms (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            task_id TEXT NOT NULL,
            map_index INTEGER NOT NULL,
            key TEXT NOT NULL,
            value BLOB NOT NULL,
            PRIMARY KEY (run, task_id, map_index, key)
        )""",
        """CREATE TABLE variables (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            key TEXT NOT NULL,
            value TEXT,
            PRIMARY KEY (run, key)
        )""",
    ),
    (
        # A run id is now unique only within its Dag, and SQLite drops a constraint only by copying the table.
        """CREATE TABLE new_runs (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            run_id TEXT NOT NULL,
            dag_id TEXT NOT NULL,
            state TEXT NOT NULL,
            interrupted INTEGER NOT NULL,
            started REAL NOT NULL,
            ended REAL,
            logical_date TEXT NOT NULL,
            data_interval_start TEXT NOT NULL,
            data_interval_end TEXT NOT NULL,
            conf TEXT NOT NULL,
            origin TEXT NOT NULL,
            fingerprints TEXT NOT NULL,
            run_type TEXT NOT NULL,
            run_after TEXT NOT NULL,
            parent INTEGER,
            cause TEXT,
            asset_events TEXT NOT NULL,
            outline BLOB,
            UNIQUE (run_id, dag_id)
        )""",
        "INSERT INTO new_runs SELECT *, 'manual', logical_date, NULL, NULL, '[]', NULL FROM runs",
        "DROP TABLE runs",
        "ALTER TABLE new_runs RENAME TO runs",
        "CREATE INDEX runs_by_date ON runs (dag_id, logical_date)",
        "CREATE INDEX runs_by_parent ON runs (parent)",
        "ALTER TABLE instances ADD COLUMN map_name TEXT",
        """CREATE TABLE masked_xcoms (
            run INTEGER NOT NULL,
            task_id TEXT NOT NULL,
            map_index INTEGER NOT NULL,
            key TEXT NOT NULL,
            value BLOB NOT NULL,
            PRIMARY KEY (run, task_id, map_index, key),
            FOREIGN KEY (run, task_id, map_index, key) REFERENCES xcoms ON DELETE CASCADE
        )""",
        """CREATE TABLE tries (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            task_id TEXT NOT NULL,
            map_index INTEGER NOT NULL,
            number INTEGER NOT NULL,
            state TEXT NOT NULL,
            started REAL NOT NULL,
            ended REAL,
            error TEXT,
            traceback TEXT,
            arguments TEXT,
            rendered TEXT,
            is_faked INTEGER NOT NULL,
            PRIMARY KEY (run, task_id, map_index, number)
        ) WITHOUT ROWID""",
        """CREATE TABLE resumes (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            started REAL NOT NULL,
            document TEXT NOT NULL,
            PRIMARY KEY (run, started)
        )""",
        """CREATE TABLE asset_events (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            document TEXT NOT NULL
        )""",
        "CREATE INDEX asset_events_by_run ON asset_events (run)",
        "CREATE TABLE asset_cursors (dag_id TEXT PRIMARY KEY, last_event INTEGER NOT NULL)",
        "CREATE TABLE asset_state (asset TEXT NOT NULL, key TEXT NOT NULL, value TEXT, PRIMARY KEY (asset, key))",
    ),
    (
        # The iteration of a task loop joins the key of an instance, for which four tables are copied.
        """CREATE TABLE new_instances (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            task_id TEXT NOT NULL,
            map_index INTEGER NOT NULL,
            state TEXT,
            try_number INTEGER NOT NULL,
            started REAL,
            ended REAL,
            error TEXT,
            traceback TEXT,
            skips TEXT,
            inputs TEXT,
            map_name TEXT,
            iteration INTEGER NOT NULL,
            continues_loop INTEGER NOT NULL,
            PRIMARY KEY (run, task_id, iteration, map_index)
        )""",
        "INSERT INTO new_instances SELECT *, 0, 0 FROM instances",
        "DROP TABLE instances",
        "ALTER TABLE new_instances RENAME TO instances",
        """CREATE TABLE new_tries (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            task_id TEXT NOT NULL,
            map_index INTEGER NOT NULL,
            number INTEGER NOT NULL,
            state TEXT NOT NULL,
            started REAL NOT NULL,
            ended REAL,
            error TEXT,
            traceback TEXT,
            arguments TEXT,
            rendered TEXT,
            is_faked INTEGER NOT NULL,
            iteration INTEGER NOT NULL,
            PRIMARY KEY (run, task_id, iteration, map_index, number)
        ) WITHOUT ROWID""",
        "INSERT INTO new_tries SELECT *, 0 FROM tries",
        "DROP TABLE tries",
        "ALTER TABLE new_tries RENAME TO tries",
        # `secrets` lists the offset and the length of each secret in the value. It comes first, to be read without it.
        """CREATE TABLE new_xcoms (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            task_id TEXT NOT NULL,
            map_index INTEGER NOT NULL,
            iteration INTEGER NOT NULL,
            key TEXT NOT NULL,
            secrets TEXT,
            value BLOB NOT NULL,
            PRIMARY KEY (run, task_id, iteration, map_index, key)
        )""",
        "INSERT INTO new_xcoms SELECT run, task_id, map_index, 0, key, NULL, value FROM xcoms",
        "DROP TABLE xcoms",
        "ALTER TABLE new_xcoms RENAME TO xcoms",
        """CREATE TABLE new_masked_xcoms (
            run INTEGER NOT NULL,
            task_id TEXT NOT NULL,
            map_index INTEGER NOT NULL,
            iteration INTEGER NOT NULL,
            key TEXT NOT NULL,
            value BLOB NOT NULL,
            PRIMARY KEY (run, task_id, iteration, map_index, key),
            FOREIGN KEY (run, task_id, iteration, map_index, key) REFERENCES xcoms ON DELETE CASCADE
        )""",
        "INSERT INTO new_masked_xcoms SELECT run, task_id, map_index, 0, key, value FROM masked_xcoms",
        "DROP TABLE masked_xcoms",
        "ALTER TABLE new_masked_xcoms RENAME TO masked_xcoms",
        "ALTER TABLE asset_events ADD COLUMN secrets TEXT",
        "ALTER TABLE runs RENAME COLUMN origin TO options",
        "ALTER TABLE runs ADD COLUMN fakes TEXT NOT NULL DEFAULT '{}'",
        """UPDATE runs SET fakes = (
            SELECT json_group_object(task_id, json('{"kind": "unstored"}'))
            FROM (SELECT DISTINCT run, task_id FROM tries WHERE is_faked) WHERE run = runs.number
        ) WHERE number IN (SELECT run FROM tries WHERE is_faked)""",
        _adopt_files_of_other_runs,
    ),
)


def prepare(connection: sqlite3.Connection, home: Path, synchronous: str) -> None:
    """Set a connection up, and apply the migrations that `user_version` has not counted.

    The caller keeps other processes out meanwhile.
    """
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise sqlite3.DatabaseError(
            f"a later release wrote it in format {version}, and this one reads up to {len(MIGRATIONS)}"
        )
    # In WAL mode, NORMAL loses nothing when a process is killed. A power cut may undo the last commits.
    connection.execute(f"PRAGMA synchronous = {synchronous}")
    if not version:
        # Deleting then gives space back by itself, where VACUUM needs room for a copy. It cannot be set later.
        connection.execute("PRAGMA auto_vacuum = FULL")
    connection.execute("PRAGMA journal_mode = WAL")
    for number, steps in enumerate(MIGRATIONS[version:], version + 1):
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for step in steps:
                if isinstance(step, str):
                    connection.execute(step)
                else:
                    step(connection, home)
            connection.execute(f"PRAGMA user_version = {number}")
    # Only now, or a migration that replaces a table would delete the rows that refer to it.
    connection.execute("PRAGMA foreign_keys = ON")
