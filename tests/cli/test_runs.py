import contextlib
import sqlite3

import pytest

from tests.project import eventually

HANDLERS = """
    import os, sys, time

    @handler
    def flaky():
        number = get_current_context()["try_number"]
        sys.stdout.buffer.write(b"try %d \\xc3\\xa9 \\xff\\n" % number)
        if number == 1:
            raise OSError("not yet")

    @handler
    def quiet():
        while os.path.exists("hold"):
            print("holding")
            time.sleep(0.02)
"""


@pytest.fixture
def project(project):
    project.dag("""
        tasks:
          - {id: quiet, needs: [flaky], run: {}}
          - {id: flaky, retries: 1, retry_delay: 0, run: {}}
    """)
    project.dag("tasks: [{id: lost, run: {}}, {id: next, needs: [lost], run: {}}]", "e")
    project.handlers(HANDLERS)
    return project


def run(project, dag_id):
    return project.json("run", dag_id).report["run_id"]


def listed(project, *arguments):
    return [(run["run_id"], run["dag_id"], run["state"]) for run in project.json("runs", *arguments).report["runs"]]


def test_looking_at_a_folder_with_no_runs_leaves_nothing_in_it(project):
    assert project.text("runs").stdout == "No runs yet\n"
    result = project.json("logs")
    assert (result.status, result.codes, result.report["logs"]) == (2, ["unknown-run"], [])
    assert not project.home.exists()


def test_runs_are_listed_newest_first(project):
    first, second = run(project, "d"), run(project, "e")
    assert listed(project, "--bundle", "dags") == [(second, "e", "failed"), (first, "d", "success")]
    assert listed(project, "d") == [(first, "d", "success")]
    _, row, rest = project.text("runs", "--limit", "1").stdout.splitlines()
    assert row.split()[:3] == [second, "e", "failed"]
    assert rest.startswith("1 older")


def test_pruning_spares_each_dags_newest_and_the_recent(project):
    old, recent, newest, only = run(project, "e"), run(project, "e"), run(project, "e"), run(project, "d")
    with contextlib.closing(sqlite3.connect(project.home / "runs.db")) as store, store:
        store.execute("UPDATE runs SET started = started - 3 * 86400 WHERE run_id IN (?, ?)", (old, only))
    assert project.json("runs", "--prune", "--keep", "1", "--older-than", "2").report["pruned"] == [old]
    assert project.json("runs", "--prune", "--keep", "1").report["pruned"] == [recent]
    assert [run_id for run_id, _, _ in listed(project)] == [only, newest]
    assert len(list((project.home / "runs").iterdir())) == 2


@pytest.mark.parametrize("arguments", [["--prune"], ["--keep", "1"]])
def test_pruning_must_be_asked_for_in_full(project, arguments):
    result = project.json("runs", *arguments)
    assert (result.status, result.codes) == (2, ["usage"])


def test_a_live_run_can_be_read_and_is_never_pruned(project):
    hold = project.write("hold", "")
    process = project.start("run", "d", "--format", "json")
    eventually(lambda: "holding" in project.text("logs", "last", "quiet").stdout)
    report = project.json("runs", "--prune", "--keep", "0").report
    assert (report["pruned"], [run["state"] for run in report["runs"]]) == ([], ["running"])
    hold.unlink()
    assert project.finish(process).status == 0


def test_a_log_is_printed_as_it_was_written(project):
    run_id = run(project, "d")
    with (project.root / "out").open("wb") as out:
        result = project.finish(project.start("logs", run_id, "flaky", stdout=out))
    assert (project.root / "out").read_bytes() == b"try 2 \xc3\xa9 \xff\n"
    assert "try 2 of 2" in result.stderr
    [first] = project.json("logs", run_id, "flaky", "--try", "1").report["logs"]
    assert first["text"].startswith("try 1 é \ufffd\nTraceback")
    assert first["text"].endswith("OSError: not yet\n")
    quiet = project.text("logs", "last", "quiet")
    assert (quiet.status, quiet.stdout, quiet.stderr) == (0, "", "`quiet` printed nothing (success)\n")


def test_without_a_task_every_state_and_log_is_printed_in_order(project):
    run_id = run(project, "e")
    assert project.text("logs").stdout.splitlines() == [
        f"e {run_id}",
        "==> lost  failed",
        "there is no handler to run `lost` of Dag `e`",
        "==> next  upstream_failed",
    ]


def test_an_unknown_run_task_or_try_is_named(project):
    run(project, "e")
    for arguments, told in {
        ("nope", "lost"): "there is no run `nope`",
        ("last", "lots"): "did you mean `lost`?",
        ("last", "lost", "--try", "2"): "its latest is try 1",
        ("last", "lost", "--map-index", "0"): "it was not mapped",
    }.items():
        result = project.text("logs", *arguments)
        assert (result.status, result.stdout) == (2, "")
        assert told in result.stderr
