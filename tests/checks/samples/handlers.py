# ruff: noqa
# fmt: off
from handler_sdk import get_current_context, task_handler

@task_handler(dag_id="in_yaml")
def reads():
    context = get_current_context()
    context["ti"].xcom_pull("markd")  # <- pull-unknown-task markd
    context["ti"].xcom_pull("trigger")  # <- pull-not-upstream trigger
    context["execution_date"]  # <- removed-context-key execution_date
    context["run_ids"]  # <- unknown-context-key run_ids
    context["params"]["shop"]  # <- undeclared-param shop
    context["params"]["region"], context["ti"].xcom_pull("marked"), context["ds"]

@task_handler(dag_id="from_handlers")
def last_day(): ...

@task_handler(dag_id="from_handlers")
def last_order(): ...
