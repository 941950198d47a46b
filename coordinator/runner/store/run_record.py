"""One run's instances, tries, XComs, variables and logs."""

import contextlib
import hashlib
import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from coordinator.model.assets import AssetEvent
from coordinator.model.masking import Masker
from coordinator.model.run import KILLED, InstanceKey, Resume, Run, State, TaskInstance, TryRecord
from coordinator.runner.store.database import Batch, Database
from coordinator.runner.store.files import LocalFiles, remove_unused_files

_OUTCOME = "state, try_number, started, ended, error, traceback, skips, inputs, map_name"
_INSTANCE = f"task_id, map_index, {_OUTCOME}, iteration, continues_loop"
_PUT_INSTANCE = f"""INSERT INTO instances (run, {_INSTANCE}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (run, task_id, iteration, map_index) DO UPDATE SET
    ({_OUTCOME}, continues_loop) = (?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?14)"""
"""Replacing the row would write its index again as well."""
_TRY = "task_id, map_index, number, state, started, ended, error, traceback, arguments, rendered, is_faked, iteration"
_PUT_TRY = f"INSERT OR REPLACE INTO tries (run, {_TRY}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_PUT_RESUME = "INSERT OR REPLACE INTO resumes VALUES (?, ?, ?)"
_END_KILLED_TRIES = """UPDATE tries SET state = 'failed', error = ?, ended = max(started, ?)
    WHERE run = ? AND state = 'running'"""
_SIGN_OF_LIFE = "alive.time"
_SECONDS_BETWEEN_SIGNS = 0.2
_COPIES_HOLDING = "SELECT rowid, value FROM masked_xcoms WHERE run = ? AND instr(value, ?)"
_REPLACE_COPY = "UPDATE masked_xcoms SET value = ? WHERE rowid = ?"
_LARGE_BYTES = 1 << 20
_ONE_INSTANCE = "run = ? AND task_id = ? AND map_index = ? AND iteration = ?"

Spans = list[tuple[int, int]]
"""The offset and the length of each secret in a value."""


class Outputs(msgspec.Struct, frozen=True):
    """What an instance leaves for others."""

    instance: TaskInstance
    xcoms: Mapping[str, bytes]
    masked_xcoms: Mapping[str, bytes] = msgspec.field(default_factory=dict)
    """A copy that is fit to be shown, of each that holds a secret or a table."""
    asset_events: Iterable[AssetEvent] = ()
    find_secrets: Callable[[bytes], Spans] = lambda text: []
    """Their places are stored with each value, so that a later command can mask them with no copy being made."""


class RunRecord:
    """What the store holds of one run. Values are JSON text. Any thread may use it."""

    def __init__(self, database: Database, run: Run, folder: Path) -> None:
        self.run = run
        self._database = database
        self._folder = folder
        self.home = database.path.parent
        self._last_sign = time.monotonic()

    def save_run(self, resume: Resume | None = None) -> None:
        self._database.write(self._run_batch(), self._resume_batch(resume))

    def begin(self, outline: bytes, cleared: list[TaskInstance], resume: Resume | None) -> None:
        """Save a run that starts or is resumed, in one transaction with the instances that it will run again."""
        number = self.run.number
        self._database.write(
            self._run_batch(),
            ("UPDATE runs SET outline = ? WHERE number = ?", [(outline, number)]),
            (_END_KILLED_TRIES, [(KILLED, self.last_sign_of_life(), number)]),
            self._resume_batch(resume),
            self._clearing_batch(cleared),
            (_PUT_INSTANCE, [(number, *_instance_row(instance)) for instance in cleared]),
        )

    def save(
        self,
        instances: Iterable[TaskInstance] = (),
        outputs: Iterable[Outputs] = (),
        cleared: Iterable[TaskInstance] = (),
        tries: Iterable[TryRecord] = (),
    ) -> None:
        """In one transaction, so that a success is never stored without its result and its asset events.

        `cleared` lose their XComs first, and an expanded task loses the row that stood for it before.
        """
        number, instances = self.run.number, list(instances)
        xcoms: list[tuple[Any, ...]] = []
        masked: list[tuple[object, ...]] = []
        events: list[tuple[object, ...]] = []
        for output in outputs:
            owner = number, *output.instance.key
            xcoms += ((*owner, key, _listed(output.find_secrets(text)), text) for key, text in output.xcoms.items())
            masked += ((*owner, *xcom) for xcom in output.masked_xcoms.items())
            for document in map(msgspec.json.encode, output.asset_events):
                events.append((number, document.decode(), _listed(output.find_secrets(document))))
        # SQLite keeps a copy of the last row that it was given, so a large one is followed by one that stores nothing.
        if xcoms and len(xcoms[-1][-1]) > _LARGE_BYTES:
            xcoms.append((None,) * 7)
        expanded = [(number, each.task_id, -1, each.iteration) for each in instances if each.map_index == 0]
        self._database.write(
            self._clearing_batch(cleared),
            (f"DELETE FROM instances WHERE {_ONE_INSTANCE}", expanded),
            (_PUT_INSTANCE, [(number, *_instance_row(instance)) for instance in instances]),
            (_PUT_TRY, [(number, *_try_row(each)) for each in tries]),
            ("INSERT OR REPLACE INTO xcoms SELECT ?, ?, ?, ?, ?, ?, ? WHERE ?1 NOTNULL", xcoms),
            ("INSERT OR REPLACE INTO masked_xcoms VALUES (?, ?, ?, ?, ?, ?)", masked),
            ("INSERT INTO asset_events (run, document, secrets) VALUES (?, ?, ?)", events),
        )

    def forget(self, instances: list[TaskInstance]) -> None:
        """For those that the run no longer has, as when a task is mapped over a shorter list. Their tries stay."""
        rows = [(self.run.number, *instance.key) for instance in instances]
        self._database.write(self._clearing_batch(instances), (f"DELETE FROM instances WHERE {_ONE_INSTANCE}", rows))

    def give_sign_of_life(self) -> None:
        """Note the time, which tells how long a try had run if the run is killed. Call it often."""
        if (now := time.monotonic()) >= self._last_sign + _SECONDS_BETWEEN_SIGNS:
            self._last_sign = now
            # Written over and not replaced, so that a kill cannot leave it empty.
            with contextlib.suppress(OSError):
                (self._folder / _SIGN_OF_LIFE).touch()
                with (self._folder / _SIGN_OF_LIFE).open("r+") as file:
                    file.write(f"{time.time():.3f}")

    def last_sign_of_life(self) -> float | None:
        try:
            return float((self._folder / _SIGN_OF_LIFE).read_text())
        except (OSError, ValueError):
            return None

    def instances(self, task_id: str | None = None) -> list[TaskInstance]:
        """All of them, or those of one task."""
        of_task, values = ("", ()) if task_id is None else ("AND task_id = ?", (task_id,))
        statement = f"SELECT {_INSTANCE} FROM instances WHERE run = ? {of_task} ORDER BY task_id, iteration, map_index"
        instances = [TaskInstance(*row) for row in self._database.query(statement, self.run.number, *values)]
        for instance in instances:
            instance.state = instance.state and State(instance.state)
            instance.skips = tuple(json.loads(str(instance.skips or "[]")))
        return instances

    def tries(self) -> list[TryRecord]:
        """In the order of `instances`, and then by number. A run from the store's first format has none."""
        statement = f"SELECT {_TRY} FROM tries WHERE run = ? ORDER BY task_id, iteration, map_index, number"
        rows = self._database.query(statement, self.run.number)
        return [TryRecord(*row[:3], State(row[3]), *row[4:-2], bool(row[-2]), row[-1]) for row in rows]  # type: ignore[call-arg]

    def resumes(self) -> list[Resume]:
        """Oldest first."""
        rows = self._database.query("SELECT document FROM resumes WHERE run = ? ORDER BY started", self.run.number)
        return [msgspec.json.decode(document, type=Resume) for (document,) in rows]

    def outline(self) -> bytes | None:
        """The encoded `Outline` of its Dag, as of the last time that it ran."""
        rows = self._database.query("SELECT outline FROM runs WHERE number = ?", self.run.number)
        return rows[0][0] if rows else None

    def xcom(self, owner: InstanceKey, key: str, most_bytes: int = sys.maxsize) -> bytes | None:
        """None also for one that is longer than `most_bytes`."""
        statement = f"SELECT value FROM xcoms WHERE {_ONE_INSTANCE} AND key = ? AND length(value) <= ?"
        rows = self._database.query(statement, self.run.number, *owner, key, most_bytes)
        return rows[0][0] if rows else None

    def xcoms_of(self, owner: InstanceKey) -> dict[str, bytes]:
        """By key."""
        statement = f"SELECT key, value FROM xcoms WHERE {_ONE_INSTANCE}"
        return dict(self._database.query(statement, self.run.number, *owner))

    def shown_xcoms(self, owner: InstanceKey) -> dict[str, bytes]:
        """By key, with their tables' previews, and without the secrets that the try knew, unless they are large."""
        statement = f"""SELECT key, coalesce(shown.value, xcoms.value) FROM xcoms
            LEFT JOIN masked_xcoms AS shown USING (run, task_id, iteration, map_index, key) WHERE {_ONE_INSTANCE}"""
        return dict(self._database.query(statement, self.run.number, *owner))

    def small_xcoms(self, most_bytes: int) -> dict[InstanceKey, dict[str, bytes | None]]:
        """All of them, by instance and then by key. A larger value is None."""
        columns = "task_id, map_index, iteration, key, iif(length(value) <= ?, value, NULL)"
        rows = self._database.query(f"SELECT {columns} FROM xcoms WHERE run = ?", most_bytes, self.run.number)
        found: dict[InstanceKey, dict[str, bytes | None]] = {}
        for *owner, key, value in rows:
            found.setdefault(InstanceKey(*owner), {})[key] = value
        return found

    def xcoms_across(self, task_id: str, key: str, iteration: int = 0) -> dict[int, bytes]:
        """By map index, in order."""
        condition = "run = ? AND task_id = ? AND key = ? AND iteration = ?"
        statement = f"SELECT map_index, value FROM xcoms WHERE {condition} ORDER BY 1"
        return dict(self._database.query(statement, self.run.number, task_id, key, iteration))

    def mark_secret(self, secret: str) -> None:
        """Note where a secret that has just become known lies in the XComs that are stored already."""
        forms = {json.dumps(secret, ensure_ascii=flag)[1:-1].encode(errors="replace") for flag in (True, False)}
        span = "json_array(instr(value, ?2) - 1, length(?2))"
        statement = f"""UPDATE xcoms SET secrets = json_insert(coalesce(secrets, '[]'), '$[#]', {span})
            WHERE run = ?1 AND instr(value, ?2)"""
        self._database.write((statement, [(self.run.number, form) for form in forms]))
        # A table's cells are only in its preview.
        masker = Masker()
        masker.add(secret)
        with self._database.exclusively():
            for form in forms:
                found = self._database.query(_COPIES_HOLDING, self.run.number, form)
                self._database.write((_REPLACE_COPY, [(masker.mask_json("", text), row) for row, text in found]))

    def secrets(self) -> Iterator[bytes]:
        """The secrets in its XComs and its asset events, as they are written there."""
        for table, column in (("xcoms", "value"), ("asset_events", "CAST(document AS BLOB)")):
            statement = f"SELECT secrets, {column} FROM {table} WHERE run = ? AND secrets NOTNULL"
            for spans, text in self._database.query(statement, self.run.number):
                yield from (text[offset : offset + length] for offset, length in json.loads(spans))

    def variables(self) -> dict[str, str | None]:
        """Those that the run's tasks have set, or deleted."""
        return dict(self._database.query("SELECT key, value FROM variables WHERE run = ?", self.run.number))

    def set_variable(self, key: str, value: str | None) -> None:
        self._database.write(("INSERT OR REPLACE INTO variables VALUES (?, ?, ?)", [(self.run.number, key, value)]))

    def files_for_try(self) -> LocalFiles:
        return LocalFiles(self.home, self._folder)

    def file_path(self, location: str) -> Path:
        """Where the file that a stored reference names lies, if it is still there."""
        return self.home / location

    def remove_unused_files(self) -> None:
        """Those of tries that were killed or replaced. No try may be running."""
        statement = """SELECT 1 FROM xcoms WHERE run = ?1 AND instr(value, CAST(?2 AS BLOB))
            UNION ALL SELECT 1 FROM instances WHERE run = ?1 AND instr(inputs, ?2) LIMIT 1"""
        remove_unused_files(self._folder, lambda name: bool(self._database.query(statement, self.run.number, name)))

    def log_path(self, instance: InstanceKey, try_number: int) -> Path:
        """The file exists only if the try printed something. An id may be long, or `..`, so it is not used as it is."""
        task_id, map_index, iteration = instance
        readable = re.sub(r"[^A-Za-z0-9_-]", "_", task_id)[:60]
        digest = hashlib.sha256(task_id.encode()).hexdigest()[:8]
        index = "" if map_index < 0 else f".{map_index}"
        loop = f".iteration{iteration}" if iteration else ""
        return self._folder / f"{readable}-{digest}{loop}{index}.try{try_number}.log"

    def _run_batch(self) -> Batch:
        run = self.run
        columns = "state, interrupted, ended, data_interval_start, data_interval_end, options, fingerprints, fakes"
        documents = (
            json.dumps(asdict(run.options)),
            json.dumps(run.fingerprints),
            msgspec.json.encode(run.fakes).decode(),
        )
        row = run.state, run.interrupted, run.ended, *run.data_interval, *documents, run.number
        return f"UPDATE runs SET ({columns}) = (?, ?, ?, ?, ?, ?, ?, ?) WHERE number = ?", [row]

    def _resume_batch(self, resume: Resume | None) -> Batch:
        return _PUT_RESUME, [(self.run.number, resume.started, msgspec.json.encode(resume).decode())] if resume else []

    def _clearing_batch(self, cleared: Iterable[TaskInstance]) -> Batch:
        rows = [(self.run.number, *instance.key) for instance in cleared]
        return f"DELETE FROM xcoms WHERE {_ONE_INSTANCE}", rows


def _listed(spans: Spans) -> str | None:
    return json.dumps(spans) if spans else None


def _instance_row(i: TaskInstance) -> tuple[object, ...]:
    skips = json.dumps(i.skips) if i.skips else None
    outcome = i.state, i.try_number, i.started, i.ended, i.error, i.traceback
    return i.task_id, i.map_index, *outcome, skips, i.inputs, i.map_name, i.iteration, i.continues_loop


def _try_row(t: TryRecord) -> tuple[object, ...]:
    outcome = t.state, t.started, t.ended, t.error, t.traceback
    return t.task_id, t.map_index, t.number, *outcome, t.arguments, t.rendered, t.is_faked, t.iteration
