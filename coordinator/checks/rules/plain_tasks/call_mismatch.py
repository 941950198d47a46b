"""`op_args`, `op_kwargs` or the arguments of a mapped task do not fit what they are passed to.

Airflow makes these calls only when the task runs. It also drops a key of `op_kwargs` that the function lacks, without a
word.

```diff
@@ dags/sales.py @@
 def load(table="customers"): ...

 with DAG("sales"):
-    PythonOperator(task_id="load", python_callable=load, op_kwargs={"tabel": "orders"})
+    PythonOperator(task_id="load", python_callable=load, op_kwargs={"table": "orders"})
```

Pass each required argument, under the name that the function or the operator has for it.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from coordinator.checks.dataflow import Dataflow
from coordinator.checks.names import instead_of_removed, is_typo_hint
from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.dag import Task
from coordinator.model.facts import Call, Mention
from coordinator.model.wording import Suggestion, counted, did_you_mean, listed


def check(view: DagView) -> Iterator[Finding]:
    for task, facts in view.facts:
        for call in facts.calls:
            yield from _check_call(task, _with_record_fields(task, call, view.flow))


def _check_call(task: Task, call: Call) -> Iterator[Finding]:
    if call.surplus_positionals:
        message = f"`op_args` gives `{call.callee}` {counted(call.surplus_positionals, 'argument')} too many"
        yield Finding(message, task.location, None, task.task_id)
    given = {keyword.name for keyword in call.keywords}
    absent = [name for name in call.parameters if name not in given]
    missing = [name for name in call.required if name not in given and call.has_all_keywords]
    for keyword in (keyword for keyword in call.keywords if keyword.name not in call.parameters):
        hint = did_you_mean(keyword.name, absent)
        always_fails = not call.drops_unknown_keywords
        if isinstance(hint, Suggestion) and hint.new in missing:
            missing.remove(hint.new)
            always_fails = True
        elif call.takes_any_keyword or (call.drops_unknown_keywords and not is_typo_hint(hint)):
            continue
        message = f"`{call.callee}` has no parameter `{keyword.name}`"
        yield Finding(message, keyword.location, hint or _takes(call), task.task_id, always_fails=always_fails)
    for name in missing:
        message = f"`{task.task_id}` is not given the argument `{name}`, which `{call.callee}` requires"
        instead = instead_of_removed(name)
        hint = f"Airflow 3 removed it from the context; {instead}" if instead else None
        yield Finding(message, task.location, hint, task.task_id)


def _with_record_fields(task: Task, call: Call, flow: Dataflow) -> Call:
    """`.expand_kwargs()` over a list of typed records passes their fields."""
    is_the_mapped_call = not call.drops_unknown_keywords
    if call.has_all_keywords or not is_the_mapped_call or not (fields := flow.expanded_fields(task)):
        return call
    keywords = (*call.keywords, *(Mention(name, task.location) for name in fields))
    return replace(call, keywords=keywords, has_all_keywords=True)


def _takes(call: Call) -> str | None:
    if len(call.parameters) > 12:
        return None
    return f"it takes {listed(call.parameters)}" if call.parameters else "it takes no more arguments"
