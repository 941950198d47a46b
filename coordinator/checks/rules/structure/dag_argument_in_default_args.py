"""`default_args` holds an argument of the Dag itself, such as `schedule` or `max_active_runs`.

Airflow hands `default_args` only to tasks, and ignores the key. The Dag has no schedule, or its runs overlap.

```diff
@@ dags/sales.py @@
-with DAG("sales", default_args={"retries": 1, "max_active_runs": 1}):
+with DAG("sales", default_args={"retries": 1}, max_active_runs=1):
     EmptyOperator(task_id="start")
```

Pass it to `DAG` or `@dag`.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for key in view.dag.facts.unused_default_args:
        if argument := view.dag.facts.unapplied_dag_arguments.get(key.name):
            message = f"`{key.name}` is a setting of the Dag, so it has no effect in `default_args`"
            yield Finding(message, key.location, f"pass `{argument}` to the Dag itself")
