"""An environment variable of a Bash command or a Kubernetes pod is given a value that is not text.

The process or the pod cannot be started. With `render_template_as_native_obj`, text that reads as a number becomes one.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
-    BashOperator(task_id="say", bash_command="echo $LIMIT", env={"LIMIT": 10})
+    BashOperator(task_id="say", bash_command="echo $LIMIT", env={"LIMIT": "10"})
```

Give it as text.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for task, rendered in view.rendered:
        for name, given in rendered.env_not_text:
            what = "None" if given == "NoneType" else f"of the type `{given}`"
            message = f"the environment variable `{name.name}` of `{task.task_id}` is {what}, and must be text"
            hint = "pass it through `str()`"
            if view.dag.facts.of(task.task_id).renders_objects:
                hint = "`render_template_as_native_obj` turns text into values; put it between quotes of its own"
            yield Finding(message, name.location, hint, task.task_id)
