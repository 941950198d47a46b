"""A template stands in a field that Airflow never renders.

The operator gets the braces as they are written. An f-string that holds a task's result is such a template too.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
     BashOperator(
         task_id="say",
-        bash_command="echo {{ params.day }}",
-        params={"day": "{{ ds }}"},
+        bash_command="echo {{ ds }}",
     )
```

Move the template into one of the operator's `template_fields`. In YAML, wrap it in `$t`.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.dag import Task


def check(view: DagView) -> Iterator[Finding]:
    for task, templates in view.templates:
        for field in templates.unrendered:
            message = f"`{field.name}` of `{task.task_id}` is never rendered, so its template stays as it is written"
            yield Finding(message, field.location, _hint(task, field.name), task.task_id)


def _hint(task: Task, field: str) -> str:
    if task.call:
        return "wrap it in `$t` to have it rendered, or in `$const` if the braces are meant"
    if field == "params":
        return "write the template where the param is used"
    return f"it is not among the `template_fields` of `{task.operator}`"
