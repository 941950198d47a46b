"""Reads a Dag's timetable as a `Schedule`."""

from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from airflow.sdk import DAG
from dateutil.relativedelta import relativedelta
from msgspec.structs import replace

from coordinator.airflow.compat.rendering import timetable_part
from coordinator.airflow.dags.regions import Region
from coordinator.airflow.preview.start_dates import moving_start
from coordinator.airflow.preview.values import plain, portable_digest
from coordinator.model.schedule import CRON_PRESETS, Period, Schedule, zone_name

_WITHOUT_TIMES = {"NullTimetable": "none", "OnceTimetable": "once", "ContinuousTimetable": "continuous"}


def schedule_of(dag: DAG, region: Region) -> Schedule:
    """`region` holds the Dag's arguments. As for Airflow's scheduler, the dates of its tasks count too."""
    starts = [date for date in (dag.start_date, *(task.start_date for task in dag.tasks)) if date]
    ends = [task.end_date for task in dag.tasks]
    start = _utc(min(starts)) if starts else None
    end = _utc(max(filter(None, [*ends, dag.end_date]))) if ends and all(ends) else None
    own = Schedule(zone=zone_name(dag.timezone), start_date=start, end_date=end, catchup=bool(dag.catchup))
    schedule = replace(
        own, **_by_time(dag.timetable), assets=_condition(getattr(dag.timetable, "asset_condition", None))
    )
    moving = start and moving_start(start, schedule.timezone, region)
    return replace(schedule, start_date=None, moving_start=moving) if moving else schedule


def _by_time(timetable: Any) -> dict[str, Any]:
    name = type(timetable).__name__ if type(timetable).__module__.startswith("airflow.") else ""
    interval = (
        _period(timetable_part(timetable, "interval") or timedelta()) if name.endswith("TriggerTimetable") else None
    )
    match name:
        case "NullTimetable" | "OnceTimetable" | "ContinuousTimetable":
            return {"kind": _WITHOUT_TIMES[name]}
        case "AssetTriggeredTimetable" | "PartitionedAssetTimetable":
            return {}
        case "AssetOrTimeSchedule":
            return _by_time(timetable.timetable)
        case "EventsTimetable":
            return {"kind": "events", "events": tuple(sorted(set(map(_utc, timetable.event_dates))))}
        case "MultipleCronTriggerTimetable":
            parts = list(map(_by_time, timetable_part(timetable, "timetables")))
            return parts[0] | {"crons": tuple(cron for part in parts for cron in part.get("crons", ()))}
        case "CronTriggerTimetable" if interval is not None:
            return _cron(timetable) | {"interval": interval}
        case "CronDataIntervalTimetable":
            return _cron(timetable) | {"waits_for_interval": True}
        case "DeltaTriggerTimetable" if interval is not None and (
            period := _period(timetable_part(timetable, "delta"))
        ):
            return {"kind": "delta", "period": period, "interval": interval}
        case "DeltaDataIntervalTimetable" if period := _period(timetable_part(timetable, "delta")):
            return {"kind": "delta", "period": period, "waits_for_interval": True}
    parts = plain([timetable, getattr(timetable, "__dict__", {})])
    return {"kind": "custom", "custom": f"{type(timetable).__name__} {portable_digest(parts)[:6]}"}


def _cron(timetable: Any) -> dict[str, Any]:
    expression, zone = (timetable_part(timetable, name) for name in ("expression", "timezone"))
    cron = " ".join(CRON_PRESETS.get(expression, expression).split())
    return {"kind": "cron", "crons": (cron,), "zone": zone_name(zone) if not isinstance(zone, str) else _named(zone)}


def _named(zone: str) -> str:
    return "UTC" if zone.upper() == "UTC" else zone_name(ZoneInfo(zone))


def _period(delta: timedelta | relativedelta) -> Period | None:
    """None for one that names a day or an hour, as "next Monday" does."""
    if isinstance(delta, timedelta):
        return Period(delta.total_seconds())
    fixed = timedelta(delta.days, delta.seconds, delta.microseconds, minutes=delta.minutes, hours=delta.hours)
    is_plain = delta == relativedelta(years=delta.years, months=delta.months) + fixed
    return Period(fixed.total_seconds(), delta.years * 12 + delta.months) if is_plain else None


def _condition(value: Any, *, is_nested: bool = False) -> str:
    if parts := getattr(value, "objects", None):
        sign = " | " if type(value).__name__.endswith("Any") else " & "
        text = sign.join(sorted(_condition(part, is_nested=len(parts) > 1) for part in parts))
        return f"({text})" if is_nested and len(parts) > 1 else text
    return str(plain(getattr(value, "name", None) or getattr(value, "uri", None) or ""))


def _utc(moment: datetime) -> datetime:
    """As the standard library's class, which Airflow's dates are not."""
    return datetime.fromisoformat((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()).astimezone(UTC)
