"""One `airflow dags test` of a Dag in which each stub uses something that Airflow gives a task."""

from types import SimpleNamespace

import pytest

from tests.airflow.plugin.stock import AIRFLOWS, OURS

DAG = """
    import dataclasses, os, pathlib
    from datetime import timedelta
    from airflow.sdk import DAG, task, task_group

    def note(event):
        return lambda context: pathlib.Path(f"{context['ti'].task_id}.{event}").write_text(str(os.getpid()))

    @task.stub
    def echo(value): ...

    @task.stub
    def plain(): ...

    with DAG("d", params={"region": "eu", "limit": 1}) as dag:
        @task.stub
        def split() -> dict[str, int]: ...

        @task(queue="separate")
        def neighbour():
            return "plain"

        @task_group
        def each(item):
            echo(item)

        letters = echo.override(task_id="letters")(["a", "{{ ds }}"])
        mapped = echo.override(task_id="mapped").expand(value=letters)
        echo.override(task_id="gathered")(mapped)
        each.expand(item=[1, 2])
        echo.override(task_id="nothing")(plain.override(task_id="none")())
        [split(), mapped] >> plain.override(task_id="context")()
        neighbour()
        for name in ("secrets", "hooks", "on_import", "unimplemented"):
            plain.override(task_id=name)()
        for queue in ("separate", "alias", "java"):
            plain.override(task_id=queue, queue=queue)()
        retrying = {"retries": 1, "retry_delay": timedelta(0)}
        callbacks = {f"on_{event}_callback": note(event) for event in ("execute", "retry", "success", "failure")}
        for name in ("flaky", "hopeless"):
            plain.override(task_id=name, **retrying, **callbacks)()
        plain.override(task_id="skips")() >> plain.override(task_id="after_skip")()
        letters >> plain.override(task_id="slow", execution_timeout=timedelta(seconds=2), **callbacks)()
        plain.override(task_id="cancelled", **callbacks)()
        limited = {"execution_timeout": timedelta(seconds=4), "pre_execute": note("prepared")}
        plain.override(task_id="built", queue="slow_build", **limited)()
"""

HANDLERS = """
    import os, pathlib, signal, time

    def echo(value):
        return value

    for task_id in ("letters", "mapped", "gathered", "each.echo", "nothing"):
        task_handler(dag_id="d", task_id=task_id)(echo)

    @handler
    def none(): ...

    @handler
    def after_skip(): ...

    @handler
    def split() -> dict[str, int]:
        return {"low": 1, "high": 9}

    @handler
    def context():
        context = get_current_context()
        ti = context["ti"]
        ti.xcom_push("note", [1])
        pulled = [ti.xcom_pull("split", key="high"), ti.xcom_pull("mapped"), ti.xcom_pull("mapped", map_indexes=0)]
        return [context["ds"], context["params"], pulled, ti.xcom_pull("split", key="absent")]

    @handler
    def secrets():
        warehouse = Connection.get("warehouse")
        mask_secret("minted-at-run-time")
        print("login", warehouse.password, Variable.get("api_key"), "minted-at-run-time")
        try:
            Connection.get("absent")
        except LookupError:
            return [warehouse.host, warehouse.port, Variable.get("colour"), Variable.get("absent", None)]

    @handler
    def hooks():
        from airflow.sdk import BaseHook, Variable

        Variable.set("written", "by a handler")
        return [BaseHook.get_connection("warehouse").host, Variable.get("written")]

    @handler
    def flaky():
        if get_current_context()["try_number"] == 1:
            raise OSError("the first try fails")

    @handler
    def hopeless():
        raise FailTask("no retry can help")

    @handler
    def skips():
        raise SkipTask("nothing to do")

    @handler
    def slow():
        time.sleep(600)

    @handler
    def cancelled():
        try:
            os.kill(int(pathlib.Path("cancelled.execute").read_text()), signal.SIGTERM)
            time.sleep(600)
        finally:
            print("tidied up after the cancel")

    @handler
    def separate():
        return "the wrong bundle"
"""

ON_IMPORT = """
    from airflow.sdk import Variable, conf
    from handler_sdk import task_handler

    FOUND = [Variable.get(key, "default") for key in ("colour", "region", "absent")]

    @task_handler(dag_id="d")
    def on_import():
        try:
            return conf.get("team", "api_key", fallback="default")
        except BaseException as error:
            return [*FOUND, str(error)]
"""

SEPARATE = """
    from airflow.sdk import task_handler

    @task_handler(dag_id="d", task_id="separate")
    @task_handler(dag_id="d", task_id="alias")
    def where():
        return "the separate bundle"
"""


@pytest.fixture(scope="module")
def run(install):
    stock = install(migrated=True)
    stock.write("dags/d.py", DAG)
    stock.handlers(HANDLERS)
    stock.write("dags/on_import.py", ON_IMPORT)
    stock.env |= {"AIRFLOW_VAR_REGION": "north", "AIRFLOW__TEAM__API_KEY": "setting-s3cret"}
    stock.write("more/handlers.py", SEPARATE)
    stock.write("slow/handlers.py", "from handler_sdk import task_handler\n@task_handler\ndef plain(): return 'built'")
    # It takes longer than the task may, and fails at once in the parse, which would otherwise do the work.
    stock.write("slow/handler-host.yaml", f"build: test -e {stock.root}/built.prepared && sleep 5")
    stock.bundles("dags", "more", "slow")
    java = "airflow.sdk.coordinators.java.JavaCoordinator"
    stock.route(separate=(OURS, "more"), alias=(AIRFLOWS, "more"), java=(java, "more"), slow_build=(OURS, "slow"))
    stock.keep_xcoms_in_files()
    files = {
        "variables_file_path": str(stock.write("variables.json", '{"colour": "teal", "api_key": "k3y-k3y-k3y"}')),
        "connections_file_path": str(stock.write("connections.env", "warehouse=postgres://me:pa55-pa55@db:5432/x")),
    }
    stock.set("secrets", backend="airflow.secrets.local_filesystem.LocalFilesystemBackend", backend_kwargs=files)
    log = stock.airflow("dags", "test", "d", "2026-03-01", "--conf", '{"limit": 5}').stdout
    instances = stock.instances("d")
    assert instances, log

    def events(task_id):
        return {file.suffix[1:] for file in stock.root.glob(f"{task_id}.*")}

    return SimpleNamespace(log=log, instances=instances, xcom=stock.xcom, events=events, root=stock.root)


def test_only_the_tasks_that_should_fail_do(run):
    failed = {name for name, (state, _) in run.instances.items() if state not in ("success", "skipped")}
    assert failed == {"cancelled", "hopeless", "java", "slow", "unimplemented"}, run.log


def test_literals_are_not_rendered(run):
    assert run.xcom("letters") == ["a", "{{ ds }}"]


def test_a_stub_is_mapped_by_itself_or_with_its_group_and_its_results_are_gathered(run):
    assert run.xcom("gathered") == ["a", "{{ ds }}"]
    assert [run.xcom("each.echo", index=index) for index in (0, 1)] == [1, 2]


def test_none_writes_no_xcom_and_arrives_as_none(run):
    assert run.instances["nothing"] == ("success", 1)
    assert not list((run.root / "xcoms").glob("no*"))


def test_the_context_has_the_runs_date_params_and_xcoms(run):
    assert run.xcom("context") == ["2026-03-01", {"region": "eu", "limit": 5}, [9, ["a", "{{ ds }}"], "a"], None]
    assert run.xcom("context", "note") == [1]


def test_variables_and_connections_come_from_the_secrets_backend_and_are_masked(run):
    assert run.xcom("secrets") == ["db", 5432, "teal", None]
    assert "login *** *** ***" in run.log
    assert not [secret for secret in ("pa55-pa55", "k3y-k3y-k3y", "minted-at-run-time") if secret in run.log]


def test_a_handler_can_use_airflows_own_hooks(run):
    assert run.xcom("hooks") == ["db", "by a handler"]


def test_airflows_own_variables_are_right_on_import_and_a_withheld_setting_gives_no_fallback(run):
    *variables, setting = run.xcom("on_import")
    assert variables == ["teal", "north", "default"]
    assert "pass_env: [AIRFLOW__TEAM__API_KEY]" in setting


def test_a_routed_queue_uses_the_named_bundle_under_either_classpath(run):
    assert run.xcom("separate") == run.xcom("alias") == "the separate bundle"
    assert run.xcom("neighbour") == "plain"


def test_a_stub_of_another_coordinator_is_left_to_airflow(run):
    assert "@task.stub should not be executed directly" in run.log


def test_a_failure_is_retried_with_its_callbacks_and_its_traceback_is_logged(run):
    assert run.instances["flaky"] == ("success", 2)
    assert run.events("flaky") == {"execute", "retry", "success"}
    assert 'raise OSError("the first try fails")' in run.log


def test_a_handler_can_refuse_a_retry_or_skip(run):
    assert run.instances["hopeless"] == ("failed", 1)
    assert run.events("hopeless") == {"execute", "failure"}
    assert run.instances["skips"][0] == run.instances["after_skip"][0] == "skipped"


def test_a_timeout_stops_the_handler(run):
    assert run.events("slow") == {"execute", "failure"}
    assert "AirflowTaskTimeout" in run.log


def test_a_build_does_not_count_against_the_timeout(run):
    assert run.xcom("built") == "built"


def test_a_cancelled_handler_tidies_up_into_the_log(run):
    assert "the try was cancelled" in run.log
    assert "tidied up after the cancel" in run.log


def test_a_stub_with_no_handler_fails_only_when_it_runs(run):
    assert "the bundle `dags` has no handler for `unimplemented` of Dag `d`" in run.log


def test_a_dag_file_can_test_itself(install):
    stock = install(migrated=True)
    dag = """
        from airflow.sdk import DAG, task, task_handler

        @task_handler(dag_id="d", task_id="double")
        def implementation(number: int):
            print(f"twice is {number * 2}")

        with DAG("d") as dag:
            @task.stub
            def double(number): ...

            double(21)

        if __name__ == "__main__":
            dag.test()
    """
    result = stock.python(stock.write("dags/nested/d.py", dag))
    assert stock.instances("d") == {"double": ("success", 1)}, result.stdout
    assert "twice is 42" in result.stdout
