"""A trigger's `conf` misspells a param of the other Dag, lacks one that has no default, or gives one a value that it
refuses.

With a misspelt key, the other Dag silently runs with its default. In the other cases the trigger fails.

```diff
@@ dags/sales.py @@
 with DAG("sales_report", params={"region": "eu"}):
     EmptyOperator(task_id="start")

 with DAG("sales"):
-    TriggerDagRunOperator(task_id="go", trigger_dag_id="sales_report", conf={"regoin": "us"})
+    TriggerDagRunOperator(task_id="go", trigger_dag_id="sales_report", conf={"region": "us"})
```

Make `conf` agree with the other Dag's `params`.
"""

from collections.abc import Iterator
from typing import Any

from coordinator.checks.literals import violations
from coordinator.checks.names import is_typo_hint
from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView
from coordinator.model.dag import Dag
from coordinator.model.facts import Mention
from coordinator.model.masking import SensitiveNames
from coordinator.model.wording import Suggestion, did_you_mean


def check(view: DagView) -> Iterator[Finding]:
    for task, link, other in view.links:
        if other and link.conf is not None:
            for message, written, hint in _mismatches(link.dag_id, link.conf, other, view.sensitive_names):
                yield Finding(message, written.location, hint, task.task_id, declared_at("dag", other))


def _mismatches(
    dag_id: Mention, conf: tuple[tuple[Mention, Any], ...], other: Dag, names: SensitiveNames
) -> Iterator[tuple[str, Mention, str | None]]:
    """A key that is no param is not wrong in itself, since the other Dag can read `dag_run.conf`."""
    given = {key.name for key, _ in conf}
    declared = dict.fromkeys([*other.params, *other.param_schemas])
    absent = [name for name in declared if name not in given]
    for key, value in conf:
        if key.name not in declared and is_typo_hint(hint := did_you_mean(key.name, absent)):
            assert isinstance(hint, Suggestion)
            absent.remove(hint.new)
            yield f"the Dag `{other.dag_id}` has no param `{key.name}`", key, hint
        schema = True if value is None else other.param_schemas.get(key.name, True)
        for wrong in violations(key.name, value, schema, names, is_param=True):
            yield f"the param `{key.name}{wrong.steps}` of the Dag `{other.dag_id}` {wrong.problem}", key, wrong.hint
    for name in (name for name in absent if name not in other.params):
        yield f"`conf` lacks the param `{name}`, for which the Dag `{other.dag_id}` has no default", dag_id, None
