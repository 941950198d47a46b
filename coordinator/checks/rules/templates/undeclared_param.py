"""A template, a function or a Python handler reads a param that neither the Dag nor the task declares.

The task fails in every run whose `conf` does not give that key, and so in every scheduled run.

```diff
@@ dags/sales.py @@
 with DAG("sales", params={"region": "eu"}):
-    BashOperator(task_id="say", bash_command="echo {{ params.regoin }}")
+    BashOperator(task_id="say", bash_command="echo {{ params.region }}")
```

Correct the name, declare the param, or allow for its absence with `params.get()`.
"""

from collections.abc import Iterator

from coordinator.checks.names import is_typo_hint
from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.dag import Task
from coordinator.model.facts import Mention
from coordinator.model.wording import did_you_mean, listed, near_miss


def check(view: DagView) -> Iterator[Finding]:
    dag = view.dag
    is_scheduled = dag.facts.is_scheduled or dag.timetable or dag.options.get("schedule")
    for task, param, is_in_code in _params_read(view):
        declared = dict.fromkeys([*dag.params, *dag.param_schemas, *task.params])
        if param.name in declared or dag.facts.of(task.task_id).may_have_more_params:
            continue
        # Where only triggers start a Dag, its code often takes from `params` what their `conf` gives.
        if is_in_code and not is_scheduled and not near_miss(param.name, declared):
            continue
        hint = did_you_mean(param.name, declared)
        if is_typo_hint(hint) or not param.is_conditional:
            message = f"the param `{param.name}` is not declared, so reading it fails unless the run's `conf` has it"
            hint = hint or (f"the params are {listed(declared)}" if declared else "declare it in the Dag's `params`")
            yield Finding(message, param.location, hint, task.task_id)


def _params_read(view: DagView) -> Iterator[tuple[Task, Mention, bool]]:
    """Each with whether it is read in code, and not in a template."""
    for task, templates in view.templates:
        yield from ((task, param, False) for param in templates.reads.params)
    for task, function in view.functions:
        if "params" not in function.given:
            yield from ((task, param, True) for param in function.body.reads.params)
    for task, body in view.handler_bodies:
        yield from ((task, param, True) for param in body.reads.params)
