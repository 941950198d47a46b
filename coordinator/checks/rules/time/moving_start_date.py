"""The `start_date` is worked out from the clock, and moves past runs before they can start.

Airflow imports the file again every half a minute. A run whose logical date is before the start date by then is never
made, and nothing says so.

```diff
@@ dags/sales.py @@
 from datetime import datetime
 from airflow.timetables.interval import CronDataIntervalTimetable

-with DAG("sales", schedule=CronDataIntervalTimetable("@daily", "UTC"), start_date=datetime.now()):
+with DAG("sales", schedule=CronDataIntervalTimetable("@daily", "UTC"), start_date=datetime(2026, 1, 1)):
     EmptyOperator(task_id="start")
```

Write a fixed date. Without `catchup`, an early one makes no runs for the past.
"""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.preview import SAMPLE_DATE

_RUNS_TRIED = 200
_LAST_IMPORT = timedelta(seconds=1)
"""How long before a run its file was last imported, at the least."""


def check(view: DagView) -> Iterator[Finding]:
    schedule = view.schedule
    if not (moving := schedule.moving_start) or schedule.kind not in ("cron", "delta"):
        return
    runs = list(islice(schedule.runs(SAMPLE_DATE), _RUNS_TRIED))
    starts = (moving.at(run.run_after - _LAST_IMPORT, schedule.timezone) for run in runs)
    lost = [run for run, start in zip(runs, starts, strict=True) if start and start > run.logical_date]
    if lost:
        example = lost[0].run_after.astimezone(schedule.timezone)
        which = "no run is ever" if len(lost) == len(runs) else f"runs such as that of {example:%A at %H:%M} are never"
        message = f"the `start_date` of `{view.dag.dag_id}` moves with the clock, so {which} scheduled"
        yield Finding(message, view.dag.facts.start_date_place or view.dag.location, "write a fixed date")
