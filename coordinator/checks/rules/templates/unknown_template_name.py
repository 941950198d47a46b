"""A template uses a name, a macro, a filter or a test that the installed Airflow and the Dag do not offer.

The task fails when the template is rendered.

```diff
@@ dags/sales.py @@
 with DAG("sales"):
-    BashOperator(task_id="say", bash_command="echo {{ macros.ds_ad(ds, 1) }}")
+    BashOperator(task_id="say", bash_command="echo {{ macros.ds_add(ds, 1) }}")
```

Correct the name, or add it to the Dag's `user_defined_macros` or `user_defined_filters`.
"""

from collections.abc import Iterable, Iterator

from coordinator.checks.names import instead_of_removed, is_typo_hint
from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView
from coordinator.model.facts import Mention, Vocabulary
from coordinator.model.wording import Suggestion, did_you_mean


def check(view: DagView) -> Iterator[Finding]:
    vocabulary = view.dag.facts.vocabulary
    for task, templates in view.templates:
        names = (name for name in templates.reads.names if name.name not in view.context_keys(task))
        for message, used, hint in _undefined(names, templates.reads.members, vocabulary):
            if vocabulary.is_strict or is_typo_hint(hint):
                yield Finding(message, used.location, hint, task.task_id, always_fails=vocabulary.is_strict)
        kinds = ("filter", templates.filters, vocabulary.filters), ("test", templates.tests, vocabulary.tests)
        for kind, uses, known in kinds:
            for used in (used for used in uses if used.name not in known):
                message, hint = f"there is no {kind} `{used.name}`", did_you_mean(used.name, known)
                yield Finding(message, used.location, hint, task.task_id, always_fails=True)


def _undefined(
    names: Iterable[Mention], members: Iterable[tuple[str, Mention]], vocabulary: Vocabulary
) -> Iterator[tuple[str, Mention, str | None]]:
    """Each with its message and its hint."""
    for name in names:
        known = (*vocabulary.context_keys, *vocabulary.globals)
        if name.name not in known and not instead_of_removed(name.name):
            yield f"a template has no name `{name.name}`", name, did_you_mean(name.name, known)
    for owner, member in members:
        offered = vocabulary.members.get(owner)
        if offered is not None and member.name not in offered and not member.name.startswith("_"):
            hint = instead_of_removed(member.name)
            if not isinstance(hint, Suggestion) or hint.new not in offered:
                hint = did_you_mean(member.name, offered)
            yield f"`{owner}` has no `{member.name}`", member, hint
