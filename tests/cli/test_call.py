import json
import signal

import pytest

from tests.project import eventually

DAG = """
    tasks:
      - {id: fetch, run: {count: 2}}
      - {id: total, run: {rows: {$x: fetch}, factor: 10, password: hunter22}}
      - {id: after, run: {value: {$x: total}}}
"""
HANDLERS = """
    import os

    @handler
    def fetch(count: int, start: int = 0) -> list[int]:
        print("fetching")
        get_current_context()["ti"].xcom_push("note", f"{count} rows")
        return list(range(start, start + count))

    @handler
    def total(rows: list[int], factor: int, password: str) -> dict:
        context = get_current_context()
        context["ti"].xcom_push("seen", True)
        if not os.path.exists("mended"):
            raise ValueError(f"refused {password}")
        note = context["ti"].xcom_pull("fetch", key="note")
        return {"sum": sum(rows) * factor, "note": note, "ds": context["ds"], "conf": context["dag_run"].conf,
                "signed_in": password == "hunter22"}

    @handler
    def after(value: dict) -> None:
        raise SkipTask("nothing to do")
"""


@pytest.fixture
def project(project):
    project.dag(DAG)
    project.handlers(HANDLERS)
    return project


def test_standard_output_is_the_result_alone_and_no_history_is_made(project):
    result = project.text("call", "d", "fetch", "--args", '{"count": 2, "start": 9007199254740993}')
    assert (result.status, result.stderr) == (0, "fetching\n")
    assert json.loads(result.stdout) == [9007199254740993, 9007199254740994]
    assert {path.name for path in project.home.iterdir()} == {".gitignore", "records"}


def test_with_no_arguments_the_dags_literals_are_used(project):
    report = project.json("call", "d", "fetch").report
    assert (report["state"], report["return_value"], report["xcom"]) == ("success", [0, 1], {"note": "2 rows"})


def test_arguments_are_checked_before_the_handler_runs(project):
    result = project.json("call", "d", "total", "--args", '{"rows": ["1"], "factr": 1}')
    assert (result.status, result.report["state"]) == (1, "failed")
    assert sorted(result.codes) == ["invalid-argument", "missing-argument", "unknown-argument"]


def test_a_failure_is_explained_with_its_secrets_masked(project):
    result = project.text("call", "d", "total", "--args", '{"rows": [], "factor": 1, "password": "opensesame"}')
    assert (result.status, result.stdout) == (1, "")
    assert 'File "dags/handlers.py"' in result.stderr
    assert "ValueError: refused ***" in result.stderr
    assert "opensesame" not in result.stderr


def test_a_skip_is_not_a_failure(project):
    result = project.json("call", "d", "after", "--args", '{"value": {}}')
    assert (result.status, result.report["state"]) == (0, "skipped")


def test_a_handler_needs_no_dag(project):
    (project.root / "dags/d.yaml").unlink()
    assert project.json("call", "d", "fetch", "--args", '{"count": 1}').report["return_value"] == [0]


def test_an_unknown_handler_gets_a_suggestion_or_the_likely_cause(project):
    result = project.json("call", "d", "fetc")
    assert (result.status, result.diagnostics[0]["hint"]) == (2, "did you mean `fetch`?")
    project.handlers("import missing_module")
    result = project.json("call", "d", "fetch")
    assert (result.status, result.codes) == (1, ["import-failed", "unknown-task"])


def test_from_run_gives_the_inputs_of_that_run_and_leaves_it_as_it_was(project):
    conf = {"region": "eu", "token": "abcd1234"}
    run_id = project.json("run", "d", "--conf", json.dumps(conf), "--logical-date", "2026-03-01").report["run_id"]
    before = project.json("logs", run_id).report
    project.write("mended", "")
    project.dag(DAG.replace("factor: 10", "factor: 1000"))
    call = ("call", "d", "total", "--from-run", run_id)
    assert project.json(*call).codes == ["missing-secret"]
    call += ("--conf", '{"token": "abcd1234"}')
    expected = {"sum": 10, "note": "2 rows", "ds": "2026-03-01", "conf": conf, "signed_in": True}
    assert project.json(*call).report["return_value"] == expected
    assert project.json(*call, "--args", '{"factor": 7}').report["return_value"] == expected | {"sum": 7}
    assert project.json("logs", run_id).report == before


def test_from_run_refuses_a_task_that_did_not_start_and_a_run_of_another_dag(project):
    run_id = project.json("run", "d").report["run_id"]
    project.dag("tasks: []", "other")
    project.json("run", "other")
    result = project.json("call", "d", "after", "--from-run", "last")
    assert result.status == 2
    assert f"did not start in the run `{run_id}`" in result.diagnostics[0]["message"]
    assert project.json("call", "other", "fetch", "--from-run", run_id).codes == ["unknown-run"]


def test_a_signal_cancels_the_handler(project):
    project.handlers("""
        import time

        @handler
        def fetch(count: int):
            open("began", "w").close()
            time.sleep(600)
    """)
    process = project.start("call", "d", "fetch", "--format", "json")
    eventually((project.root / "began").exists)
    process.send_signal(signal.SIGTERM)
    result = project.finish(process)
    assert (result.status, result.report["error"]) == (1, "the call was interrupted")
