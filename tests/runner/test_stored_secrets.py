"""Secrets stay masked from one command to the next, and none is stored for that."""

import sqlite3
from contextlib import closing

import pytest

from coordinator import CoordinatorError, Project
from tests.toolchains import require_airflow

DAGS = """
    import os
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import DAG, task
    from handler_sdk import mask_secret, task_handler

    def word(name):
        return name + '-"pässword"'

    @task_handler
    def login(size: int):
        mask_secret(word("returned"))
        mask_secret(word("unreturned"))
        return {"url": f"db://{word('returned')}@host", "late": word("late"), "padding": "x" * size}

    @task_handler
    def audit(session):
        mask_secret(session["late"])

    @task_handler
    def use(session):
        print("using", session["url"][5:-5], session["late"])
        raise ConnectionError(f"refused {session['url']}")

    @task.stub
    def login(size): ...
    @task.stub
    def audit(session): ...
    @task.stub
    def use(session): ...

    for size in (0, 100_000):
        with DAG(f"size_{size}"):
            session = login(size)
            audit(session) >> use(session)

    with DAG("puller"):
        task(lambda ti=None: print("pulled", ti.xcom_pull("login", dag_id="size_0")["late"]), task_id="pull")()

    with DAG("parent", params={"password": ""}):
        grant = task(lambda: {"token": "made" + "-up-token"}, task_id="grant")()
        conf = {"db": "{{ params.password }}", "table": "orders"}
        TriggerDagRunOperator(task_id="go", trigger_dag_id="child", conf=conf)
        grant >> TriggerDagRunOperator(
            task_id="also", trigger_dag_id="other", conf={"header": "Basic {{ ti.xcom_pull('grant').token }}"}
        )

    for dag_id in ("child", "other"):
        with DAG(dag_id):
            @task
            def work(dag_run=None):
                print("given", *dag_run.conf.values())
                assert dag_run.dag_id == "other" or not os.path.exists("broken")
                return sum(map(len, dag_run.conf.values()))
            work()
"""


@pytest.fixture
def api(project):
    require_airflow()
    project.write("dags/d.py", DAGS)
    with Project(directory=project.root, home=project.home, verbose=True) as made:
        yield made


def logs(project):
    return "".join(path.read_text() for path in project.home.rglob("*.log"))


def test_what_a_task_masked_is_masked_after_a_resume_in_a_call_and_in_other_runs(api, project, capfd):
    for dag_id in ("size_0", "size_100000"):
        api.run(dag_id, logical_date="2026-03-01")
        for task in (api.resume().task("use"), api.call(dag_id, "use", from_run="last")):
            assert task.error == "ConnectionError: refused db://***@host"
    api.run("puller", logical_date="2026-03-01")
    project.json("graph", "size_0", "--run", "last", "--output", "run.html")
    shown = capfd.readouterr().err + logs(project) + (project.root / "run.html").read_text()
    assert ("using *** ***" in shown, "pulled ***" in shown, "ssword" in shown) == (True, True, False)
    assert not [path for path in project.home.glob("runs.db*") if b"unreturned" in path.read_bytes()]


def test_a_trigger_hands_on_secrets_that_its_run_does_not_store(api, project):
    project.write("broken", "")
    conf = {"password": "made-up-word"}
    api.run("parent", conf=conf)
    with closing(sqlite3.connect(project.home / "runs.db")) as store:
        stored = dict(store.execute("SELECT dag_id, conf FROM runs WHERE parent"))
    assert stored == {"child": '{"db": "***", "table": "orders"}', "other": '{"header": "***"}'}
    (project.root / "broken").unlink()
    with pytest.raises(CoordinatorError, match="not stored: `db`"):
        api.resume("child/last")
    assert [run.task("work").return_value for run in api.resume(conf=conf).triggered] == [len("made-up-wordorders")]
    assert api.resume("other/last", from_tasks="work", conf={"header": "Basic another"}).state == "success"
    assert not [word for word in ("made-up-word", "made-up-token", "another") if word in logs(project)]
