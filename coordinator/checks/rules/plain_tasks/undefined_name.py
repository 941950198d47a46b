"""A task's function reads a name that its file never defines.

The Dag loads, and the task fails with a `NameError` when it reaches that line. A function that runs in a virtual
environment is copied there without its file, so it has none of that file's imports and constants.

```diff
@@ dags/sales.py @@
+from pathlib import Path
+
 @task
 def files():
     return [path.name for path in Path("inbox").iterdir()]

 with DAG("sales"):
     files()
```

Import the name, or correct it. For a virtual environment, import it inside the function, or pass it as an argument.
"""

from collections.abc import Iterator

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.wording import did_you_mean


def check(view: DagView) -> Iterator[Finding]:
    for task, function in view.functions:
        for missing in function.uses.undefined_names:
            name, place = missing.written.name, missing.written.location
            if function.is_copied:
                message = f"`{name}` is not defined in the environment in which `{task.task_id}` runs"
                yield Finding(message, place, "import it inside the function, or pass it as an argument", task.task_id)
            else:
                yield Finding(f"`{name}` is not defined", place, did_you_mean(name, missing.similar), task.task_id)
