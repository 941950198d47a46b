"""`xcom_pull` has no `task_ids`, or has `key=None`, as it could in Airflow 2.

With no task, Airflow 3 reads only the puller's own XComs, so the value is None. With no key, the task fails.

```diff
@@ dags/sales.py @@
 @task
 def export(ti=None):
     ti.xcom_push(key="path", value="orders.csv")

 @task
 def upload(ti=None):
-    return ti.xcom_pull(key="path")
+    return ti.xcom_pull(task_ids="export", key="path")

 with DAG("sales"):
     export() >> upload()
```

Name the task and the key. The key of a task's result is `return_value`, which is the default.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.dag import Task
from coordinator.model.facts import Body, LoosePull
from coordinator.model.wording import listed


def check(view: DagView) -> Iterator[Finding]:
    for task, templates in view.templates:
        # A template is rendered before its task can push anything.
        for pull in templates.reads.loose_pulls:
            yield from _check_pull(view, task, pull, Body())
    for task, body in view.bodies:
        for pull in body.reads.loose_pulls:
            yield from _check_pull(view, task, pull, body)


def _check_pull(view: DagView, task: Task, pull: LoosePull, own: Body) -> Iterator[Finding]:
    if pull.key is None:
        message = "Airflow 3 refuses `key=None` in `xcom_pull`"
        yield Finding(message, pull.location, "name the key, or leave it out for the task's result", task.task_id)
    elif pull.key not in own.pushes and (pull.key or not own.pushes):
        pushers = [other.task_id for other, body in view.bodies if pull.key in body.pushes]
        if pushers or not own.may_push_more:
            message = "with no `task_ids`, Airflow 3 pulls only from the task itself, so the value is None"
            hint = f"pull from {listed(pushers)}" if pushers else "name the task that pushes it"
            yield Finding(message, pull.location, hint, task.task_id)
