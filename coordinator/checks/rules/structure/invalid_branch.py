"""A branch may return an id that is not a task, or a task that it cannot make run.

An unknown id fails the branch. A task that does not follow it leaves everything after the branch skipped.

```diff
@@ dags/sales.py @@
 @task.branch
 def choose():
-    return "quick_laod"
+    return "quick_load"

 with DAG("sales"):
     choose() >> [EmptyOperator(task_id="full_load"), EmptyOperator(task_id="quick_load")]
```

Return the whole id of a task or a group that directly follows the branch.
"""

from collections.abc import Iterator

from coordinator.checks.names import task_meant
from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.wording import listed


def check(view: DagView) -> Iterator[Finding]:
    for branch in view.branches:
        task_id = branch.task.task_id
        follow = f"it can choose {listed(branch.children)}" if branch.children else "no task follows it"
        for word in branch.invalid_choices:
            if word.name in branch.known_ids:
                message = f"`{task_id}` chooses `{word.name}`, but that task does not directly follow it"
                yield Finding(message, word.location, follow, task_id)
            else:
                message = f"`{task_id}` chooses `{word.name}`, which is not a task of the Dag"
                hint = task_meant(word.name, branch.children) or task_meant(word.name, branch.known_ids) or follow
                yield Finding(message, word.location, hint, task_id, always_fails=True)
