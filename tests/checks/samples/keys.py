# ruff: noqa
# fmt: off
import json

from airflow.sdk import DAG, task
from shared.pushing import remember

@task(multiple_outputs=True)
def split(small=False):
    if small:
        return dict(train=1)
    parts = {"train": 1, "test": 2}
    return parts

@task(multiple_outputs=True)
def grown():
    parts = {"train": 1}
    parts["test"] = 2
    return parts

@task
def whole(): return {"limit": 5}

@task
def by_hand(ti):
    ti.xcom_push(key="rows", value=1)

@task
def through_a_helper():
    remember("rows")

@task
def hands_on(**context):
    json.dumps(context)

@task.bash(multiple_outputs=True, output_processor=json.loads)
def from_a_command():
    return "echo '{\"rows\": 1}'"

@task
def use(*values): ...

@task
def pulls(ti):
    ti.xcom_pull(task_ids="by_hand", key="row")  # <- unknown-xcom-key row
    ti.xcom_pull(task_ids="whole", key="limit")  # <- needs-multiple-outputs limit
    ti.xcom_pull(task_ids="by_hand", key="rows"), ti.xcom_pull("whole", key="return_value")

with DAG("keys"):
    parts, settings, pushed = split(), whole(), by_hand()
    use(parts["validation"])  # <- unknown-xcom-key validation
    use(settings["limit"])  # <- needs-multiple-outputs limit
    use(parts["train"], parts["test"], grown()["test"], pushed["rows"])
    use(through_a_helper()["rows"], hands_on()["rows"], from_a_command()["rows"])
    [settings, pushed] >> pulls()
