"""A function under `@task` is given to an operator as its `python_callable`.

Calling such a function only declares a task. Its body never runs, and the operator gets a placeholder for a result.

```diff
@@ dags/sales.py @@
-@task
 def count():
     return 3

 with DAG("sales"):
     PythonOperator(task_id="count", python_callable=count)
```

Drop the decorator, or drop the operator and call the function in the Dag.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for task, facts in view.facts:
        if function := facts.decorated_callable:
            message = f"`{function.name}` is a `@task` already, so its body never runs in `{task.task_id}`"
            hint = f"drop its decorator, or pass `{function.name}.function`"
            yield Finding(message, function.location, hint, task.task_id)
