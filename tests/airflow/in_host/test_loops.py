"""What only a local run does with a task loop: stubs, resumes, fakes, calls and logs. Airflow has loops from 3.4."""

import pytest

from coordinator import CoordinatorError, Project
from tests.toolchains import airflow_is_from

__test__ = airflow_is_from(3, 4)

DAG = """
    from airflow.sdk import DAG, task, task_group
    from handler_sdk import Variable, task_handler

    @task_handler(name="double")
    def double_it(number: int) -> int:
        print("doubling", number)
        assert Variable.get("broken", "") != str(number)
        return number * 2

    @task_handler(name="total")
    def add_up(sums: list[int]) -> int:
        return sum(sums)

    @task.stub
    def double(number: int) -> int: ...

    @task.stub
    def total(sums: list[int]) -> int: ...

    @task
    def spread(*, loop) -> list[int]:
        return [loop.previous or 1, 100 + loop.index]

    @task
    def first(doubled) -> int:
        return doubled[0]

    def enough(*, loop):
        from airflow.sdk import Variable
        return loop.result >= int(Variable.get("goal", "16"))

    with DAG("d"):
        @task_group
        def body():
            global last
            last = first(double.expand(number=spread()))

        body.loop(max_iterations=9, until=enough)
        total(last)
"""


def firsts(run):
    return [(task.return_value, task.try_number) for task in run.tasks if task.task_id == "body.first"]


def test_a_loop_with_stubs_goes_on_from_the_iteration_that_failed(project):
    project.write("dags/d.py", DAG)
    with Project(directory=project.root, home=project.home) as api:
        assert api.check() == []
        failed = api.run("d", variables={"broken": "103"})
        assert (failed.task("body.double", 1).iteration, failed.task("total").state) == (3, "upstream_failed")

        run = api.resume()
        assert (firsts(run), run.task("total").return_value) == ([(2, 1), (4, 1), (8, 1), (16, 1)], 30)
        assert [run.task("body.double", index, iteration=3).try_number for index in (0, 1)] == [1, 2]
        with pytest.raises(CoordinatorError, match="its iterations are 1 to 4"):
            run.task("body.first", iteration=5)
        assert api.call("d", "body.double", from_run="last", map_index=0, iteration=2).return_value == 4
        assert api.call("d", "body.spread", from_run="last").return_value == [8, 104]
        assert api.call("d", "body.spread").return_value == [1, 101]
        assert (
            project.text("logs", "last", "body.double", "--iteration", 2, "--map-index", 1).stdout == "doubling 102\n"
        )
        assert project.json("logs", "last", "body.first", "--xcom", "return_value").report["value"] == [2, 4, 8, 16]
        project.json("graph", "d", "--run", "last", "--output", "run.html")
        page = (project.root / "run.html").read_text()
        assert [text for text in ("body.double#3[1]", "a loop of up to 9", "[2, 4, 8, 16]") if text not in page] == []

        shorter = api.resume(from_tasks="body.enough", variables={"goal": "4"})
        assert (firsts(shorter), shorter.task("total").return_value) == ([(2, 1), (4, 2)], 6)
        assert firsts(api.resume()) == firsts(shorter)
        assert firsts(api.run("d", fake={"body.enough": True})) == [(2, 1)]
