"""What Airflow's releases do differently. CI runs this on each of them. The Dags are in each_release.py.txt."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from coordinator import Project
from tests.project import SCHEMA
from tests.repositories import Repository
from tests.toolchains import airflow_is_from

YAML = """
dag_id: in_yaml
tags: one
schedule: "0 6 * * *"
tasks:
  - id: say
    uses: airflow.providers.standard.operators.bash.BashOperator
    with: {bash_command: "echo $A $B", env: {A: {$t: "{{ ds }}"}, B: "{{ ds }}"}}
"""
STUBS = """
    from airflow.sdk import DAG, task

    @task.stub
    def load(limit): ...

    with DAG("{name}"):
        load.override(queue={queue!r})(3)
"""
SHOP = """
    from pathlib import Path
    from airflow.sdk import DAG, task
    from handler_sdk import task_handler

    @task
    def count(day) -> int:
        return 3 + len(Path("open").read_text())

    @task.stub
    def double(n): ...

    @task_handler(name="double")
    def twice(n: int) -> int:
        return 2 * n

    with DAG("shop"):
        double(count("{{ ds }}"))
"""
SHOP_TEST = """
    def test_shop(dag_project):
        assert dag_project.run("shop", fake={"count": 5}).task("double").return_value == 10
        assert dag_project.run("shop").task("double").return_value == 6
"""
COMMANDS = {
    "check --strict": "",
    "call shop count --from-run last": "3",
    "render shop count --logical-date 2026-03-01": "2026-03-01",
    "diff HEAD": "count",
    "graph shop --run last": "double",
    "stubs shop": "def double(n: Arg[int]) -> int",
}
"""Those that reach Airflow's objects, each with something that it prints."""


@pytest.fixture(scope="module")
def dags(tmp_path_factory):
    root = tmp_path_factory.mktemp("release")
    (root / "dags").mkdir()
    shutil.copy(Path(__file__).with_name("each_release.py.txt"), root / "dags/pipelines.py")
    (root / "dags/in_yaml.yaml").write_text(SCHEMA + YAML)
    (root / "variables.json").write_text('{"region": "north"}')
    (root / "connections.json").write_text('{"shop": {"conn_type": "http", "host": "shop.invalid", "port": null}}')
    files = {"variables_file_path": "variables.json", "connections_file_path": "connections.json"}
    (root / ".env").write_text(
        "AIRFLOW__SECRETS__BACKEND=airflow.secrets.local_filesystem.LocalFilesystemBackend\n"
        f"AIRFLOW__SECRETS__BACKEND_KWARGS='{json.dumps(files)}'"
    )
    with Project(directory=root, home=root / "home") as project:
        yield project


def results(run):
    assert run.state == "success", [(task.error, task.traceback) for task in run.tasks]
    return {task.task_id: task.return_value for task in run.tasks}


def test_a_check_finds_the_mistakes_and_nothing_else(dags):
    found = [(diagnostic.dag_id, diagnostic.message) for diagnostic in dags.check()]
    assert [dag_id for dag_id, _ in found] == ["in_yaml", "mistaken", "mistaken"], found
    for (_, message), words in zip(found, ("never rendered", "execution_date", "cnof"), strict=True):
        assert words in message


def test_an_instance_of_a_mapped_group_reads_its_own_and_a_later_task_reads_all(dags):
    got = results(dags.run("mapped"))
    assert (got["total"], got["lazy"]) == ([3, 15], [2, 5])
    assert got["each.double"] == [6, 3 if airflow_is_from(3, 4) else "unknown"]


def test_tasks_defer_and_skip_and_read_a_secrets_backend(dags):
    run = dags.run("endings")
    assert run.task("resumed").return_value is True
    assert "Trigger timeout" in run.task("too_slow").error
    assert (run.task("skips").state, run.task("after").state) == ("skipped", "skipped")
    assert run.task("secrets").return_value == ["north", "shop.invalid", True]


def test_events_are_filtered_and_runs_have_the_types_and_dates_of_the_release(dags):
    run = dags.run("events")
    wanted = {"all": ["eu", "us"]} | ({"last": ["us"]} if airflow_is_from(3, 2) else {})
    assert results(run)["read"] == wanted | ({"eu": ["eu"], "partition": []} if airflow_is_from(3, 4) else {})
    assert results(*run.triggered)["about"][0] == ("operator_triggered" if airflow_is_from(3, 3) else "manual")
    filled = dags.backfill("daily", "2026-01-02", "2026-01-03").runs
    assert [results(each)["about"] for each in filled] == [["backfill", 3], ["backfill", 4]]


def test_a_preview_has_the_dates_and_the_fields_of_a_scheduled_run(dags):
    given = {"logical_date": "2026-03-01T06:00", "variables": {"colour": "red"}, "connections": {"db": "http://there"}}
    rendered = dags.render("rendered", scheduled=True, **given)
    shown = {task.task_id: task.fields["bash_command"] for task in rendered.tasks}
    assert shown == {"one": "echo 2026-03-03 2 red there", "each": "echo 2026-03-01 0"}
    details = dags.dag_details("rendered", from_date="2026-03-02", count=1)
    assert ([run.ds for run in details.runs], details.variables) == (["2026-03-01"], ["colour", "region"])
    assert {dag.dag_id: dag.schedule for dag in dags.dag_summaries()}["in_yaml"].startswith("0 6 * * *")


def test_a_yaml_operator_renders_only_what_is_marked(dags):
    assert results(dags.run("in_yaml", logical_date="2026-03-01")) == {"say": "2026-03-01 {{ ds }}"}


def test_a_request_with_a_field_that_we_do_not_read_fails_a_task_that_would_go_on(dags):
    assert "the field `team` of Airflow's request `GetVariable`" in dags.run("later_airflow").tasks[0].error


def test_the_plug_in_serves_a_stub_or_refuses_it_clearly_and_harms_no_other_dag(project):
    project.write("dags/ours.py", STUBS.format(name="ours", queue=None))
    project.write("dags/queued.py", STUBS.format(name="queued", queue="golang"))
    project.write("dags/plain.py", "from airflow.sdk import DAG\n\ndag = DAG('plain')")
    script = """
        import airflow, json, pathlib
        from airflow.models.dagbag import DagBag

        bag = DagBag("dags")
        found = [airflow.__version__, sorted(bag.dags), list(bag.import_errors.values())]
        pathlib.Path("found").write_text(json.dumps(found))
    """
    env = project.env | {"AIRFLOW_HOME": str(project.root), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    subprocess.run([sys.executable, "-c", dedent(script)], cwd=project.root, env=env, check=True)

    version, loaded, errors = json.loads((project.root / "found").read_text())

    if airflow_is_from(3, 3):
        assert (loaded, errors) == (["ours", "plain", "queued"], [])
    else:
        assert loaded == ["plain", "queued"]
        [error] = errors
        assert f"on Airflow {version}: the plug-in needs 3.3" in error


def test_the_commands_and_the_fixture_work_on_a_python_dag(project):
    project.root /= "shop"
    Repository(project.root).commit({"dags/shop.py": SHOP.replace("{{ ds }}", "{{ ds_nodash }}")})
    project.write("dags/shop.py", SHOP)
    project.write("test_shop.py", SHOP_TEST)

    assert project.json("run", "shop").states == {"count": "failed", "double": "upstream_failed"}
    project.write("open", "")
    assert project.json("resume").values == {"count": 3, "double": 6}
    for command, shown in COMMANDS.items():
        result = project.text(*command.split())
        assert result.status == 0, result.stdout + result.stderr
        assert shown in result.stdout, command
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=project.root, env=project.env, check=True)
