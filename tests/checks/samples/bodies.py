# ruff: noqa
# fmt: off
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, get_current_context, task

AIRFLOW_VERSION = 3

@task
def first(): ...

@task
def wrong(params, prev_ds=None, **context):  # <- removed-context-key prev_ds
    "é", context["logical_dat"], prev_ds  # <- unknown-context-key logical_dat
    context["weather"]  # <- unknown-context-key weather
    params["regoin"]  # <- undeclared-param regoin
    settings = get_current_context()["params"]
    settings["shop"]  # <- undeclared-param shop
    instance = context["task_instance"]
    instance.xcom_pull(task_ids=["first", "frist"])  # <- pull-unknown-task frist
    instance.xcom_pull("last")  # <- pull-not-upstream last
    if settings:
        instance.xcom_pull("firts")  # <- pull-unknown-task firts

@task
def right(ti, params, mode="", **context):
    context["table"], context.get("next_ds"), params["region"], params.get("shop")
    context["own"] = 1
    context["own"]
    if "limit" in params:
        params["limit"]
    try:
        context["execution_date"]
    except KeyError:
        pass
    context["logical_date"] if AIRFLOW_VERSION > 2 else context["next_execution_date"]
    if mode == "in another Dag":
        ti.xcom_pull("unrelated"), ti.xcom_pull("last"), params["theirs"]
    ti.xcom_pull("elsewhere", dag_id="other"), ti.xcom_pull(f"part_{mode}"), ti.xcom_pull("gone", default=0)

@task
def own_names(params, conf=None):
    context = {"a": 1}
    return params["anything"], context["a"], conf

@task.sensor
def polls(ti):
    return ti.xcom_pull("last")

@task
def last(): ...

@task
def takes_its_conf(params):
    return params["file_name"], params["regions"]  # <- undeclared-param regions

with DAG("only_triggered", params={"region": "eu"}):
    takes_its_conf()

with DAG("bodies", schedule="@daily", params={"region": "eu"}):
    first() >> [wrong(), right(table="t"), own_names({"anything": 1})] >> last()
    polls()
    PythonOperator(task_id="short", python_callable=lambda **c: c["run_di"])  # <- unknown-context-key run_di
