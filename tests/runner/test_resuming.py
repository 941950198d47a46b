"""What a resume keeps, and what it runs again. `RANDOM_DAGS=500` tries more graphs."""

import os
import shutil
from pathlib import Path

from coordinator import Project
from coordinator.model.dag import Dag, Kind, Task
from coordinator.model.diagnostics import Location
from coordinator.model.run import State, TaskInstance
from coordinator.runner.scheduling.reruns import Rerun
from tests.toolchains import require_airflow


def outcomes(run):
    return {(task.task_id, task.map_index): (task.state, task.return_value) for task in run.tasks}


def test_a_resumed_run_ends_as_it_would_have_with_no_failure(tmp_path, monkeypatch):
    require_airflow()
    count = int(os.environ.get("RANDOM_DAGS", "30"))
    monkeypatch.setenv("RANDOM_DAGS", str(count))
    (tmp_path / "dags").mkdir()
    shutil.copy(Path(__file__).with_name("random_dags.py.txt"), tmp_path / "dags/random_dags.py")
    failed = kept = 0
    with Project(directory=tmp_path, home=tmp_path / "home") as project:
        for dag_id in (f"random_{number}" for number in range(count)):
            expected = outcomes(project.run(dag_id))
            run = project.run(dag_id, variables={"failures": f"first {dag_id}"})
            failed += any(task.state == "failed" for task in run.tasks)
            project.resume(run.run_id, variables={"failures": f"second {dag_id}"})
            resumed = project.resume(run.run_id)
            assert (resumed.state, outcomes(resumed)) == ("success", expected), dag_id
            kept += sum(task.try_number == 1 for task in resumed.tasks)
    assert failed > count / 2
    assert kept > count


def kept(edges, states, rerun=None, edited=()):
    """`states` are by label, and a task with none succeeded. `up` is a setup, `down` a teardown, and `g.` a group."""
    pairs = [edge.split(">") for edge in edges.split()]
    tasks = {
        name: Task(
            name,
            Kind.STUB,
            Location("d.py"),
            tuple(before for before, after in pairs if after == name),
            mapped_group="g" if name.startswith("g.") else None,
            is_setup=name == "up",
            is_teardown=name == "down",
            indirect_setups=("up",) if name == "b" and "up>" in edges else (),
        )
        for pair in pairs
        for name in pair
    }
    instances = [TaskInstance(i, n) for i, task in tasks.items() for n in ((0, 1) if task.is_mapped else (-1,))]
    for instance in instances:
        instance.state = states.get(instance.label, State.SUCCESS)
        instance.started = 1.0 if instance.state in (State.SUCCESS, State.FAILED) else None
    dag = Dag("d", Location("d.py"), tasks, groups={"g": ()})
    return " ".join(each.label for each in (rerun or Rerun()).kept(dag, instances, edited))


def test_no_success_is_repeated_without_cause():
    assert kept("a>no no>join a>bad", {"no": State.SKIPPED, "bad": State.FAILED}) == "a join"
    assert kept("a>no no>join", {"no": State.SKIPPED}, edited=["no", "a"]) == "a"
    assert kept("g.a>g.b g.b>sum", {"g.a[1]": State.FAILED}) == "g.a[0] g.b[0]"


def test_a_setup_runs_again_if_it_was_torn_down_or_tasks_are_cleared():
    scope = "first>up up>a a>b b>down up>down"
    assert kept(scope, {"b": State.FAILED}) == "first"
    assert kept(scope, {"b": State.FAILED, "down": None}) == "first up a"
    assert kept(scope, {"down": State.FAILED}) == "first up a b"
    assert kept("up>a a>b", {"b": State.FAILED}) == "up a"
    assert kept("first>up up>a a>b", {}, Rerun(from_tasks=("b",))) == "first"
    assert kept(scope, {}, Rerun(only_tasks=("b",))) == "first up a down"
