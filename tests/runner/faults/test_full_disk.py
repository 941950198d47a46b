import contextlib

import pytest

from tests.runner.faults.disks import SizeLimit, Tmpfs

KIB = 1024


@pytest.fixture(params=[SizeLimit, Tmpfs] if Tmpfs.is_allowed() else [SizeLimit])
def disk(request, project):
    # Python would otherwise leave cut-off bytecode files.
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    with contextlib.closing(request.param(project)) as made:
        yield made


def run_on(disk, project, *arguments):
    return project.finish(project.start(*arguments, "--format", "json", preexec_fn=disk.confine))


def assert_stopped_clearly(result):
    [error] = [diagnostic for diagnostic in result.diagnostics if diagnostic["severity"] == "error"]
    assert (result.status, error["code"]) == (1, "store-failed")
    assert "disk has room" in error["hint"]


@pytest.mark.parametrize("room", [0, 24 * KIB, 140 * KIB], ids=["no store", "half a store", "half a run"])
def test_a_first_run_that_runs_out_of_room_is_completed_once_there_is_some(project, witness, disk, room):
    disk.fill(room)
    result = run_on(disk, project, "run", "d")
    if isinstance(disk, SizeLimit) and not room:
        # The limit also covers the temporary folder, so the handlers' host is the first to fail.
        assert (result.status, result.codes) == (1, ["host-failed"])
        assert "temporary directory" in result.diagnostics[0]["message"]
    else:
        assert_stopped_clearly(result)
    witness.judge(result)
    disk.free()
    witness.complete()
    assert (project.home / ".gitignore").read_text() == "*\n"


def test_a_disk_that_fills_under_a_task_and_under_its_resume_loses_no_result(project, witness, disk):
    hold = witness.hold("middle")
    command = project.start("run", "d", "--format", "json")
    witness.wait_for_start("middle")
    disk.fill(command=command)
    hold.unlink()
    first = project.finish(command)
    disk.free()
    # Enough for SQLite to open the store, and not to write to it.
    disk.fill(32 * KIB)
    for result in (first, run_on(disk, project, "resume")):
        assert_stopped_clearly(result)
        witness.judge(result)
    assert (first.values["flaky"], first.states["middle"]) == (5, None)
    disk.free()
    witness.complete()


def test_a_log_that_does_not_fit_is_cut_short_with_a_warning(project, disk):
    project.dag("tasks: [{id: noisy, run: {}}]")
    project.handlers("""
        @handler
        def noisy():
            print(("x" * 1000 + "\\n") * 1000)
    """)
    disk.fill(400 * KIB)
    assert "log-incomplete" in run_on(disk, project, "run", "d").codes
    disk.free()
    assert project.json("resume").states == {"noisy": "success"}
    assert project.text("logs", "last", "noisy", "--try", 1).stdout.startswith("x" * 1000)


def test_pruning_needs_no_room_for_a_copy_of_the_store_and_gives_space_back(project, disk):
    project.dag("tasks: [{id: large, run: {}}]")
    project.handlers("""
        @handler
        def large() -> str:
            return "x" * get_current_context()["dag_run"].conf["size"]
    """)
    project.json("run", "d", "--conf", f'{{"size": {2000 * KIB}}}')
    project.dag("tasks: [{id: unresolved, run: {}}]", dag_id="small")
    project.json("run", "small")
    disk.fill(600 * KIB)
    result = run_on(disk, project, "runs", "small", "--prune", "--keep", 0)
    assert (result.status, len(result.report["pruned"])) == (0, 1)
    disk.free()
    assert (project.home / "runs.db").stat().st_size > 2000 * KIB
    project.json("runs", "--prune", "--keep", 0)
    assert (project.home / "runs.db").stat().st_size < 200 * KIB
