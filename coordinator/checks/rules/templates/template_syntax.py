"""A template is not valid Jinja.

Airflow first parses a template when its task starts, and the task then fails.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
-    BashOperator(task_id="say", bash_command="echo {{ ds }")
+    BashOperator(task_id="say", bash_command="echo {{ ds }}")
```

Mend it. If the braces are meant for another program, put them between `{% raw %}` and `{% endraw %}`.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for task, templates in view.templates:
        for error in templates.syntax_errors:
            message = f"a template of `{task.task_id}` is not valid Jinja: {error.name}"
            hint = "if the braces are not meant for Jinja, put them between `{% raw %}` and `{% endraw %}`"
            yield Finding(message, error.location, hint, task.task_id)
