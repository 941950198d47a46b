"""A key is read that the producer neither returns nor is seen to push.

The consumer gets None, or fails, unless other code pushes that key.

```diff
@@ dags/sales.py @@
 @task(multiple_outputs=True)
 def split():
     return {"train": "a.csv", "test": "b.csv"}

 @task
 def fit(path): ...

 with DAG("sales"):
-    fit(split()["training"])
+    fit(split()["train"])
```

Read a key that the producer has, or add it to what the producer returns.
"""

from collections.abc import Iterator

from coordinator.checks.keys import Absence
from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.wording import did_you_mean, listed


def check(view: DagView) -> Iterator[Finding]:
    for key in view.absent_keys:
        producer, hint = key.producer.task_id, did_you_mean(key.name, key.known)
        if key.absence is Absence.NEVER_PUSHED:
            hint = hint or (f"it pushes {listed(key.known)}" if key.known else "it pushes no key of its own")
            yield Finding(f"`{producer}` never pushes the key `{key.name}`", key.location, hint, key.reader)
        elif key.absence is Absence.NOT_A_FIELD and not hint:
            hint = f"it has {listed(key.known)}; any other key must be pushed by hand"
            yield Finding(f"the result of `{producer}` has no key `{key.name}`", key.location, hint, key.reader)
