"""A Bash command has an address with `&` in it, and no quotes around it.

Bash starts the first half in the background, with the address cut short, and the task succeeds at once.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
-    BashOperator(task_id="fetch", bash_command="curl http://example.org/orders?day={{ ds }}&limit=100")
+    BashOperator(task_id="fetch", bash_command="curl 'http://example.org/orders?day={{ ds }}&limit=100'")
```

Put the address in quotes.
"""

import re
from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView

_NOT_FOR_BASH = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*+"|(?<!\S)#[^\n]*""", re.DOTALL)
_CUT_SHORT = re.compile(r"://[^\s?&]*+\?[^\s&]*+&\w+=")


def check(view: DagView) -> Iterator[Finding]:
    for task_id, preview in view.dag.facts.preview.tasks.items():
        command = preview.fields.get("bash_command")
        # Quotes may nest in a substitution, and mean nothing in a here-document.
        if not isinstance(command, str) or "://" not in command or "$(" in command or "<<" in command:
            continue
        if _CUT_SHORT.search(_NOT_FOR_BASH.sub("_", command)):
            message = f"Bash ends the command of `{task_id}` at the `&` of an address"
            yield Finding(message, view.dag.tasks[task_id].location, "put the address in quotes", task_id)
