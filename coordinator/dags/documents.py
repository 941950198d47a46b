"""Reads one YAML document as a Dag."""

import functools
from dataclasses import replace

from coordinator.dags.budget import Budget
from coordinator.dags.faults import Faults, wrong
from coordinator.dags.options import DAG_OPTIONS, identifier, text
from coordinator.dags.tasks import TaskReader
from coordinator.dags.templates import Templates
from coordinator.diagnostics import Code, Diagnostic, DiagnosticError, Location, did_you_mean
from coordinator.graph import Call, Dag, Task
from coordinator.nodes import Entry, Mapping, Node, Scalar, Sequence, is_empty, plain

SCHEMA_PREFIX = "https://airflow.apache.org/schemas/dag/"
SCHEMA = SCHEMA_PREFIX + "2026-10-30.json"
_STRUCTURE = ("$schema", "dag_id", "schedule", "templates", "tasks")
_PRESETS = ("@once", "@continuous", "@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly")
_PRESET_ALIASES = ("@annually", "@midnight")
_FAIL_FAST_RULES = ("all_success", "all_done_setup_success")


def read_dag(document: Node, reader: TaskReader, budget: Budget, faults: Faults) -> Dag:
    """Raises only if the document has no usable id. Other mistakes go to `faults`, and what is left is returned."""
    keys = faults.entries(document, "a Dag document")
    if "dag_id" not in keys:
        typo = next((key for key in keys if faults.suggest(key, ["dag_id"]) or key in ("id", "name")), None)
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
    dag = Dag(
        faults.dag_id,
        keys["dag_id"].value.location,
        _tasks(keys, reader, budget, faults),
        params=options.get("params") or {},
        max_active_tasks=options.get("max_active_tasks"),
        timeout=timeout.total_seconds() if timeout else None,
        fail_fast=bool(options.get("fail_fast")),
        has_intervals=timetable is not None,
        timetable=timetable,
        options=options,
    )
    _check_together(dag, keys, faults)
    return dag


def _check_together(dag: Dag, keys: dict[str, Entry], faults: Faults) -> None:
    """Arguments that Airflow takes one by one, and refuses side by side."""

    def refuse(message: str, location: Location) -> None:
        faults.add(Diagnostic(Code.INVALID_DAG, message, location))

    schedule = dag.options.get("schedule")
    if dag.options.get("catchup") and schedule and "start_date" not in keys:
        refuse("`catchup` needs a `start_date`", keys["catchup"].key.location)
    if schedule == "@continuous" and dag.options.get("max_active_runs") not in (0, 1):
        refuse("`@continuous` needs `max_active_runs: 1`", keys["schedule"].value.location)
    for task in dag.tasks.values() if dag.fail_fast else ():
        if task.trigger_rule not in _FAIL_FAST_RULES:
            refuse(f"`{task.task_id}` cannot be `{task.trigger_rule}` in a Dag with `fail_fast`", task.location)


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
    if schedule not in (*_PRESETS, *_PRESET_ALIASES) and not _is_cron(schedule):
        hint = did_you_mean(schedule, _PRESETS)
        raise wrong("`schedule`", 'a valid cron expression, or a preset such as "@daily"', node, hint)
    return schedule, None


@functools.lru_cache(maxsize=256)
def _is_cron(schedule: str) -> bool:
    # The library that Airflow asks. Importing it is slow, and most Dags have a preset.
    from croniter import croniter

    return len(schedule) < 1000 and croniter.is_valid(schedule)


def _tasks(keys: dict[str, Entry], reader: TaskReader, budget: Budget, faults: Faults) -> dict[str, Task]:
    templates = Templates({}, budget, faults)
    with faults.catching():
        if "templates" in keys:
            templates = Templates(faults.entries(keys["templates"].value, "`templates`"), budget, faults)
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
            budget.spend_whole(Mapping(task_keys, location))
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
    for task_id, named in unknown:
        faults.task_id = task_id
        hint = faults.suggest(named.value, tasks, but=task_id)
        message = f"`{task_id}` depends on `{named.value}`, but there is no such task"
        faults.add(Diagnostic(Code.UNKNOWN_TASK, message, named.location, hint))
    faults.task_id = None
    for task_id in {task_id for task_id, _ in unknown}:
        task = tasks[task_id]
        tasks[task_id] = replace(task, upstream=tuple(name for name in task.upstream if name in tasks))
