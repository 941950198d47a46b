"""How long the files that tasks hand to each other are kept."""

from pathlib import Path

import pytest

from coordinator import Project
from tests.toolchains import require_airflow


@pytest.fixture
def dags(project):
    project.dag("""
        tasks:
          - {id: write, retries: 2, retry_delay: 0, run: {}}
          - {id: read, run: {file: {$x: write}}}
    """)
    project.handlers("""
        import os, resource

        @handler
        def write() -> File:
            ti = get_current_context()["ti"]
            File.new("scratch").path.write_text("never handed on")
            file = File.new("result")
            if os.path.exists("disk-is-full"):
                resource.setrlimit(resource.RLIMIT_FSIZE, (2, 2))
            file.path.write_text(f"try {ti.try_number}")
            if ti.try_number == 1 and os.path.exists("is-flaky"):
                ti.xcom_push("draft", file)
                raise ConnectionError
            return file

        @handler
        def read(file: File) -> str:
            return file.path.read_text()
    """)
    with Project(directory=project.root, bundles=["dags"], home=project.home) as made:
        yield made


def kept(project):
    return [path.read_text() for path in project.home.glob("runs/*/files/**/*") if path.is_file()]


def test_only_the_files_of_the_latest_tries_stay_and_they_go_with_their_run(project, dags):
    project.write("is-flaky", "")
    assert dags.run("d").task("read").return_value == "try 2"
    assert kept(project) == ["try 2"]
    assert dags.resume(from_tasks="write").task("read").return_value == "try 3"
    assert kept(project) == ["try 3"]
    project.json("runs", "--prune", "--keep", 0)
    assert kept(project) == []


def test_a_call_reads_a_runs_file_and_its_own_can_be_used_afterwards(project, dags):
    reference = dags.call("d", "write").return_value
    assert Path(reference["$file"]).read_text() == "try 1"
    assert dags.call("d", "read", {"file": reference}).return_value == "try 1"
    outside = reference | {"$file": str(project.write("outside", ""))}
    assert "not in the run store" in dags.call("d", "read", {"file": outside}).error
    dags.run("d")
    assert dags.call("d", "read", from_run="last").return_value == "try 1"
    assert (project.home / ".gitignore").exists()


def test_a_missing_file_and_a_full_disk_fail_the_task_and_say_so(project, dags):
    Path(dags.run("d").task("write").return_value["$file"]).unlink()
    error = dags.resume(only_tasks="read").task("read").error
    assert "gone from the run store" in error
    assert "comes from the task `write`" in error
    project.write("disk-is-full", "")
    assert "File too large" in dags.run("d").task("write").error
    assert kept(project) == []


def test_a_result_keeps_a_file_of_another_run_through_a_rerun_and_a_prune(project, dags):
    require_airflow()
    project.write(
        "dags/report.py",
        """
        from airflow.sdk import DAG, task
        from handler_sdk import File, task_handler

        @task.stub(params={"task_handler": "read_picked"})
        def read(file): ...

        @task_handler
        def read_picked(file: File) -> str:
            return file.path.read_text()

        with DAG("report"):
            read(task(lambda ti=None: ti.xcom_pull("write", dag_id="d"), task_id="pick")())
        """,
    )
    for dag_id in ("d", "report"):
        dags.run(dag_id, logical_date="2026-03-01")
    dags.resume("d/last", from_tasks="write")
    assert dags.resume("report/last", from_tasks="read").task("read").return_value == "try 1"
    project.json("runs", "d", "--prune", "--keep", 0)
    assert dags.resume("report/last", from_tasks="read").task("read").return_value == "try 1"
    project.json("runs", "--prune", "--keep", 0)
    assert kept(project) == []
