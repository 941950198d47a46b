"""`check --fix` edits only what cannot work as it stands."""

IMPORTS = """\
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, task
import jinja2
"""
WORKS = """
def copy(params, ti, table="orders", **context):
    return params["tables"], ti.xcom_pull("frist"), context["task"].dag.default_args["retires"]

def optional(table="orders"): ...

with DAG("works", params={"table": "orders"}, default_args={"retires": 3}):
    first = BashOperator(task_id="first", bash_command="echo {{ params.tables }}")
    first >> PythonOperator(task_id="copy", python_callable=copy)
    PythonOperator(task_id="optional", python_callable=optional, op_kwargs={"tabel": "x"})

with DAG("lenient", template_undefined=jinja2.Undefined):
    BashOperator(task_id="say", bash_command="echo {{ logical_dat }}")
    ExternalTaskSensor(task_id="wait", external_dag_id="works", external_task_id="firts")
"""
SHARED = """
def given(**context): return context["run_ids"]
def called(**context): return context["ds_nodahs"]
def choose(): return "laod"

with DAG("right", user_defined_macros={"execution_date": "2020"}):
    PythonOperator(task_id="given", python_callable=given, op_kwargs={"run_ids": [1]})
    PythonOperator(task_id="calls", python_callable=lambda: called(ds_nodahs=1))
    BashOperator(task_id="script", bash_command="shared.sh")
    after = [BashOperator(task_id=name, bash_command="true") for name in ("load", "laod")]
    BranchPythonOperator(task_id="choose", python_callable=choose) >> after

with DAG("wrong"):
    PythonOperator(task_id="given", python_callable=given)
    PythonOperator(task_id="called", python_callable=called)
    BashOperator(task_id="script", bash_command="shared.sh")
    BranchPythonOperator(task_id="choose", python_callable=choose) >> BashOperator(task_id="load", bash_command="true")
"""
BROKEN = """
def needs(region, **context): return context["%s"]

with DAG("broken"):
    BashOperator(task_id="say", bash_command="echo {{ macros.%s(ds, 1) }}")
    PythonOperator(task_id="needs", python_callable=needs, op_kwargs={"%s": "eu"})
"""


def test_only_what_fails_for_every_task_that_uses_it_is_edited(project):
    kept = {"works.py": IMPORTS + WORKS, "shared.py": IMPORTS + SHARED, "shared.sh": "echo {{ execution_date }}\n"}
    files = {name: project.write(f"dags/{name}", text.encode()) for name, text in kept.items()}
    broken = project.write("dags/broken.py", IMPORTS + BROKEN % ("task_instanse", "ds_addd", "regoin"))

    result = project.json("check", "--fix")

    assert {name: path.read_text() for name, path in files.items()} == kept
    assert broken.read_text() == IMPORTS + BROKEN % ("task_instance", "ds_add", "region")
    suggested = {d["fix"]["old"]: d["fix"]["certain"] for d in result.diagnostics if d["fix"]}
    words = ("tables", "frist", "retires", "tabel", "logical_dat", "firts", "run_ids", "ds_nodahs", "laod")
    assert suggested == dict.fromkeys((*words, "execution_date"), False)
