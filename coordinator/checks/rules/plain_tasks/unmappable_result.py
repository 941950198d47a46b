"""A task or a group is mapped over a result that is not a list or a dict.

Airflow fails the producer when it returns such a value.

```diff
@@ dags/sales.py @@
 @task
 def shops():
-    return "north,south"
+    return ["north", "south"]

 @task
 def load(shop): ...

 with DAG("sales"):
     load.expand(shop=shops())
```

Return a list, or pass the value through `.partial()`.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView
from coordinator.model.dag import RETURN_VALUE, Dag, Output, Task
from coordinator.model.schema import ANY

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


def check(view: DagView) -> Iterator[Finding]:
    for task, producer in _mapped_over(view.dag):
        types = _result_types(view, producer)
        if types and types <= _SCALARS.keys():
            kind = " | ".join(sorted(_SCALARS[name] for name in types))
            message = f"`{producer.task_id}` returns {kind}, and only a list or a dict can be mapped over"
            hint = "return a list, or pass the result through `.partial()`"
            yield Finding(message, task.location, hint, task.task_id, declared_at("producer", producer))


def _mapped_over(dag: Dag) -> Iterator[tuple[Task, Task]]:
    """Each task with a task whose whole result it is mapped over. Its first tasks stand for a mapped group."""
    for task in dag.tasks.values():
        if task.axes or (task.mapped_group and task.task_id in dag.facts.group_roots.get(task.mapped_group, ())):
            for source in (axis.source for axis in dag.axes_of(task)):
                is_whole = isinstance(source, Output) and source.key == RETURN_VALUE
                producer = dag.tasks.get(source.task_id) if isinstance(source, Output) and is_whole else None
                if producer and not producer.is_mapped:
                    yield task, producer


def _result_types(view: DagView, producer: Task) -> set[str]:
    function = view.dag.facts.of(producer.task_id).function
    if function and not function.gives_the_result:
        return set()
    types = {branch.type for branch in view.flow.result_of(producer.task_id).branches()}
    if not function:
        return types
    returned = {returned.type for returned in function.body.returns}
    # Nothing holds a plain task to its annotation, and a wrong `-> None` is common.
    if types in ({ANY}, {"null"}):
        return returned or {"null"}
    return types | (returned - {ANY})
