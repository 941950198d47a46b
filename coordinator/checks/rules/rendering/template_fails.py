"""Rendering a template raises an error, whatever the run's variables, connections, XComs and conf are.

The task fails before it does anything. `ds` and `ts` are text, `logical_date` is a Pendulum date, and the dates of
`dag_run` are the standard library's.

```diff
@@ dags/sales.py @@
 with DAG("sales", schedule="@daily"):
-    BashOperator(task_id="say", bash_command="echo {{ ds.strftime('%Y') }}")
+    BashOperator(task_id="say", bash_command="echo {{ logical_date.strftime('%Y') }}")
```

Mend the template. `coordinator render` shows what it gives.
"""

import re
from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView

_OF_A_DATE = "strftime|isoformat|year|month|day|hour|date|weekday|timestamp|add|subtract|start_of|end_of|in_t\\w+"
_HINTS = (
    (
        rf"'str object' has no attribute '({_OF_A_DATE})'|'str' and 'datetime.timedelta'|not \"datetime.timedelta\"",
        "`ds` and `ts` are text; for a date, use `logical_date`",
    ),
    (
        rf"'datetime.datetime object' has no attribute '({_OF_A_DATE}|format|to_\w+)'",
        "that method is Pendulum's; `logical_date` and `data_interval_start` have it, but those of `dag_run` do not",
    ),
)


def check(view: DagView) -> Iterator[Finding]:
    for task, rendered in view.rendered:
        for failure in rendered.failures:
            hint = next((hint for pattern, hint in _HINTS if re.search(pattern, failure.name)), None)
            message = f"a template of `{task.task_id}` cannot be rendered: {failure.name}"
            yield Finding(message, failure.location, hint, task.task_id)
