import sys
import venv

import pytest

OVERLAP = """
    import os, time
    from pathlib import Path

    def work(expected: int):
        "Waits for company, and returns the most that it saw."
        (mine := Path("busy", str(os.getpid()))).touch()
        while len(os.listdir("busy")) < expected and not Path("met").exists():
            time.sleep(0.01)
        Path("met").touch()
        time.sleep(0.05)
        seen = len(os.listdir("busy"))
        mine.unlink()
        return max(seen, expected)

    for name in "abce":
        task_handler(dag_id="d", task_id=name)(work)
"""


@pytest.mark.parametrize(
    ("options", "slots", "most"),
    [([], 1, 4), (["--parallelism", "2"], 1, 2), (["--pool", "db=3"], 1, 3), (["--pool", "db=3"], 2, 1)],
)
def test_tasks_run_side_by_side_as_far_as_their_pool_and_the_run_allow(project, options, slots, most):
    (project.root / "busy").mkdir()
    tasks = ", ".join(f"{{id: {name}, pool: db, pool_slots: {slots}, run: {{expected: {most}}}}}" for name in "abce")
    project.dag(f"tasks: [{tasks}]")
    project.handlers(OVERLAP)

    assert max(project.json("run", "d", *options).values.values()) == most


def test_a_task_too_large_for_its_pool_is_refused_rather_than_waited_for(project):
    project.dag("tasks: [{id: a, pool: db, pool_slots: 2}]")

    result = project.json("run", "d", "--pool", "db=1")

    assert (result.status, result.tasks) == (1, {})
    assert "`db`" in result.diagnostics[0]["message"]


def test_a_retry_waits_for_its_delay_without_holding_a_slot_and_starts_with_no_xcoms(project):
    project.dag("""
        tasks:
          - {id: flaky, retries: 1, retry_delay: 1s, priority_weight: 5, run: {}}
          - {id: other, run: {}}
    """)
    project.handlers("""
        import time

        @handler
        def flaky():
            ti = get_current_context()["ti"]
            if ti.try_number == 1:
                ti.xcom_push("stale", 1)
                raise OSError

        @handler
        def other(): ...
    """)

    tasks = project.json("run", "d", "--parallelism", "1").tasks

    assert (tasks["flaky"]["state"], tasks["flaky"]["try_number"], tasks["flaky"]["xcom"]) == ("success", 2, {})
    assert tasks["other"]["started"] < tasks["flaky"]["started"]


def test_a_handler_can_skip_or_fail_for_good_and_its_traceback_is_its_own(project):
    project.dag("""
        tasks:
          - {id: skips, run: {}}
          - {id: refuses, retries: 3, run: {}}
          - {id: after_skip, needs: [skips]}
          - {id: after_failure, needs: [refuses]}
          - {id: cleanup, needs: [skips, refuses], trigger_rule: all_done}
    """)
    project.handlers("""
        @handler
        async def skips():
            raise SkipTask("nothing new")

        @handler
        def refuses():
            raise FailTask("bad data")
    """)

    result = project.json("run", "d")

    assert list(result.states.values()) == ["skipped", "failed", "skipped", "upstream_failed", "success"]
    assert result.tasks["refuses"]["try_number"] == 1
    frames = [line for line in result.tasks["refuses"]["traceback"].splitlines() if "File" in line]
    assert frames == [f'  File "{project.root}/dags/handlers.py", line 9, in refuses']


def test_conf_overrides_params(project):
    project.dag("params: {a: 1, b: 2}\ntasks: [{id: show, params: {c: 3}, run: {}}]")
    project.handlers('@handler\ndef show():\n    return get_current_context()["params"]')

    assert project.json("run", "d", "--conf", '{"b": 5}').values["show"] == {"a": 1, "b": 5, "c": 3}


@pytest.mark.parametrize(
    ("setting", "cause", "state"),
    [("fail_fast: true", "fail_fast", "failed"), ("dagrun_timeout: 2s", "dagrun_timeout", "skipped")],
)
def test_a_dag_can_stop_its_running_tasks(project, setting, cause, state):
    project.dag(f"{setting}\ntasks: [{{id: slow, run: {{}}}}, {{id: bad, run: {{}}}}, {{id: later, needs: [slow]}}]")
    project.handlers("import time\n@handler\ndef slow(): time.sleep(600)\n@handler\ndef bad(): 1 / 0")

    result = project.json("run", "d")

    assert (result.status, result.states) == (1, {"slow": state, "bad": "failed", "later": "skipped"})
    assert cause in result.tasks["slow"]["error"]


COUNTER = """
    import os
    calls = []

    def count():
        calls.append(1)
        return [len(calls), os.getppid()]

    task_handler(dag_id="d", task_id="a")(count)
    task_handler(dag_id="d", task_id="b")(count)
"""


@pytest.mark.parametrize(("isolation", "second"), [("fork", 1), ("spawn", 1), ("shared", 2)])
def test_only_shared_isolation_keeps_globals(project, isolation, second):
    project.dag("tasks: [{id: a, run: {}}, {id: b, needs: [a], run: {}}]")
    project.handlers(COUNTER)

    assert project.json("run", "d", "--isolation", isolation).values["b"][0] == second


@pytest.mark.parametrize(
    ("at_import", "in_task", "cause"),
    [
        ("pool = ThreadPoolExecutor(1); pool.submit(int)", "pool.submit(int, '7').result()", "thread"),
        ("file = open('seven')", "int(file.read())", "seven"),
    ],
)
def test_an_import_that_a_fork_would_break_is_repeated_for_each_try_with_a_notice(project, at_import, in_task, cause):
    project.write("seven", "7")
    project.dag("tasks: [{id: a, run: {}}, {id: b, needs: [a], run: {}}]")
    project.handlers(f"""
        from concurrent.futures import ThreadPoolExecutor
        {at_import}

        @task_handler(dag_id="d", task_id="a")
        @task_handler(dag_id="d", task_id="b")
        def work():
            return {in_task}
    """)

    result = project.json("run", "d")

    assert result.values == {"a": 7, "b": 7}
    assert "instead of forking" in result.stderr
    assert cause in result.stderr


def test_a_folder_can_have_its_own_interpreter_which_needs_nothing_installed(project):
    venv.create(project.root / "dags/team/.venv", symlinks=True)
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    project.write(f"dags/team/.venv/lib/{version}/site-packages/private.py", "ANSWER = 42")
    project.write("dags/team/handler-host.yaml", "python: .venv/bin/python\nenv: {TEAM: blue}")
    project.dag("tasks: [{id: own, run: {}}]")
    project.handlers(
        """
        import importlib.util, os, private

        @handler
        def own() -> list:
            return [private.ANSWER, os.environ["TEAM"], importlib.util.find_spec("grpc")]
        """,
        "dags/team/handlers.py",
    )

    assert project.json("run", "d").values == {"own": [42, "blue", None]}


def test_a_run_is_not_changed_by_an_edit_made_while_it_runs(project):
    project.dag("tasks: [{id: edit, run: {}}, {id: read, needs: [edit], run: {}}]")
    project.handlers("""
        from pathlib import Path

        @handler
        def edit():
            Path(__file__).write_text("broken (")

        @handler
        def read():
            return "old"
    """)

    assert project.json("run", "d", "--isolation", "spawn").values["read"] == "old"


def test_a_retry_with_no_delay_still_shows_why_it_was_needed(project):
    project.dag("tasks: [{id: flaky, retries: 1, retry_delay: 0s, run: {}}]")
    project.handlers('@handler\ndef flaky():\n    assert get_current_context()["try_number"] == 2, "too soon"')

    result = project.text("run", "d")

    assert result.status == 0
    assert "too soon" in next(line for line in result.stderr.splitlines() if "up_for_retry" in line)


def test_an_errors_text_cannot_command_a_terminal_or_a_ci_runner(project):
    project.dag("tasks: [{id: a, run: {}}]")
    project.handlers(r"""
        @handler
        def a():
            raise ValueError("\x1b]0;title\x07\x1b[2Jbad\r::error::forged\n  ::add-mask::x ##[error]old")
    """)
    for arguments in (["run", "d"], ["call", "d", "a"], ["logs", "last", "a"]):
        result = project.text(*arguments)
        shown = result.stdout + result.stderr
        assert "ValueError: bad\n: :error::forged\n  : :add-mask::x # #[error]old" in shown
        assert "\x1b" not in shown
