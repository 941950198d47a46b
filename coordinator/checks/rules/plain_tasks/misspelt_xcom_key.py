"""`output["key"]` nearly matches a field of the record that the producer declares.

The consumer would get None in place of the value.

```diff
@@ dags/sales.py @@
 from typing import TypedDict

 class Figures(TypedDict):
     turnover: float

 @task
 def measure() -> Figures: ...

 @task
 def report(amount): ...

 with DAG("sales"):
-    report(measure()["turnovr"])
+    report(measure()["turnover"])
```

Use the field's name.
"""

from collections.abc import Iterator

from coordinator.checks.keys import Absence
from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.wording import Suggestion, did_you_mean


def check(view: DagView) -> Iterator[Finding]:
    for key in view.absent_keys:
        if key.absence is Absence.NOT_A_FIELD and isinstance(hint := did_you_mean(key.name, key.known), Suggestion):
            message = f"the result of `{key.producer.task_id}` has no key `{key.name}`"
            # On Airflow the consumer runs with None, so the edit is the user's to make.
            yield Finding(message, key.location, Suggestion.of(hint, hint.old, hint.new), key.reader)
