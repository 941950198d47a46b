# ruff: noqa
# fmt: off
import os

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, TaskGroup, dag
from airflow.task.priority_strategy import PriorityWeightStrategy
from airflow.timetables.simple import NullTimetable

DEFAULTS = {
    "depend_on_past": True,  # <- misspelt-default-arg depend_on_past
    "email_on_fail": True,  # <- misspelt-default-arg email_on_fail
    "gcp_conn_id": "for the operators of other Dags",
    "retries": 1,
}

with DAG("defaults", default_args=DEFAULTS):
    with TaskGroup("group", default_args={"pool_slot": 2}):  # <- misspelt-default-arg pool_slot
        EmptyOperator(task_id="a")

class Heaviest(PriorityWeightStrategy):
    def get_weight(self, ti): return 100

class Workdays(NullTimetable): ...

@dag(
    schedule=Workdays(),  # <- unserializable-dag schedule
)
def unregistered(): ...

unregistered()

with DAG("own_weight_rule"):  # <- unserializable-dag
    EmptyOperator(task_id="a", weight_rule=Heaviest())

with DAG("text_for_a_flag", catchup="False"):  # <- unserializable-dag
    EmptyOperator(task_id="a")

class TemplatesItsPool(EmptyOperator):
    template_fields = ("pool",)

with DAG("forbidden_field"):  # <- unserializable-dag
    TemplatesItsPool(task_id="a")

@dag  # <- uncalled-dag
def without_brackets(): ...

without_brackets

@dag()  # <- uncalled-dag
def only_as_a_script(): ...

if __name__ == "__main__":
    only_as_a_script().test()

@dag
def only_in_production(): ...

if os.environ.get("STAGE") == "production":
    only_in_production()

@dag
def a_factory(shop): ...

@dag
def called_elsewhere(): ...
