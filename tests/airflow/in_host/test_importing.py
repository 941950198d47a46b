"""Dag files that Python reaches in an unusual way."""

from tests.toolchains import require_airflow

DAG = """
    from airflow.sdk import DAG, task

    with DAG("d"):
        task(lambda day: day, task_id="one")("{{ ds }}")
"""


def test_a_file_that_is_imported_under_two_names_has_its_dag_once(project):
    require_airflow()
    project.write("dags/team/first.py", DAG)
    project.write("dags/team/second.py", "import dags.team.first  # It shares helpers with that Airflow Dag.")

    result = project.json("check")

    assert (result.diagnostics, result.report["dags"]) == ([], ["d"])


def test_a_bundle_may_lie_in_an_installed_package(project):
    require_airflow()
    project.write("lib/site-packages/shipped/first.py", DAG.replace("{{ ds }}", "{{ dss }}"))
    project.write("lib/site-packages/shipped/second.py", "import first  # It shares helpers with that Airflow Dag.")

    result = project.json("check", "--bundle", "lib/site-packages/shipped")

    assert [(d["code"], d["file"]) for d in result.diagnostics] == [
        ("unknown-template-name", "lib/site-packages/shipped/first.py")
    ]
    assert result.report["dags"] == ["d"]


def test_a_setting_that_is_read_on_import_and_is_missing_is_named_with_its_remedy(project):
    require_airflow()
    reads = {
        "from airflow.sdk import DAG, Variable\nVariable.get('region')": "AIRFLOW_VAR_REGION",
        "from airflow.models import DAG, Variable\nVariable.get('zone')": "AIRFLOW_VAR_ZONE",
        "from airflow.sdk import DAG, BaseHook\nBaseHook.get_connection('db')": "AIRFLOW_CONN_DB",
    }
    for number, source in enumerate(reads):
        project.write(f"dags/f{number}.py", source)

    diagnostics = project.json("check").diagnostics

    for diagnostic, variable in zip(diagnostics, reads.values(), strict=True):
        assert f"which is not set; export {variable}," in diagnostic["message"]
