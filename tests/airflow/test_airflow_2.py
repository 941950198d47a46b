"""Beside Airflow 2, which is not supported, we do no harm and say what is installed."""

import subprocess
import sys
from importlib.metadata import version

import pytest

pytestmark = pytest.mark.airflow_2
DAG = """
    from airflow import DAG
    from airflow.operators.empty import EmptyOperator

    with DAG("old", schedule=None):
        EmptyOperator(task_id="nothing")
"""


def test_airflow_goes_on_working(project):
    project.write("dags/old.py", DAG)
    script = (
        "from airflow.models import DagBag; bag = DagBag(); assert (list(bag.dags), bag.import_errors) == (['old'], {})"
    )
    env = project.env | {"AIRFLOW_HOME": str(project.root), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    for arguments in (["-m", "airflow", "version"], ["-c", script]):
        subprocess.run([sys.executable, *arguments], env=env, check=True)


def test_what_needs_airflow_names_its_version_and_the_guide_and_the_rest_runs(project):
    project.write("dags/old.py", DAG)
    project.dag("tasks: [{id: a, uses: airflow.operators.empty.EmptyOperator}]", "operator")
    project.dag("tasks: [{id: one, run: {}}]")
    project.write("dags/handlers.py", "from airflow.sdk import task_handler\n\n@task_handler\ndef one():\n    return 1")

    result = project.json("check")

    assert (result.status, len(result.diagnostics)) == (1, 2), result.diagnostics
    for diagnostic in result.diagnostics:
        assert f"the installed Airflow, {version('apache-airflow')}, is not supported" in diagnostic["message"]
        assert "from-airflow-2.md" in f"{diagnostic['message']} {diagnostic['hint']}"
    assert project.json("run", "d").values == {"one": 1}
