"""A function reads a key that its context does not have.

The task fails with a `KeyError` when it reaches that line.

```diff
@@ dags/sales.py @@
 @task
 def stamp(**context):
-    return context["run_ids"]
+    return context["run_id"]

 with DAG("sales"):
     stamp()
```

Correct the key, or pass the value as an argument.
"""

from collections.abc import Collection, Iterable, Iterator

from coordinator.checks.names import HANDLER_KEYS, instead_of_removed, is_typo_hint
from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.dag import Task
from coordinator.model.facts import Mention
from coordinator.model.wording import did_you_mean, near_miss


def check(view: DagView) -> Iterator[Finding]:
    """A read that only some runs reach is reported only if it is a typo: its code may serve other Dags too."""
    for task, function in view.functions:
        if not function.is_wrapped and function.body.reads.names:
            known = view.context_keys(task, function)
            yield from _unknown(task, function.body.reads.names, known, is_complete=not function.may_be_given_more)
    for task, body in view.handler_bodies:
        # Its SDK may be newer than we are, so a key that is like none of ours is let be.
        keys = (key for key in body.reads.names if near_miss(key.name, HANDLER_KEYS))
        yield from _unknown(task, keys, HANDLER_KEYS, is_complete=True)


def _unknown(task: Task, keys: Iterable[Mention], known: Collection[str], *, is_complete: bool) -> Iterator[Finding]:
    for key in (key for key in keys if key.name not in known and not instead_of_removed(key.name)):
        hint = did_you_mean(key.name, known)
        if is_typo_hint(hint) or (is_complete and not key.is_conditional):
            message = f"the context has no key `{key.name}`"
            yield Finding(message, key.location, hint, task.task_id, always_fails=is_complete)
