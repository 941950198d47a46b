"""What `check` says of generated Dags, and of the tasks that it passes over."""

FACTORY = """\
from functools import partial, wraps
from pathlib import Path

import yaml
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, task

for dag_id, spec in yaml.safe_load(Path(__file__).with_name("specs.yml").read_text()).items():
    with DAG(dag_id, params={"region": "eu"}, default_args=spec.get("default_args", {})):
        for arguments in spec["tasks"]:
            BashOperator(**arguments)

def logged(function):
    return wraps(function)(lambda: function())

@task
@logged
def wrapped(): ...

with DAG("by_hand", template_searchpath="/srv/not/here"):
    wrapped()
    PythonOperator(task_id="partial", python_callable=partial(print, 1))
    BashOperator(task_id="script", bash_command="deployed.sh")
    BashOperator(task_id="plain", bash_command="echo {{ var.value.shops }} {{ var.value.shop }} {{ var.value.other }}")
"""
SPECS = """\
north:
  tasks:
    - task_id: export
      bash_command: echo {{ params.regoin }}
south:
  default_args: {retires: 2}
  tasks:
    - task_id: export
      bash_command: echo {{ params.regoin }}
    - task_id: fetch
      bash_command: curl http://example.org/?a=1&b=2
    - task_id: ping
      bash_command: ping {{ conn.ledgre.host }} {{ conn.ledger_2.host }}
"""


def test_findings_point_into_the_data_file_and_passed_over_tasks_are_counted_and_listed(project):
    project.write("dags/factory.py", FACTORY)
    project.write("dags/specs.yml", SPECS)
    project.env |= {"AIRFLOW_VAR_SHOP": "north", "AIRFLOW_CONN_LEDGER": "sqlite://"}

    result, plain, listing = project.json("check"), project.text("check"), project.text("check", "--unchecked")

    assert {diagnostic["file"] for diagnostic in result.diagnostics} == {"dags/specs.yml"}
    assert [(d["code"], d["line"], d["column"], d["dag_id"], d["task_id"]) for d in result.diagnostics] == [
        ("undeclared-param", 4, 36, "north", "export"),
        ("misspelt-default-arg", 6, 18, "south", None),
        ("undeclared-param", 9, 36, "south", "export"),
        ("unquoted-address", 10, 16, "south", "fetch"),
        ("misspelt-lookup", 13, 34, "south", "ping"),
    ]
    assert "= in the task `fetch` of the Dag `south`" in plain.stdout
    assert "= also at dags/specs.yml:9:36, in the task `export` of the Dag `south`" in plain.stdout
    assert plain.stdout.endswith("5 warnings; 3 tasks not fully checked (--unchecked says why)\n")
    reasons = {task["task_id"]: task["reason"] for task in result.report["unchecked"]}
    assert reasons.keys() == {"wrapped", "partial", "script"}
    assert "dags/factory.py:24: `script` of `by_hand`: the template file `deployed.sh` is not on" in listing.stdout
