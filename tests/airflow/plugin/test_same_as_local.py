"""One table of cases, each a task of one project, which `coordinator run` and Airflow's task runner both run."""

import json
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from tests.airflow.plugin.shared_project import DAG, HANDLERS, OTHER_HOST, OTHER_TEAM, YAML_DAG
from tests.airflow.plugin.stock import IMPORTER, LOADER

LIMIT = 2000
TOO_LARGE = "over the limit `[coordinator] max_value_bytes` (2,000)"


@dataclass(frozen=True)
class Case:
    """What is expected of one task instance. `error` holds parts of its message."""

    state: str = "success"
    value: object = None
    error: tuple[str, ...] = ()
    tries: int = 1


def fails(*error, tries=1):
    return Case("failed", error=error, tries=tries)


def came_from(producer):
    return fails(f"`number` comes from the task `{producer}`")


CASES = {
    # Limits. Every stub has a retry, so one try means that the failure is final.
    "large_argument": fails("the argument `value` has", TOO_LARGE, "comes from the task `large`"),
    "deep_argument": fails("the argument `value` is nested deeper than `[coordinator] max_nesting` (5)"),
    "accented_argument": Case(value=900),
    "large_result": fails("max_value_bytes"),
    "deep_result": fails("the result is nested deeper than `[coordinator] max_nesting` (5)"),
    "deep_xcom": Case(value="the XCom `note` is nested deeper than `[coordinator] max_nesting` (5)"),
    "large_xcom": Case(value="refused"),
    # The note that names the producer of a wrong argument.
    "positional": came_from("word"),
    "mapped[0]": came_from("words"),
    "partial[0]": came_from("word"),
    "listed[0]": Case(value=1),
    "listed[1]": came_from("word"),
    "by_rows[0]": came_from("rows"),
    "written_rows[0]": came_from("word"),
    "group.inside[0]": came_from("words"),
    # Values.
    "defaults": Case(value=[1, 2, 4]),
    "template": Case(value={"day": "{{ ds }}"}),
    "from_plain": Case(value={"pair": [1, 2], "set": [3], "day": "2026-03-01", "span": "PT90S"}),
    "offsets": Case(value=["2026-03-01T12:00:00+05:30", "2026-03-01T12:00:00-03:00", "2026-03-01T12:00:00+00:00"]),
    "offset_in_record": Case(value={"at": "2026-03-01T12:00:00+05:30"}),
    # Endings.
    "raises": fails("the service is down", tries=2),
    "refuses": fails("no retry can help"),
    "skips": Case("skipped"),
    "after_skip": Case("skipped", tries=0),
    "skipped_if": Case("skipped"),
    "run_if": Case("skipped"),
    "hooked": Case(value="after pre_execute"),
    "leaks": fails("*** *** *** ***"),
    # Airflow's own messages are answered only for a Python host.
    "python_extension": Case(value="written"),
    "other_extension": Case(value="this coordinator does not know that request"),
    # Named handlers.
    "send": Case(value="named"),
    "send__1": Case(value="named"),
    "team.send": Case(value="named"),
    "renamed": Case(value="named"),
    "exact": Case(value="exact"),
    "by_param": Case(value="named"),
    "mapped_by_param[0]": Case(value="named"),
    "yaml_send": Case(value="named by the id"),
    "yaml_by_param": Case(value="named"),
    "yaml_exact": Case(value="exact"),
    # A task imports only the file of its handler.
    "untouched": Case(value=None),
}

CONF = json.dumps({"token": "conf-s3cret", "task_handler": "a run's conf must not choose the handler"})


@pytest.fixture(scope="module")
def stock(install):
    stock = install(migrated=True)
    stock.write("dags/d.py", DAG)
    stock.dag(YAML_DAG, "y")
    stock.write("dags/loader.py", LOADER)
    stock.handlers(HANDLERS)
    stock.handlers(OTHER_TEAM, "dags/another_team.py")
    stock.write("dags/other/host.txt", OTHER_HOST)
    stock.write("dags/other/handler-host.yaml", f"command: [{stock.command[0]}, host.txt]")
    stock.write("dags/run_by_hand.py", "open('script_was_run', 'w')")
    stock.set("coordinator", max_value_bytes=str(LIMIT), max_nesting="5")
    stock.env["AIRFLOW_VAR_DB_SECRET"] = "variable-s3cret"
    return stock


@pytest.fixture(scope="module")
def locally(stock):
    (stock.root / "on_airflow").unlink(missing_ok=True)
    (stock.root / "hook").unlink(missing_ok=True)
    tasks = stock.json("run", "d", "--conf", CONF).tasks | stock.json("run", "y", "--conf", CONF).tasks
    results = {label: (t["state"], t["return_value"], t["error"] or "", t["try_number"]) for label, t in tasks.items()}
    return SimpleNamespace(results=results, log="".join(log.read_text() for log in stock.home.rglob("*.log")))


@pytest.fixture(scope="module")
def on_airflow(stock):
    stock.write("on_airflow", "")
    (stock.root / "hook").unlink(missing_ok=True)
    environment = dict(stock.env)
    stock.keep_xcoms_in_files()
    stock.set("dag_processor", dag_importer_configs=[IMPORTER])
    log = stock.test(["d", "y"], "--conf", CONF)
    stock.env = environment
    results = {}
    for label, (state, tries) in (stock.instances("d") | stock.instances("y")).items():
        task_id, _, index = label.removesuffix("]").partition("[")
        error = stock.root / f"{label}.error"
        value = stock.xcom(task_id, index=index or -1)
        results[label] = (state, value, error.read_text() if error.exists() else "", tries)
    assert results, log
    return SimpleNamespace(results=results, log=log)


@pytest.fixture(params=["locally", "on_airflow"])
def run(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("label", CASES)
def test_a_task_ends_the_same_way(run, label):
    case = CASES[label]
    state, value, error, tries = run.results[label]
    assert (state, value, tries) == (case.state, case.value, case.tries), error
    assert [part for part in case.error if part not in error] == [], error


def test_secrets_are_masked_in_the_log(run):
    assert "printed *** *** *** ***" in run.log


def test_a_script_in_the_bundle_is_never_run(run, stock):
    assert not (stock.root / "script_was_run").exists()
