"""Runs `scripts/cluster` once, on the examples and a few Dags more, and asks Airflow's API what happened."""

import json
import os
import re
import signal
import subprocess
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from cluster.api import Api
from coordinator.readers.config.airflow_cfg import Settings
from tests.project import REPOSITORY, TIME_LIMIT, Project, eventually
from tests.repositories import Repository
from tests.toolchains import require

pytestmark = pytest.mark.cluster

DAGS = """
    from datetime import timedelta
    from airflow.sdk import DAG, Variable, task

    @task.stub(retries=1, retry_delay=timedelta(0))
    def stub(): ...

    with DAG("killed"):
        stub.override(task_id="served")()
        stub.override(task_id="alone", queue="other")()

    with DAG("secret"):
        task(lambda: Variable.set("api_key", "k3y-k3y-k3y"), task_id="store", queue="finance")() >> stub()

    with DAG("cancelled"):
        stub.override(retries=0, queue="other")()
"""

MISSPELT = """
    from airflow.sdk import DAG, task

    @task.stub
    def load(regoin): ...

    with DAG("misspelt"):
        load("eu")
"""

HANDLERS = """
    import os, pathlib, signal, time
    from handler_sdk import Variable, get_current_context, task_handler

    @task_handler(dag_id="killed", task_id="served")
    @task_handler(dag_id="killed", task_id="alone")
    def survive():
        print("about to work")
        if get_current_context()["try_number"] == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return "survived"

    @task_handler(dag_id="secret", task_id="stub")
    def reveal():
        print("the key is", Variable.get("api_key"))
        return len(Variable.get("api_key"))

    @task_handler(dag_id="cancelled", task_id="stub")
    def wait():
        try:
            pathlib.Path(os.environ["WORK"], "waiting").touch()
            time.sleep(600)
        finally:
            pathlib.Path(os.environ["WORK"], "tidied").touch()

    @task_handler(dag_id="misspelt")
    def load(region: str): ...
"""

VERSIONED_DAG = """
    from airflow.sdk import DAG, task

    @task.stub
    def stub(): ...

    for dag_id, queue in {"own_repository": None, "other_repository": "versioned"}.items():
        with DAG(dag_id):
            stub.override(task_id="first", queue=queue)() >> stub.override(task_id="second", queue=queue)()
"""

VERSIONED_HANDLERS = """
    import pathlib, subprocess
    from handler_sdk import task_handler

    @task_handler(dag_id={dag_id!r}, task_id="second")
    def version():
        return pathlib.Path(__file__).with_name("version.txt").read_text()

    @task_handler(dag_id={dag_id!r}, task_id="first")
    def release():
        pathlib.Path({path!r}, "code/version.txt").write_text("two")
        subprocess.run(["git", "commit", "--all", "--message=Release"], cwd={path!r}, check=True)
        return version()
"""


def versioned(project, dag_id, files):
    """A repository whose first handler commits a new version while the run goes on."""
    repository = Repository(project.root / dag_id)
    handlers = VERSIONED_HANDLERS.format(dag_id=dag_id, path=str(repository.path))
    commit = repository.commit({"code/handlers.py": handlers, "code/version.txt": "one", **files})
    return repository.entry(dag_id, subdir="code"), commit


def configure(project, *entries):
    """The examples' configuration, with more bundles and one more route."""
    examples = Settings(REPOSITORY / "config/airflow.cfg", {})
    bundles, coordinators, queues = (
        json.loads(examples.get(*name.split(".")).text)
        for name in ("dag_processor.dag_bundle_config_list", "sdk.coordinators", "sdk.queue_to_coordinator")
    )
    coordinators["versioned"] = {
        "classpath": "airflow.sdk.coordinators.python.PythonCoordinator",
        "kwargs": {"task_handler_bundle_name": "other_repository"},
    }
    text = f"""
        [dag_processor]
        dag_bundle_config_list = {json.dumps([*bundles, *entries])}
        [sdk]
        coordinators = {json.dumps(coordinators)}
        queue_to_coordinator = {json.dumps(queues | {"versioned": "versioned"})}
    """
    return project.write("airflow.cfg", text)


class Run:
    def __init__(self, api, dag_id):
        (run,) = eventually(lambda: api.every(f"dags/{dag_id}/dagRuns", "dag_runs"), TIME_LIMIT)
        self.api = api
        self.path = f"dags/{dag_id}/dagRuns/{quote(run['dag_run_id'])}"

    def instances(self, field):
        found = self.api.instances(self.path)
        return {i["task_id"] + (f"[{i['map_index']}]" if i["map_index"] >= 0 else ""): i[field] for i in found}

    def xcom(self, task_id, key="return_value", index=-1):
        return self.api.call(f"{self.path}/taskInstances/{task_id}/xcomEntries/{key}?map_index={index}")["value"]

    def log(self, task_id, try_number=1):
        return json.dumps(self.api.call(f"{self.path}/taskInstances/{task_id}/logs/{try_number}")["content"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require("go", "java", "typescript", "uv", "redis-server")
    project = Project(tmp_path_factory.mktemp("cluster"))
    for name, text in {"dags.py": DAGS, "misspelt.py": MISSPELT, "handlers.py": HANDLERS}.items():
        project.write(f"trials/{name}", text)
    own, _ = versioned(project, "own_repository", {"code/dags.py": VERSIONED_DAG})
    other, first_commit = versioned(project, "other_repository", {})
    options = ["--stay", "--config", configure(project, own, other), "--bundle", project.root / "trials"]
    options += ["--bundle", "bundles/weather", "--bundle", "bundles/polyglot"]
    options += ["--airflow", release] if (release := os.environ.get("CLUSTER_AIRFLOW")) else []
    output = project.root / "output.txt"
    # Every process of the cluster inherits this, and `project.processes` finds them by it.
    project.home = REPOSITORY / ".cluster/airflow/coordinator"
    env = project.env | {"WORK": str(project.root)}
    with output.open("w") as file:
        command = subprocess.Popen(["scripts/cluster", *options], cwd=REPOSITORY, env=env, stdout=file, stderr=file)

    def printed(pattern):
        assert command.poll() is None, output.read_text()
        return re.search(pattern, output.read_text())

    try:
        api = Api(*eventually(lambda: printed(r"Airflow is at (\S+) .*password (\w+)"), 3 * TIME_LIMIT).groups())
        eventually((project.root / "waiting").exists, TIME_LIMIT)
        api.call(f"{Run(api, 'cancelled').path}/taskInstances/stub", {"new_state": "failed"}, "PATCH")
        eventually(lambda: printed("interrupt this command"), TIME_LIMIT)
        yield SimpleNamespace(
            api=api, run=lambda dag_id: Run(api, dag_id), work=project.root, output=output, first_commit=first_commit
        )
    finally:
        command.send_signal(signal.SIGINT)
        status = command.wait(TIME_LIMIT)
    assert status == 1, "a Dag has an import error, and another was cancelled"
    eventually(lambda: not project.processes(), seconds=20)


def test_the_command_reports_each_dag(cluster):
    verdicts = dict(re.findall(r"^(\w+): (success|failed)", cluster.output.read_text(), re.MULTILINE))
    examples = {"invoices", "polyglot", "sales", "weather"}
    passing = examples | {"killed", "other_repository", "own_repository", "secret"}
    assert verdicts == dict.fromkeys(passing, "success") | {"cancelled": "failed"}


@pytest.mark.parametrize("dag_id", ["sales", "invoices", "polyglot"])
def test_a_yaml_example_gives_the_same_results_as_on_one_machine(cluster, project, dag_id):
    run = cluster.run(dag_id)
    project.root = REPOSITORY
    local = project.json("run", dag_id, "--config", "config/airflow.cfg", "--bundle", "bundles/polyglot")
    assert run.instances("state") == local.states
    expected = {task_id: value for task_id, value in local.values.items() if value is not None}
    assert expected
    assert {task_id: run.xcom(task_id) for task_id in expected} == expected


def test_the_separate_bundles_stubs_ran_on_the_second_workers_queue(cluster):
    assert cluster.run("invoices").instances("queue") == {"total_usage": "finance", "bill": "finance"}


def test_a_mapped_stub_feeds_a_plain_task(cluster):
    run = cluster.run("weather")
    stations = [series["station"] for series in run.xcom("extract")]
    assert len(stations) > 1
    assert [run.xcom("transform", index=index)["station"] for index in range(len(stations))] == stations
    assert run.xcom("load", "rows") == len(stations)
    assert set(run.instances("state").values()) == {"success"}


def test_a_stub_that_does_not_fit_is_an_import_error(cluster):
    (error,) = eventually(lambda: cluster.api.every("importErrors", "import_errors"))
    assert error["filename"] == "misspelt.py"
    assert "error[unknown-argument]: `load` has no parameter `regoin`" in error["stack_trace"]
    assert "misspelt.py:7:5" in error["stack_trace"]
    assert "did you mean `region`?" in error["stack_trace"]


@pytest.mark.parametrize("task_id", ["served", "alone"])
def test_a_task_whose_handler_was_killed_is_retried_with_or_without_serve(cluster, task_id):
    run = cluster.run("killed")
    assert (run.instances("state")[task_id], run.instances("try_number")[task_id]) == ("success", 2)
    assert run.xcom(task_id) == "survived"
    assert "about to work" in run.log(task_id, 1)
    assert "SIGKILL" in run.log(task_id, 1)


def test_a_variable_comes_from_airflows_database_and_is_masked_in_the_log(cluster):
    run = cluster.run("secret")
    assert run.xcom("stub") == len("k3y-k3y-k3y")
    assert "the key is ***" in run.log("stub")
    assert "k3y" not in run.log("stub")


def test_marking_a_task_as_failed_stops_its_handler(cluster):
    eventually((cluster.work / "tidied").exists)


@pytest.mark.parametrize("dag_id", ["own_repository", "other_repository"])
def test_a_run_keeps_the_commit_that_it_started_with(cluster, dag_id):
    assert (cluster.work / dag_id / "code/version.txt").read_text() == "two"
    assert [cluster.run(dag_id).xcom(task_id) for task_id in ("first", "second")] == ["one", "one"]


def test_a_stub_records_the_commit_of_a_separate_bundle(cluster):
    assert cluster.run("other_repository").xcom("second", "handler_bundle_version") == cluster.first_commit
