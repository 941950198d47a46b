"""Reads one YAML document as a Dag."""

import functools

from msgspec.structs import replace

from coordinator.model.dag import ClassCall, Dag, Task
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.model.wording import did_you_mean
from coordinator.model.yaml_nodes import Entry, Mapping, Node, Scalar, Sequence, is_empty, plain
from coordinator.readers.yaml_dags.budget import Budget
from coordinator.readers.yaml_dags.extends import Templates
from coordinator.readers.yaml_dags.findings import Findings, wrong
from coordinator.readers.yaml_dags.options import DAG_OPTIONS, identifier, text
from coordinator.readers.yaml_dags.task import TaskReader

SCHEMA_PREFIX = "https://airflow.apache.org/schemas/dag/"
SCHEMA = SCHEMA_PREFIX + "2026-10-30.json"
_STRUCTURE = ("$schema", "dag_id", "schedule", "templates", "tasks")
_PRESETS = ("@once", "@continuous", "@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly")
_PRESET_ALIASES = ("@annually", "@midnight")
_FAIL_FAST_RULES = ("all_success", "all_done_setup_success")


def read_dag(document: Node, reader: TaskReader, budget: Budget, findings: Findings) -> Dag:
    """Raises only if the document has no usable id. Other mistakes go to `findings`, and what is left is returned."""
    keys = findings.entries(document, "a Dag document")
    if "dag_id" not in keys:
        typo = next((key for key in keys if findings.suggest(key, ["dag_id"]) or key in ("id", "name")), None)
        location = keys[typo].key.location if typo else document.location
        raise DiagnosticError(Code.INVALID_DAG, "this Dag has no `dag_id`", location, typo and f"rename `{typo}`")
    findings.dag_id = identifier(keys["dag_id"].value, "`dag_id`")
    if "$schema" not in keys or plain(keys["$schema"].value) != SCHEMA:
        location = keys["$schema"].value.location if "$schema" in keys else document.location
        message = "each document in a Dag file needs the `$schema` of a known version"
        findings.add(Diagnostic(Code.INVALID_DAG, message, location, f"write `$schema: {SCHEMA}`"))
    options = reader.options(keys, DAG_OPTIONS, _STRUCTURE, "a Dag")
    timetable = None
    with findings.catching():
        options["schedule"], timetable = _schedule(keys.get("schedule"), findings)
    timeout = options.get("dagrun_timeout")
    dag = Dag(
        findings.dag_id,
        keys["dag_id"].value.location,
        _tasks(keys, reader, budget, findings),
        params=options.get("params") or {},
        max_active_tasks=options.get("max_active_tasks"),
        timeout=timeout.total_seconds() if timeout else None,
        fail_fast=bool(options.get("fail_fast")),
        has_intervals=timetable is not None,
        timetable=timetable,
        options=options,
    )
    _check_together(dag, keys, findings)
    return dag


def _check_together(dag: Dag, keys: dict[str, Entry], findings: Findings) -> None:
    """Arguments that Airflow takes one by one, and refuses side by side."""

    def refuse(message: str, location: Location) -> None:
        findings.add(Diagnostic(Code.INVALID_DAG, message, location))

    schedule = dag.options.get("schedule")
    if dag.options.get("catchup") and schedule and "start_date" not in keys:
        refuse("`catchup` needs a `start_date`", keys["catchup"].key.location)
    if schedule == "@continuous" and dag.options.get("max_active_runs") not in (0, 1):
        refuse("`@continuous` needs `max_active_runs: 1`", keys["schedule"].value.location)
    for task in dag.tasks.values() if dag.fail_fast else ():
        if task.trigger_rule not in _FAIL_FAST_RULES:
            refuse(f"`{task.task_id}` cannot be `{task.trigger_rule}` in a Dag with `fail_fast`", task.location)


def _schedule(entry: Entry | None, findings: Findings) -> tuple[str | None, ClassCall | None]:
    node = entry.value if entry else None
    if node is None or is_empty(node):
        return None, None
    if isinstance(node, Mapping):
        keys = findings.entries(node, "`schedule`")
        if "uses" not in keys or keys.keys() - {"uses", "with"}:
            raise wrong("a timetable", "`uses` and perhaps `with`, and nothing else", node)
        arguments = findings.entries(keys["with"].value, "`with`") if "with" in keys else {}
        values = {name: plain(argument.value) for name, argument in arguments.items()}
        locations = {name: argument.key.location for name, argument in arguments.items()}
        return None, ClassCall(text(keys["uses"].value, "`uses`"), values, keys["uses"].value.location, locations)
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


def _tasks(keys: dict[str, Entry], reader: TaskReader, budget: Budget, findings: Findings) -> dict[str, Task]:
    templates = Templates({}, budget, findings)
    with findings.catching():
        if "templates" in keys:
            templates = Templates(findings.entries(keys["templates"].value, "`templates`"), budget, findings)
    node = keys["tasks"].value if "tasks" in keys else Sequence((), keys["dag_id"].key.location)
    if not isinstance(node, Sequence):
        findings.add(wrong("`tasks`", "a list", node, "start each task with `- id:`").diagnostic)
        return {}
    tasks: dict[str, Task] = {}
    references: dict[str, list[Scalar]] = {}
    for item in node.items:
        with findings.catching():
            task_id, location, task_keys = _identify(item, templates, findings)
            if task_id in tasks:
                hint = f"the first is on line {tasks[task_id].location.line}"
                raise DiagnosticError(Code.INVALID_DAG, f"two tasks have the id `{task_id}`", location, hint)
            budget.spend_whole(Mapping(task_keys, location))
            task, references[task_id] = reader.read(task_id, location, task_keys)
            tasks[task_id] = replace(task, params=task.options["params"]) if task.options.get("params") else task
        findings.task_id = None
    _drop_unknown(tasks, references, findings)
    return tasks


def _identify(item: Node, templates: Templates, findings: Findings) -> tuple[str, Location, dict[str, Entry]]:
    keys = findings.entries(item, "a task")
    with findings.catching():
        findings.task_id = identifier(keys["id"].value, "`id`") if "id" in keys else None
        keys = templates.expand(item, "a task")
    if "id" not in keys:
        hint = "write `id`, not `task_id`" if "task_id" in keys else None
        raise DiagnosticError(Code.INVALID_DAG, "this task has no `id`", item.location, hint)
    findings.task_id = identifier(keys["id"].value, "`id`")
    return findings.task_id, keys["id"].value.location, keys


def _drop_unknown(tasks: dict[str, Task], references: dict[str, list[Scalar]], findings: Findings) -> None:
    unknown = [(task_id, named) for task_id, names in references.items() for named in names if named.value not in tasks]
    for task_id, named in unknown:
        findings.task_id = task_id
        hint = findings.suggest(named.value, tasks, but=task_id)
        message = f"`{task_id}` depends on `{named.value}`, but there is no such task"
        findings.add(Diagnostic(Code.UNKNOWN_TASK, message, named.location, hint))
    findings.task_id = None
    for task_id in {task_id for task_id, _ in unknown}:
        task = tasks[task_id]
        tasks[task_id] = replace(task, upstream=tuple(name for name in task.upstream if name in tasks))
