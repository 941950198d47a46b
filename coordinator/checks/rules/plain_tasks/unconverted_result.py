"""A plain task expects a date, a record or another class from a handler.

A handler's result is stored as plain JSON. Only another handler turns it back into the type that it declares.

```diff
@@ dags/sales.py @@
 from datetime import date

 @task.stub
 def last_day() -> date: ...

 @task
-def report(day: date):
-    return day.year
+def report(day: str):
+    return date.fromisoformat(day).year

 with DAG("sales"):
     report(last_day())
@@ dags/handlers.py @@
 from datetime import date

 @task_handler(dag_id="sales")
 def last_day() -> date: ...
```

Convert the value in the task, or make the task a stub.
"""

from collections.abc import Iterator

from coordinator.checks.dataflow import Produced
from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView
from coordinator.model.dag import Kind
from coordinator.model.facts import Function

_AS_JSON: dict[str, type] = {"string": str, "object": dict}
_HINT = "convert it in the task, or make the task a stub, whose handler gets the type that it declares"


def check(view: DagView) -> Iterator[Finding]:
    for task, name, value, _ in view.annotated_arguments:
        function = view.dag.facts.of(task.task_id).function
        if not function or not isinstance(value, Produced):
            continue
        producer = view.dag.tasks[value.task_id]
        if producer.kind is Kind.STUB and (problem := _problem(function, name, value)):
            message = f"{value.origin} reaches `{task.task_id}` as plain JSON, so {problem}"
            yield Finding(message, task.location, _HINT, task.task_id, declared_at("producer", producer))


def _problem(function: Function, name: str, produced: Produced) -> str | None:
    if needed := function.classes.get(name):
        return f"`{name}` will hold no `{needed}`"
    types = {branch.type for branch in produced.shape.branches()} - {"null"}
    plain = _AS_JSON.get(types.pop()) if len(types) == 1 else None
    lacking = [used for used in function.body.attributes.get(name, ()) if not hasattr(plain, used)]
    return f"`{name}` is a {plain.__name__} and has no `.{lacking[0]}`" if plain and lacking else None
