"""Completes the preview that a host made with what only the neutral graph has: YAML settings, and stubs' arguments."""

from datetime import UTC, date, timedelta, tzinfo
from typing import Any

from msgspec.structs import replace

from coordinator.model.dag import (
    DEFAULT_RETRY_DELAY,
    RETURN_VALUE,
    Constant,
    Dag,
    Derived,
    GroupItem,
    Items,
    Kind,
    Output,
    Row,
    Task,
    Value,
)
from coordinator.model.masking import SensitiveNames
from coordinator.model.preview import FOR_PEOPLE, Preview, TaskPreview, stand_in
from coordinator.model.schedule import CRON_PRESETS, Period, Schedule, zone_name

_IN_THE_SCHEDULE = {"schedule", "start_date", "end_date", "catchup", "tags"}
_YAML_DEFAULTS = {
    "retries": 0,
    "retry_delay": str(Period(DEFAULT_RETRY_DELAY)),
    "trigger_rule": "all_success",
    "pool": "default_pool",
    "queue": "default",
    "owner": "airflow",
}


def preview_of(dag: Dag, names: SensitiveNames) -> Preview:
    """Its stubs' arguments are masked only by their names."""
    made = dag.facts.preview
    is_yaml = dag.run_rules is None
    tasks = {i: _task(task, made.tasks.get(i, TaskPreview()), is_yaml, names) for i, task in dag.tasks.items()}
    if not is_yaml:
        return replace(made, tasks=tasks)
    owners = {owner.strip() for task in tasks.values() for owner in task.options.get("owner", "airflow").split(",")}
    settings = {name: value for name, value in dag.options.items() if name not in _IN_THE_SCHEDULE | FOR_PEOPLE}
    tags = tuple(sorted(dag.options.get("tags") or ()))
    return Preview(schedule_of(dag), tuple(sorted(owners)), tags, names.redact(_plain(settings)), tasks, _YAML_DEFAULTS)


def schedule_of(dag: Dag) -> Schedule:
    """A YAML Dag needs no Airflow unless it names a timetable."""
    made = dag.facts.preview.schedule
    if dag.run_rules is not None or made != Schedule():
        return made
    return Schedule("custom", custom=dag.timetable.classpath) if dag.timetable else yaml_schedule(dag)


def yaml_schedule(dag: Dag, default_zone: tzinfo | None = UTC, *, has_intervals: bool = False) -> Schedule:
    """Its cron is read in the zone of its `start_date`. A `default_zone` of None is the machine's own."""
    start, end, written = (dag.options.get(name) for name in ("start_date", "end_date", "schedule"))
    zone = getattr(start, "tzinfo", None) or default_zone
    first, last = (date and date.replace(tzinfo=date.tzinfo or default_zone).astimezone(UTC) for date in (start, end))
    catchup = bool(dag.options.get("catchup"))
    schedule = Schedule(zone=zone_name(zone) if zone else "system", start_date=first, end_date=last, catchup=catchup)
    if written in ("@once", "@continuous"):
        return replace(schedule, kind=written[1:])
    if not written:
        return schedule
    return replace(schedule, kind="cron", crons=(CRON_PRESETS.get(written, written),), waits_for_interval=has_intervals)


def shown(value: Value) -> Any:
    """As JSON, with a stand-in for what only a run knows."""
    match value:
        case Constant():
            return value.value
        case Output(task_id, key):
            return stand_in(f"xcom {task_id}" if key == RETURN_VALUE else f"xcom {task_id}.{key}")
        case GroupItem(_, name):
            return stand_in(f"each {name}")
        case Derived(operation, sources):
            return stand_in(f"{operation}({', '.join(str(shown(source)) for source in sources)})")
        case Items(items):
            return list(map(shown, items))
        case Row(arguments):
            return {name: shown(each) for name, each in arguments.items()}
    return stand_in("not a value for a handler")


def _task(task: Task, made: TaskPreview, is_yaml: bool, names: SensitiveNames) -> TaskPreview:
    if is_yaml:
        options = _plain({name: value for name, value in task.options.items() if name not in FOR_PEOPLE})
        options = {name: value for name, value in options.items() if value != _YAML_DEFAULTS.get(name)}
        made = replace(
            made,
            operator=made.operator or (task.call.classpath if task.call else "EmptyOperator"),
            options=names.redact(options),
        )
    if task.kind is not Kind.STUB:
        return made
    fields = {name: shown(argument.source) for name, argument in task.arguments.items()}
    for axis in task.axes:
        fields["expand"] = (
            {**fields.get("expand", {}), axis.name: shown(axis.source)} if axis.name else shown(axis.source)
        )
    return replace(made, operator="@task.stub", fields=names.redact(fields), code="")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, timedelta):
        return str(Period(value.total_seconds()))
    return value.isoformat() if isinstance(value, date) else str(value) if isinstance(value, str) else value
