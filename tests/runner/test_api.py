"""`coordinator.Project`, used as a program would use it."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pytest

import coordinator
from coordinator import CoordinatorError, Project
from handler_sdk import Connection
from tests.project import eventually

DAG = """
    params: {factor: 1}
    tasks:
      - {id: read, run: {count: 3}}
      - {id: total, run: {numbers: {$x: read}}}
"""
HANDLERS = """
    import os, pathlib, time

    @handler
    def read(count: int) -> list[int]:
        print("reading")
        return list(range(count + 1))

    @handler
    def total(numbers: list[int]):
        context = get_current_context()
        if pathlib.Path("broken").exists():
            raise ValueError(f"cannot reach {Connection.get('shop').password}")
        while pathlib.Path("wait").exists():
            pathlib.Path("waiting").touch()
            time.sleep(0.02)
        context["ti"].xcom_push("seen", [Variable.get("region", None), context["ds"], os.getcwd()])
        return sum(numbers) * context["params"]["factor"]
"""


@pytest.fixture
def api(project, monkeypatch):
    """The variable lets `project` find any process that is left behind."""
    monkeypatch.setenv("COORDINATOR_HOME", str(project.home))
    project.dag(DAG)
    project.handlers(HANDLERS)
    with Project(bundles=["dags"], directory=project.root) as made:
        yield made


def test_a_run_has_the_keys_of_the_json_as_attributes(api, project):
    run = api.run("d", conf={"factor": 2}, logical_date=date(2026, 3, 1), variables={"region": "eu"})

    assert (run.state, run.task("total").return_value) == ("success", 12)
    assert run.task("total").xcom == {"seen": ["eu", "2026-03-01", str(project.root)]}
    report = project.json("resume", run.run_id).report
    plain = report.keys() - {"tasks", "runs"}
    assert {key: getattr(run, key) for key in plain} == {key: report[key] for key in plain}
    assert [each.run_id for each in run.runs] == [each["run_id"] for each in report["runs"]]
    assert [{key: getattr(task, key) for key in report["tasks"][0]} for task in run.tasks] == report["tasks"]
    assert api.run("d").task("total").xcom["seen"][0] is None


def test_diagnostics_are_data_and_follow_edits(api, project):
    assert api.check() == []
    project.dag(DAG.replace("count: 3", "cuont: 3"))

    [found] = api.check()
    [as_json] = project.json("check").diagnostics

    assert (found.code, found.severity, found.file, found.line) == ("unknown-argument", "error", "dags/d.yaml", 5)
    assert (found.fix.old, found.fix.new, found.related[0].role) == ("cuont", "count", "handler")
    assert {key: as_json["fix"][key] for key in ("line", "column", "old", "new")} == {
        "line": 5,
        "column": 22,
        "old": "cuont",
        "new": "count",
    }
    assert as_json["related"] == [
        {"role": "handler", "file": "dags/handlers.py", "line": 5, "column": None, "task_id": None}
    ]
    with pytest.raises(CoordinatorError, match=r"dags/d.yaml:5: error\[unknown-argument\]") as raised:
        api.run("d")
    assert raised.value.diagnostics == [found]


def test_a_failed_run_is_a_result_that_can_be_called_again_and_resumed(api, project):
    broken, shop = project.write("broken", ""), [Connection("shop", password="plum-tart")]
    failed = api.run("d", connections=shop)
    assert (failed.state, failed.task("total").error) == ("failed", "ValueError: cannot reach ***")

    broken.unlink()
    assert api.call("d", "total", from_run=failed.run_id).return_value == 6
    assert api.call("d", "total", {"numbers": [5]}).return_value == 5
    resumed = api.resume(failed.run_id)

    assert (resumed.run_id, resumed.state) == (failed.run_id, "success")
    assert [task.try_number for task in resumed.tasks] == [1, 2]


def test_a_large_result_is_read_from_the_store_even_after_the_project_is_closed(api, project):
    project.dag(DAG.replace("count: 3", "count: 50000"))
    run = api.run("d")
    api.close()

    assert run.task("read").return_value == list(range(50001))


@pytest.mark.parametrize(
    ("mistake", "code"),
    [
        (lambda api: api.run("nope"), "unknown-dag"),
        (lambda api: api.run(None), "usage"),
        (lambda api: api.run("d", conf={"at": object()}), "usage"),
        (lambda api: api.run("d", conf="{}"), "usage"),
        (lambda api: api.run("d", logical_date="March"), "usage"),
        (lambda api: api.run("d", parallelism=0), "usage"),
        (lambda api: api.run("d", pools={"db": 0}), "usage"),
        (lambda api: api.run("d", connections=["postgres://db"]), "usage"),
        (lambda api: api.resume("nope"), "unknown-run"),
        (lambda api: api.call("d", "total", {"numbers": "many"}), "invalid-argument"),
        (lambda api: api.run("d").task("totl"), "unknown-task"),
        (lambda api: (api.close(), api.check()), "usage"),
        (lambda api: Project(bundles=["/no/such/folder"]).check(), "unavailable-bundle"),
        (lambda api: Project(bundles=[1]), "usage"),
        (lambda api: Project(isolation="thread"), "usage"),
    ],
)
def test_bad_input_raises_one_type_of_exception(api, mistake, code):
    with pytest.raises(CoordinatorError) as raised:
        mistake(api)

    assert [diagnostic.code for diagnostic in raised.value.diagnostics] == [code]


def test_two_projects_work_from_several_threads_and_change_nothing_of_the_process(api, project, capfd):
    project.write("other/dags/d.yaml", (project.root / "dags/d.yaml").read_text().replace("count: 3", "count: 4"))
    project.handlers(HANDLERS, "other/dags/handlers.py")

    def process_state():
        return Path.cwd(), dict(os.environ), [signal.getsignal(number) for number in signal.valid_signals()]

    before = process_state()
    with Project(directory=project.root / "other", home="store") as other, ThreadPoolExecutor(4) as threads:
        jobs = [(each, factor) for factor in (1, 2, 3) for each in (api, other)]
        runs = list(threads.map(lambda job: job[0].run("d", conf={"factor": job[1]}), jobs))

    assert [run.task("total").return_value for run in runs] == [6, 10, 12, 20, 18, 30]
    assert (project.root / "other/store/runs.db").exists()
    assert process_state() == before
    assert capfd.readouterr() == ("", "")


def test_it_prints_when_asked_to(api, project, capfd):
    with Project(directory=project.root, verbose=True) as verbose:
        verbose.run("d")

    assert capfd.readouterr().err.splitlines() == ["read | reading", "read: success", "total: success"]


def test_closing_interrupts_a_run_in_another_thread(api, project):
    project.write("wait", "")
    runs = []
    thread = threading.Thread(target=lambda: runs.append(api.run("d")))
    thread.start()
    eventually((project.root / "waiting").exists)

    api.close()
    thread.join()

    assert (runs[0].state, runs[0].interrupted, runs[0].task("total").interrupted) == ("failed", True, True)


def test_importing_the_package_loads_nothing_else_of_it():
    script = "import sys, coordinator; print([name for name in sys.modules if name.startswith('coordinator.')])"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
    assert all(getattr(coordinator, name) for name in coordinator.__all__)
