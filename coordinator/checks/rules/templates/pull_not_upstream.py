"""`xcom_pull` names a task that is not upstream.

A pull makes no dependency, so the value is None whenever that task has not finished yet.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
     count = BashOperator(task_id="count", bash_command="echo 3")
     say = BashOperator(task_id="say", bash_command="echo {{ ti.xcom_pull('count') }}")
+    count >> say
```

Make the producer upstream, directly or not.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for task, pull in view.pulls:
        source = view.dag.tasks.get(pull.task_id.name)
        if not source or source is task or pull.task_id.is_conditional or view.dag.facts.of(task.task_id).is_sensor:
            continue
        if view.graph.is_upstream(source.task_id, of=task.task_id):
            continue
        if view.graph.is_upstream(task.task_id, of=source.task_id):
            problem, hint = "runs after it", "the value will be None"
        else:
            problem, hint = "may not have run yet", f"make `{source.task_id}` upstream of `{task.task_id}`"
        message = f"`{task.task_id}` pulls from `{source.task_id}`, which {problem}"
        yield Finding(message, pull.task_id.location, hint, task.task_id, declared_at("producer", source))
