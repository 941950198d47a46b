"""Reads one YAML document as a Dag."""

import re
from dataclasses import replace

from coordinator.dags.faults import Faults, wrong
from coordinator.dags.options import DAG_OPTIONS, identifier, text
from coordinator.dags.tasks import TaskReader
from coordinator.dags.templates import Templates
from coordinator.diagnostics import Code, Diagnostic, DiagnosticError, Location, did_you_mean
from coordinator.graph import Call, Dag, Task
from coordinator.limits import Limits
from coordinator.nodes import Entry, Mapping, Node, Scalar, Sequence, is_empty, plain

SCHEMA_PREFIX = "https://airflow.apache.org/schemas/dag/"
SCHEMA = SCHEMA_PREFIX + "2026-10-30.json"
_STRUCTURE = ("$schema", "dag_id", "schedule", "templates", "tasks")
_PRESETS = ("@once", "@continuous", "@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly")
_PRESET_ALIASES = ("@annually", "@midnight")
_MOST_SUGGESTIONS = 50
"""Each one searches all of the Dag's ids."""


def read_dag(document: Node, reader: TaskReader, limits: Limits, faults: Faults) -> Dag:
    """Raises only if the document has no usable id. Other mistakes go to `faults`, and what is left is returned."""
    keys = faults.entries(document, "a Dag document")
    if "dag_id" not in keys:
        typo = next((key for key in keys if did_you_mean(key, ["dag_id"]) or key in ("id", "name")), None)
        location = keys[typo].key.location if typo else document.location
        raise DiagnosticError(Code.INVALID_DAG, "this Dag has no `dag_id`", location, typo and f"rename `{typo}`")
    faults.dag_id = identifier(keys["dag_id"].value, "`dag_id`")
    if "$schema" not in keys or plain(keys["$schema"].value) != SCHEMA:
        location = keys["$schema"].value.location if "$schema" in keys else document.location
        message = "each document in a Dag file needs the `$schema` of a known version"
        faults.add(Diagnostic(Code.INVALID_DAG, message, location, f"write `$schema: {SCHEMA}`"))
    options = reader.options(keys, DAG_OPTIONS, _STRUCTURE, "a Dag")
    timetable = None
    with faults.catching():
        options["schedule"], timetable = _schedule(keys.get("schedule"), faults)
    timeout = options.get("dagrun_timeout")
    return Dag(
        faults.dag_id,
        keys["dag_id"].value.location,
        _tasks(keys, reader, limits, faults),
        params=options.get("params") or {},
        max_active_tasks=options.get("max_active_tasks"),
        timeout=timeout.total_seconds() if timeout else None,
        fail_fast=options.get("fail_fast", False),
        has_intervals=timetable is not None,
        timetable=timetable,
        options=options,
    )


def _schedule(entry: Entry | None, faults: Faults) -> tuple[str | None, Call | None]:
    node = entry.value if entry else None
    if node is None or is_empty(node):
        return None, None
    if isinstance(node, Mapping):
        keys = faults.entries(node, "`schedule`")
        if "uses" not in keys or keys.keys() - {"uses", "with"}:
            raise wrong("a timetable", "`uses` and perhaps `with`, and nothing else", node)
        arguments = faults.entries(keys["with"].value, "`with`") if "with" in keys else {}
        values = {name: plain(argument.value) for name, argument in arguments.items()}
        locations = {name: argument.key.location for name, argument in arguments.items()}
        return None, Call(text(keys["uses"].value, "`uses`"), values, keys["uses"].value.location, locations)
    schedule = text(node, "`schedule`")
    if schedule not in (*_PRESETS, *_PRESET_ALIASES) and not re.fullmatch(r"\s*\S+(\s+\S+){4,6}\s*", schedule):
        hint = did_you_mean(schedule, _PRESETS)
        raise wrong("`schedule`", 'five cron fields, or a preset such as "@daily"', node, hint)
    return schedule, None


def _tasks(keys: dict[str, Entry], reader: TaskReader, limits: Limits, faults: Faults) -> dict[str, Task]:
    templates = Templates({}, limits, faults)
    with faults.catching():
        if "templates" in keys and not is_empty(keys["templates"].value):
            templates = Templates(faults.entries(keys["templates"].value, "`templates`"), limits, faults)
    node = keys["tasks"].value if "tasks" in keys else Sequence((), keys["dag_id"].key.location)
    if not isinstance(node, Sequence):
        faults.add(wrong("`tasks`", "a list", node, "start each task with `- id:`").diagnostic)
        return {}
    tasks: dict[str, Task] = {}
    references: dict[str, list[Scalar]] = {}
    for item in node.items:
        with faults.catching():
            task_id, location, task_keys = _identify(item, templates, faults)
            if task_id in tasks:
                hint = f"the first is on line {tasks[task_id].location.line}"
                raise DiagnosticError(Code.INVALID_DAG, f"two tasks have the id `{task_id}`", location, hint)
            task, references[task_id] = reader.read(task_id, location, task_keys)
            tasks[task_id] = replace(task, params=task.options["params"]) if task.options.get("params") else task
        faults.task_id = None
    _drop_unknown(tasks, references, faults)
    return tasks


def _identify(item: Node, templates: Templates, faults: Faults) -> tuple[str, Location, dict[str, Entry]]:
    keys = faults.entries(item, "a task")
    with faults.catching():
        faults.task_id = identifier(keys["id"].value, "`id`") if "id" in keys else None
        keys = templates.expand(item, "a task")
    if "id" not in keys:
        hint = "write `id`, not `task_id`" if "task_id" in keys else None
        raise DiagnosticError(Code.INVALID_DAG, "this task has no `id`", item.location, hint)
    faults.task_id = identifier(keys["id"].value, "`id`")
    return faults.task_id, keys["id"].value.location, keys


def _drop_unknown(tasks: dict[str, Task], references: dict[str, list[Scalar]], faults: Faults) -> None:
    unknown = [(task_id, named) for task_id, names in references.items() for named in names if named.value not in tasks]
    for count, (task_id, named) in enumerate(unknown):
        faults.task_id = task_id
        hint = did_you_mean(named.value, tasks.keys() - {task_id}) if count < _MOST_SUGGESTIONS else None
        message = f"`{task_id}` depends on `{named.value}`, but there is no such task"
        faults.add(Diagnostic(Code.UNKNOWN_TASK, message, named.location, hint))
    faults.task_id = None
    for task_id in {task_id for task_id, _ in unknown}:
        task = tasks[task_id]
        tasks[task_id] = replace(task, upstream=tuple(name for name in task.upstream if name in tasks))
