"""`xcom_pull` names a task that the Dag does not have.

Airflow gives None for it, and the task goes on with that.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
     with TaskGroup("orders"):
         count = BashOperator(task_id="count", bash_command="echo 3")
-    count >> BashOperator(task_id="say", bash_command="echo {{ ti.xcom_pull('count') }}")
+    count >> BashOperator(task_id="say", bash_command="echo {{ ti.xcom_pull('orders.count') }}")
```

Give the task's whole id, which starts with its group's.
"""

from collections.abc import Iterator

from coordinator.checks.names import is_typo_hint, task_meant
from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    hints: dict[str, str | None] = {}  # One function may serve thousands of tasks.
    for task, pull in view.pulls:
        source = pull.task_id
        if source.name in view.dag.tasks:
            continue
        if source.name not in hints:
            hints[source.name] = task_meant(source.name, view.dag.tasks)
        if is_typo_hint(hints[source.name]) or not source.is_conditional:
            message = f"there is no task `{source.name}` to pull from, so the value is None"
            yield Finding(message, source.location, hints[source.name], task.task_id)
