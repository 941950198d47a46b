"""A key is read from a task that pushes only its whole result.

`output["key"]` does not index the result. It reads another XCom, which exists only with `multiple_outputs`.

```diff
@@ dags/sales.py @@
-@task
+@task(multiple_outputs=True)
 def settings():
     return {"limit": 5}

 @task
 def load(limit): ...

 with DAG("sales"):
     load(settings()["limit"])
```

Set `multiple_outputs` on the producer, or pass the whole result and take the key from it.
"""

from collections.abc import Iterator

from coordinator.checks.keys import Absence
from coordinator.checks.rule import Finding, declared_at
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for key in view.absent_keys:
        if key.absence is Absence.NOT_SPLIT:
            producer = key.producer
            message = f"`{producer.task_id}` pushes only its whole result, so it has no XCom `{key.name}`"
            hint = f"set `multiple_outputs` on `{producer.task_id}`, or take the key from the whole result"
            yield Finding(message, key.location, hint, key.reader, declared_at("producer", producer))
