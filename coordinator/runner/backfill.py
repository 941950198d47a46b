"""Decides what a backfill does about each of its dates."""

from dataclasses import replace
from datetime import datetime
from itertools import count
from typing import Literal

import msgspec

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.run import UNENDED, Run, State
from coordinator.model.schedule import ScheduledRun
from coordinator.runner.history import as_stored
from coordinator.runner.store.runs import RunStore
from coordinator.runner.stored_conf import Conf, is_same_but_for_secrets

Action = Literal["run", "resume", "skip"]


class BackfillRange(msgspec.Struct, frozen=True):
    earliest: datetime
    latest: datetime
    max_active_runs: int | None = None
    is_dry: bool = False


def plan(store: RunStore, pattern: Run, conf: Conf, scheduled: list[ScheduledRun]) -> list[tuple[Action, Run]]:
    """The run for each date. A new one is like `pattern`, and is not in the store yet.

    A date whose newest run succeeded is skipped. One that a backfill with the same conf left unfinished is resumed.
    A run that has fakes does not count.
    """
    steps: list[tuple[Action, Run]] = []
    for index, each in enumerate(scheduled):
        options = replace(pattern.options, ignores_past=index == 0)
        earlier = store.on_date(pattern.dag_id, as_stored(each.logical_date), skip_faked=True)
        if earlier and earlier.state in UNENDED:
            message = f"the run `{earlier.run_id}`, for one of these dates, is still going in another process"
            raise DiagnosticError(Code.RUN_ALIVE, message, hint="wait for it, or stop it with Ctrl-C")
        if earlier and earlier.state is State.SUCCESS:
            steps.append(("skip", earlier))
        elif earlier and earlier.run_type == "backfill" and is_same_but_for_secrets(earlier.conf, conf):
            steps.append(("resume", replace(earlier, options=options)))
        else:
            steps.append(("run", _new_run(store, replace(pattern, options=options), each)))
    return steps


def _new_run(store: RunStore, pattern: Run, scheduled: ScheduledRun) -> Run:
    logical_date = as_stored(scheduled.logical_date)
    stem = f"backfill__{datetime.fromisoformat(logical_date):%Y%m%dT%H%M%SZ}"
    run_ids = (stem if number == 1 else f"{stem}.{number}" for number in count(1))
    start, end = map(as_stored, scheduled.data_interval)
    return replace(
        pattern,
        run_id=next(run_id for run_id in run_ids if not store.get(pattern.dag_id, run_id)),
        run_type="backfill",
        logical_date=logical_date,
        run_after=as_stored(scheduled.run_after),
        data_interval=(start, end),
    )
