"""`Schedule` must give the runs that Airflow's own timetables do."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import islice

import msgspec

from coordinator.model.schedule import Period, Schedule
from tests.project import TIME_LIMIT

WITH_AIRFLOW = """
import json
from datetime import timedelta
from itertools import islice

import msgspec, pendulum
from airflow.sdk import DAG, BaseOperator
from airflow.timetables.events import EventsTimetable
from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable, MultipleCronTriggerTimetable
from dateutil.relativedelta import relativedelta

from coordinator.airflow.compat.definitions import scheduled_runs
from coordinator.airflow.dags.regions import Region
from coordinator.airflow.preview.schedules import schedule_of
from coordinator.model.diagnostics import Location

found = []
for zone, days in (("UTC", [(1, 31)]), ("Europe/Paris", [(3, 28), (10, 24)]), ("America/New_York", [(3, 6)])):
    for day in days:
        start = pendulum.datetime(2026, *day, 22, 10, tz=zone)
        end = start.add(days=200)
        crons = ("30 2 * * *", "*/45 * * * *", "0 9 * * 1-6", "@monthly", "15 1,2,3 * * *")
        for schedule in (
            *crons,
            *(CronDataIntervalTimetable(cron, zone) for cron in crons),
            CronTriggerTimetable("@weekly", timezone=zone, interval=relativedelta(months=1)),
            MultipleCronTriggerTimetable("0 6 * * *", "30 18 * * 5", timezone=zone),
            timedelta(hours=7),
            DeltaDataIntervalTimetable(relativedelta(months=1)),
            EventsTimetable([start.add(days=3), start.subtract(days=1), start.add(days=1)]),
        ):
            dag = DAG("d", schedule=schedule, start_date=start, end_date=end, catchup=True)
            BaseOperator(task_id="t", dag=dag)
            runs = islice(scheduled_runs(dag, start.in_tz("UTC"), end.in_tz("UTC")), 60)
            theirs = [[date.timestamp() for date in (run.run_after, *run.data_interval)] for run in runs]
            found.append([msgspec.to_builtins(schedule_of(dag, Region(Location("d.py"), 0))), theirs])
open("runs.json", "w").write(json.dumps(found))
"""


def test_a_schedule_gives_the_runs_of_airflows_timetable_across_changes_of_the_clocks(project):
    env = project.env | {"AIRFLOW_HOME": str(project.root)}
    subprocess.run([sys.executable, "-c", WITH_AIRFLOW], cwd=project.root, env=env, check=True, timeout=TIME_LIMIT)

    for stored, theirs in json.loads((project.root / "runs.json").read_text()):
        schedule = msgspec.convert(stored, Schedule)
        runs = list(islice(schedule.runs(datetime(2020, 1, 1, tzinfo=UTC)), 60))
        assert [[date.timestamp() for date in (r.run_after, *r.data_interval)] for r in runs] == theirs, schedule
        assert next(schedule.runs(runs[1].run_after)) == runs[1], schedule


def test_a_period_with_no_catch_up_counts_from_now_or_from_the_epoch():
    now, start = datetime(2026, 5, 1, 10, 20, tzinfo=UTC), datetime(2026, 1, 1, 0, 7, tzinfo=UTC)
    ticking = Schedule("delta", period=Period(3600), start_date=start)
    covering = Schedule("delta", period=Period(3600), start_date=start, waits_for_interval=True)

    assert next(ticking.runs(now)).run_after == now
    assert next(covering.runs(now)).data_interval == (now.replace(minute=0), now.replace(hour=11, minute=0))
    assert Schedule("cron", ("0 0 * * *",), start_date=start).catch_up(start + timedelta(days=10), 99) == 10
