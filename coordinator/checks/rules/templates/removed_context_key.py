"""A template, a function or a callback uses a key of the context that Airflow 3 removed.

The Dag loads as it did on Airflow 2, and the task fails, or its parameter is always None.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
-    BashOperator(task_id="say", bash_command="echo {{ execution_date }}")
+    BashOperator(task_id="say", bash_command="echo {{ logical_date }}")
```

Use what the hint names. `logical_date` and the data interval give all of the old dates.
"""

from collections.abc import Collection, Iterable, Iterator

from coordinator.checks.names import HANDLER_KEYS, instead_of_removed
from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.dag import Task
from coordinator.model.facts import Function, Mention


def check(view: DagView) -> Iterator[Finding]:
    vocabulary = view.dag.facts.vocabulary
    for task, templates in view.templates:
        known = (*vocabulary.context_keys, *vocabulary.globals)
        yield from _removed(task, templates.reads.names, known, always_fails=vocabulary.is_strict)
    for task, body in view.handler_bodies:
        yield from _removed(task, body.reads.names, HANDLER_KEYS, always_fails=True)
    for task, function in view.functions:
        if not function.is_wrapped:
            yield from _in_function(task, function, view.context_keys(task, function))
    for task, facts in view.facts:
        if facts.operator_reads:
            yield from _removed(task, facts.operator_reads.names, vocabulary.context_keys, always_fails=False)
    yield from _removed(None, view.dag.facts.callback_keys, vocabulary.context_keys, always_fails=False)


def _in_function(task: Task, function: Function, known: Collection[str]) -> Iterator[Finding]:
    yield from _removed(task, function.body.reads.names, known, always_fails=not function.may_be_given_more)
    for parameter in () if function.may_be_given_more else function.body.optional_parameters:
        is_ordinary = parameter.name in known or parameter.name == "conf"
        if not is_ordinary and (hint := instead_of_removed(parameter.name)):
            message = f"`{parameter.name}` is always None, since Airflow 3 removed it from the context"
            # Renaming a parameter takes more than one edit.
            yield Finding(message, parameter.location, str(hint), task.task_id)


def _removed(
    task: Task | None, keys: Iterable[Mention], known: Collection[str], *, always_fails: bool
) -> Iterator[Finding]:
    for key in keys:
        if key.name not in known and (hint := instead_of_removed(key.name)):
            message = f"Airflow 3 removed `{key.name}` from the context"
            yield Finding(message, key.location, hint, task.task_id if task else None, always_fails=always_fails)
