"""Tells whether a Dag is still the one that a run was started with.

A task's fingerprint is a digest of its place in the graph and then, after a colon, one of its work. The second is
missing where it is not known, as in runs stored before format 3.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from typing import Any

from coordinator.model.dag import Constant, Dag, Task
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.masking import redact
from coordinator.model.preview import GROUP_EXPANSION, digest_of
from coordinator.model.wording import listed
from coordinator.workspace.checked import CheckedDag, CheckedProject
from coordinator.workspace.handler_code import HandlerCode


def fingerprints(dag: Dag) -> dict[str, str]:
    """What each task is and what it is given, but not its code, its place in the file or its retries."""
    return {task_id: _digest(task) for task_id, task in dag.tasks.items()}


def fingerprints_with_work(checked: CheckedDag, project: CheckedProject) -> dict[str, str]:
    """With the work of each operator and handler: its function, its fields and its template files."""
    code = HandlerCode(project)

    def work(task_id: str) -> str:
        preview = checked.dag.facts.preview.tasks.get(task_id)
        if handler := checked.handlers.get(task_id):
            expansion = preview and preview.arguments.get(GROUP_EXPANSION)
            return digest_of([code.digest(handler), expansion]) if expansion else code.digest(handler)
        if preview:
            # A template may have changed only in a branch that the preview did not take.
            sources = {name: [each.source for each in templates] for name, templates in preview.templates.items()}
            return digest_of([preview.digest, sources])
        return ""

    return {i: ":".join(filter(None, [place, work(i)])) for i, place in fingerprints(checked.dag).items()}


def edited_tasks(earlier: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Those that have been added, or have another place in the graph."""
    return [i for i in now if i not in earlier or _differ(earlier[i], now[i], with_work=False)]


def describe_change(
    earlier: Mapping[str, str], now: Mapping[str, str], dag: Dag, kept: Collection[str] = ()
) -> Diagnostic | None:
    """A task's work counts only if its result is `kept`, since mending the others is what a resume is for."""
    changes = {
        "added": [task_id for task_id in now if task_id not in earlier],
        "removed": [task_id for task_id in earlier if task_id not in now],
        "changed": [i for i in now if i in earlier and _differ(earlier[i], now[i], with_work=i in kept)],
    }
    if not (summary := "; ".join(f"{verb} {listed(ids)}" for verb, ids in changes.items() if ids)):
        return None
    stale = [task_id for task_id in changes["changed"] if task_id in kept]
    hint = (
        f"the earlier results of {listed(stale)} are kept; `resume --from {stale[0]}` runs it again" if stale else None
    )
    message = f"Dag `{dag.dag_id}` has changed since its tasks ran: {summary}"
    return Diagnostic(Code.DAG_CHANGED, message, dag.location, hint, dag.dag_id)


def _differ(earlier: str, now: str, *, with_work: bool) -> bool:
    pairs = list(zip(earlier.split(":"), now.split(":"), strict=False))
    return any(old != new for old, new in pairs[: None if with_work else 1])


def _digest(task: Task) -> str:
    arguments = {name: argument.source for name, argument in task.arguments.items()}
    # Redacted, because a short digest of a weak password could be reversed.
    given = redact({name: s.value if isinstance(s, Constant) else s for name, s in arguments.items()})
    call = task.call and [task.call.classpath, redact(task.call.arguments)]
    parts = [task.kind.value, sorted(task.upstream), task.trigger_rule, given, task.axes, task.mapped_group, call]
    return hashlib.sha256(json.dumps(parts, default=_plain).encode()).hexdigest()[:12]


def _plain(value: Any) -> Any:
    if isinstance(value, Constant):
        return value.value
    fields = getattr(type(value), "__match_args__", None)
    return str(value) if fields is None else [getattr(value, name) for name in fields]
