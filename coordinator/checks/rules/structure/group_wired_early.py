"""A task group is wired to other tasks before all of its own have been added.

`>>` joins only the tasks that the group has at that moment. The graph shows the group's edge, and the later tasks
neither wait nor are waited for.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
     publish = EmptyOperator(task_id="publish")
     with TaskGroup("checks") as checks:
         EmptyOperator(task_id="schema")
-        checks >> publish
         EmptyOperator(task_id="row_count")
+    checks >> publish
```

Wire the group after its `with` block.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    reported = set()
    for edge in view.dag.facts.undrawn_group_edges:
        first, second = view.dag.tasks[edge.upstream], view.dag.tasks[edge.downstream]
        if edge.group_id in reported or first is second or first.is_teardown or second.is_teardown:
            continue
        # Two tasks that are in an order either way have been thought about.
        if view.graph.is_upstream(edge.upstream, of=edge.downstream):
            continue
        if not view.graph.is_upstream(edge.downstream, of=edge.upstream):
            reported.add(edge.group_id)
            message = (
                f"`{edge.downstream}` does not wait for `{edge.upstream}`, since the group `{edge.group_id}` was wired "
                "before both were in place"
            )
            later = max(first, second, key=lambda task: task.location.line or 0)
            yield Finding(message, later.location, "wire a group after all of its tasks are added", later.task_id)
