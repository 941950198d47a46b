"""A task's function uses an attribute that a module or a class does not have.

It often happens when a method is renamed, or a library is upgraded. The task fails with an `AttributeError` when it
reaches that line.

```diff
@@ dags/sales.py @@
 class Ledger:
     def add_rows(self, rows): ...

 @task
 def load():
     ledger = Ledger()
-    ledger.add_row([])
+    ledger.add_rows([])

 with DAG("sales"):
     load()
```

Correct the name. If it is a library's, see that the same release is installed here as where the Dag runs.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.wording import did_you_mean


def check(view: DagView) -> Iterator[Finding]:
    for task, function in view.functions:
        for missing in function.uses.missing_attributes:
            name, place = missing.written.name, missing.written.location
            yield Finding(f"{missing.owner} has no `{name}`", place, did_you_mean(name, missing.similar), task.task_id)
