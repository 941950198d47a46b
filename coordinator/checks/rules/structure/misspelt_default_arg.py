"""`default_args` has a key that no task takes, and that nearly matches one that a task does.

Airflow ignores such a key, so the tasks silently go without the setting.

```diff
@@ dags/sales.py @@
-with DAG("sales", default_args={"retires": 3}):
+with DAG("sales", default_args={"retries": 3}):
     EmptyOperator(task_id="start")
```

Correct the key.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.wording import Suggestion, did_you_mean


def check(view: DagView) -> Iterator[Finding]:
    """`default_args` is often shared by Dags with other operators, so a key that nothing takes must also be close."""
    for key in view.dag.facts.unused_default_args:
        hint = did_you_mean(key.name, view.dag.facts.usable_default_args)
        if isinstance(hint, Suggestion) and (hint.is_certain or _is_close(key.name, hint.new)):
            yield Finding(f"no task takes `{key.name}`, so it has no effect in `default_args`", key.location, hint)


def _is_close(key: str, meant: str) -> bool:
    """Providers name their connections alike, so `gcp_conn_id` is not taken for another."""
    return not key.endswith("conn_id") and SequenceMatcher(None, key, meant).ratio() >= 0.88
