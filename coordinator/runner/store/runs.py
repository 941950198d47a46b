"""All the runs in a store."""

import fcntl
import json
import shutil
import threading
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import msgspec

from coordinator.model.assets import AssetEvent
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.run import UNENDED, Cause, Run, RunOptions, State, StoredFake
from coordinator.model.wording import listed
from coordinator.runner.store.asset_events import AssetEvents
from coordinator.runner.store.database import Database
from coordinator.runner.store.files import CALLS
from coordinator.runner.store.run_record import RunRecord

LATEST = "last"
"""Stands for the newest run wherever a run id is asked for."""

_COLUMNS = (
    "dag_id, run_id, logical_date, data_interval_start, data_interval_end, conf, options, fingerprints,"
    " started, ended, state, interrupted, run_type, run_after, parent, cause, asset_events, fakes"
)


class RunStore:
    """A context manager, which any thread may use.

    The store is made by the first write, so looking at a folder leaves nothing in it.
    """

    def __init__(self, home: Path, *, is_scratch: bool = False) -> None:
        self._home = home
        self._is_scratch = is_scratch
        self._opened: Database | None = None
        self._opening = threading.Lock()
        self._own: dict[int, list[IO[str]]] = {}
        """By number, the runs that this process has taken on, with the locks that it holds for each."""

    def __enter__(self) -> "RunStore":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._opened:
            self._opened.close()
        for number in list(self._own):
            self._unlock(number)

    @property
    def _database(self) -> Database:
        with self._opening:
            self._opened = self._opened or Database(self._home, is_scratch=self._is_scratch)
            return self._opened

    @property
    def asset_events(self) -> AssetEvents:
        return AssetEvents(self._database)

    def exclusively(self) -> AbstractContextManager[None]:
        """Keeps other writers out, so that what is read in this block still holds at a write in it."""
        return self._database.exclusively()

    def runs(self, dag_id: str | None = None, limit: int = -1) -> list[Run]:
        """Newest first."""
        return self._select("WHERE dag_id = coalesce(?, dag_id) ORDER BY number DESC LIMIT ?", dag_id, limit)

    def get(self, dag_id: str, run_id: str) -> Run | None:
        return next(iter(self._select("WHERE run_id = ? AND dag_id = ?", run_id, dag_id)), None)

    def on_date(self, dag_id: str, logical_date: str, *, skip_faked: bool = False) -> Run | None:
        """Airflow has one run for a date. Here a date can be run many times, and the newest run stands for it."""
        condition = "WHERE dag_id = ? AND logical_date = ? AND NOT (? AND fakes != '{}') ORDER BY number DESC LIMIT 1"
        return next(iter(self._select(condition, dag_id, logical_date, skip_faked)), None)

    def before(self, dag_id: str, logical_date: str, *, skip_manual: bool = False) -> Run | None:
        """The run that stands for the latest earlier date."""
        condition = """WHERE dag_id = ? AND logical_date < ? AND logical_date != '' AND NOT (? AND run_type = 'manual')
            ORDER BY logical_date DESC, number DESC LIMIT 1"""
        return next(iter(self._select(condition, dag_id, logical_date, skip_manual)), None)

    def children(self, run: Run) -> list[Run]:
        """The runs that it led to directly, oldest first."""
        return self._select("WHERE parent = ? ORDER BY number", run.number)

    def consumers(self, run: Run) -> list[Run]:
        """The runs that were given one of its asset events, oldest first."""
        condition = """WHERE number > ? AND EXISTS (SELECT 1 FROM json_each(runs.asset_events)
            WHERE json_extract(value, '$.source.dag_id') = ? AND json_extract(value, '$.source.run_id') = ?)"""
        return self._select(f"{condition} ORDER BY number", run.number, run.dag_id, run.run_id)

    def find(self, run_id: str, dag_id: str | None = None) -> Run:
        """The run that a person means by an id, by `DAG/ID` or by `last`. With `dag_id`, among that Dag's runs.

        A run that was started by hand is preferred to those that it led to.
        """
        of_dag, _, bare_id = run_id.rpartition("/")
        dag_id = of_dag or dag_id
        if bare_id != LATEST:
            found = self._select("WHERE run_id = ? AND dag_id = coalesce(?, dag_id)", bare_id, dag_id)
        elif dag_id:
            found = self.runs(dag_id, 1)
        else:
            found = self._select("ORDER BY parent IS NULL DESC, number DESC LIMIT 1")
        found = [run for run in found if run.parent is None] or found
        if len(found) == 1:
            return found[0]
        if found:
            hint = f"say which: {listed(f'{run.dag_id}/{bare_id}' for run in found)}"
            raise DiagnosticError(Code.UNKNOWN_RUN, f"several Dags have a run `{bare_id}`", hint=hint)
        where = f" of Dag `{dag_id}`" if dag_id else ""
        message = f"there are no runs{where} yet" if bare_id == LATEST else f"there is no run `{bare_id}`{where}"
        hint = "`coordinator run` starts one" if bare_id == LATEST else "`coordinator runs` lists them"
        raise DiagnosticError(Code.UNKNOWN_RUN, f"{message} in {self._home}", hint=hint)

    def record(self, run: Run) -> RunRecord:
        """For reading. To write, `claim` the run."""
        return RunRecord(self._database, run, self._folder(run))

    def create(self, run: Run, consumed: int | None = None) -> RunRecord:
        """Add a run and claim it."""
        # Nobody may prune or resume it before the claim.
        with self._database.exclusively():
            self.enqueue(run, consumed)
            return self.claim(run)

    def enqueue(self, run: Run, consumed: int | None = None) -> None:
        """Add a run that this process will claim in its turn. `consumed` is the last asset event that it uses up.

        Until the claim, other processes see it as interrupted, which is what it will be if this one dies.
        """
        fields = (run.dag_id, run.run_id, run.logical_date, *run.data_interval)
        documents = map(json.dumps, (run.conf, asdict(run.options), run.fingerprints))
        structures = (msgspec.json.encode(part).decode() for part in (run.cause, run.asset_events, run.fakes))
        progress = run.started, None, State.QUEUED, False
        row = (*fields, *documents, *progress, run.run_type, run.run_after, run.parent, *structures)
        with self._database.exclusively():
            self._database.write(
                (f"INSERT INTO runs ({_COLUMNS}) VALUES ({', '.join('?' * len(row))})", [row]),
                ("INSERT OR REPLACE INTO asset_cursors VALUES (?, ?)", [(run.dag_id, consumed)] if consumed else []),
            )
            [(run.number,)] = self._database.query("SELECT max(number) FROM runs")
            self._own[run.number] = []
            shutil.rmtree(self._folder(run), ignore_errors=True)

    def claim(self, run: Run) -> RunRecord:
        """Become the one process that runs it, until it is released, this store is closed or the process dies."""
        with self._database.exclusively():
            # It may have been pruned since it was found.
            self.find(run.run_id, run.dag_id)
            if self._own.get(run.number):
                return self.record(run)
            self._folder(run).mkdir(parents=True, exist_ok=True)
            if not (claim := self._lock(run, "claim", fcntl.LOCK_EX | fcntl.LOCK_NB)):
                message = f"the run `{run.run_id}` is still going in another process"
                raise DiagnosticError(Code.RUN_ALIVE, message, hint="wait for it, or stop it with Ctrl-C")
            self._own[run.number] = [claim]
            # Readers test this second lock, so that their brief hold on it never refuses a claim.
            self._own[run.number] += filter(None, [self._lock(run, "alive", fcntl.LOCK_EX)])
        return self.record(run)

    def requeue(self, run: Run) -> None:
        """Mark an ended run that this process will claim in its turn, so that those who wait for it go on waiting."""
        self._own.setdefault(run.number, [])
        self._database.write(("UPDATE runs SET state = ? WHERE number = ?", [(State.QUEUED, run.number)]))

    def release(self, run: Run) -> None:
        self._unlock(run.number)

    def prune(self, dag_id: str | None, keep: int, before: float) -> list[Run]:
        """Delete the runs that began before a time, but for the newest `keep` of each Dag and those still going."""
        shutil.rmtree(self._home / CALLS, ignore_errors=True)
        pruned = []
        newer: Counter[str] = Counter()
        for run in self.runs(dag_id):
            newer[run.dag_id] += 1
            if newer[run.dag_id] > keep and run.started < before and self._delete(run):
                pruned.append(run)
        return pruned

    def _delete(self, run: Run) -> bool:
        with self._database.exclusively():
            self._folder(run).mkdir(parents=True, exist_ok=True)
            if not (claim := self._lock(run, "claim", fcntl.LOCK_EX | fcntl.LOCK_NB)):
                return False
            with claim:
                # Logs go first: that makes room on a full disk, and a kill cannot leave them with no run to prune.
                shutil.rmtree(self._folder(run), ignore_errors=True)
                self._database.write(("DELETE FROM runs WHERE number = ?", [(run.number,)]))
        return True

    def _select(self, condition: str, *values: object) -> list[Run]:
        if not self._opened and not Database.exists(self._home):
            return []
        # A command line may hold bytes that are no text, which SQLite refuses and no id has.
        values = tuple(v.encode(errors="replace").decode() if isinstance(v, str) else v for v in values)
        runs = [_run(*row) for row in self._database.query(f"SELECT {_COLUMNS}, number FROM runs {condition}", *values)]
        for run in runs:
            if run.state in UNENDED and run.number not in self._own and not self._is_alive(run):
                # It may have ended properly just now.
                [(state, interrupted)] = self._database.query(
                    "SELECT state, interrupted FROM runs WHERE number = ?", run.number
                ) or [(State.RUNNING, True)]
                was_killed = state in UNENDED
                run.state = State.FAILED if was_killed else State(state)
                run.interrupted = was_killed or bool(interrupted)
        return runs

    def _is_alive(self, run: Run) -> bool:
        try:
            if not (probe := self._lock(run, "alive", fcntl.LOCK_SH | fcntl.LOCK_NB)):
                return True
        except OSError:
            return False
        probe.close()
        return False

    def _lock(self, run: Run, name: str, mode: int) -> IO[str] | None:
        """The open file that holds the lock, or None if another holds it."""
        file = (self._folder(run) / f"{name}.lock").open("a")
        try:
            fcntl.flock(file, mode)
        except BlockingIOError:
            file.close()
            return None
        return file

    def _unlock(self, number: int) -> None:
        for file in self._own.pop(number, ()):
            file.close()

    def _folder(self, run: Run) -> Path:
        return self._home / "runs" / str(run.number)


def _run(dag_id: str, run_id: str, logical_date: str, start: str, end: str, *rest: Any) -> Run:
    conf, options, fingerprints, started, ended, state, interrupted, *more = rest
    run_type, run_after, parent, cause, asset_events, fakes, number = more
    return Run(
        dag_id,
        run_id,
        logical_date,
        (start, end),
        json.loads(conf),
        RunOptions(**json.loads(options)),
        json.loads(fingerprints),
        started,
        ended,
        State(state),
        bool(interrupted),
        number,
        run_type,
        run_after,
        parent,
        msgspec.json.decode(cause or "null", type=Cause | None),
        msgspec.json.decode(asset_events, type=tuple[AssetEvent, ...]),
        msgspec.json.decode(fakes, type=dict[str, StoredFake]),
    )
