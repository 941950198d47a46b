"""Kills in backfills, in chains of Dags, around files, and of hosts in each language."""

import os
import random
import signal
import time
from collections import Counter

import pytest

from coordinator.runner.store.runs import RunStore
from tests.project import REPOSITORY, eventually
from tests.runner.faults.strikes import generation
from tests.toolchains import require, require_airflow

KILLS = max(int(os.environ.get("FAULTS_KILLS", "16")) // 2, 1)
SEED = os.environ.get("FAULTS_SEED", "0")


def lines(project, name="record"):
    path = project.root / name
    return path.read_text().splitlines() if path.exists() else []


def kill_after(project, arguments, events, delay=0.0):
    """Kill the coordinator once the tasks have noted this many more events. False if it had ended by then."""
    wanted = len(lines(project)) + events
    command = project.start(*arguments)
    while command.poll() is None and len(lines(project)) < wanted:
        time.sleep(0.002)
    time.sleep(delay)
    command.kill()
    status = project.finish(command).status
    eventually(lambda: not project.processes())
    return status < 0


def successes(project):
    """The try in which each stored success came, by date and task."""
    with RunStore(project.home) as store:
        pairs = ((run, each) for run in store.runs() for each in store.record(run).instances())
        return {(run.logical_date, each.task_id): each.try_number for run, each in pairs if each.state == "success"}


def test_a_backfill_that_is_killed_again_and_again_keeps_its_successes_its_files_and_its_order(project):
    project.dag("""
        schedule: "@daily"
        max_active_runs: 3
        tasks:
          - {id: write, run: {}}
          - {id: read, depends_on_past: true, run: {file: {$x: write}}}
    """)
    project.handlers("""
        import time

        def note():
            context = get_current_context()
            day = context["logical_date"].date().isoformat()
            with open("record", "a") as record:
                record.write(f"{context['ti'].task_id} {day}\\n")
            time.sleep(0.01)
            return day

        @handler
        def write() -> File:
            file = File.new("day.txt")
            file.path.write_text("half")
            file.path.write_text(note() * 1000)
            return file

        @handler
        def read(file: File) -> None:
            assert file.path.read_text() == note() * 1000
    """)
    days = 3 * KILLS
    last = time.strftime("%F", time.gmtime(86400 * (days - 1)))
    backfill = ("backfill", "d", "--from-date", "1970-01-01", "--to-date", last)
    chance, kept = random.Random(SEED), {}
    for _ in range(KILLS):
        kill_after(project, backfill, chance.randint(1, 4), chance.random() * 0.02)
        now = successes(project)
        assert kept.items() <= now.items()
        kept = now

    result = project.json(*backfill)

    assert (result.status, len(result.report["dates"])) == (0, days)
    assert kept
    assert kept.items() <= successes(project).items()
    assert Counter(run["state"] for run in project.json("runs").report["runs"]) == {"success": days}
    reads = [line for line in lines(project) if line.startswith("read")]
    assert reads == sorted(reads)
    assert len(list(project.home.glob("runs/*/files/*"))) == days
    assert project.json(*backfill).report["runs"] == []


def test_one_resume_finishes_a_chain_of_triggers_and_assets_that_was_killed(project):
    require_airflow()
    project.write(
        "dags/chain.py",
        """
        import os, time
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
        from airflow.sdk import DAG, Asset, task

        def work(dag=None, triggering_asset_events=None):
            with open("record", "a") as record:
                record.write(f"{dag.dag_id} {sum(map(len, triggering_asset_events.values()))}\\n")
            while os.path.exists(f"hold-{dag.dag_id}"):
                time.sleep(0.01)

        with DAG("first"):
            TriggerDagRunOperator(task_id="go", trigger_dag_id="second", trigger_run_id="one", wait_for_completion=True)
        with DAG("second"):
            task(work, outlets=[Asset("table")])()
        with DAG("third", schedule=[Asset("table")]):
            task(work)()
        """,
    )
    holds = [project.write(f"hold-{name}", "") for name in ("second", "third")]
    assert kill_after(project, ("run", "first", "--follow-assets"), 1)
    holds[0].unlink()
    assert kill_after(project, ["resume"], 2)
    holds[1].unlink()

    assert project.json("resume").status == 0

    assert lines(project) == ["second 0", "second 0", "third 1", "third 1"]
    runs = [(run["dag_id"], run["state"]) for run in project.json("runs").report["runs"]]
    assert runs == [("third", "success"), ("second", "success"), ("first", "success")]


@pytest.mark.parametrize("language", ["python", "typescript", "go", "java"])
def test_a_file_outlives_the_kill_of_its_host_and_of_the_coordinator(project, language):
    require(language)
    tasks = """
        tasks:
          - {id: write_file, run: {name: a.csv, text: "a,b"}}
          - {id: wait, needs: [write_file], retries: 1, retry_delay: 0, run: {}}
          - {id: read_file, needs: [wait], run: {file: {$x: write_file}}}
    """
    project.dag(tasks, "conformance")
    (project.root / "dags/host").symlink_to(REPOSITORY / "conformance/hosts" / language)

    def wait_for_try(number):
        eventually(lambda: list(project.home.glob(f"runs/1/wait-*.try{number}.log")) or command.poll(), seconds=280)
        assert command.poll() is None, project.finish(command).stderr

    command = project.start("run", "conformance")
    wait_for_try(1)
    for host in generation(project, command, 1):
        os.kill(host, signal.SIGKILL)
    wait_for_try(2)
    command.kill()
    eventually(lambda: not project.processes())
    project.dag(tasks.replace(", run: {}}", "}"), "conformance")

    result = project.json("resume")

    assert (result.status, result.values["read_file"], result.tasks["write_file"]["try_number"]) == (0, "a,b", 1)
