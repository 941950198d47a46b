"""A suite of 20 tests of a TaskFlow Dag of 10 tasks, with the `dag_project` fixture and with `dag.test()`."""

import shutil
import sys

from benchmarks.harness import in_turns, measure, print_table, scratch

_DAG = """\
from airflow.sdk import DAG, task

@task
def start(params=None) -> int:
    return params["first"]

@task
def add(value: int) -> int:
    return value + 1

with DAG("work", params={"first": 0}) as dag:
    value = start()
    for _ in range(9):
        value = add(value)
"""
_WITH_THE_FIXTURE = """\
import pytest

@pytest.mark.parametrize("first", range(20))
def test_it(dag_project, first):
    assert dag_project.run("work", conf={"first": first}).task("add__8").return_value == first + 9
"""
_WITH_DAG_TEST = """\
import pytest
from work import dag

@pytest.mark.parametrize("first", range(20))
def test_it(first):
    run = dag.test(run_conf={"first": first})
    assert run.get_task_instance("add__8").xcom_pull(task_ids="add__8") == first + 9
"""
_PYTEST = (sys.executable, "-m", "pytest", "--quiet", "--disable-plugin-autoload", "-p", "coordinator.testing")
"""Without the plug-ins that only this repository's own tests need, which take seconds to import."""


def main() -> None:
    """Airflow's database is made beforehand, and that is not timed."""
    with scratch() as folder:
        (folder / "dags").mkdir()
        (folder / "dags/work.py").write_text(_DAG)
        (folder / "test_fixture.py").write_text(_WITH_THE_FIXTURE)
        (folder / "test_airflow.py").write_text(_WITH_DAG_TEST)
        measure(folder, sys.executable, "-m", "airflow", "db", "migrate")

        def suite(*arguments: str, is_cold: bool = True) -> float:
            if is_cold:
                shutil.rmtree(folder / ".pytest_cache/d", ignore_errors=True)
            return measure(folder, *_PYTEST, *arguments).seconds

        times = in_turns(
            lambda: suite("test_fixture.py"),
            lambda: suite("test_fixture.py", is_cold=False),
            lambda: suite("test_fixture.py", "--override-ini", "coordinator_isolation=fork"),
            lambda: suite("test_airflow.py"),
        )
    names = ["`dag_project`", "The same again, with pytest's cache", "`dag_project`, with `fork`", "`dag.test()`"]
    print_table(
        ["20 tests of a Dag of 10 tasks", "Whole command", "Times faster"],
        [[name, f"{time:.1f} s", f"{times[-1] / time:.1f}"] for name, time in zip(names, times, strict=True)],
    )


if __name__ == "__main__":
    main()
