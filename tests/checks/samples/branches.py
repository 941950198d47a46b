# ruff: noqa
# fmt: off
import random

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import BranchPythonOperator
from airflow.providers.standard.operators.weekday import BranchDayOfWeekOperator
from airflow.sdk import DAG, TaskGroup, task

def sides():
    return [EmptyOperator(task_id="left"), EmptyOperator(task_id="right")]

@task.branch
def either(n=0):
    side = "left"
    if n:
        side = "right"
    return side

@task.branch
def computed() -> str:
    return random.choice(["left", "right"])

@task.branch
def perhaps_both(n=0):
    return ["left", "right"] if n else "left"

@task.branch
def unknowable():
    return random.sample(["left", "right"], 2)

@task.branch
def mistaken(n=0):
    if n == 1:
        return ["left", "rihgt"]  # <- invalid-branch rihgt
    if n == 2:
        return "inner"  # <- invalid-branch inner
    if n == 3:
        return "after"  # <- invalid-branch after
    return "group" if n else "end" if n else None

with DAG("choices"):
    with TaskGroup("group") as group:
        EmptyOperator(task_id="inner")
    mistaken() >> [*(both := sides()), group]
    both[0] >> EmptyOperator(task_id="after") >> EmptyOperator(task_id="end", trigger_rule="none_failed")

with DAG("join_far_down"):
    left, right = either() >> sides()
    join = EmptyOperator(task_id="join")  # <- skipped-join
    [left >> EmptyOperator(task_id="more"), right] >> join >> EmptyOperator(task_id="follows")

with DAG("join_after_one_id"):
    computed() >> sides() >> EmptyOperator(task_id="join")  # <- skipped-join

with DAG("join_after_an_operator"):
    day = BranchDayOfWeekOperator(
        task_id="day", week_day="Monday", follow_task_ids_if_true="left", follow_task_ids_if_false=["right"]
    )
    day >> sides() >> EmptyOperator(task_id="join")  # <- skipped-join

with DAG("join_of_both"):
    perhaps_both() >> sides() >> EmptyOperator(task_id="join")

with DAG("join_unknown"):
    unknowable() >> sides() >> EmptyOperator(task_id="join")

with DAG("one_side_leads_to_the_other"):
    left, right = EmptyOperator(task_id="left"), EmptyOperator(task_id="right")  # <- skipped-join EmptyOperator(task_id="right")
    either() >> [left, right]
    left >> right
    [left, right] >> EmptyOperator(task_id="join")

with DAG("chosen_to_end_the_run"):
    left, right = either() >> sides()
    left >> right

with DAG("always_the_same_side"):
    pick = BranchPythonOperator(task_id="pick", python_callable=lambda: "left")
    join = EmptyOperator(task_id="join")  # <- skipped-join
    pick >> (both := sides()) >> join
    [join, both[0]] >> EmptyOperator(task_id="follows")

def shared(step):
    return "one" if step == 1 else "two"

with DAG("shared_function"):
    for step, name in enumerate(["one", "two"], 1):
        BranchPythonOperator(task_id=f"b{step}", python_callable=shared, op_args=[step]) >> EmptyOperator(task_id=name)
