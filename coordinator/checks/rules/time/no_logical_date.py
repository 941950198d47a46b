"""A task uses the logical date or the data interval, in a Dag that only assets start.

Such a run has neither, so the task fails. A manual run has them, which hides the mistake.

```diff
@@ dags/sales.py @@
 with DAG("sales", schedule=[Asset("sales.orders")]):
-    BashOperator(task_id="say", bash_command="echo {{ ds }}")
+    BashOperator(task_id="say", bash_command="echo {{ dag_run.run_after | ds }}")
```

Use `dag_run.run_after`, or pass the date in the extra of the asset's event.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.facts import DATE_KEYS, Mention


def check(view: DagView) -> Iterator[Finding]:
    if not view.schedule.is_only_by_assets:
        return
    found = [(task, failure) for task, rendered in view.rendered for failure in rendered.undated_failures]
    for task, function in view.functions:
        if not function.is_wrapped and not function.may_be_given_more:
            keys = (key for key in function.body.reads.names if key.name in DATE_KEYS and not key.is_conditional)
            lacking = (key for key in keys if key.name not in function.given)
            found += ((task, Mention(f"'{key.name}' is not in its context", key.location)) for key in lacking)
    for task, failure in found:
        message = f"a run that an asset starts has no dates, so `{task.task_id}` fails: {failure.name}"
        yield Finding(message, failure.location, "every run has `dag_run.run_after`", task.task_id)
