import os
from pathlib import Path

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Asset, task

from handler_sdk import File, task_handler

prices = Asset("prices")

with DAG("shop", schedule="@daily"):

    @task.stub(task_id="export")
    def export_stub(): ...

    @task(outlets=[prices])
    def publish(file, outlet_events=None):
        if os.environ.get("IS_CLOSED"):
            raise ConnectionError("the shop is closed")
        outlet_events[prices].extra = {"text": Path(file).read_text()}

    publish(export_stub()) >> TriggerDagRunOperator(task_id="tell", trigger_dag_id="bell", trigger_run_id="{{ ds }}")

with DAG("bell"):
    task(lambda: "rung", task_id="ring")()

with DAG("labels", schedule=[prices]):

    @task
    def read(triggering_asset_events=None):
        return [event.extra["text"] for event in triggering_asset_events[prices]]

    read()


@task_handler(dag_id="shop")
def export() -> File:
    file = File.new("prices.txt")
    file.path.write_text("tea 2.50")
    return file
