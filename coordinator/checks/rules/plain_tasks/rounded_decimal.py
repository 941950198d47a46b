"""A plain task's `Decimal` goes into a `Decimal`, on a release of Airflow that stores it as a float.

Before 3.4, Airflow keeps about 16 digits of a `Decimal` in an XCom, and no trailing zeros. The consumer gets a
`Decimal` again, so nothing shows that digits were lost.

```diff
@@ dags/sales.py @@
 from decimal import Decimal

 @task
-def total() -> Decimal:
-    return Decimal("12345678901234567.89")
+def total() -> str:
+    return str(Decimal("12345678901234567.89"))

 @task.stub
 def book(amount): ...

 with DAG("sales"):
     book(total())
@@ dags/handlers.py @@
 from decimal import Decimal

 @task_handler(dag_id="sales")
 def book(amount: Decimal): ...
```

Return it as text, which a handler's `Decimal` reads, or in a pydantic model. A handler's own result keeps every digit.
"""

from collections.abc import Iterator

from coordinator.checks.dataflow import Produced
from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.sendability import marked_parts
from coordinator.checks.view import DagView
from coordinator.model.schema import SchemaView

_HINT = "return it as text or in a pydantic model, or upgrade to Airflow 3.4"


def check(view: DagView) -> Iterator[Finding]:
    for task in view.dag.tasks.values():
        handler = view.handlers.get(task.task_id)
        signature = handler.signature if handler else task.declared
        for name, value in view.flow.argument_values(task) if signature else ():
            if not signature or name not in signature.parameters or not isinstance(value, Produced):
                continue
            wanted = SchemaView.of(signature.parameters[name].schema)
            for path, readers in marked_parts(value.shape, wanted, "x-rounded"):
                if any(reader.schema.get("x-decimal") for reader in readers):
                    message = (
                        f"{value.origin} has a `Decimal` that this Airflow stores as a float, "
                        f"so `{name}{path}` of `{task.task_id}` may lose digits"
                    )
                    producer = declared_at("producer", view.dag.tasks[value.task_id])
                    yield Finding(message, task.location, _HINT, task.task_id, producer)
                    break
