"""Stubs in and around a task loop, while their handlers are pushed to. Airflow has loops from 3.4."""

import json

import pytest

from tests.airflow.plugin.stock import OURS
from tests.repositories import Repository
from tests.toolchains import airflow_is_from

__test__ = airflow_is_from(3, 4)

DAG = """
    import pathlib
    from airflow.sdk import DAG, task, task_group
    from handler_sdk import File

    @task.stub(queue="routed")
    def double(number): ...

    @task.stub(queue="routed")
    def first(doubled): ...

    @task.stub(queue="routed")
    def report(firsts, pages): ...

    @task
    def spread(*, loop):
        return [loop.previous or 1, 100 + loop.index]

    @task
    def page(*, loop):
        (file := pathlib.Path(f"page{loop.index}").absolute()).write_text(f"page {loop.index}")
        return File(file)

    with DAG("d"):
        @task_group
        def body():
            global last, pages
            pages = page()
            pages >> (last := first(double.expand(number=spread())))

        body.loop(max_iterations=9, until=lambda *, loop: loop.result >= 8)
        report(last, pages)
"""

HANDLERS = """
    import json, os, pathlib, subprocess
    from handler_sdk import File, get_current_context, task_handler

    def note(name, **facts):
        version = pathlib.Path(__file__).with_name("version.txt").read_text()
        with open(os.environ["NOTES"], "a") as notes:
            print(json.dumps({"name": name, "version": version, **facts}), file=notes)

    def pull(task_id):
        return get_current_context()["ti"].xcom_pull(task_id)

    @task_handler
    def double(number: int):
        note("double", given=[get_current_context()["ti"].map_index, number])
        return number * 2

    @task_handler
    def first(doubled: list[int]):
        note("first", given=doubled, pulled=[pull("body.spread"), pull("body.double")])
        pathlib.Path(os.environ["REMOTE"], "version.txt").write_text(f"after {doubled}")
        subprocess.run(["git", "commit", "--all", "--message=Push"], cwd=os.environ["REMOTE"], check=True)
        return doubled[0]

    @task_handler
    def report(firsts: list[int], pages: list[File]):
        note("pages", given=[pathlib.Path(page).read_text() for page in pages])
        note("report", given=firsts, pulled=[pull("body.first"), pull("body.double")])
"""


@pytest.fixture(scope="module")
def notes(install):
    """What each try of a handler saw, in order."""
    stock = install(migrated=True)
    remote = Repository(stock.root / "remote")
    remote.commit({"handlers.py": HANDLERS, "version.txt": "one"})
    local = json.loads(stock.env["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"])
    stock.set("dag_processor", dag_bundle_config_list=[*local, remote.entry("handlers")])
    stock.route(routed=(OURS, "handlers"))
    stock.write("dags/d.py", DAG)
    stock.set("coordinator", file_store=(stock.root / "files").as_uri())
    file = stock.write("notes", "")
    stock.env |= {"NOTES": str(file), "REMOTE": str(remote.path)}
    log = stock.test(["d"])
    assert stock.instances("d").get("report") == ("success", 1), log
    return [json.loads(line) for line in file.read_text().splitlines()]


def seen(notes, name, fact):
    return [note[fact] for note in notes if note["name"] == name]


def test_each_iteration_has_its_own_arguments_and_a_stub_after_the_loop_has_all(notes):
    assert sorted(seen(notes, "double", "given")) == [[0, 1], [0, 2], [0, 4], [1, 101], [1, 102], [1, 103]]
    assert seen(notes, "first", "given") == [[2, 202], [4, 204], [8, 206]]
    assert seen(notes, "report", "given") == [[2, 4, 8]]


def test_a_handler_pulls_from_its_own_iteration_and_after_the_loop_from_all(notes):
    assert seen(notes, "first", "pulled") == [[[1, 101], [2, 202]], [[2, 102], [4, 204]], [[4, 103], [8, 206]]]
    assert seen(notes, "report", "pulled") == [[[2, 4, 8], [2, 202, 4, 204, 8, 206]]]


def test_a_stub_after_the_loop_gets_the_files_of_a_plain_task_in_it(notes):
    assert seen(notes, "pages", "given") == [["page 1", "page 2", "page 3"]]


def test_all_iterations_keep_the_runs_commit(notes):
    assert {note["version"] for note in notes} == {"one"}
