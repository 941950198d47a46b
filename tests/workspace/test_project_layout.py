"""A project that is laid out for Astro or Airflow's Docker image, used from its root."""

from coordinator import Project

LOCAL_SETTINGS = """
    from airflow.exceptions import AirflowClusterPolicySkipDag, AirflowClusterPolicyViolation

    def dag_policy(dag):
        if dag.dag_id.startswith("refused"):
            raise AirflowClusterPolicyViolation("it has no owner")
        if dag.dag_id.startswith("left_out"):
            raise AirflowClusterPolicySkipDag("not in this deployment")

    def task_policy(task):
        task.retries = 3
"""
DAGS = """
    import os, subprocess
    from airflow.sdk import DAG, conf, task
    from dags.shared import NAME
    import helpers

    @task
    def look(ti=None):
        subprocess.run(["true"], check=True)
        print(os.environ["SHOP_TOKEN"])
        return [ti.max_tries, NAME, helpers.PLACE, os.environ["AIRFLOW_HOME"], len(conf.get("team", "long"))]

    for dag_id in ("d", "refused", "left_out"):
        with DAG(dag_id):
            look()
"""


def test_policies_settings_and_imports_work_and_airflow_writes_nothing_in_the_project(project):
    files = {
        "config/airflow_local_settings.py": LOCAL_SETTINGS,
        "config/airflow.cfg": f"[logging]\nbase_log_folder = logs\n[team]\nlong = {'x' * 200_000}",
        "plugins/helpers.py": "PLACE = 'plugins'",
        "dags/helpers.py": "PLACE = 'dags'",
        "dags/shared.py": "NAME = 'shared'",
        "dags/d.py": DAGS,
        ".env": "SHOP_TOKEN=opensesame",
    }
    for name, text in files.items():
        project.write(name, text)

    checked, ran = project.json("check"), project.json("run", "d")

    assert checked.report["dags"] == ["d"]
    [refusal] = checked.diagnostics
    assert (refusal["dag_id"], "it has no owner" in refusal["message"]) == ("refused", True)
    assert ran.values == {"look": [3, "shared", "plugins", str(project.root), 200_000]}
    assert "***" in ran.stderr
    assert "opensesame" not in ran.stderr
    present = {path for path in project.root.rglob("*") if path.is_file() and project.home not in path.parents}
    assert {str(path.relative_to(project.root)) for path in present} == set(files)


def test_policies_apply_to_yaml_dags(project):
    project.write("config/airflow_local_settings.py", LOCAL_SETTINGS)
    for dag_id in ("d", "refused_yaml", "left_out_yaml"):
        project.dag("tasks: [{id: one, retry_delay: 0s, run: {}}]", dag_id)
    project.handlers("@task_handler\ndef one():\n    assert get_current_context()['ti'].try_number == 4")

    checked = project.json("check")

    assert (checked.report["dags"], checked.codes) == (["d"], ["invalid-dag"])
    assert project.json("run", "d").states == {"one": "success"}


def test_an_unresolved_stub_counts_the_skipped_files_and_no_diagnostic_shows_a_secret_of_dotenv(project):
    project.dag("tasks: [{id: one, run: {}}]")
    project.write(".env", "SHOP_TOKEN=opensesame")
    project.write("dags/script.py", "raise SystemExit")
    project.handlers("import os\nraise ValueError(os.environ['SHOP_TOKEN'])")

    unresolved, failed = project.json("check").diagnostics

    assert "1 Python file" in unresolved["notes"][0]
    assert "ValueError: ***" in failed["message"]


def test_an_edit_to_an_imported_module_outside_the_bundle_is_seen(project):
    project.dag("tasks: [{id: one, run: {}}]")
    project.handlers("from include.rates import RATE\n@handler\ndef one(): return RATE")

    values = []
    with Project(directory=project.root, home=project.home) as warm:
        for rate in (1, 22):
            project.write("include/rates.py", f"RATE = {rate}")
            values.append(warm.run("d").task("one").return_value)

    assert values == [1, 22]


def test_a_variable_that_the_locale_cannot_encode_is_named(project):
    project.write(".env", "GREETING=Zoë")
    project.handlers("@handler\ndef one(): ...")
    project.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    result = project.json("check")

    assert result.status == 1
    assert "`GREETING` has a character that this locale cannot encode" in result.diagnostics[0]["message"]
