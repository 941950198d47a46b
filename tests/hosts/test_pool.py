"""Which hosts a run starts, and what happens when one of their processes cannot be replaced."""

import json
import sys
from pathlib import Path

COMMAND = json.dumps([sys.executable, str(Path(__file__).with_name("small_host.py"))])


def small_host(project, folder, *handlers):
    project.write(f"dags/{folder}/handler-host.yaml", f"command: {COMMAND}\nbuild: touch ../../built-{folder}\n")
    project.write(f"dags/{folder}/handlers", "\n".join(handlers))


def test_tasks_wait_for_the_healthy_process_when_the_pool_cannot_grow(project):
    small_host(project, "small", "close_the_door", "wait_1", "wait_2", "wait_3")
    waiting = ", ".join(f"{{id: wait_{n}, run: {{}}, needs: [close_the_door]}}" for n in (1, 2, 3))
    project.dag(f"tasks: [{{id: close_the_door, run: {{}}}}, {waiting}]")

    result = project.json("run", "d")

    assert result.report["state"] == "success", result.stderr
    assert len(set(result.values.values())) == 1


def test_a_replacement_whose_handlers_have_changed_is_not_used(project):
    small_host(project, "small", "crash_and_change", "after name")
    project.dag("""
        tasks:
          - {id: crash_and_change, run: {}}
          - {id: after, run: {name: Ada}, needs: [crash_and_change], trigger_rule: all_done}
    """)

    after = project.json("run", "d").tasks["after"]

    assert after["state"] == "failed"
    assert "the handler for `after` of Dag `d` has changed since its check" in after["error"]


def test_a_run_builds_only_the_hosts_that_it_uses(project):
    small_host(project, "used", "fetch")
    small_host(project, "unused", "other")
    project.handlers("@handler\ndef count(): return 1")
    project.dag("tasks: [{id: count, run: {}}]", "d")

    assert project.json("run", "d").values == {"count": 1}
    assert not list(project.root.glob("built-*"))

    project.dag("tasks: [{id: count, run: {}}, {id: fetch, run: {}}]", "d")
    assert project.json("run", "d").report["state"] == "success"
    assert [path.name for path in project.root.glob("built-*")] == ["built-used"]


def test_a_handler_whose_ids_are_computed_is_found_and_wins_over_a_named_one(project):
    project.write("dags/ids.txt", "sales notify\nsales hidden")
    project.write("dags/named.py", "from handler_sdk import task_handler\n@task_handler\ndef notify(): return 'named'")
    project.write(
        "dags/exact.py",
        """
        from handler_sdk import task_handler
        for line in open("dags/ids.txt").read().splitlines():
            task_handler(*line.split())(lambda: "exact")
        """,
    )
    project.dag("tasks: [{id: notify, run: {}}]", "sales")

    assert project.json("run", "sales").values == {"notify": "exact"}
