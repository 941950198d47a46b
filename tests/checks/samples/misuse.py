# ruff: noqa
# fmt: off
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators import bash
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, TaskGroup, chain, task, task_group

SHARED = {
    "max_active_runs": 1,  # <- dag-argument-in-default-args max_active_runs
    "schedule_interval": "@daily",  # <- dag-argument-in-default-args schedule_interval
    "catchup": False,
    "description": "changes nothing in a run",
}

with DAG("settings_in_defaults", default_args=SHARED):
    EmptyOperator(task_id="a")

with DAG("own_settings", default_args={"max_active_tasks": 1, "catchup": True}, max_active_tasks=2, catchup=False):
    EmptyOperator(task_id="a")

@task
def export(ti=None):
    ti.xcom_push(key="path", value="orders.csv")
    return ti.xcom_pull(key="path")

@task
def upload(ti=None):
    ti.xcom_pull(key="path")  # <- outdated-pull xcom_pull
    ti.xcom_pull("export", key=None)  # <- outdated-pull None
    ti.xcom_pull(key="mark", include_prior_dates=True)

@task
def remembers(ti=None):
    print(ti)
    return ti.xcom_pull(key="set_by_a_helper")

with DAG("pulls"):
    say = BashOperator(task_id="say", bash_command="echo {{ ti.xcom_pull(key='path') }}")  # <- outdated-pull xcom_pull
    export() >> [upload(), remembers(), say]

@task
def builds(**context):
    from airflow.providers.standard.sensors.filesystem import FileSensor

    first = bash.BashOperator(task_id="a", bash_command="true")  # <- task-inside-task BashOperator
    first >> FileSensor(task_id="b", filepath="x")  # <- task-inside-task FileSensor
    SQLExecuteQueryOperator(task_id="c", sql="SELECT '{{ ds }}'").execute(context)  # <- task-inside-task SQL
    export()  # <- task-inside-task export

@task
def borrows(**context):
    BashOperator(task_id="a", bash_command="./clean.sh").execute(context)
    rendered = BashOperator(task_id="b", bash_command="echo {{ ds }}")
    rendered.render_template_fields(context)
    rendered.execute(context)
    for step in [BashOperator(task_id="c", bash_command="true")]:
        step.execute(context)
    export.function(context["ti"])

with DAG("inside"):
    builds(), borrows()
    PythonOperator(task_id="twice", python_callable=export)  # <- decorated-callable export
    PythonOperator(task_id="once", python_callable=export.function)

class Stamp(EmptyOperator):
    def execute(self, context):  # <- unscheduled-execute
        print("stamped")

class Notifying(EmptyOperator):
    def execute(self, context):
        print("runs, since it has a callback")

class Marker(EmptyOperator):
    def execute(self, context):
        """Nothing."""

with DAG("empty"):
    Stamp(task_id="a"), Marker(task_id="b"), Notifying(task_id="c", on_success_callback=print)

with DAG("wired_before_it_is_filled"):
    start = EmptyOperator(task_id="start")
    with TaskGroup("loads") as loads:
        start >> loads
        EmptyOperator(task_id="orders")  # <- group-wired-early

@task_group
def steps():
    tidy = EmptyOperator(task_id="tidy").as_teardown()
    EmptyOperator(task_id="work") >> tidy

with DAG("wired_well"):
    with TaskGroup("outer") as outer:
        with TaskGroup("inner") as inner:
            first = EmptyOperator(task_id="first")
        EmptyOperator(task_id="before") >> inner
    chain(EmptyOperator(task_id="start"), outer, TaskGroup("empty"), steps(), EmptyOperator(task_id="end"))
    first >> EmptyOperator(task_id="aside")

OPTIONS = [
    "--first=1"  # <- missing-comma "--first
    "--second=2",
    "a long line "
    "--that goes on",
    ("joined"
     "onpurpose"),
    "registry.example.org/"
    "image",
]

def page(number, size=10, **more): return more["colour"]

@task
def calls_helpers(**context):
    page(1, 2, 3)  # <- helper-mismatch page
    page(1, colur="red")  # <- helper-mismatch page
    page(1, colour="red", shade="dark"), page(**context)
    try:
        page()
    except TypeError:
        pass

def alert(details):
    return details["exception"], details["execution_date"]  # <- removed-context-key execution_date

class Report(BashOperator):
    def execute(self, context):
        return context["ti"].xcom_pull("nowhere"), context["own_key"]  # <- pull-unknown-task nowhere

with DAG("code", default_args={"on_failure_callback": [alert]}):
    calls_helpers() >> Report(task_id="report", bash_command="true")
    for shop in ("north", "south"):
        file = f"{shop}.csv"
        ending = "csv"
        PythonOperator(task_id=f"late_{shop}", python_callable=lambda: file)  # <- late-loop-variable file
        PythonOperator(task_id=f"bound_{shop}", python_callable=lambda shop=shop: shop + ending)

        def declare(shop):
            PythonOperator(task_id=f"own_{shop}", python_callable=lambda: shop)

        declare(shop)

@task.short_circuit
def gate(): ...

with DAG("gates", schedule="* 9-17 * * *"):
    after_one = EmptyOperator(task_id="after_one", trigger_rule="none_failed")
    gate() >> gate() >> [EmptyOperator(task_id="a"), EmptyOperator(task_id="b")] >> after_one
    BashOperator(task_id="quoted", bash_command='curl "http://example.org/?a=1&b=2" http://example.org/?a=1\\&b=2 &')

with DAG("connections"):
    SQLExecuteQueryOperator(task_id="a", conn_id="warehouse_eu", sql="SELECT 1")
    SQLExecuteQueryOperator(task_id="b", conn_id="warehouse_eu", sql="SELECT 1")
    SQLExecuteQueryOperator(task_id="c", conn_id="warehose_eu", sql="SELECT 1")  # <- misspelt-lookup warehose_eu
    SQLExecuteQueryOperator(task_id="d", conn_id="warehouse_us", sql="SELECT 1")
