# ruff: noqa
# fmt: off
from datetime import datetime, timedelta

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskMarker, ExternalTaskSensor
from airflow.sdk import DAG, Asset, task
from airflow.timetables.interval import CronDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable

@task
def show(value=None): ...

@task  # <- empty-interval
def between(data_interval_start=None, data_interval_end=None):
    return f"from {data_interval_start} to {data_interval_end}"

@task
def the_day_before(data_interval_start=None, data_interval_end=None):
    return data_interval_start - timedelta(1), data_interval_end

with DAG("windows", schedule=timedelta(hours=1)):
    show(["{{ data_interval_start | ts }}", "{{data_interval_end|ts}}"])  # <- empty-interval {{
    between(), the_day_before()
    show("{{ data_interval_start.subtract(hours=1) }} {{ data_interval_end }}")
    show("x >= '{{ data_interval_start }}'::date - interval '1 day' and x < '{{ data_interval_end }}'")

with DAG("has_a_window", schedule=CronTriggerTimetable("@daily", timezone="UTC", interval=timedelta(1))):
    show("{{ data_interval_start }} {{ data_interval_end }}")

@task
def dated(**context):
    return context["ds"]  # <- no-logical-date ds

@task
def needs_a_date(logical_date): ...

with DAG("by_assets", schedule=[Asset("times")]):
    show("{{ dag_run.logical_date.year }}")  # <- no-logical-date {{
    needs_a_date()  # <- no-logical-date
    dated(), needs_a_date("given")
    show("{{ dag_run.conf.get('day') or dag_run.run_after }} {{ (dag_run.logical_date or dag_run.run_after) | ds }}")
    show("{% if ds is defined %}{{ ds }}{% endif %} {{ ts if dag_run.run_type == 'manual' else '' }}")

def days_ago(days):
    return pendulum.today("UTC").subtract(days=days)

def intervals(cron):
    return CronDataIntervalTimetable(cron, "UTC")

ARGUMENTS = {"owner": "me", "start_date": days_ago(1)}
with DAG("weekly_by_default_args", schedule=intervals("@weekly"), default_args=dict(start_date=days_ago(2))): show()  # <- moving-start-date start_date
with DAG("from_tomorrow", schedule="@daily", start_date=datetime.now() + timedelta(1)): show()  # <- moving-start-date start_date
with DAG("daily_from_yesterday", schedule=intervals("@daily"), default_args=ARGUMENTS): show()
with DAG("ticks_from_now", schedule="@daily", start_date=datetime.now()): show()
with DAG("from_this_year", schedule=intervals("@daily"), start_date=datetime(datetime.now().year, 1, 1)): show()

with DAG("no_such_day", schedule="0 0 30 2 *"): show()  # <- never-scheduled
with DAG("leap_day", schedule="0 0 29 2 *"): show()
with DAG("ends_first", schedule="@monthly", start_date=datetime(2026, 1, 2), end_date=datetime(2026, 1, 9)): show()  # <- never-scheduled
with DAG("has_ended", schedule="@daily", start_date=datetime(2020, 1, 2), end_date=datetime(2020, 1, 9)): show()

def source(name, schedule, **more):
    with DAG(name, schedule=schedule, **more):
        EmptyOperator(task_id="load")

source("at_two", "0 2 * * *"), source("monthly", "0 5 1 * *"), source("by_hand", None), source("also_triggered", "0 2 * * *")
source("in_paris", "0 7 * * *", start_date=pendulum.datetime(2026, 1, 1, tz="Europe/Paris"))
source("ends_at_five", intervals("0 5 * * 1"))

with DAG("at_five", schedule="0 5 * * *"):
    ExternalTaskSensor(task_id="none", external_dag_id="at_two")  # <- dates-never-meet
    ExternalTaskSensor(task_id="sign", external_dag_id="at_two", execution_delta=timedelta(hours=-3))  # <- dates-never-meet execution_delta
    ExternalTaskMarker(task_id="mark", external_dag_id="at_two", external_task_id="load")  # <- dates-never-meet
    ExternalTaskMarker(task_id="marks", external_dag_id="at_two", external_task_id="load", logical_date="{{ logical_date.replace(hour=2) }}")
    ExternalTaskSensor(task_id="function", external_dag_id="at_two", execution_date_fn=lambda date: 1 / 0)
    TriggerDagRunOperator(task_id="trigger", trigger_dag_id="also_triggered", logical_date="{{ logical_date }}")
    for other in ("monthly", "by_hand", "in_paris", "ends_at_five", "also_triggered"):
        ExternalTaskSensor(task_id=other, external_dag_id=other)
