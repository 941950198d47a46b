"""A Dag waits for an asset that no loaded task updates, and that is a typo away from one that a task does.

Airflow makes a new asset of any name, so the Dag is never scheduled, and nothing fails.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
     EmptyOperator(task_id="load", outlets=[Asset("orders")])

-with DAG("sales_report", schedule=[Asset("ordres")]):
+with DAG("sales_report", schedule=[Asset("orders")]):
     EmptyOperator(task_id="start")
```

Spell it the same on both sides. Best of all, define the asset once and import it.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.diagnostics import Related
from coordinator.model.wording import Suggestion, is_typo


def check(view: DagView) -> Iterator[Finding]:
    dag = view.dag
    for asset in dag.facts.awaited_assets:
        updated = view.loaded.updated_assets
        if not updated.keys().isdisjoint(asset.identifiers):
            continue
        # A Dag does not mean to wait for what it updates itself, or to wait for one asset twice.
        own = [*dag.facts.awaited_assets, *(outlet for _, facts in view.facts for outlet in facts.outlets)]
        alike = {name for name, outlet in updated.items() if outlet.is_alias == asset.is_alias}
        candidates = alike - {identifier for other in own for identifier in other.identifiers}
        for name in asset.identifiers:
            if meant := min((candidate for candidate in candidates if is_typo(name, candidate)), default=None):
                message = f"the Dag `{dag.dag_id}` waits for the asset `{name}`, which no loaded task updates"
                hint = Suggestion.of(f"did you mean `{meant}`?", name, meant)
                related = (Related("producer", updated[meant].written.location),)
                yield Finding(message, asset.written.location, hint, related=related)
                break
