"""Tells whether a Dag is still the one that a run was started with."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from coordinator.model.dag import Constant, Dag, Task
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.masking import redact
from coordinator.model.wording import listed


def fingerprints(dag: Dag) -> dict[str, str]:
    """What each task is and what it is given, but not its code, its place in the file or its retries."""
    return {task_id: _digest(task) for task_id, task in dag.tasks.items()}


def edited_tasks(earlier: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Those that have been added or changed."""
    return [task_id for task_id, digest in now.items() if earlier.get(task_id) != digest]


def describe_change(earlier: Mapping[str, str], now: Mapping[str, str], dag: Dag) -> Diagnostic | None:
    changes = {
        "added": [task_id for task_id in now if task_id not in earlier],
        "removed": [task_id for task_id in earlier if task_id not in now],
        "changed": [task_id for task_id, digest in now.items() if earlier.get(task_id, digest) != digest],
    }
    if not (summary := "; ".join(f"{verb} {listed(ids)}" for verb, ids in changes.items() if ids)):
        return None
    message = f"Dag `{dag.dag_id}` has changed since this run last ran: {summary}"
    hint = "tasks that succeeded keep their results; start a new run to redo them"
    return Diagnostic(Code.DAG_CHANGED, message, dag.location, hint, dag.dag_id)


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
