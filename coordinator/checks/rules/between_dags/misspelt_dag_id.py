"""A task triggers or waits for a Dag that is not loaded, and whose id is a typo away from one that is.

A trigger fails, and a sensor waits until it times out. An id that is like no other may live elsewhere, and is not
reported.

```diff
@@ dags/sales.py @@
 with DAG("sales_report"):
     EmptyOperator(task_id="start")

 with DAG("sales"):
-    TriggerDagRunOperator(task_id="report", trigger_dag_id="sales_reports")
+    TriggerDagRunOperator(task_id="report", trigger_dag_id="sales_report")
```

Correct the id, or excuse the line if that Dag does exist elsewhere.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView
from coordinator.model.wording import Suggestion, is_typo


def check(view: DagView) -> Iterator[Finding]:
    dags = view.loaded.dags
    for task, link, other in view.links:
        name = link.dag_id.name
        typos = (dag_id for dag_id in dags if dag_id != view.dag.dag_id and is_typo(name, dag_id))
        if not other and (meant := next(typos, None)):
            hint = Suggestion.of(f"did you mean `{meant}`?", name, meant)
            related = declared_at("dag", dags[meant])
            yield Finding(f"no Dag `{name}` was loaded", link.dag_id.location, hint, task.task_id, related)
