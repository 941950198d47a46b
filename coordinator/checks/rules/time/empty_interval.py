"""A task uses both ends of its data interval, and the Dag's timetable makes them the same instant.

In Airflow 3, a cron expression or a `timedelta` as the `schedule` gives runs with no length. A query between the two
ends selects nothing, and succeeds.

```diff
@@ dags/sales.py @@
-with DAG("sales", schedule="@daily"):
+from airflow.timetables.interval import CronDataIntervalTimetable
+
+with DAG("sales", schedule=CronDataIntervalTimetable("@daily", "UTC")):
     BashOperator(task_id="load", bash_command="load {{ data_interval_start }} {{ data_interval_end }}")
```

Use a timetable with intervals, or set `[scheduler] create_cron_data_intervals`, which gives them to every Dag.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for task, rendered in view.rendered:
        if rendered.interval_window:
            message = f"the data interval of `{task.task_id}` is empty: its start and its end are the same instant"
            timetable = "CronDataIntervalTimetable" if view.schedule.kind == "cron" else "DeltaDataIntervalTimetable"
            hint = f"for the time since the last run, give the Dag a `{timetable}` as its `schedule`"
            yield Finding(message, rendered.interval_window, hint, task.task_id)
