"""Python code splits, slices or compares a template, which has no value yet.

A template is plain text until its task starts. The code works on the braces, so it does nothing or breaks them.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
-    BashOperator(task_id="say", bash_command="echo " + "{{ ds }}".replace("-", "/"))
+    BashOperator(task_id="say", bash_command="echo {{ ds.replace('-', '/') }}")
```

Do it between the braces, or in a task.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for use in view.dag.facts.early_uses:
        message = f"{use.name} works on the template's own text, and not on its value"
        yield Finding(message, use.location, "do it between the braces")
