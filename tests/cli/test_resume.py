import json
import signal

import pytest

from tests.project import Project, eventually
from tests.repositories import Repository
from tests.terminal import Terminal
from tests.toolchains import require, require_airflow

DAG = """
    tasks:
      - {id: first, run: {}}
      - {id: second, run: {number: {$x: first}}}
      - {id: third, run: {number: {$x: second}}}
"""
HANDLERS = """
    import os, signal, subprocess, time

    def note(name):
        with open("ran", "a") as ran:
            print(name, file=ran)

    @handler
    def first() -> int:
        note("first")
        return 1

    @handler
    def second(number: int) -> int:
        note("second")
        if os.path.exists("hold"):
            subprocess.Popen(["sleep", "600"])
            print("holding")
            open("held", "w").close()
            time.sleep(600)
        return number + BROKEN

    @handler
    def third(number: int) -> list:
        note("third")
        return [number, get_current_context()["dag_run"].conf]
"""
MENDED = HANDLERS.replace("BROKEN", "1")


@pytest.fixture
def project(project):
    project.dag(DAG)
    project.handlers(HANDLERS)
    return project


def ran(project):
    return (project.root / "ran").read_text().split()


def start_held(project):
    project.handlers(MENDED)
    project.write("hold", "")
    process = project.start("run", "d", "--format", "json")
    eventually((project.root / "held").exists)
    (project.root / "hold").unlink()
    return process


def test_a_failed_run_goes_on_with_the_mended_code_and_repeats_no_success(project):
    run_id = project.json("run", "d").report["run_id"]
    project.handlers(MENDED)
    result = project.json("resume", run_id)
    assert (result.status, result.report["run_id"], result.diagnostics) == (0, run_id, [])
    assert result.values == {"first": 1, "second": 2, "third": [2, {}]}
    assert [task["try_number"] for task in result.tasks.values()] == [1, 2, 1]
    again = project.json("resume", "last")
    assert (again.status, again.values) == (0, result.values)
    assert ran(project) == ["first", "second", "second", "third"]
    assert [run["state"] for run in project.json("runs").report["runs"]] == ["success"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_run_is_refused_while_alive_and_goes_on_once_stopped(project, number):
    process = start_held(project)
    refused = project.json("resume")
    assert (refused.status, refused.codes, refused.report["tasks"]) == (1, ["run-alive"], [])
    process.send_signal(number)
    project.finish(process)
    eventually(lambda: not project.processes())
    [run] = project.json("runs").report["runs"]
    assert (run["state"], run["interrupted"]) == ("failed", True)
    assert project.json("call", "d", "second", "--from-run", "last").report["return_value"] == 2
    assert project.json("resume").values["third"] == [2, {}]
    assert ran(project).count("first") == 1


def test_a_changed_dag_is_reported_and_one_with_errors_is_refused(project):
    project.json("run", "d")
    project.handlers(MENDED)
    project.dag(DAG.replace("number: {$x: second}", "numbr: 5"))
    refused = project.json("resume")
    assert (refused.status, refused.codes, refused.report["tasks"]) == (1, ["unknown-argument"], [])
    project.dag(DAG.replace("{$x: second}", "5"))
    result = project.json("resume")
    assert (result.status, result.codes, result.values["third"]) == (0, ["dag-changed"], [5, {}])
    assert "changed `third`" in result.diagnostics[0]["message"]


def test_a_run_remembers_its_bundle_from_another_folder(project):
    (project.root / "dags").rename(project.root / "flows")
    project.json("run", "d", "--bundle", "flows")
    project.handlers(MENDED, "flows/handlers.py")
    elsewhere = Project(project.root / "elsewhere")
    elsewhere.root.mkdir()
    elsewhere.env = project.env
    assert elsewhere.json("resume").status == 0
    assert ran(project)[-1] == "third"


def test_a_project_that_was_moved_with_its_history_is_resumed_where_it_is(project):
    project.env["COORDINATOR_HOME"] = ".coordinator"
    project.json("run", "d", "--bundle", "dags")
    moved = Project(project.root / "moved")
    moved.env = project.env
    moved.dag(DAG)
    moved.handlers(MENDED)
    project.home.rename(moved.home)
    assert moved.json("resume").status == 0
    assert ran(moved) == ["second", "third"]


def test_secrets_in_the_conf_are_not_stored_and_must_be_given_again(project):
    conf = {"region": "eu", "db": {"host": "h", "password": "hunter22"}}
    project.json("run", "d", "--conf", json.dumps(conf))
    project.handlers(
        MENDED.replace('get_current_context()["dag_run"].conf', f"get_current_context()['params'] == {conf}")
    )
    refused = project.json("resume")
    assert (refused.status, refused.codes) == (2, ["missing-secret"])
    assert "`db.password`" in refused.diagnostics[0]["message"]
    assert project.json("resume", "--conf", json.dumps(conf | {"region": "us"})).codes == ["usage"]
    assert project.json("resume", "--conf", '{"db": {"password": "hunter22"}}').values["third"] == [2, True]
    assert not [path for path in project.home.rglob("*") if path.is_file() and b"hunter22" in path.read_bytes()]


def test_on_a_terminal_a_secret_is_asked_for_unseen(project):
    project.json("run", "d", "--conf", '{"token": "hunter22"}')
    project.handlers(
        MENDED.replace('get_current_context()["dag_run"].conf', "get_current_context()['params']['token'][::-1]")
    )
    with Terminal(project, "resume") as terminal:
        terminal.wait_for("The secret `token`")
        terminal.type("hunter22\n")
        assert terminal.finish() == 0
        assert 'third returned [2, "22retnuh"]' in terminal.text
        assert "hunter22" not in terminal.text


def test_a_git_bundle_stays_at_the_runs_commit_until_asked(project):
    require("git")
    repository = Repository(project.root / "repository")
    repository.commit({path.name: path.read_text() for path in (project.root / "dags").iterdir()})
    project.write("airflow.cfg", f"[dag_processor]\ndag_bundle_config_list = {json.dumps([repository.entry('g')])}\n")
    project.json("run", "d")
    repository.commit({"handlers.py": project.handlers(MENDED).read_text()})
    pinned = project.json("resume")
    assert pinned.states["second"] == "failed"
    assert "--latest" in pinned.stderr
    assert project.json("resume", "--latest").status == 0


def test_only_the_failed_instances_of_a_mapped_stub_run_again(project):
    require_airflow()
    (project.root / "dags/d.yaml").unlink()
    project.write(
        "dags/d.py",
        """
        from airflow.sdk import DAG, task

        @task.stub
        def second(number): ...

        @task.stub
        def third(number): ...

        with DAG("d"):
            third(second.expand(number=[1, 2, 3]))
    """,
    )
    handlers = HANDLERS.replace("def third(number: int)", "def third(number: list)")
    project.handlers(handlers.replace("BROKEN", "(10 if number != 2 else None)"))
    assert project.json("run", "d").states["second[1]"] == "failed"
    project.handlers(handlers.replace("BROKEN", "20"))
    assert "TypeError" in project.text("logs", "last", "second", "--map-index", "1").stdout
    call = ("call", "d", "second", "--from-run", "last")
    assert project.json(*call).diagnostics[0]["hint"] == "choose one with --map-index; these failed: 1"
    assert project.json(*call, "--map-index", "2").report["return_value"] == 23
    assert project.json("resume").values["third"] == [[11, 22, 13], {}]


def test_ctrl_c_on_a_terminal_ends_the_run_its_processes_and_the_live_display(project):
    project.handlers(MENDED)
    project.write("hold", "")
    with Terminal(project, "run", "d") as terminal:
        for shown in ("second | holding", "running  second", "1 of 3 tasks"):
            terminal.wait_for(shown)
        terminal.type("\x03")
        assert terminal.finish() == 1
        assert "d was interrupted" in terminal.text
        assert "coordinator resume manual__" in terminal.text
        assert not [word for word in ("running", "of 3 tasks", "Traceback") if word in terminal.text]
        assert not terminal.screen.cursor.hidden
    eventually(lambda: not project.processes())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("slow.py", "import time  # task_handler\nopen('began', 'w').close()\ntime.sleep(600)"),
        ("host/handler-host.yaml", "build: touch ../../began; sleep 600\ncommand: never"),
    ],
    ids=["import", "build"],
)
def test_ctrl_c_while_the_bundle_loads_ends_the_command(project, name, content):
    project.dag("tasks: [{id: a, run: {}}]")
    project.write(f"dags/{name}", content)
    with Terminal(project, "run", "d") as terminal:
        eventually((project.root / "began").exists)
        terminal.type("\x03")
        assert terminal.finish() == 1
        assert "error[interrupted]" in terminal.text
        assert "Traceback" not in terminal.text


def test_sigterm_ends_a_build_with_all_that_it_started(project):
    project.dag("tasks: [{id: a, run: {}}]")
    project.write("dags/host/handler-host.yaml", "build: sleep 600 & touch ../../began; wait\ncommand: never")
    process = project.start("run", "d", "--format", "json")
    eventually((project.root / "began").exists)
    process.send_signal(signal.SIGTERM)
    assert project.finish(process).codes == ["interrupted"]
