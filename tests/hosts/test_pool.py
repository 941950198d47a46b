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


def test_a_resume_says_when_a_hosts_sources_have_changed_and_not_when_only_its_outputs_have(project):
    small_host(project, "small", "first", "second")
    project.write("dags/small/handler-host.yaml", f"command: {COMMAND}\nbuild: date +%N > program\n")
    project.dag("tasks: [{id: first, run: {}}, {id: second, run: {}}]")
    project.write("dags/small/main.go", "const rate = 1")
    project.json("run", "d")

    project.write("dags/small/main.go", "const rate = 1 // a comment")
    assert project.json("resume", "--only", "second").codes == []
    project.write("dags/small/main.go", "const rate = 2")
    assert project.json("resume", "--only", "second").codes == ["dag-changed"]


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


def test_a_run_builds_every_host_that_may_hold_its_handler_unless_a_contract_rules_it_out(project):
    small_host(project, "used", "fetch")
    small_host(project, "unused", "other")
    project.dag("tasks: [{id: nothing}]", "e")
    project.dag("tasks: [{id: fetch, run: {}}]", "d")

    def built_by(*arguments):
        for path in (*project.root.glob("built-*"), *project.root.glob("dags/*/.handler-host.stamp")):
            path.unlink()
        assert project.json(*arguments).status == 0
        return sorted(path.name for path in project.root.glob("built-*"))

    assert built_by("run", "e") == []
    assert built_by("run", "d") == built_by("contract") == ["built-unused", "built-used"]
    assert built_by("run", "d") == ["built-used"]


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
