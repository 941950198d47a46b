"""A sensor waits for a task or a group that the other Dag does not have, and that nearly matches one that it has. Or it
takes a group for a task.

The sensor waits until it times out, which by default takes a week.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
     EmptyOperator(task_id="load_orders")

 with DAG("sales_report"):
-    ExternalTaskSensor(task_id="wait", external_dag_id="sales", external_task_id="load_order")
+    ExternalTaskSensor(task_id="wait", external_dag_id="sales", external_task_id="load_orders")
```

Give the task's whole id.
"""

from collections.abc import Collection, Iterable, Iterator

from coordinator.checks.names import task_meant
from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView
from coordinator.model.dag import Dag, Task
from coordinator.model.facts import Mention
from coordinator.model.wording import listed


def check(view: DagView) -> Iterator[Finding]:
    for task, link, other in view.links:
        if other:
            is_own = other is view.dag
            yield from _unknown(task, link.task_ids, other.tasks, "task", other, is_own)
            yield from _unknown(task, link.group_ids, other.facts.group_roots, "task group", other, is_own)


def _unknown(
    task: Task, ids: Iterable[Mention], known: Collection[str], what: str, other: Dag, is_own: bool
) -> Iterator[Finding]:
    """Another Dag, as it is deployed, may have more tasks than it has here."""
    for id_ in ids:
        if id_.name in known:
            continue
        if id_.name in other.facts.group_roots:
            hint: str | None = "that is a group: give it as `external_task_group_id`"
        elif id_.name in other.tasks:
            hint = "that is a task: give it as `external_task_id`"
        else:
            hint = task_meant(id_.name, known) or (f"it has {listed(known)}" if is_own and known else None)
        if hint:
            message = f"the Dag `{other.dag_id}` has no {what} `{id_.name}`"
            yield Finding(message, id_.location, hint, task.task_id, declared_at("dag", other))
