"""A task needs all of its upstream tasks to succeed, and a branch always skips one of them.

The task is skipped in every run, with all that follows it, and the run still succeeds.

```diff
@@ dags/sales.py @@
 @task.branch
 def choose(is_monday=False):
     return "full_load" if is_monday else "quick_load"

 with DAG("sales"):
     loads = [EmptyOperator(task_id="full_load"), EmptyOperator(task_id="quick_load")]
-    publish = EmptyOperator(task_id="publish")
+    publish = EmptyOperator(task_id="publish", trigger_rule="none_failed_min_one_success")
     choose() >> loads >> publish
```

Give the join a trigger rule that allows for skips.
"""

from collections.abc import Iterator

from coordinator.checks.branches import SKIPPED_BY_ANY, Branch
from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView
from coordinator.model.dag import Dag
from coordinator.model.wording import listed


def check(view: DagView) -> Iterator[Finding]:
    for branch in view.branches:
        # Within a mapped group, what a branch skips differs between releases of Airflow.
        if not branch.invalid_choices and not branch.task.is_mapped:
            yield from _check_branch(view.dag, branch)


def _check_branch(dag: Dag, branch: Branch) -> Iterator[Finding]:
    outcomes = [branch.skipped_by(ids) for ids in branch.alternatives]
    always = set.intersection(*outcomes) if outcomes else set()
    for task in (task for task_id, task in dag.tasks.items() if task_id in always):
        sides = [task_id for task_id in task.upstream if any(task_id in skipped for skipped in outcomes)]
        if len(sides) > 1 and always.isdisjoint(sides) and task.trigger_rule in SKIPPED_BY_ANY:
            message = f"`{task.task_id}` never runs: `{branch.task.task_id}` always skips one of {listed(sides)}"
            hint = "set its `trigger_rule` to `none_failed_min_one_success`"
            yield Finding(message, task.location, hint, task.task_id, declared_at("branch", branch.task))
