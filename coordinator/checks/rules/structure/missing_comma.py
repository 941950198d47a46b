"""Two items of a list have no comma between them.

Python joins them into one, so a program gets one option where two were meant, or a mail goes to nobody.

```diff
@@ dags/sales.py @@
 ARGUMENTS = [
     "--region=eu",
-    "--limit=10"
+    "--limit=10",
     "--dry-run",
 ]

 with DAG("sales"):
     BashOperator(task_id="load", bash_command="load " + " ".join(ARGUMENTS))
```

Add the comma. If they are one item, put brackets around them.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView


def check(view: DagView) -> Iterator[Finding]:
    for location in view.dag.facts.missing_commas:
        yield Finding("this item is joined to the next, with nothing between them", location, "add a comma")
