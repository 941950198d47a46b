"""A connection or a variable is a typo away from one that is set, or that several other places use.

The task fails, or silently goes on with a default. A name that is like no other may be set elsewhere, and is not
reported.

```diff
@@ .env @@
 AIRFLOW_VAR_REGION=eu
@@ dags/sales.py @@
 with DAG("sales"):
-    BashOperator(task_id="say", bash_command="echo {{ var.value.regoin }}")
+    BashOperator(task_id="say", bash_command="echo {{ var.value.region }}")
```

Correct the name, or set that one too.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from coordinator.checks.rule import Finding
from coordinator.checks.view import DagView, LoadedDags
from coordinator.model.dag import Dag
from coordinator.model.facts import Need
from coordinator.model.wording import Suggestion, is_typo

_PREFIXES = {"connection": "AIRFLOW_CONN_", "variable": "AIRFLOW_VAR_"}


def check(view: DagView) -> Iterator[Finding]:
    for task_id, needs in _needs(view.dag):
        for need in needs:
            name = need.name.name
            # Code that uses both names tells them apart on purpose.
            typos = _typos(view.loaded).get((need.kind, name.upper()), ())
            unused = (other for other in typos if all(other != each.name.name.upper() for each in needs))
            if meant := next(unused, None):
                meant = meant if name.isupper() else meant.lower()
                hint = Suggestion.of(f"did you mean `{meant}`?", name, meant)
                yield Finding(f"no {need.kind} `{name}` is set here", need.name.location, hint, task_id)


def _needs(dag: Dag) -> Iterator[tuple[str | None, Sequence[Need]]]:
    """Those of its file and of each task, without the connections that are only an operator's default."""
    for task_id, needs in [(None, dag.facts.needs), *((id_, facts.needs) for id_, facts in dag.facts.tasks.items())]:
        if needs:
            yield task_id, [need for need in needs if need.kind == "variable" or not need.is_optional]


@functools.lru_cache(maxsize=1)
def _typos(loaded: LoadedDags) -> dict[tuple[str, str], list[str]]:
    """For each kind and name that is not set, the better known names that it may be a typo of. All are in capitals."""
    places = defaultdict(set)
    for need in (need for dag in loaded.dags.values() for _, needs in _needs(dag) for need in needs):
        places[need.kind, need.name.name.upper()].add(need.name.location)
    found = {}
    for kind, prefix in _PREFIXES.items():
        are_set = {name.removeprefix(prefix) for name in loaded.lookups if name.startswith(prefix)}
        uses = {name: len(at) for (its_kind, name), at in places.items() if its_kind == kind}
        common = are_set | {name for name, count in uses.items() if count > 1}
        for name in uses.keys() - are_set:
            known = (other for other in (common if uses[name] == 1 else are_set) if abs(len(other) - len(name)) < 3)
            found[kind, name] = sorted(other for other in known if is_typo(name, other))
    return found
