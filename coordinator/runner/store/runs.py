"""All the runs in a store."""

import fcntl
import json
import shutil
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.run import Run, RunOptions, State
from coordinator.runner.store.database import Database
from coordinator.runner.store.run_record import RunRecord

LATEST = "last"
"""Stands for the newest run wherever a run id is asked for."""

_COLUMNS = (
    "dag_id, run_id, logical_date, data_interval_start, data_interval_end, conf, origin, fingerprints,"
    " started, ended, state, interrupted"
)


class RunStore:
    """A context manager. The store is made by the first write, so looking at a folder leaves nothing in it."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._opened: Database | None = None
        self._claims: list[Any] = []

    def __enter__(self) -> "RunStore":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._opened:
            self._opened.close()
        for claim in self._claims:
            claim.close()

    @property
    def _database(self) -> Database:
        self._opened = self._opened or Database(self._home)
        return self._opened

    def runs(self, dag_id: str | None = None, limit: int = -1) -> list[Run]:
        """Newest first."""
        return self._select("WHERE dag_id = coalesce(?, dag_id) ORDER BY number DESC LIMIT ?", dag_id, limit)

    def find(self, run_id: str, dag_id: str | None = None) -> Run:
        """With `dag_id`, only among that Dag's runs."""
        for run in self.runs(dag_id, 1) if run_id == LATEST else self._select("WHERE run_id = ?", run_id):
            if dag_id in (None, run.dag_id):
                return run
        of_dag = f" of Dag `{dag_id}`" if dag_id else ""
        message = f"there are no runs{of_dag} yet" if run_id == LATEST else f"there is no run `{run_id}`{of_dag}"
        hint = "`coordinator run` starts one" if run_id == LATEST else "`coordinator runs` lists them"
        raise DiagnosticError(Code.UNKNOWN_RUN, f"{message} in {self._home}", hint=hint)

    def record(self, run: Run) -> RunRecord:
        """For reading. To write, `create` or `claim` the run."""
        return RunRecord(self._database, run, self._folder(run))

    def create(self, run: Run) -> RunRecord:
        """Until it is claimed, the run is stored as killed, which is what it will be if this process dies now."""
        fields = (run.dag_id, run.run_id, run.logical_date, *run.data_interval)
        documents = map(json.dumps, (run.conf, asdict(run.origin), run.fingerprints))
        row = (*fields, *documents, run.started, None, State.FAILED, True)
        # Nobody may prune or resume it before the claim.
        with self._database.exclusively():
            self._database.write((f"INSERT INTO runs ({_COLUMNS}) VALUES ({', '.join('?' * len(row))})", [row]))
            [(run.number,)] = self._database.query("SELECT number FROM runs WHERE run_id = ?", run.run_id)
            shutil.rmtree(self._folder(run), ignore_errors=True)
            return self.claim(run)

    def claim(self, run: Run) -> RunRecord:
        """Become the one process that runs it, until this history is closed or the process dies."""
        with self._database.exclusively():
            # It may have been pruned since it was found.
            self.find(run.run_id)
            self._folder(run).mkdir(parents=True, exist_ok=True)
            if not self._lock(run, "claim", fcntl.LOCK_EX | fcntl.LOCK_NB, keep=True):
                message = f"the run `{run.run_id}` is still going in another process"
                raise DiagnosticError(Code.RUN_ALIVE, message, hint="wait for it, or stop it with Ctrl-C")
            # Readers test this second lock, so that their brief hold on it never refuses a claim.
            self._lock(run, "alive", fcntl.LOCK_EX, keep=True)
        return self.record(run)

    def prune(self, dag_id: str | None, keep: int, before: float) -> list[Run]:
        """Delete the runs that began before a time, but for the newest `keep` of each Dag and those still going."""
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
            if not self._lock(run, "claim", fcntl.LOCK_EX | fcntl.LOCK_NB, keep=True):
                return False
            with self._claims.pop():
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
            if run.state is State.RUNNING and not self._is_alive(run):
                # It may have ended properly just now.
                [(state, interrupted)] = self._database.query(
                    "SELECT state, interrupted FROM runs WHERE number = ?", run.number
                ) or [(State.RUNNING, True)]
                was_killed = state == State.RUNNING
                run.state, run.interrupted = (
                    State.FAILED if was_killed else State(state),
                    was_killed or bool(interrupted),
                )
        return runs

    def _is_alive(self, run: Run) -> bool:
        try:
            return not self._lock(run, "alive", fcntl.LOCK_SH | fcntl.LOCK_NB, keep=False)
        except OSError:
            return False

    def _lock(self, run: Run, name: str, mode: int, *, keep: bool) -> bool:
        file = (self._folder(run) / f"{name}.lock").open("a")
        try:
            fcntl.flock(file, mode)
        except BlockingIOError:
            file.close()
            return False
        if keep:
            self._claims.append(file)
        else:
            file.close()
        return True

    def _folder(self, run: Run) -> Path:
        return self._home / "runs" / str(run.number)


def _run(dag_id: str, run_id: str, logical_date: str, start: str, end: str, *rest: Any) -> Run:
    conf, origin, fingerprints, started, ended, state, interrupted, number = rest
    return Run(
        dag_id,
        run_id,
        logical_date,
        (start, end),
        json.loads(conf),
        RunOptions(**json.loads(origin)),
        json.loads(fingerprints),
        started,
        ended,
        State(state),
        bool(interrupted),
        number,
    )
