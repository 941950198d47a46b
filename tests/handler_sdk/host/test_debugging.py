"""Prompts on a real terminal, and an editor's debugger over its real protocol."""

import time

from tests.handler_sdk.host.editor import Editor, free_port
from tests.project import TIME_LIMIT, eventually
from tests.terminal import Terminal


def answer(terminal, command, expected):
    """Type a command at the next prompt, and wait for what it should print."""
    eventually(lambda: terminal.text.endswith("(Pdb)"))
    before = terminal.text.count(expected)
    terminal.type(command + "\n")
    eventually(lambda: terminal.text.count(expected) > before)


def test_tasks_take_turns_at_the_prompt_and_do_not_time_out_there(project):
    project.dag("""
        tasks:
          - {id: a, run: {word: first}, execution_timeout: 3s}
          - {id: b, run: {word: second}, execution_timeout: 3s}
          - {id: slow, needs: [a, b], run: {}, execution_timeout: 3s}
    """)
    project.handlers("""
        import pdb, time

        @task_handler("d", "a")
        @task_handler("d", "b")
        def stop(word: str):
            print("before", word)
            breakpoint()
            print("stepped", word)
            return word

        @handler
        def slow():
            pdb.set_trace()
            time.sleep(600)
    """)

    with Terminal(project, "run", "d", "--parallelism", "2") as terminal:
        terminal.wait_for("(Pdb)")
        time.sleep(3.2)
        assert terminal.text.count("Debugging") == 1
        assert "| before" in terminal.text and "tasks," not in terminal.text
        terminal.type("half a line\x03")
        terminal.wait_for("KeyboardInterrupt")
        answer(terminal, "p word.upper() + '!'", "'FIRST!'" if "Debugging a." in terminal.text else "'SECOND!'")
        answer(terminal, "until 11", "-> return word")
        assert "\nstepped" in terminal.text
        answer(terminal, "next", "--Return--")
        answer(terminal, "next", "Debugging")
        answer(terminal, "continue", "Debugging slow.")
        answer(terminal, "continue", "timed out")
        assert terminal.finish() == 1
        assert "2 success, 1 failed" in terminal.text


def test_a_plain_task_stops_at_a_breakpoint_and_with_pdb_at_its_failure(project):
    project.write(
        "dags/d.py",
        """
        from datetime import timedelta
        from airflow.sdk import dag, task

        @dag
        def d():
            @task(execution_timeout=timedelta(seconds=2))
            def divide(rows=40):
                breakpoint()
                left = rows + 2
                return left / 0

            divide()

        d()
        """,
    )

    with Terminal(project, "run", "d", "--pdb") as terminal:
        terminal.wait_for("(Pdb)")
        time.sleep(2.2)
        answer(terminal, "p rows * 2", "\n80")
        answer(terminal, "continue", "ZeroDivisionError")
        answer(terminal, "p left", "\n42")
        answer(terminal, "continue", "d failed")
        assert terminal.finish() == 1


def test_call_and_resume_open_a_prompt_too_and_quitting_fails_the_task_for_good(project):
    project.dag("tasks: [{id: work, run: {}, retries: 3}]")
    project.handlers("""
        import multiprocessing, os

        def inner(secret):
            breakpoint()
            return secret

        @handler
        def work():
            if "IN_CHILD" in os.environ:
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    raise ValueError(pool.apply(inner, [21]))
            return inner(1)
    """)

    refused = project.json("run", "d")
    assert "there is no terminal" in refused.tasks["work"]["error"]
    assert "line 6, in inner" in refused.tasks["work"]["traceback"]
    assert refused.tasks["work"]["try_number"] == 1
    assert "--pdb needs a terminal" in project.text("run", "d", "--pdb").stderr

    with Terminal(project, "resume", refused.report["run_id"], "--pdb") as terminal:
        answer(terminal, "quit", "d failed")
        assert terminal.finish() == 1
    with Terminal(project, "run", "d") as terminal:
        terminal.wait_for("(Pdb)")
        eventually(lambda: terminal.type("\x03") or "the run was interrupted" in terminal.text)
        assert terminal.finish() != 0
    project.env["IN_CHILD"] = "1"
    with Terminal(project, "call", "d", "work", "--pdb") as terminal:
        answer(terminal, "p secret * 2", "\n42")
        answer(terminal, "continue", "ValueError: 21")
        answer(terminal, "continue", "work failed")
        assert terminal.finish() == 1


def test_a_breakpoint_on_import_is_a_load_error(project, start_host):
    project.handlers("breakpoint()")

    [error] = start_host().describe().description.load_errors

    assert "only inside a task's function" in error.message
    assert error.location.line == 3


def test_an_editor_that_launches_the_command_stops_in_handlers_and_plain_tasks_which_do_not_time_out(project):
    file = project.handlers("""
        from datetime import timedelta
        from airflow.sdk import DAG, task

        @task_handler
        def double(number: int):
            return number * 2

        with DAG("d", default_args={"execution_timeout": timedelta(seconds=1)}):
            @task.stub(task_id="double")
            def double(number: int): ...

            @task
            def plain(number):
                return number

            plain(double(21))
    """)
    project.env["AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT"] = "0"

    with Editor(project, file, 8, 16) as editor:
        editor.launch("run", "d")
        for number in ("21", "42"):
            session, thread = editor.stops.get(timeout=TIME_LIMIT)
            time.sleep(1.2)
            assert session.evaluate(thread, "number") == number
            session.ask("continue", threadId=thread)
        assert editor.exits.get(timeout=TIME_LIMIT) == 0


def test_an_editor_can_attach_to_a_handler_that_waits_for_it(project):
    port = free_port()
    project.dag("tasks: [{id: double, run: {number: 21}}]")
    file = project.handlers(f"""
        @handler
        def double(number: int):
            import debugpy
            debugpy.listen(("127.0.0.1", {port}))
            debugpy.wait_for_client()
            return number * 2
    """)
    command = project.start("run", "d", "--format", "json")

    with Editor(project, file, 8) as editor:
        editor.open(port, "attach", {"justMyCode": True})
        session, thread = editor.stops.get(timeout=60)
        assert session.evaluate(thread, "number") == "21"
        session.ask("continue", threadId=thread)
        assert project.finish(command).values == {"double": 42}
