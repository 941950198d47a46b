"""When a Dag runs, as plain data, and the runs that Airflow's own timetables would make of that.

Nothing here reads the clock, so a stored schedule stays true. Whoever needs the next run passes the present moment.
"""

import calendar
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo
from heapq import merge
from itertools import groupby, islice, pairwise, takewhile
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from coordinator.model.wording import counted

CRON_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
}
_INSTANT = timedelta(microseconds=1)
_CLOCK_CHANGE = timedelta(hours=2)
_EPOCH = datetime.fromtimestamp(0, UTC)


class ScheduledRun(Struct, frozen=True):
    logical_date: datetime
    run_after: datetime
    data_interval: tuple[datetime, datetime]

    @classmethod
    def over(cls, start: datetime, end: datetime) -> "ScheduledRun":
        return cls(start, end, (start, end))


class Period(Struct, frozen=True, omit_defaults=True):
    """A `timedelta`, or a `relativedelta` that may have months."""

    seconds: float = 0
    months: int = 0

    def __bool__(self) -> bool:
        return bool(self.seconds or self.months)

    def __str__(self) -> str:
        parts, rest = [counted(self.months, "month")] if self.months else [], round(abs(self.seconds))
        for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
            count, rest = divmod(rest, length)
            parts += [counted(count, unit)] if count else []
        return "-" * (self.seconds < 0) + (" ".join(parts) or "0 seconds")

    def added_to(self, moment: datetime, sign: int = 1) -> datetime:
        year, month = divmod(moment.year * 12 + moment.month - 1 + sign * self.months, 12)
        day = min(moment.day, calendar.monthrange(year, month + 1)[1])
        return moment.replace(year=year, month=month + 1, day=day) + sign * timedelta(seconds=self.seconds)


class MovingStart(Struct, frozen=True, omit_defaults=True):
    """A `start_date` that is worked out from the clock each time that its file is imported."""

    lag: float | None = None
    """The seconds by which it is behind the clock, or None if it moves in some other way."""
    is_by_day: bool = False
    """True if the lag counts from the day's midnight, so that the date moves once a day."""

    def at(self, now: datetime, zone: tzinfo | None) -> datetime | None:
        if self.lag is None:
            return None
        base = datetime.combine(now.astimezone(zone).date(), time.min, zone) if self.is_by_day else now
        return (base - timedelta(seconds=self.lag)).astimezone(UTC)


class Schedule(Struct, frozen=True, omit_defaults=True):
    kind: Literal["none", "once", "continuous", "cron", "delta", "events", "custom"] = "none"
    """How time starts the Dag. Only Airflow can work out the runs of a custom timetable."""
    crons: tuple[str, ...] = ()
    period: Period = Period()
    events: tuple[datetime, ...] = ()
    custom: str = ""
    """A custom timetable's class and arguments."""
    assets: str = ""
    """The condition on which assets start it, such as `orders & stock`."""
    zone: str = "UTC"
    """That of its cron expressions, or else the Dag's: a name, an offset such as +02:00, or "system"."""
    waits_for_interval: bool = False
    """True if a run covers the time between two ticks and starts at the second, as in Airflow 2."""
    interval: Period = Period()
    """Otherwise, how far a run's data interval reaches back from its tick."""
    start_date: datetime | None = None
    moving_start: MovingStart | None = None
    """Set in place of `start_date`."""
    end_date: datetime | None = None
    catchup: bool = False

    def __str__(self) -> str:
        by_time = {
            "none": "",
            "cron": ", ".join(self.crons) + (f" ({self.zone})" if self.zone != "UTC" else ""),
            "delta": f"every {self.period}",
            "events": f"on {counted(len(self.events), 'date')}",
            "custom": self.custom,
        }.get(self.kind, f"@{self.kind}")
        return " or ".join(filter(None, (by_time, self.assets and f"assets {self.assets}"))) or "none"

    @property
    def timezone(self) -> tzinfo | None:
        """None is the machine's own."""
        if self.zone == "system":
            return None
        return datetime.strptime(self.zone, "%z").tzinfo or UTC if self.zone[0] in "+-" else ZoneInfo(self.zone)

    @property
    def is_only_by_assets(self) -> bool:
        return self.kind == "none" and bool(self.assets)

    @property
    def has_empty_intervals(self) -> bool:
        return self.kind in ("cron", "delta") and not self.waits_for_interval and not self.interval

    @property
    def has_fixed_times(self) -> bool:
        """False if the times cannot be known, as for a period that counts from when the Dag was switched on."""
        return self.kind in ("cron", "events") or (self.kind == "delta" and self.catchup and bool(self.start_date))

    def as_of(self, now: datetime) -> "Schedule":
        """With the date that a moving start has at that moment."""
        start = self.moving_start and self.moving_start.at(now, self.timezone)
        return replace(self, start_date=start) if start else self

    def runs(self, earliest: datetime) -> Iterator[ScheduledRun]:
        """Those that start at `earliest` or later, in order."""
        start, end = self.start_date, self.end_date
        if self.waits_for_interval:
            ticks = self._ticks(earliest, with_previous=True)
            runs = (ScheduledRun.over(*pair) for pair in pairwise(ticks) if pair[1] >= earliest)
            return takewhile(lambda run: not end or run.logical_date <= end, runs)
        ticks = takewhile(lambda tick: not end or tick <= end, self._ticks(max(earliest, start or earliest)))
        return (ScheduledRun.over(self.interval.added_to(tick, -1), tick) for tick in ticks)

    def runs_dated(self, earliest: datetime) -> Iterator[ScheduledRun]:
        """Those whose logical date is `earliest` or later, in order."""
        return (run for run in self.runs(earliest) if run.logical_date >= earliest)

    def has_run_dated(self, date: datetime) -> bool:
        run = next(self.runs_dated(date), None)
        return run is not None and run.logical_date == date

    def manual_interval(self, moment: datetime) -> tuple[datetime, datetime]:
        """That of a run that is triggered with this logical date: the last whole one."""
        if not self.waits_for_interval:
            return self.interval.added_to(moment, -1), moment
        if self.kind == "delta":
            return self.period.added_to(moment, -1), moment
        end = next(_cron_ticks(self.crons[0], self.timezone, moment + _INSTANT, with_previous=True), moment)
        return next(_cron_ticks(self.crons[0], self.timezone, end, with_previous=True), end), end

    def catch_up(self, now: datetime, most: int) -> int:
        """How many runs lie between the start date and now, counted up to `most`."""
        runs = self.runs(self.start_date) if self.start_date else iter(())
        return sum(1 for _ in islice(takewhile(lambda run: run.run_after <= now, runs), most))

    def _ticks(self, earliest: datetime, *, with_previous: bool = False) -> Iterator[datetime]:
        """From `earliest` or from the tick before it, and never before the start date."""
        start = self.start_date
        if self.kind == "cron":
            earliest = max(earliest, start or earliest)
            merged = merge(*(_cron_ticks(cron, self.timezone, earliest, with_previous) for cron in self.crons))
            ticks: Iterator[datetime] = (tick for tick, _ in groupby(merged))
        elif self.kind == "delta":
            ticks = self._delta_ticks(earliest, with_previous)
        else:
            dates = self.events if self.kind == "events" else [start] if self.kind == "once" and start else []
            ticks = (date for date in dates if date >= earliest)
        return (tick for tick in ticks if not start or tick >= start)

    def _delta_ticks(self, earliest: datetime, with_previous: bool) -> Iterator[datetime]:
        """With no catch-up, Airflow counts from the moment at which the Dag is switched on."""
        period, start = self.period, self.start_date
        if start and (self.catchup or start >= earliest or (period.months and self.waits_for_interval)):
            tick = start
        else:
            tick = _EPOCH if self.waits_for_interval and not period.months else earliest
        if not period.months and tick < earliest:
            step = timedelta(seconds=period.seconds)
            tick += (earliest - _INSTANT - tick) // step * step
        while tick.year < 9000:
            following = period.added_to(tick)
            if tick >= earliest or (with_previous and following >= earliest):
                yield tick
            tick = following


def zone_name(zone: tzinfo | None) -> str:
    """As `Schedule.zone` has it."""
    name = getattr(zone, "key", None)
    offset = "" if name else _EPOCH.replace(tzinfo=zone or UTC).isoformat()[-len("+00:00") :]
    return name or ("UTC" if offset == "+00:00" else offset)


def _cron_ticks(expression: str, zone: tzinfo | None, earliest: datetime, with_previous: bool) -> Iterator[datetime]:
    """Where clocks change, a cron that names its hours follows the wall clock, and any other keeps its pace."""
    from croniter import CroniterBadDateError, croniter

    cron = croniter(expression)
    keeps_pace = cron.expanded[1] == ["*"]

    def step(moment: datetime, is_forward: bool) -> datetime:
        local = moment.astimezone(zone).replace(tzinfo=None, fold=0)
        cron.set_current(local, force=True)
        found: datetime = cron.get_next(datetime) if is_forward else cron.get_prev(datetime)
        if keeps_pace:
            return moment + (found - local)
        return max(found.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))

    try:
        # From a whole second, which is as fine as a cron gets. A tick in an hour that the clocks skip comes late.
        start = (earliest - _INSTANT).astimezone(UTC).replace(microsecond=0)
        if start.astimezone(zone).utcoffset() != (start - _CLOCK_CHANGE).astimezone(zone).utcoffset():
            start -= _CLOCK_CHANGE
        previous, tick = None, step(start, True)
        while tick < earliest:
            previous, tick = tick, step(tick, True)
        if with_previous:
            yield previous or step(start + timedelta(seconds=1), False)
        while True:
            yield tick
            tick = step(tick, True)
    except CroniterBadDateError:
        return
