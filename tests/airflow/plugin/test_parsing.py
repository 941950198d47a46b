"""What the Dag processor makes of stubs."""

import pytest

from tests.airflow.plugin.stock import AIRFLOWS, LOADER, OURS
from tests.project import SCHEMA

HANDLERS = """
    from airflow.sdk import task_handler

    def load(limit: int, region: str = "us") -> list[str]:
        return []

    for dag_id in ("fits", "misspelt", "edge", "twice", "foreign", "sound_yaml", "bad_yaml", "secret"):
        task_handler(dag_id=dag_id)(load)

    @task_handler(dag_id="twice", task_id="load")
    def again(limit: int): ...

    @task_handler(dag_id="edge")
    def total(numbers: list[int]): ...
"""

TABLES = """
    from airflow.sdk import DAG, task
    from handler_sdk import File, task_handler

    @task_handler(name="export")
    def write_export() -> list[File]: ...

    with DAG("tables", doc_md="Exports the tables."):
        @task.stub
        def export(): ...

        export()
"""


def python_dag(stock, dag_id, call, queue=None):
    """The call is on line 7."""
    lines = [
        "from airflow.sdk import DAG, task",
        f"@task.stub(queue={queue!r})",
        "def load(limit=1, regoin=None): ...",
        "@task.stub",
        "def total(numbers): ...",
        f"with DAG({dag_id!r}):",
        f"    {call}",
    ]
    stock.write(f"dags/{dag_id}.py", "\n".join(lines))


@pytest.fixture(scope="module")
def parsed(install):
    stock = install()
    stock.bundles("dags", "absent")
    stock.route(java=("airflow.sdk.coordinators.java.JavaCoordinator", None), away=(OURS, "absent"))
    stock.write("dags/handlers.py", HANDLERS)
    stock.write("dags/broken.py", "import not_installed\nfrom handler_sdk import task_handler")
    stock.write("dags/other/handler-host.yaml", "command: [./no-such-program]")
    python_dag(stock, "fits", "load(3)")
    python_dag(stock, "misspelt", 'load(3, regoin="eu")')
    python_dag(stock, "edge", "total(load(3))")
    python_dag(stock, "twice", "load(3)")
    stock.write("airflow.cfg", "[core]\nsensitive_var_conn_names = limit")
    python_dag(stock, "secret", 'load(limit="hidden-1")')
    python_dag(stock, "not_json", "load({1, 2})")
    python_dag(stock, "unresolved", "load(3)")
    python_dag(stock, "foreign", 'load(3, regoin="eu")', queue="java")
    python_dag(stock, "away", "load(3)", queue="away")
    for name, limit in {"sound_yaml": "3", "bad_yaml": "many"}.items():
        stock.dag(f"tasks:\n  - id: load\n    run:\n      limit: {limit}\n", name)
        stock.write(f"dags/{name}.py", LOADER.replace("globals()", f"globals(), '{name}.yaml'"))
    stock.write("dags/nested/loader.py", LOADER)
    stock.write("dags/nested/typo.yaml", SCHEMA + "dag_id: typo\ntasks:\n  - {id: a, retrys: 1}\n")
    stock.write("dags/nested/sound.yaml", SCHEMA + "dag_id: neighbour\ntasks:\n  - {id: a}\n")
    stock.write("dags/tables.py", TABLES)
    stock.write("dags/run_by_hand.py", "open('script_was_run', 'w')")
    return stock.parse() | {"root": stock.root}


def test_a_dag_loads_unless_it_has_a_mistake(parsed):
    assert parsed["dags"].keys() == {"fits", "unresolved", "foreign", "away", "sound_yaml", "neighbour", "tables"}
    wrong = {"misspelt.py", "edge.py", "twice.py", "not_json.py", "secret.py", "bad_yaml.yaml", "nested/typo.yaml"}
    assert parsed["errors"].keys() == wrong


def test_the_import_error_is_our_diagnostic_at_the_line_of_the_call(parsed):
    error = parsed["errors"]["misspelt.py"]
    assert "error[unknown-argument]: `load` has no parameter `regoin`" in error
    assert "--> dags/misspelt.py:7:5" in error
    assert "did you mean `region`?" in error
    assert "at dags/handlers.py:7" in error
    assert "Traceback" not in error
    assert "\x1b" not in error


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("edge.py", "error[type-mismatch]"),
        ("twice.py", "error[duplicate-handler]"),
        ("not_json.py", "error[unsupported-argument]"),
        ("bad_yaml.yaml", "--> dags/bad_yaml.yaml:6:14"),
        ("nested/typo.yaml", "did you mean `retries`?"),
    ],
)
def test_the_checks_are_those_of_the_command_line(parsed, file, expected):
    assert expected in parsed["errors"][file]
    assert "/coordinator/airflow/" not in parsed["errors"][file]


def test_an_import_error_hides_what_airflows_own_file_calls_sensitive(parsed):
    assert "the argument `limit` of `load` is ***" in parsed["errors"]["secret.py"]
    assert "hidden-1" not in parsed["errors"]["secret.py"] + parsed["log"]


def test_the_log_says_what_was_not_checked_and_why(parsed):
    assert "warning[unresolved-handler]: the bundle `dags` has no handler for `load`" in parsed["log"]
    assert "the bundle `absent` has no handler for `load`" in parsed["log"]
    assert "skipped: 1 Python file that can hold no Dag or handler" in parsed["log"]
    assert "not_installed" in parsed["log"]
    assert "no-such-program" in parsed["log"]


def test_the_ui_shows_what_was_not_checked_and_a_missing_store_for_files(parsed):
    shown = {dag_id: text for dag_id, text in parsed["shown"].items() if text}
    assert shown.keys() == {"unresolved", "away", "tables"}
    assert "unchecked-stubs" in shown["unresolved"]
    assert "the bundle `dags` has no handler for `load`, so it was not checked" in shown["unresolved"]
    assert "Exports the tables." in shown["tables"]
    assert "`export` takes or returns a file or a table, and `[coordinator] file_store` is not set" in shown["tables"]


def test_a_parse_runs_no_script_of_the_bundle(parsed):
    assert not (parsed["root"] / "script_was_run").exists()


def test_a_name_that_airflow_has_removed_gives_one_message_and_spares_dags_with_no_stubs(install):
    stock = install()
    stock.route(routed=(OURS, "dags"))
    python_dag(stock, "stubs", "load(3)")
    python_dag(stock, "no_stubs", "task(lambda: 1, task_id='plain', queue='routed')()")
    stock.dag("tasks: [{id: a}]", "yaml")
    stock.write("dags/loader.py", LOADER)
    stock.script("""
        from airflow.dag_processing.bundles import base
        from airflow.dag_processing.dagbag import DagBag
        from airflow.sdk.execution_time import coordinator

        default = coordinator.get_coordinator_manager().for_queue("default")
        del base.BundleVersionLock, coordinator._PythonCoordinator
        bag = DagBag("dags")
        assert bag.dags.keys() == {"no_stubs", "yaml"}
        (error,) = bag.import_errors.values()
        assert "error[unsupported-airflow]" in error and "BundleVersionLock" in error and "\\n" not in error, error

        default.execute_task = lambda **task: task
        assert coordinator.get_coordinator_manager().for_queue("routed").execute_task(what="plain") == {"what": "plain"}
    """)


def test_a_task_leaves_the_source_of_its_stubs_to_the_dag_processor(install):
    stock = install()
    stock.write("dags/d.py", "from airflow.sdk import DAG, task\n@task.stub\ndef s(): return 1\nwith DAG('d'): s()")
    stock.script("""
        import os, sys
        from airflow.dag_processing.dagbag import DagBag
        from coordinator.airflow.plugin import policy
        import airflow.sdk.execution_time.supervisor

        policy._before_fork()
        os.environ["_AIRFLOW_PARSING_CONTEXT_TASK_ID"] = "s"
        assert "d" in DagBag("dags").dags and "libcst.native" not in sys.modules
        del os.environ["_AIRFLOW_PARSING_CONTEXT_TASK_ID"]
        assert "must be an empty function" in str(DagBag("dags").import_errors)
    """)


def test_an_upgrade_under_a_running_dag_processor_disables_no_dag(install):
    stock = install()
    python_dag(stock, "fits", "load(3)")
    stock.script("""
        import sys
        from airflow.dag_processing.dagbag import DagBag
        from coordinator.airflow.plugin import policy
        from coordinator.hosts.daemon import greeting
        import airflow.sdk.execution_time.supervisor

        policy._before_fork()
        # A module that is imported only now is of the new version, and fails beside the old ones.
        sys.modules["coordinator.airflow.plugin.parse_checks"] = None
        assert "unsupported-airflow" in str(DagBag("dags").import_errors)
        greeting.GREETING = b"an earlier version"
        bag = DagBag("dags")
        assert not bag.import_errors
        shown = [bag.dags["fits"].doc_md, *(warning.message for warning in bag.dag_warnings)]
        assert "restart the Dag processor" in str(shown), shown
    """)


def test_a_build_that_outlasts_the_parse_defers_the_checks_and_is_stopped(install):
    stock = install()
    stock.set("dag_processor", dag_file_processor_timeout="2")
    stock.write("dags/slow/handler-host.yaml", "{command: [./host], build: [sleep, 600]}")
    python_dag(stock, "fits", "load(3)")
    parsed = stock.parse()
    assert (list(parsed["dags"]), parsed["errors"]) == (["fits"], {})
    assert "more than half of `[dag_processor] dag_file_processor_timeout`" in parsed["log"]


def test_a_misspelt_bundle_name_is_an_import_error_only_for_dags_with_stubs(install):
    stock = install()
    stock.bundles("dags", "finance")
    stock.route(finance=(OURS, "finanse"))
    python_dag(stock, "routed", "load(3)", queue="finance")
    python_dag(stock, "no_stubs", "task(lambda: 1, task_id='plain', queue='finance')()")
    parsed = stock.parse()
    assert list(parsed["dags"]) == ["no_stubs"]
    assert "error[unknown-bundle]" in parsed["errors"]["routed.py"]
    assert "did you mean `finance`?" in parsed["errors"]["routed.py"]


def test_importing_airflow_loads_next_to_nothing_of_ours(install):
    install().script("""
        import sys, threading
        import coordinator.airflow
        assert "airflow" not in sys.modules
        import coordinator.airflow.plugin.policy
        from airflow import settings

        assert settings.get_policy_plugin_manager().get_plugin("task-coordinator").dag_policy
        assert any(hook.plugin_name == "task-coordinator" for hook in
                   settings.get_policy_plugin_manager().hook.dag_policy.get_hookimpls())
        ours = {name.rpartition(".")[2] for name in sys.modules if name.startswith(("coordinator", "handler_sdk"))}
        assert ours == {"coordinator", "airflow", "plugin", "policy", "compat", "aliases", "stubs"}, ours
        import coordinator.airflow.plugin.execute
        assert "grpc" not in sys.modules
        assert threading.active_count() == 1

        import handler_sdk
        from airflow.sdk import task_handler
        from airflow.sdk.coordinators.python import PythonCoordinator
        assert (task_handler, PythonCoordinator) == (handler_sdk.task_handler, coordinator.airflow.PythonCoordinator)
    """)


def test_a_release_with_task_handlers_of_its_own_gets_one_error_and_keeps_its_queues(install):
    stock = install()
    stock.route(theirs=(AIRFLOWS, "dags"))
    stock.write("later/task_handlers.py", "")
    stock.write("later/coordinators/python.py", "")
    python_dag(stock, "ours", "load(3); load(4)")
    python_dag(stock, "theirs", 'load(3, regoin="eu")', queue="theirs")
    stock.script("""
        import airflow.sdk.coordinators
        airflow.sdk.__path__.append("later")
        airflow.sdk.coordinators.__path__.append("later/coordinators")

        from airflow.dag_processing.dagbag import DagBag
        from coordinator import Project

        bag = DagBag("dags")
        (in_airflow,) = bag.import_errors.values()
        assert list(bag.dags) == ["theirs"]
        with Project() as project:
            (error,) = (diagnostic for diagnostic in project.check() if diagnostic.is_error)
        assert "has task handlers of its own" in error.message and error.message in in_airflow
    """)


def test_where_airflow_has_its_own_names_they_win_and_their_queues_are_left_alone(install):
    stock = install()
    stock.route(theirs=(AIRFLOWS, "dags"))
    stock.write("later/python.py", "class PythonCoordinator: ...\ntask_handler = 'theirs'")
    stock.write("dags/handlers.py", HANDLERS.replace("airflow.sdk", "handler_sdk"))
    python_dag(stock, "misspelt", 'load(3, regoin="eu")', queue="theirs")
    stock.script("""
        import airflow.sdk.coordinators
        airflow.sdk.coordinators.__path__.append("later")
        vars(airflow.sdk)["__lazy_imports"]["task_handler"] = ".coordinators.python"

        from airflow.dag_processing.dagbag import DagBag
        from airflow.sdk import task_handler
        from airflow.sdk.coordinators.python import PythonCoordinator
        assert (task_handler, PythonCoordinator.__module__) == ("theirs", "airflow.sdk.coordinators.python")
        assert list(DagBag("dags").dags) == ["misspelt"]
    """)
