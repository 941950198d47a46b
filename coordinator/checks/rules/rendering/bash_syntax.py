"""Bash cannot read a task's command, once it is rendered.

The task fails, perhaps after the command's first lines have run. The command is given to `bash -n`, which runs
nothing, with a plain word for each value that only a run knows. A stray comma makes a tuple of it, which fails too.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
-    BashOperator(task_id="tidy", bash_command="if [ -e stale.lock ]; then rm stale.lock")
+    BashOperator(task_id="tidy", bash_command="if [ -e stale.lock ]; then rm stale.lock; fi")
```

Mend the command. `coordinator render` shows it as Bash gets it.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for task, rendered in view.rendered:
        for error in rendered.bash_errors:
            message = f"Bash cannot read the command of `{task.task_id}`: {error.name}"
            hint = f"`coordinator render {view.dag.dag_id} {task.task_id}` shows the command"
            yield Finding(message, error.location, hint, task.task_id)
