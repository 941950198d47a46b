"""The Dag has a schedule by time, and that schedule has no run at all.

Its cron expression names a day that does not exist, or its `end_date` comes before its first run.

```diff
@@ dags/sales.py @@
-with DAG("sales", schedule="0 6 31 4,6 *"):
+with DAG("sales", schedule="0 6 L 4,6 *"):
     EmptyOperator(task_id="start")
```

Correct the schedule or the dates. `L` is the last day of a month. For a Dag that only triggers start, write
`schedule=None`.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.preview import SAMPLE_DATE

_ALWAYS_THERE = {"*", *map(str, range(1, 29))}
"""Days of the month. Most crons have one of these, and so need not be worked out."""


def check(view: DagView) -> Iterator[Finding]:
    schedule, dag = view.schedule, view.dag
    is_plain = all(cron.split()[2:3] and cron.split()[2] in _ALWAYS_THERE for cron in schedule.crons)
    if schedule.kind not in ("cron", "delta") or schedule.assets or (is_plain and not schedule.end_date):
        return
    if not next(replace(schedule, start_date=None, end_date=None).runs(SAMPLE_DATE), None):
        message = f"the schedule of `{dag.dag_id}`, `{schedule}`, names a day that never comes"
        yield Finding(message, dag.location, "for a Dag that only triggers start, write `schedule=None`")
    elif schedule.start_date and not next(schedule.runs(schedule.start_date), None):
        yield Finding(f"the `end_date` of `{dag.dag_id}` comes before its first run", dag.location)
