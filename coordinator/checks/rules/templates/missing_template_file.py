"""A templated field or an `include` names a file that is not there.

Text that ends like a template file, such as in `.sh` or `.sql`, is always taken for a file's name, and the task fails.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
-    BashOperator(task_id="clean", bash_command="clean.sh")
+    BashOperator(task_id="clean", bash_command="scripts/clean.sh")
@@ dags/scripts/clean.sh @@
 echo cleaning
```

Give the path from the Dag's folder or its `template_searchpath`. If the text is a command, end it with a space.
"""

from collections.abc import Iterator
from pathlib import PurePath

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.wording import Suggestion, clipped, did_you_mean


def check(view: DagView) -> Iterator[Finding]:
    for task, templates in view.templates:
        for file, neighbours in templates.missing_files:
            # A command that is taken for a file's name may hold a secret.
            *command, last_word = file.name.split() or [""]
            message = f"there is no template file `{'... ' if command else ''}{clipped(last_word)}`"
            yield Finding(message, file.location, _hint(file.name, neighbours), task.task_id)


def _hint(name: str, neighbours: tuple[str, ...]) -> str:
    if len(name.split()) > 1 or PurePath(name).is_absolute():
        return "Airflow takes it for a file's name because of its ending; if it is not one, add a space"
    if same_name := [path for path in neighbours if PurePath(path).name == PurePath(name).name]:
        return Suggestion.of(f"did you mean `{same_name[0]}`?", name, same_name[0])
    return did_you_mean(name, neighbours) or "it is looked for beside the Dag's file"
