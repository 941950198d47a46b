"""A task's function is defined in a loop, and reads the loop's variable.

The function runs long after the loop has ended, so every one of these tasks works on the last item, and all succeed.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
     for shop in ("north", "south"):
         @task(task_id=f"load_{shop}")
-        def load():
+        def load(shop):
             return f"{shop}.csv"

-        load()
+        load(shop)
```

Pass the value as an argument.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    reported = set()
    for task, function in view.functions:
        for variable in (variable for variable in function.body.loop_variables if variable not in reported):
            reported.add(variable)
            message = f"`{variable.name}` is read after its loop has ended, so every task gets its last value"
            yield Finding(message, variable.location, "pass it as an argument", task.task_id)
