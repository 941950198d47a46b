"""Asks Airflow's API what the cluster made of each Dag's first run."""

import re

import pytest

from tests.project import REPOSITORY, TIME_LIMIT, eventually

pytestmark = pytest.mark.cluster


def test_the_command_reports_each_dag(cluster):
    verdicts = dict(re.findall(r"^(\w+): (success|failed)", cluster.output.read_text(), re.MULTILINE))
    examples = {"invoices", "polyglot", "sales", "tables", "weather"}
    passing = examples | {
        "bystander",
        "frames",
        "good_yaml",
        "killed",
        "other_repository",
        "own_repository",
        "releases",
        "secret",
        "traced",
    }
    assert verdicts == dict.fromkeys(passing, "success") | {"cancelled": "failed", "shipped": "failed"}


@pytest.mark.parametrize("dag_id", ["sales", "invoices", "polyglot"])
def test_a_yaml_example_gives_the_same_results_as_on_one_machine(cluster, project, dag_id):
    run = cluster.run(dag_id)
    project.root = REPOSITORY
    local = project.json("run", dag_id, "--config", "config/airflow.cfg", "--bundle", "bundles/polyglot")
    assert run.instances("state") == local.states
    expected = {task_id: value for task_id, value in local.values.items() if value is not None}
    assert expected
    assert {task_id: run.xcom(task_id) for task_id in expected} == expected


def test_the_tables_example_goes_from_pandas_to_go_and_back(cluster):
    assert cluster.run("tables").xcom("name_heaviest") == "pool used the most: 56340 kWh"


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
    error = eventually(lambda: cluster.import_errors().get("misspelt.py"))
    assert "error[unknown-argument]: `load` has no parameter `regoin`" in error
    assert "misspelt.py:7:5" in error
    assert "did you mean `region`?" in error


@pytest.mark.parametrize("task_id", ["served", "alone", "local"])
def test_a_task_whose_handler_was_killed_is_retried_with_or_without_serve_and_on_local_executor(cluster, task_id):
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


def test_a_table_passes_through_object_storage_between_handlers_and_a_plain_task(cluster):
    run = cluster.run("frames")
    assert run.xcom("total") == 2 * sum(range(100_000))
    location = run.xcom("make")["$file"]
    assert location.startswith("s3://files/airflow/dag_id=frames/")
    assert (cluster.home / "objects" / location.removeprefix("s3://")).exists()
    scratch = list(cluster.home.glob("bundles*/_coordinator_files_*"))
    assert len(scratch) == 2
    eventually(lambda: not [path for folder in scratch for path in folder.iterdir()])


def test_a_handler_gets_the_trace_context_and_none_of_airflows_secrets(cluster):
    traceparent, secrets = cluster.run("traced").xcom("stub")
    assert re.fullmatch("00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}", traceparent)
    assert secrets == []


def test_the_dag_processor_survives_the_link_that_a_build_leaves(cluster):
    assert (cluster.work / "trials/linked/node_modules/@scope/sdk").is_symlink()
    assert "recursive loop" not in cluster.log("dag-processor")


def test_a_bad_yaml_dag_leaves_its_neighbour_running_and_its_error_goes_when_it_is_mended(cluster):
    assert cluster.run("good_yaml").xcom("greet") == "hello, you"
    assert not cluster.api.call("dags/good_yaml")["is_stale"]
    assert "error[unknown-argument]" in cluster.import_errors()["bad_yaml.yaml"]
    file = cluster.work / "trials/bad_yaml.yaml"
    file.write_text(file.read_text().replace("nmae", "name"))
    # Asking for a parse would also refresh the bundle, which removes the error whether or not it is mended.
    eventually(lambda: "bad_yaml.yaml" not in cluster.import_errors(), TIME_LIMIT)
    eventually(lambda: "bad_yaml" in [dag["dag_id"] for dag in cluster.api.every("dags", "dags")], TIME_LIMIT)
