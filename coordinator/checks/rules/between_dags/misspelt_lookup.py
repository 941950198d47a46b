"""A connection or a variable is not set, and is a typo away from one that is.

The task fails, or silently goes on with a default. A name that is like none here may be set elsewhere, and is not
reported.

```diff
@@ .env @@
 AIRFLOW_VAR_REGION=eu
@@ dags/sales.py @@
 with DAG("sales"):
-    BashOperator(task_id="say", bash_command="echo {{ var.value.regoin }}")
+    BashOperator(task_id="say", bash_command="echo {{ var.value.region }}")
```

Correct the name, or set that one too.
"""

from collections.abc import Iterator, Sequence

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.facts import Need
from coordinator.model.wording import Suggestion, is_typo

_PREFIXES = {"connection": "AIRFLOW_CONN_", "variable": "AIRFLOW_VAR_"}


def check(view: DagView) -> Iterator[Finding]:
    if view.loaded.lookups:
        yield from _check_needs(view, view.dag.facts.needs, None)
        for task, facts in view.facts:
            yield from _check_needs(view, facts.needs, task.task_id)


def _check_needs(view: DagView, needs: Sequence[Need], task_id: str | None) -> Iterator[Finding]:
    """Code that uses both names tells them apart on purpose. An operator's default connection is let be."""
    used = {_PREFIXES[need.kind] + need.name.name.upper() for need in needs}
    for need in (need for need in needs if need.kind == "variable" or not need.is_optional):
        name, prefix = need.name.name, _PREFIXES[need.kind]
        if prefix + name.upper() in view.loaded.lookups:
            continue
        known = (other.removeprefix(prefix) for other in view.loaded.lookups - used if other.startswith(prefix))
        if meant := min((other for other in known if is_typo(name, other)), default=None):
            meant = meant if name.isupper() else meant.lower()
            hint = Suggestion.of(f"did you mean `{meant}`?", name, meant)
            yield Finding(f"the {need.kind} `{name}` is not set", need.name.location, hint, task_id)
