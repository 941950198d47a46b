"""A sensor or a marker names logical dates at which the other Dag never has a run.

A sensor looks for the run with its own logical date, less its `execution_delta`. It waits until it times out, which by
default takes a week. A marker clears nothing.

```diff
@@ dags/sales.py @@
 from datetime import timedelta

 with DAG("sales", schedule="0 2 * * *"):
     EmptyOperator(task_id="load")

 with DAG("sales_report", schedule="0 5 * * *"):
-    ExternalTaskSensor(task_id="wait", external_dag_id="sales")
+    ExternalTaskSensor(task_id="wait", external_dag_id="sales", execution_delta=timedelta(hours=3))
```

Give the delta that the hint names, or schedule the Dag on an asset that the other updates.
"""

import functools
from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView
from coordinator.model.preview import SAMPLE_DATE
from coordinator.model.schedule import Period, Schedule
from coordinator.model.whole_preview import schedule_of

_RUNS_TRIED = 400
"""Of each Dag. Those of a daily one cover a year, with both changes of the clocks."""
_RUNS_FOR_A_HINT = 12


def check(view: DagView) -> Iterator[Finding]:
    for task, link, other in view.links:
        if not other or (link.offset is None and not link.marked_dates) or other.dag_id in view.loaded.triggered:
            continue
        own, theirs = view.schedule, schedule_of(other)
        if not own.has_fixed_times or not theirs.has_fixed_times:
            continue
        first = max(filter(None, (SAMPLE_DATE, own.start_date, theirs.start_date)))
        if link.offset is not None:
            problem = not _may_meet(own, theirs, timedelta(seconds=link.offset), first)
            what, place = f"`{task.task_id}` waits for", link.offset_place
        else:
            dates = [date for _, date in link.marked_dates if date >= first]
            problem = bool(dates) and not any(map(theirs.has_run_dated, dates)) and bool(_dates(theirs, first, 1))
            what, place = f"`{task.task_id}` marks", None
        if problem:
            message = f"{what} logical dates at which `{other.dag_id}` never has a run"
            notes = (f"`{view.dag.dag_id}` runs at `{own}`, and `{other.dag_id}` at `{theirs}`",)
            hint = _hint(own, theirs, first, is_marker=link.offset is None)
            yield Finding(message, place or task.location, hint, task.task_id, declared_at("dag", other), notes)


@functools.lru_cache(1024)
def _may_meet(own: Schedule, theirs: Schedule, offset: timedelta, first: datetime) -> bool:
    """Both ways, since the rarer Dag's runs reach further. A schedule that has ended proves nothing."""
    if not offset and own.crons and (own.crons, own.zone, own.interval) == (theirs.crons, theirs.zone, theirs.interval):
        return True
    first += abs(offset)
    if not _dates(own, first, 1) or not _dates(theirs, first, 1):
        return True
    ours = (run.logical_date - offset for run in islice(own.runs_dated(first), _RUNS_TRIED))
    others = (run.logical_date + offset for run in islice(theirs.runs_dated(first), _RUNS_TRIED))
    return any(map(theirs.has_run_dated, ours)) or any(map(own.has_run_dated, others))


def _dates(schedule: Schedule, first: datetime, count: int) -> list[datetime]:
    return [run.logical_date for run in islice(schedule.runs_dated(first), count)]


def _hint(own: Schedule, theirs: Schedule, first: datetime, *, is_marker: bool) -> str:
    """The gaps to the other Dag's latest run and to its next, where they are always the same."""
    gaps = [_gaps(date, theirs) for date in _dates(own, first + timedelta(days=400), _RUNS_FOR_A_HINT)]
    before, after = ({gap[side] for gap in gaps} for side in (0, 1))
    if is_marker:
        later = after.pop() if len(after) == 1 else None
        return (
            "no one shift fits all its runs"
            if later is None
            else f"its next run is dated {Period(later.total_seconds())} later"
        )
    if len(before) != 1 or (earlier := before.pop()) is None:
        return "no one `execution_delta` fits all runs; give an `execution_date_fn`"
    if not earlier:
        return "the two have the same dates, so leave `execution_delta` out"
    hint = f"`execution_delta={_written(earlier)}` waits for its latest run"
    later = after.pop() if len(after) == 1 else None
    return f"{hint}, and `-{_written(later)}` for its next" if later and later < earlier else hint


def _gaps(date: datetime, theirs: Schedule) -> tuple[timedelta | None, timedelta | None]:
    following = _dates(theirs, date, 1)
    for reach in (timedelta(hours=1), timedelta(days=1), timedelta(days=32), timedelta(days=367)):
        dates = _dates(theirs, date - reach, _RUNS_TRIED // 4)
        if index := bisect_right(dates, date):
            return date - dates[index - 1] if index < len(dates) else None, following[0] - date if following else None
    return None, None


def _written(gap: timedelta) -> str:
    hours, minutes = divmod(gap.seconds // 60, 60)
    parts = {"days": gap.days, "hours": hours, "minutes": minutes, "seconds": gap.seconds % 60}
    return f"timedelta({', '.join(f'{unit}={count}' for unit, count in parts.items() if count)})"
