"""A task joins paths that each have a short circuit, and has a trigger rule that allows for skips.

A short circuit skips all that follows it, whatever the trigger rules. So one path that stops takes the join with it.

```diff
@@ dags/sales.py @@
-@task.short_circuit
+@task.short_circuit(ignore_downstream_trigger_rules=False)
 def has_rows(table): ...

 with DAG("sales"):
     finish = EmptyOperator(task_id="finish", trigger_rule="none_failed")
     for table in ("orders", "refunds"):
         has_rows(table) >> EmptyOperator(task_id=f"load_{table}") >> finish
```

Set `ignore_downstream_trigger_rules=False` on the short circuits.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView

_ALLOW_FOR_SKIPS = ("none_failed", "none_failed_min_one_success", "one_success")


def check(view: DagView) -> Iterator[Finding]:
    gates = {task.task_id for task, facts in view.facts if facts.skips_all_after}
    if len(gates) < 2:
        return
    # After a branch, the trigger rule may be there for the branch's sake.
    branches = (task.task_id for task in view.dag.tasks.values() if "branch" in (task.operator or "").lower())
    excused = view.graph.at_or_after(branches)
    for task in view.dag.tasks.values():
        if len(task.upstream) < 2 or task.trigger_rule not in _ALLOW_FOR_SKIPS or task.task_id in excused:
            continue
        gated_by = [view.graph.at_or_before([parent]) & gates for parent in task.upstream]
        shared = set.intersection(*gated_by)
        own = {min(found - shared) for found in gated_by if found - shared}
        if len(own) > 1:
            gate = view.dag.tasks[min(own)]
            message = f"`{gate.task_id}` skips `{task.task_id}` when it stops, despite `{task.trigger_rule}`"
            hint = "set `ignore_downstream_trigger_rules=False` on the short circuits"
            yield Finding(message, task.location, hint, task.task_id, declared_at("short circuit", gate))
            excused |= view.graph.at_or_after([task.task_id])
