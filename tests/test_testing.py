"""The pytest plug-in, in a pytest of its own, as a project would use it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
    import pytest
    from coordinator import CoordinatorError
    from handlers import total

    @pytest.mark.parametrize("amount", [1, 2, 3])
    def test_total(dag_project, amount):
        with pytest.raises(CoordinatorError, match="no runs yet"):
            dag_project.resume()
        run = dag_project.run("d", fake={"read": [amount, 10]})
        assert run.task("total").return_value == amount + 10

    def test_a_handler_can_be_imported():
        assert total([1, 2]) == 3

    def test_retries_do_not_wait(dag_project):
        assert dag_project.run("d", variables={"fails": "1"}).task("read").try_number == 2

    def test_that_fails(dag_project):
        assert dag_project.run("d", variables={"fails": "9"}).state == "success"
"""


@pytest.fixture
def tested(project):
    project.dag("""
        tasks:
          - {id: read, run: {}, retries: 1, retry_delay: 1h}
          - {id: total, run: {amounts: {$x: read}}}
    """)
    project.handlers("""
        import os, sys
        if "pytest" not in sys.modules:
            with open("imports", "a") as imports:
                imports.write("x")

        @handler
        def read() -> list[int]:
            print("asking the shop")
            if get_current_context()["try_number"] <= int(Variable.get("fails", os.environ.get("FAILS"))):
                raise ConnectionError("the shop is closed")
            return [1]

        @handler
        def total(amounts: list[int]) -> int:
            return sum(amounts)
    """)
    project.write("tests/test_d.py", TESTS)
    return project


def run_pytest(project, *options, typed=""):
    command = [sys.executable, "-P", "-m", "pytest", "-q", *options]
    done = subprocess.run(command, cwd=project.root, env=project.env, input=typed, capture_output=True, text=True)
    return done.stdout


def test_the_project_is_loaded_once_and_a_failure_shows_the_tasks_log_and_traceback(tested):
    output = run_pytest(tested)

    assert "1 failed, 5 passed" in output, output
    report = output[output.index("Task read failed") :]
    assert "asking the shop" in report
    assert 'raise ConnectionError("the shop is closed")' in report
    assert (tested.root / "imports").read_text() == "x"
    assert not tested.home.exists()


def test_tasks_run_in_the_tests_process_with_its_mocks_and_without_its_secrets(project):
    _, *parts = re.split(r"^# file: (.*)\n", (Path(__file__).parent / "in_process.py.txt").read_text(), flags=re.M)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        project.write(name, text)
    project.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "HOME": str(project.root)}

    output = run_pytest(project, "-p", "coordinator.testing")

    assert re.search(r"^12 passed", output, re.MULTILINE), output


def test_the_debugger_opens_where_a_task_raised_and_leads_up_to_the_test(tested):
    tested.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    output = run_pytest(tested, "-p", "coordinator.testing", "--pdb", typed="where\ncontinue\n")

    opened, stack, _ = output.partition("post_mortem")[2].split("(Pdb)")
    assert '-> raise ConnectionError("the shop is closed")' in opened
    assert ("test_that_fails()" in stack, "1 failed, 5 passed" in output) == (True, True)


def test_only_the_named_env_file_is_read(tested):
    tested.write(".env", "AIRFLOW_VAR_FAILS=0")
    tested.write(".env.test", "AIRFLOW_VAR_FAILS=1")
    tested.write(
        "tests/test_d.py", "def test_it(dag_project): assert dag_project.run('d').task('read').try_number == 2"
    )

    assert "1 passed" in run_pytest(tested, "-o", "coordinator_env_file=.env.test", "-o", "coordinator_isolation=fork")


def test_it_works_under_xdist_and_sees_a_tests_own_environment(tested):
    tested.write(
        "tests/test_environment.py",
        """
        import pytest

        @pytest.mark.parametrize("fails", [0, 1, 0, 1])
        def test_it(dag_project, monkeypatch, fails):
            monkeypatch.setenv("FAILS", str(fails))
            assert dag_project.run("d").task("read").try_number == fails + 1
        """,
    )

    assert "1 failed, 9 passed" in run_pytest(tested, "--numprocesses", "2")


def test_coverage_measures_handlers_and_plain_tasks(tested):
    tested.write(
        "dags/plain.py",
        """
        from airflow.sdk import DAG, task

        @task
        def sign(number):
            if number < 0:
                return "-"
            return "+"

        with DAG("plain"):
            sign(1)
        """,
    )
    tested.write("tests/test_plain.py", "def test_it(dag_project): assert dag_project.run('plain').state == 'success'")

    output = run_pytest(tested, "--cov=dags", "--cov-report=json")

    files = json.loads((tested.root / "coverage.json").read_text())["files"]
    assert {name: file["missing_lines"] for name, file in files.items()} == {
        "dags/handlers.py": [],
        "dags/plain.py": [6],
    }, output


def test_tests_that_do_not_use_it_load_nothing_of_the_runner(tested):
    tested.write(
        "tests/test_d.py",
        "import sys\ndef test_it(): assert not {'grpc', 'pydantic', 'coordinator.runner'} & {*sys.modules}",
    )

    assert "1 passed" in run_pytest(tested, "-p", "no:pytest_lsp")
