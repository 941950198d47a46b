"""An operator has an `execute` of its own, and inherits from `EmptyOperator`.

The scheduler marks such a task a success without running it, so the code is never called.

```diff
@@ dags/sales.py @@
-class StampOperator(EmptyOperator):
+from airflow.sdk import BaseOperator
+
+class StampOperator(BaseOperator):
     def execute(self, context):
         return "stamped"

 with DAG("sales"):
     StampOperator(task_id="stamp")
```

Inherit from `BaseOperator`.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.dag import Kind


def check(view: DagView) -> Iterator[Finding]:
    for task, facts in view.facts:
        if task.kind is Kind.EMPTY and (execute := facts.own_execute):
            message = f"`{execute.name}` inherits from `EmptyOperator`, so Airflow never calls its `execute`"
            yield Finding(message, execute.location, "inherit from `BaseOperator`", task.task_id)
