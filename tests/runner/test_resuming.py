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
    return {(task.task_id, task.map_index, task.iteration): (task.state, task.return_value) for task in run.tasks}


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


EDITED = """
    from datetime import timedelta
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG, task
    from handler_sdk import task_handler

    RATE = 1

    @task
    def plain():
        return RATE

    @task_handler(name="stub")
    def handler():
        return "old"

    @task.stub
    def stub(): ...

    @task
    def steady():
        return "same"  # as ever

    @task(retries=0)
    def last():
        raise ValueError("old")

    with DAG("d"):
        script = BashOperator(task_id="script", bash_command="script.sh")
        field = BashOperator(task_id="field", bash_command="true # {{ ds }}", append_env=False)
        [script, field, plain(), stub(), steady()] >> last()
"""


def test_a_resume_names_the_kept_tasks_whose_work_has_changed_until_they_run_again(project):
    require_airflow()

    def changes(run):
        return [d.message.partition(": ")[2] for d in run.diagnostics if d.code == "dag-changed"]

    project.write("dags/d.py", EDITED)
    project.write("dags/script.sh", "{% if dag_run.conf.get('loud') %} echo old {% endif %} true")
    with Project(directory=project.root, home=project.home) as api:
        api.run("d")
        edited = (
            EDITED.replace("as ever", "a comment")
            .replace('Error("old")', 'Error("new")')
            .replace("RATE = ", "\n    RATE = ")
        )
        project.write("dags/d.py", edited)
        assert changes(api.resume()) == []
        project.write("dags/d.py", edited.replace("= 1", "= 2").replace('"old"', '"new"').replace("False", "True"))
        project.write("dags/script.sh", "{% if dag_run.conf.get('loud') %} echo new {% endif %} true")
        assert changes(api.resume()) == ["changed `script`, `field`, `plain`, `stub`"]
        assert changes(api.resume(from_tasks=["script", "field", "stub"])) == ["changed `plain`"]
