"""A cron expression names one hour, or every few hours, and leaves the minute as `*`.

The Dag then runs sixty times in that hour, and not once.

```diff
@@ dags/sales.py @@
-with DAG("sales", schedule="* 6 * * *"):
+with DAG("sales", schedule="0 6 * * *"):
     EmptyOperator(task_id="start")
```

Name the minute. If every minute is meant, write `0-59`.
"""

import re
from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView

_SOME_HOURS = re.compile(r"\*\s+(?:\d+|\*/(?:[2-9]|\d\d))\s+\S+\s+\S+\s+\S+")


def check(view: DagView) -> Iterator[Finding]:
    for cron in filter(_SOME_HOURS.fullmatch, view.schedule.crons):
        message = f"`{cron}` starts `{view.dag.dag_id}` every minute of the hours that it names"
        yield Finding(message, view.dag.location, f"to run once in each, write `0{cron[1:]}`")
