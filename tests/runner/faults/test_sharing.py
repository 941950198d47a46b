"""Several commands on one store at once."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import pytest

from coordinator.model.run import Run, RunOptions, State, TaskInstance
from coordinator.runner.store.run_record import Outputs
from coordinator.runner.store.runs import RunStore
from tests.project import TIME_LIMIT, eventually


@pytest.fixture
def processes():
    """For races that are too narrow to meet by starting whole commands."""
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:
        yield pool


def record_a_run(home, name):
    with RunStore(home) as history:
        record = history.create(Run("d", name, "", ("", ""), {}, RunOptions("."), {}, time.time()))
        task = TaskInstance("task", state=State.SUCCESS)
        record.save([task], [Outputs(task, {"key": name.encode()})])
        record.log_path(task.key, 1).write_text(name)
        return record.xcom(task.key, "key").decode()


def prune_until(home, sign):
    while not sign.exists():
        with RunStore(home) as history:
            history.prune(None, 0, float("inf"))


def test_two_runs_make_the_store_and_use_it_side_by_side(project, witness):
    hold = witness.hold("second")
    commands = [project.start("run", "d", "--format", "json") for _ in range(2)]
    witness.wait_for_start("second", runs=2)
    hold.unlink()
    results = list(map(project.finish, commands))
    assert [result.values for result in results] == [witness.values] * 2
    assert list(witness.judge(*results).values()) == ["success"] * 2


def test_pruning_takes_an_old_run_from_under_a_live_one(project, witness):
    old = project.json("run", "d").report["run_id"]
    project.write("record", "")
    hold = witness.hold("middle")
    command = project.start("run", "d", "--format", "json")
    witness.wait_for_start("middle")
    assert project.json("runs", "--prune", "--keep", 0).report["pruned"] == [old]
    hold.unlink()
    result = project.finish(command)
    assert witness.judge(result) == {result.report["run_id"]: "success"}


def test_of_two_resumes_of_one_run_one_is_refused(project, witness):
    hold = witness.hold("middle")
    killed = project.start("run", "d")
    witness.wait_for_start("middle")
    killed.kill()
    witness.judge(project.finish(killed))
    commands = [project.start("resume", "--format", "json") for _ in range(2)]
    eventually(lambda: any(command.poll() is not None for command in commands))
    hold.unlink()
    results = sorted(map(project.finish, commands), key=lambda result: result.status)
    assert [(result.status, result.codes) for result in results] == [(0, []), (1, ["run-alive"])]
    assert list(witness.judge(*results).values()) == ["success"]


def test_processes_that_race_to_make_a_store_all_get_into_it(tmp_path, processes):
    names = list("abcd")
    for home in (tmp_path / str(number) for number in range(20)):
        assert list(processes.map(record_a_run, [home] * len(names), names, timeout=TIME_LIMIT)) == names
        with RunStore(home) as history:
            assert sorted(run.run_id for run in history.runs()) == names


def test_a_run_that_is_just_beginning_is_never_pruned(tmp_path, processes):
    home, sign, names = tmp_path / "home", tmp_path / "done", list(map(str, range(200)))
    pruning = processes.submit(prune_until, home, sign)
    try:
        assert list(processes.map(record_a_run, [home] * len(names), names, timeout=TIME_LIMIT)) == names
    finally:
        sign.touch()
    pruning.result(TIME_LIMIT)
    with RunStore(home) as history:
        assert {folder.name for folder in (home / "runs").iterdir()} == {str(run.number) for run in history.runs()}
