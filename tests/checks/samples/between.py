# ruff: noqa
# fmt: off
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor as Sensor
from airflow.sdk import DAG, Asset, Param, TaskGroup

def when_deployed():
    from structure import called_elsewhere
    called_elsewhere()

with DAG("daily_report", params={"region": Param("eu", enum=["eu", "us"]), "day": Param(type="string")}):
    with TaskGroup("loads"):
        EmptyOperator(task_id="orders", outlets=[Asset("s3://shop/orders"), Asset("stock_1")])

with DAG("sales_uk"):
    EmptyOperator(task_id="a")

with DAG("links"):
    Trigger(task_id="a", trigger_dag_id="daily-report")  # <- misspelt-dag-id daily-report
    Trigger(task_id="b", trigger_dag_id="daily_report", conf={"day": "", "regoin": 1})  # <- conf-mismatch regoin
    Trigger(task_id="c", trigger_dag_id="daily_report", conf={"day": "", "region": "mars"})  # <- conf-mismatch region
    Trigger(task_id="d", trigger_dag_id="daily_report")  # <- conf-mismatch
    Trigger(task_id="e", trigger_dag_id="daily_report", conf={"day": "{{ ds }}", "region": "{{ ds }}", "note": 1})
    Trigger(task_id="f", trigger_dag_id="sales_us"), Trigger(task_id="g", trigger_dag_id="weekly_report")
    Sensor(task_id="h", external_dag_id="daily_report", external_task_id="orders")  # <- unknown-external-task orders
    Sensor(task_id="i", external_dag_id="daily_report", external_task_group_id="load")  # <- unknown-external-task load
    Sensor(
        task_id="loads.order",
        external_dag_id="daily_report",
        external_task_id="loads.order",  # <- unknown-external-task loads.order
    )
    Sensor(task_id="j", external_dag_id="daily_report", external_task_ids=["loads.orders", "only_when_deployed"])
    Sensor(task_id="k", external_dag_id="another_team", external_task_id="anything")

with DAG("waits", schedule=Asset("stock_2") | Asset("s3://shop/order")):  # <- misspelt-asset s3://shop/order
    EmptyOperator(task_id="a")

with DAG("waits_rightly", schedule=[Asset.ref(uri="s3://shop/orders"), Asset("s3://shop/returns")]):
    EmptyOperator(task_id="a")
