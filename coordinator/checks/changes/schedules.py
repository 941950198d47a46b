"""Tells how a schedule has changed, and what that does to the next run and to catching up."""

from collections.abc import Iterator
from datetime import datetime

from coordinator.model.changes import Change
from coordinator.model.schedule import Period, Schedule
from coordinator.model.wording import counted

_MOST_COUNTED = 10_000


def schedule_changes(old: Schedule, new: Schedule, now: datetime) -> Iterator[Change]:
    """The effect on the next run is told with the first change."""
    if old == new:
        return
    effect = _next_run(old.as_of(now), new.as_of(now), now)
    is_timed = new.kind != "none"
    parts = {
        "schedule": (str(old), str(new)),
        "interval": (_interval(old), _interval(new)) if is_timed and old.kind != "none" else ("", ""),
        "dates": tuple([each.isoformat() for each in side.events] for side in (old, new)),
        "start_date": (_start(old), _start(new)),
        "end_date": tuple(side.end_date and side.end_date.isoformat() for side in (old, new)),
        "catchup": (old.catchup, new.catchup),
    }
    for subject, (before, after) in parts.items():
        if before != after:
            if subject in ("catchup", "start_date") and (backlog := runs_to_catch_up(new, now)):
                effect = "; ".join(filter(None, (effect, f"{backlog} since the start date")))
            yield Change("changed", subject, before, after, effect)
            effect = ""


def runs_to_catch_up(schedule: Schedule, now: datetime) -> str:
    """Empty unless it catches up, and has more than one run behind it."""
    count = schedule.as_of(now).catch_up(now, _MOST_COUNTED) if schedule.catchup else 0
    return "" if count < 2 else counted(count, "run") + " or more" * (count == _MOST_COUNTED)


def _next_run(old: Schedule, new: Schedule, now: datetime) -> str:
    """A period with no catch-up counts from the last run, which is not known here."""
    if new.kind != "none" and not new.has_fixed_times:
        return ""
    was, will = (next(side.runs(now), None) if side.has_fixed_times else None for side in (old, new))
    if not will:
        return f"no next run, where there was one {_when(was.run_after, old, now)}" if was else ""
    if was and was.run_after == will.run_after:
        return "" if was.logical_date == will.logical_date else f"next run is dated {will.logical_date:%Y-%m-%d %H:%M}"
    coming = f"next run {_when(will.run_after, new, now)}"
    return f"{coming}, not {_when(was.run_after, new, now)}" if was else coming


def _when(moment: datetime, schedule: Schedule, now: datetime) -> str:
    local = moment.astimezone(schedule.timezone)
    days = (local.date() - now.astimezone(schedule.timezone).date()).days
    day = ("today", "tomorrow")[days] if days < 2 else f"{local:%A}" if days < 7 else f"{local:%Y-%m-%d}"
    return f"{day} {local:%H:%M}"


def _interval(schedule: Schedule) -> str:
    if schedule.waits_for_interval:
        return "from one run to the next"
    return str(schedule.interval) if schedule.interval else "empty"


def _start(schedule: Schedule) -> str | None:
    if moving := schedule.moving_start:
        lag = round((moving.lag or 0) / 3600) * 3600
        return f"{Period(lag)} behind the clock" if lag else "the clock"
    return schedule.start_date.isoformat() if schedule.start_date else None
