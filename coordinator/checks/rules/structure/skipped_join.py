"""A task needs all of its upstream tasks to succeed, and a branch skips one of them: always, or whenever it chooses
that very task.

The task is skipped, with all that follows it, and the run still succeeds.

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
from coordinator.model.dag import Kind, Task
from coordinator.model.wording import listed

_HINT = "set its `trigger_rule` to `none_failed_min_one_success`"


def check(view: DagView) -> Iterator[Finding]:
    for branch in view.branches:
        # Within a mapped group, what a branch skips differs between releases of Airflow.
        if not branch.invalid_choices and not branch.task.is_mapped:
            yield from _check_branch(view, branch)


def _check_branch(view: DagView, branch: Branch) -> Iterator[Finding]:
    outcomes = [branch.skipped_by(ids) for ids in branch.alternatives]
    always = set.intersection(*outcomes) if outcomes else set()
    name, related = branch.task.task_id, declared_at("branch", branch.task)
    after = view.graph.at_or_after(branch.children) if always else set()
    for task in (task for task_id, task in view.dag.tasks.items() if task_id in always):
        sides = [task_id for task_id in task.upstream if task_id in after]
        sometimes = [task_id for task_id in sides if any(task_id in skipped for skipped in outcomes)]
        never = [task_id for task_id in sides if task_id in always]
        if task.trigger_rule in SKIPPED_BY_ANY and len(sometimes) > 1 and not never:
            problem = f"always skips one of {listed(sometimes)}"
        elif task.trigger_rule in SKIPPED_BY_ANY and 0 < len(never) < len(sides) and _is_the_cause(view, never, always):
            problem = f"always skips {listed(never)}"
        else:
            continue
        yield Finding(f"`{task.task_id}` never runs: `{name}` {problem}", task.location, _HINT, task.task_id, related)
    for task, skipped in _skipped_though_chosen(view, branch):
        if task.task_id not in always:
            message = (
                f"when `{name}` chooses `{task.task_id}`, that task is skipped, since it also needs {listed(skipped)}"
            )
            yield Finding(message, task.location, _HINT, task.task_id, related)


def _is_the_cause(view: DagView, never: list[str], always: set[str]) -> bool:
    """False if those tasks follow another join that never runs, which is the one to mend."""
    tasks = view.dag.tasks
    joins = (task_id for task_id in always if len(tasks[task_id].upstream) > 1)
    return view.graph.at_or_after(joins).isdisjoint(never)


def _skipped_though_chosen(view: DagView, branch: Branch) -> Iterator[tuple[Task, list[str]]]:
    """An empty task at the end may be chosen only so that all else is skipped."""
    for ids in branch.literal_alternatives:
        skipped = branch.skipped_by(ids)
        for task in (view.dag.tasks[task_id] for task_id in ids if task_id in skipped and task_id in branch.children):
            if task.kind is not Kind.EMPTY or view.graph.children[task.task_id]:
                yield task, [task_id for task_id in task.upstream if task_id in skipped]
