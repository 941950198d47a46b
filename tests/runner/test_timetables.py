"""The timetable of a YAML Dag, which is worked out without Airflow."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from coordinator import CoordinatorError, Project
from tests.project import SCHEMA
from tests.toolchains import require_airflow

SCHEDULES = ("30 1 * * *", "30 2 * * *", "15 * * * *", "0 */2 * * *", "@daily", "@weekly")
CLOCK_CHANGES = (datetime(2026, 3, 7, 1, tzinfo=UTC), datetime(2026, 10, 31, 1, tzinfo=UTC))


@pytest.mark.parametrize("has_intervals", [False, True])
def test_a_yaml_dag_has_the_dates_of_the_same_dag_in_python(project, has_intervals):
    require_airflow()
    settings = f"[core]\ndefault_timezone = America/New_York\n[scheduler]\ncreate_cron_data_intervals = {has_intervals}"
    project.write("airflow.cfg", settings)
    for number, schedule in enumerate(SCHEDULES):
        project.dag(f"schedule: '{schedule}'\ntasks: [{{id: dates, run: {{}}}}]", f"yaml_{number}")
    project.write(
        "dags/d.py",
        f"""
        from airflow.sdk import DAG, task
        from handler_sdk import get_current_context, task_handler

        @task_handler
        def dates():
            return [get_current_context()[key].timestamp() for key in ("data_interval_start", "data_interval_end")]

        @task.stub(task_id="dates", params={{"task_handler": "dates"}})
        def stub(): ...

        for number, schedule in enumerate({SCHEDULES}):
            with DAG(f"python_{{number}}", schedule=schedule):
                stub()
        """,
    )

    def dates(api, dag_id, start):
        plan = api.backfill(dag_id, start, start + timedelta(days=3), dry_run=True)
        interval = api.run(dag_id, logical_date=start + timedelta(days=2, hours=9)).task("dates").return_value
        return [date.logical_date for date in plan.dates], interval

    with Project(directory=project.root) as api:
        for number, schedule in enumerate(SCHEDULES):
            for start in CLOCK_CHANGES:
                assert dates(api, f"yaml_{number}", start) == dates(api, f"python_{number}", start), schedule


def test_dates_without_an_offset_are_in_the_default_zone_and_bad_ones_are_refused(project):
    project.write("airflow.cfg", "[core]\ndefault_timezone = Asia/Tokyo")
    project.write("dags/d.yaml", f"{SCHEMA}dag_id: d\nschedule: '@daily'\nstart_date: 2026-03-02\ntasks: [{{id: a}}]")
    midnight = datetime(2026, 3, 2, tzinfo=ZoneInfo("Asia/Tokyo"))
    with Project(directory=project.root) as api:
        assert api.run("d", logical_date=midnight).diagnostics == []
        assert api.run("d", logical_date=midnight - timedelta(seconds=1)).diagnostics[0].code == "outside-dates"
        with pytest.raises(CoordinatorError, match="the timetable cannot be followed from"):
            api.backfill("d", "0001-01-01", "0001-01-05")
        last_dates = api.backfill("d", "9999-12-29", "9999-12-31T23:59", dry_run=True).dates
        assert [date.logical_date[:16] for date in last_dates] == ["9999-12-29T15:00", "9999-12-30T15:00"]
        project.write("airflow.cfg", "[core]\ndefault_timezone = Asia/Tokio")
        with pytest.raises(CoordinatorError, match="did you mean `Asia/Tokyo`"):
            api.run("d")
