"""The Dags and the handlers that the cluster runs besides the examples."""

DAGS = """
    from datetime import timedelta
    from airflow.sdk import DAG, Variable, task

    @task.stub(retries=1, retry_delay=timedelta(0))
    def stub(): ...

    with DAG("killed"):
        stub.override(task_id="served")()
        stub.override(task_id="alone", queue="other")()
        stub.override(task_id="local", executor="LocalExecutor")()

    with DAG("secret"):
        task(lambda: Variable.set("api_key", "k3y-k3y-k3y"), task_id="store", queue="finance")() >> stub()

    with DAG("cancelled"):
        stub.override(retries=0, queue="other")()

    with DAG("traced"):
        stub()
"""

MISSPELT = """
    from airflow.sdk import DAG, task

    @task.stub
    def load(regoin): ...

    with DAG("misspelt"):
        load("eu")
"""

HANDLERS = """
    import os, pathlib, signal, time
    from handler_sdk import Variable, get_current_context, task_handler

    @task_handler(dag_id="killed", task_id="served")
    @task_handler(dag_id="killed", task_id="alone")
    @task_handler(dag_id="killed", task_id="local")
    def survive():
        print("about to work")
        if get_current_context()["try_number"] == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return "survived"

    @task_handler(dag_id="secret", task_id="stub")
    def reveal():
        print("the key is", Variable.get("api_key"))
        return len(Variable.get("api_key"))

    @task_handler(dag_id="cancelled", task_id="stub")
    def wait():
        try:
            pathlib.Path(os.environ["WORK"], "waiting").touch()
            time.sleep(600)
        finally:
            pathlib.Path(os.environ["WORK"], "tidied").touch()

    @task_handler(dag_id="misspelt")
    def load(region: str): ...

    @task_handler(dag_id="traced", task_id="stub")
    def trace():
        secrets = [name for name in os.environ if name.endswith(("SQL_ALCHEMY_CONN", "BROKER_URL", "JWT_SECRET"))]
        return [get_current_context()["traceparent"], secrets]

    @task_handler
    def greet(name: str):
        return f"hello, {name}"
"""

TABLES_DAG = """
    from airflow.sdk import DAG, task

    @task.stub
    def make(): ...

    @task(queue="other")
    def double(frame):
        return frame * 2

    @task.stub(executor="LocalExecutor")
    def total(table): ...

    with DAG("frames"):
        total(double(make()))
"""

TABLES_HANDLERS = """
    import pandas, pyarrow
    from handler_sdk import task_handler

    @task_handler
    def make() -> pandas.DataFrame:
        return pandas.DataFrame({"amount": range(100_000)})

    @task_handler
    def total(table: pyarrow.Table) -> int:
        return sum(table["amount"].to_pylist())
"""

# What `npm install` leaves in a project made by the first release of `coordinator init`. Airflow stops at such a link.
LINKING_MANIFEST = "build: mkdir -p .sdk node_modules/@scope && ln -sfn ../../.sdk node_modules/@scope/sdk"

RELEASES_DAG = """
    from airflow.sdk import DAG, task

    @task.stub(queue="served")
    def version(): ...

    with DAG("bystander"):
        task(lambda: None, task_id="plain")()

    with DAG("releases"):
        last = version()
        version.override(task_id="left")() >> last
        version.override(task_id="right", queue="released_elsewhere")() >> last
"""

RELEASES_HANDLERS = """
    import pathlib
    from handler_sdk import task_handler

    @task_handler
    def version():
        return pathlib.Path(__file__).with_name("built.txt").read_text()
"""

VERSIONED_DAG = """
    from airflow.sdk import DAG, task

    @task.stub
    def stub(): ...

    for dag_id, queue in {"own_repository": None, "other_repository": "versioned"}.items():
        with DAG(dag_id):
            stub.override(task_id="first", queue=queue)() >> stub.override(task_id="second", queue=queue)()
"""

VERSIONED_HANDLERS = """
    import pathlib, subprocess
    from handler_sdk import task_handler

    @task_handler(dag_id={dag_id!r}, task_id="second")
    def version():
        return pathlib.Path(__file__).with_name("version.txt").read_text()

    @task_handler(dag_id={dag_id!r}, task_id="first")
    def release():
        pathlib.Path({path!r}, "code/version.txt").write_text("two")
        subprocess.run(["git", "commit", "--all", "--message=Release"], cwd={path!r}, check=True)
        return version()
"""

SHIPPED_DAG = """
    from airflow.sdk import DAG, task

    @task.stub(queue="fresh")
    def greet(): ...

    @task.stub(queue="fresh")
    def libraries(): ...

    with DAG("shipped"):
        greet() >> libraries()
"""

SHIPPED = {
    "go/main.go": """
        package main

        import (
            "context"

            "taskcoordinator/task"
        )

        func main() {
            task.Serve(task.HandleNamed("greet", func(context.Context, struct{}) (string, error) { return "one", nil }))
        }
    """,
    "python/handler-host.yaml": "requirements: requirements.txt",
    "python/requirements.txt": "sqlalchemy==1.3.24",
    "python/handlers.py": """
        import sqlalchemy
        from handler_sdk import task_handler

        @task_handler
        def libraries() -> str:
            return sqlalchemy.__version__
    """,
}
