"""A parameter has a value of its own as its default, and the name of a key of the context.

Airflow fills such a parameter from the context, so the default is never used, and the task may well succeed.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
     for dataset in ("orders", "refunds"):
-        def mark(ds=dataset):
-            return f"{ds}.done"
+        def mark(name=dataset):
+            return f"{name}.done"

         PythonOperator(task_id=f"mark_{dataset}", python_callable=mark)
```

Rename the parameter.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for task, function in view.functions:
        for parameter in function.overwritten_defaults:
            message = f"Airflow fills `{parameter.name}` from the context, so its default is not used"
            yield Finding(message, parameter.location, "rename the parameter", task.task_id)
