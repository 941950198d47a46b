"""A task's function builds an operator, or calls a `@task`.

Tasks are scheduled only if they are declared while the file is imported. One that is made later never runs. If it is
run by hand with `execute`, its templates are not rendered and its template files are not read.

```diff
@@ dags/sales.py @@
-@task
 def copy(region):
     return BashOperator(task_id=f"copy_{region}", bash_command=f"echo {region}")

 with DAG("sales"):
     copy("eu")
```

Declare it in the Dag. Inside a task, use the operator's hook, or the `.function` of a `@task`.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for task, function in view.functions:
        for inner in function.uses.inner_tasks:
            name, hint = inner.written.name, "declare it in the Dag, or use its hook here"
            if inner.is_decorated:
                message = f"`{task.task_id}` calls the task `{name}`, which only declares it, so its body never runs"
                hint = f"call `{name}.function(...)`, or declare it in the Dag"
            elif not inner.is_executed:
                message = f"`{task.task_id}` builds the operator `{name}` while it runs, and that operator never runs"
            elif inner.templated:
                message = (
                    f"`{task.task_id}` executes `{name}` by hand, so `{inner.templated[0]}` is used as it is written"
                )
            else:
                continue
            yield Finding(message, inner.written.location, hint, task.task_id)
