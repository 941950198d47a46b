"""A literal or a result can never fit the annotation of a plain task, or of a stub that has no handler.

Airflow passes the value on regardless, so the task fails somewhere in its body, or computes something else.

```diff
@@ dags/sales.py @@
 @task
 def page(size: int):
     return list(range(size))

 with DAG("sales"):
-    page(size="10")
+    page(size=10)
```

Correct the value, or the annotation if that is what is wrong.
"""

from collections.abc import Iterator
from typing import Any

from coordinator.checks.assignability import Level
from coordinator.checks.dataflow import Produced
from coordinator.checks.literals import Violation, violations
from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView
from coordinator.model.contract import Schema
from coordinator.model.dag import Constant, Task
from coordinator.model.schema import SchemaView


def check(view: DagView) -> Iterator[Finding]:
    """Airflow holds nobody to an annotation, so only what can never fit is reported, and as Python would see it."""
    for task, name, value, schema in view.annotated_arguments:
        if isinstance(value, Constant):
            yield from _literal(view, task, name, value.value, schema)
        elif isinstance(value, Produced):
            yield from _edge(view, task, name, value, SchemaView.of(schema))


def _literal(view: DagView, task: Task, name: str, value: Any, schema: Schema) -> Iterator[Finding]:
    renders_objects = view.dag.facts.of(task.task_id).renders_objects
    for violation in violations(name, value, schema, view.sensitive_names):
        if violation.is_certain and _holds_in_python(violation, value, SchemaView.of(schema), renders_objects):
            message = f"the argument `{name}{violation.steps}` of `{task.task_id}` {violation.problem}"
            hint = violation.hint
            if _is_template(value):
                hint = "a template gives text, unless the Dag sets `render_template_as_native_obj`"
            yield Finding(message, task.location, hint, task.task_id)


def _holds_in_python(violation: Violation, value: Any, wanted: SchemaView, renders_objects: bool) -> bool:
    """A schema says more than its annotation does of None, of a bool, and of text that will be rendered."""
    for step in violation.path:
        value = value[step]
    if value is None or isinstance(value, bool):
        return False
    if not isinstance(value, str):
        return True
    if renders_objects:
        return False
    takes_text = any(branch.type == "string" for branch in wanted.branches())
    return not _is_template(value) or not (violation.path or takes_text)


def _edge(view: DagView, task: Task, name: str, produced: Produced, wanted: SchemaView) -> Iterator[Finding]:
    producer = view.dag.tasks[produced.task_id]
    function = view.dag.facts.of(producer.task_id).function
    types = {branch.type for branch in produced.shape.branches()}
    is_a_number = "boolean" in types and any(b.type in ("integer", "number") for b in wanted.branches())
    # A result of None is often passed only to order the two tasks.
    if not function or not function.gives_the_result or types == {"null"} or is_a_number:
        return
    fit = view.comparer.fit(produced.shape, wanted)
    if fit.level is Level.NEVER:
        where = f"at `{name}{fit.path}`, " if fit.path else ""
        message = f"{produced.origin} can never fit the parameter `{name}` of `{task.task_id}`: {where}{fit.problem}"
        yield Finding(message, task.location, fit.hint, task.task_id, declared_at("producer", producer))


def _is_template(value: Any) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)
