"""A task calls a function, a method or a class with arguments that it does not take.

It often happens when a function gains a parameter, or a library is upgraded. The task fails when it reaches that line.

```diff
@@ dags/sales.py @@
 def figures(day, shop): ...

 @task
 def report(ds=None):
-    return figures(ds)
+    return figures(ds, "north")

 with DAG("sales"):
     report()
```

Make the call agree with the function. If that is a library's, see that the same release is installed here as where
the Dag runs.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for task, function in view.functions:
        for callee, problem in function.uses.refused_calls:
            yield Finding(f"this call of `{callee.name}` fails: {problem}", callee.location, None, task.task_id)
