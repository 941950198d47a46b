"""The rules for a handler's processes hold in Airflow's own tasks too."""

import pytest

DAG = """
    import multiprocessing, os, subprocess, time
    from airflow.sdk import Connection, Variable, dag, get_current_context, task

    def ask(name):
        answers = {(Variable.get(name), Connection.get(name).host) for _ in range(10)}
        get_current_context()["ti"].xcom_push(name, name)
        return [*answers.pop(), len(answers)]

    @dag
    def d():
        @task
        def fan(method):
            # Only the coordinator knows these.
            Variable.set("north", "n")
            Variable.set("south", "s")
            with multiprocessing.get_context(method).Pool(2 if method == "fork" else 1) as pool:
                return pool.map(ask, ["north", "south"], chunksize=1)

        @task
        def terminate():
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
            child.start()
            child.terminate()
            child.join()
            return child.exitcode

        @task
        def setting():
            from airflow.configuration import conf
            subprocess.run(["true"], env=dict(os.environ), check=True)
            return len(conf.get("team", "long"))

        for method in os.environ["METHODS"].split():
            fan.override(task_id=method)(method)
        terminate()
        setting()

    d()
"""


@pytest.mark.parametrize(("isolation", "methods"), [("fork", ["fork", "spawn"]), ("shared", ["forkserver"])])
def test_a_plain_tasks_children_get_their_own_answers_and_can_be_started_and_ended(project, isolation, methods):
    project.write("dags/d.py", DAG)
    project.write("airflow.cfg", f"[core]\ndags_folder = {project.root}/dags\n[team]\nlong = {'5%% ' * 70_000}.")
    project.env |= {"AIRFLOW_CONN_NORTH": "http://n", "AIRFLOW_CONN_SOUTH": "http://s", "METHODS": " ".join(methods)}

    result = project.json("run", "d", "--isolation", isolation)

    answers = {method: [["n", "n", 0], ["s", "s", 0]] for method in methods}
    assert result.values == answers | {"terminate": -15, "setting": 210_001}, result.stderr
    assert result.tasks[methods[0]]["xcom"] == {"north": "north", "south": "south"}


def test_a_handler_can_be_the_first_to_import_airflow(project):
    project.dag("tasks: [{id: late, run: {}}]")
    project.handlers("""
        @handler
        def late():
            from airflow.sdk import BaseHook, get_current_context
            return [BaseHook.get_connection("db").host, get_current_context()["ti"].task_id]
    """)
    project.env["AIRFLOW_CONN_DB"] = "http://warehouse"

    assert project.json("run", "d").values == {"late": ["warehouse", "late"]}
