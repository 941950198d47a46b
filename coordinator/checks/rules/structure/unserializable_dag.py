"""Airflow can import the Dag, but cannot store it.

The Dag passes a test that only imports it, and then shows as an import error once it is deployed.

```diff
@@ dags/sales.py @@
-from airflow.timetables.simple import NullTimetable
-
-class Workdays(NullTimetable): ...
-
-with DAG("sales", schedule=Workdays()):
+with DAG("sales", schedule="0 0 * * 1-5"):
     EmptyOperator(task_id="start")
```

Do what Airflow's message says. A timetable or a weight rule of your own must be registered by a plug-in.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    if error := view.dag.facts.serialization_error:
        message = f"Airflow cannot store the Dag `{view.dag.dag_id}`, and will show an import error: {error.name}"
        yield Finding(message, error.location)
