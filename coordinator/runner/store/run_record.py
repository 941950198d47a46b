"""One run's instances, XComs, variables and logs."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from coordinator.model.run import Run, State, TaskInstance
from coordinator.runner.store.database import Database
from coordinator.runner.store.files import LocalFiles

_INSTANCE = "task_id, map_index, state, try_number, started, ended, error, traceback, skips, inputs"
_PUT_INSTANCE = f"INSERT OR REPLACE INTO instances (run, {_INSTANCE}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_PUT_XCOM = "INSERT OR REPLACE INTO xcoms VALUES (?, ?, ?, ?, ?)"
_ONE_INSTANCE = "run = ? AND task_id = ? AND map_index = ?"

Results = Iterable[tuple[TaskInstance, Mapping[str, bytes]]]


class RunRecord:
    """What the store holds of one run. Values are JSON text. Any thread may use it."""

    def __init__(self, database: Database, run: Run, folder: Path) -> None:
        self.run = run
        self._database = database
        self._folder = folder
        self.home = database.path.parent

    def save_run(self) -> None:
        run = self.run
        columns = "state, interrupted, ended, data_interval_start, data_interval_end, origin, fingerprints"
        statement = f"UPDATE runs SET ({columns}) = (?, ?, ?, ?, ?, ?, ?) WHERE number = ?"
        documents = json.dumps(asdict(run.origin)), json.dumps(run.fingerprints)
        self._database.write(
            (statement, [(run.state, run.interrupted, run.ended, *run.data_interval, *documents, run.number)])
        )

    def save(
        self, instances: Iterable[TaskInstance], results: Results = (), cleared: Iterable[TaskInstance] = ()
    ) -> None:
        """In one transaction, so that a success is never stored without its result.

        `cleared` lose their XComs first, and an expanded task loses the row that stood for it before.
        """
        number, instances = self.run.number, list(instances)
        self._database.write(
            (f"DELETE FROM xcoms WHERE {_ONE_INSTANCE}", [(number, i.task_id, i.map_index) for i in cleared]),
            (
                f"DELETE FROM instances WHERE {_ONE_INSTANCE}",
                [(number, i.task_id, -1) for i in instances if i.map_index == 0],
            ),
            (_PUT_INSTANCE, [(number, *_row(instance)) for instance in instances]),
            (_PUT_XCOM, [(number, i.task_id, i.map_index, *xcom) for i, xcoms in results for xcom in xcoms.items()]),
        )

    def instances(self) -> list[TaskInstance]:
        rows = self._database.query(f"SELECT {_INSTANCE} FROM instances WHERE run = ? ORDER BY 1, 2", self.run.number)
        return [
            TaskInstance(task_id, index, state and State(state), *middle, tuple(json.loads(skips or "[]")), inputs)  # type: ignore[call-arg]
            for task_id, index, state, *middle, skips, inputs in rows
        ]

    def xcom(self, task_id: str, map_index: int, key: str) -> bytes | None:
        statement = f"SELECT value FROM xcoms WHERE {_ONE_INSTANCE} AND key = ?"
        rows = self._database.query(statement, self.run.number, task_id, map_index, key)
        return rows[0][0] if rows else None

    def xcoms_of(self, task_id: str, map_index: int) -> dict[str, bytes]:
        """By key."""
        statement = f"SELECT key, value FROM xcoms WHERE {_ONE_INSTANCE}"
        return dict(self._database.query(statement, self.run.number, task_id, map_index))

    def small_xcoms(self, most_bytes: int) -> dict[tuple[str, int], dict[str, bytes | None]]:
        """All of them, by task id and map index, and then by key. A larger value is None."""
        statement = "SELECT task_id, map_index, key, iif(length(value) <= ?, value, NULL) FROM xcoms WHERE run = ?"
        found: dict[tuple[str, int], dict[str, bytes | None]] = {}
        for task_id, map_index, key, value in self._database.query(statement, most_bytes, self.run.number):
            found.setdefault((task_id, map_index), {})[key] = value
        return found

    def files_for_try(self) -> LocalFiles:
        return LocalFiles(self.home, self._folder)

    def xcoms_across(self, task_id: str, key: str) -> dict[int, bytes]:
        """By map index, in order."""
        statement = "SELECT map_index, value FROM xcoms WHERE run = ? AND task_id = ? AND key = ? ORDER BY 1"
        return dict(self._database.query(statement, self.run.number, task_id, key))

    def variables(self) -> dict[str, str | None]:
        """Those that the run's tasks have set, or deleted."""
        return dict(self._database.query("SELECT key, value FROM variables WHERE run = ?", self.run.number))

    def set_variable(self, key: str, value: str | None) -> None:
        self._database.write(("INSERT OR REPLACE INTO variables VALUES (?, ?, ?)", [(self.run.number, key, value)]))

    def log_path(self, task_id: str, map_index: int, try_number: int) -> Path:
        """The file exists only if the try printed something. An id may be long, or `..`, so it is not used as it is."""
        readable = re.sub(r"[^A-Za-z0-9_-]", "_", task_id)[:60]
        digest = hashlib.sha256(task_id.encode()).hexdigest()[:8]
        index = "" if map_index < 0 else f".{map_index}"
        return self._folder / f"{readable}-{digest}{index}.try{try_number}.log"


def _row(i: TaskInstance) -> tuple[object, ...]:
    skips = json.dumps(i.skips) if i.skips else None
    return i.task_id, i.map_index, i.state, i.try_number, i.started, i.ended, i.error, i.traceback, skips, i.inputs
