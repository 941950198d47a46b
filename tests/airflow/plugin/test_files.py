"""Files and tables on Airflow, with a folder as the object store. The cluster's tests use S3."""

import os

import pytest

DAG = """
    import pathlib
    import pandas, polars
    from airflow.sdk import DAG, task
    from handler_sdk import File

    @task.stub
    def make(rows: int): ...

    @task.stub
    def report(): ...

    @task.stub
    def count(table): ...

    @task.stub
    def pass_on(file): ...

    @task.stub
    def read(file): ...

    @task
    def in_polars(frame: polars.DataFrame):
        return frame.with_columns(polars.col("n") * 2)

    @task
    def gather(frames):
        return [type(frame).__name__ + str(len(frame)) for frame in frames]

    @task
    def text_of(file: File):
        return [file.path.name, file.path.read_text()]

    @task
    def delete():
        for path in pathlib.Path("store").rglob("task_id=doomed/*/*"):
            path.unlink()

    def reference(location):
        return {"$file": location, "media_type": "text/plain"}

    with DAG("d"):
        count(in_polars(make(3)))
        count.override(task_id="from_pandas")(task(lambda: pandas.DataFrame({"n": [5, 6]}), task_id="plain")())
        gather(make.override(task_id="mapped").expand(rows=[1, 2]))
        text_of(pass_on(report()))
        doomed = report.override(task_id="doomed")()
        doomed >> delete() >> read.override(task_id="gone")(doomed)
        store = pathlib.Path("store").absolute().as_uri()
        for name, location in {"outside": __file__, "climbing": f"{store}/../dags/d.py"}.items():
            read.override(task_id=name)(task(reference, task_id=f"{name}_reference")(location))
"""

HANDLERS = """
    import pandas, pyarrow

    @task_handler
    def make(rows: int) -> pandas.DataFrame:
        return pandas.DataFrame({"n": range(1, rows + 1)})

    @task_handler
    def count(table: pyarrow.Table) -> int:
        return sum(table["n"].to_pylist())

    @task_handler
    def report() -> File:
        file = File.new("100% [final]*?.txt", "text/plain")
        file.path.write_text("all is well")
        return file

    @task_handler
    def pass_on(file: File) -> File:
        return file

    @task_handler
    def read(file: File) -> str:
        return file.path.read_text()
"""


@pytest.fixture(scope="module")
def stock(install):
    stock = install(migrated=True)
    stock.write("dags/d.py", DAG)
    stock.handlers(HANDLERS)
    stock.keep_xcoms_in_files()
    stock.set("coordinator", file_store=(stock.root / "store").as_uri())
    left_by_a_killed_task = stock.write(f"storage/_coordinator_files_{os.geteuid()}/old/file", "").parent
    os.utime(left_by_a_killed_task, (0, 0))
    stock.log = stock.test(["d"])
    return stock


def test_tables_pass_both_ways_between_handlers_and_plain_tasks(stock):
    assert [stock.xcom("count"), stock.xcom("from_pandas")] == [12, 11], stock.log
    assert stock.xcom("gather") == ["DataFrame1", "DataFrame2"]


def test_a_file_keeps_its_name_and_is_stored_once(stock):
    assert stock.xcom("text_of") == ["100% [final]*?.txt", "all is well"]
    assert stock.xcom("pass_on") == stock.xcom("report")
    assert stock.xcom("report")["$file"].startswith(f"file://{stock.root}/store/dag_id=d/run_id=")


def test_a_file_that_is_gone_or_outside_the_store_fails_its_reader(stock):
    failed = {name for name, (state, _) in stock.instances("d").items() if state != "success"}
    assert failed == {"gone", "outside", "climbing"}
    assert "which is gone from the store" in stock.log
    for location in (f"{stock.root}/dags/d.py", f"file://{stock.root}/store/../dags/d.py"):
        assert f"names the file `{location}`, which is not under `[coordinator] file_store`" in stock.log


def test_no_local_copy_is_left_even_by_a_task_that_was_killed(stock):
    assert not list(stock.root.glob("storage/_coordinator_files_*/*"))
