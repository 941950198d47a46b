import json
import queue
import shutil
import signal
import threading

import pytest

from tests.project import TIME_LIMIT, eventually
from tests.terminal import Terminal
from tests.toolchains import require

DAG = "tasks:\n  - {id: t, run: {word: %s}}\n"
HANDLER = """
    with open("imports", "a") as imports:
        imports.write("x")

    @handler
    def t(word: str) -> str:
        return word
"""


class Watcher:
    """A command with `--watch --format json`, left running."""

    def __init__(self, project, *arguments):
        self._errors = project.root / "errors"
        with self._errors.open("w") as errors:
            self.process = project.start(*arguments, "--watch", "--format", "json", stderr=errors)
        self._lines = queue.Queue()
        self._reader = threading.Thread(target=lambda: list(map(self._lines.put, self.process.stdout)), daemon=True)
        self._reader.start()

    def next(self):
        return json.loads(self._lines.get(timeout=TIME_LIMIT))

    def next_codes(self):
        return [diagnostic["code"] for diagnostic in self.next()["diagnostics"]]

    def next_value(self):
        return self.next()["tasks"][-1]["return_value"]

    def ignores(self, edit):
        before = self._errors.read_text().count("does not touch")
        edit()
        eventually(lambda: self._errors.read_text().count("does not touch") > before)

    def stop(self):
        """Its status, once it is known that every round was read."""
        self.process.send_signal(signal.SIGTERM)
        self._reader.join(TIME_LIMIT)
        assert self._lines.empty()
        assert "Traceback" not in self._errors.read_text()
        return self.process.wait(TIME_LIMIT)


@pytest.fixture
def project(project):
    """Saves each file in one step, so that one edit is one round however busy the machine is."""
    write = project.write

    def save(name, content):
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        return write("saving", content).replace(project.root / name)

    project.write = save
    return project


def test_check_answers_each_edit_and_imports_again_only_for_code(project):
    dag = project.dag(DAG % "one")
    project.handlers(HANDLER)
    watcher = Watcher(project, "check")
    assert watcher.next() == {"dags": ["d"], "diagnostics": [], "unchecked": []}
    whole = dag.read_bytes()
    project.write("dags/.d.yaml.swp", "what an editor keeps")
    project.dag(DAG % "1")
    assert watcher.next_codes() == ["invalid-argument"]
    project.write("dags/d.yaml", b"")
    assert watcher.next()["dags"] == []
    project.write("dags/d.yaml", whole[:-4])
    assert watcher.next_codes() == ["invalid-yaml"]
    project.write("dags/d.yaml", whole)
    assert watcher.next_codes() == []
    assert (project.root / "imports").read_text() == "x"
    project.handlers("def (")
    assert "import-failed" in watcher.next_codes()
    project.handlers(HANDLER.replace("word", "words"))
    assert watcher.next_codes() == ["unknown-argument"]
    assert watcher.stop() == 1


def test_a_dag_keeps_its_errors_while_another_is_edited_and_loses_them_with_its_handler(project):
    project.dag(DAG % "1")
    project.dag("tasks: []", "e")
    project.handlers(HANDLER)
    watcher = Watcher(project, "check")
    assert watcher.next_codes() == ["invalid-argument"]
    project.dag(DAG % "one", "e")
    assert sorted(watcher.next_codes()) == ["invalid-argument", "unresolved-handler"]
    project.handlers(HANDLER.replace("str", "int"))
    assert watcher.next_codes() == ["unresolved-handler"]
    assert watcher.stop() == 0


def test_check_follows_new_folders_links_and_a_bundle_that_is_made_again(project):
    project.dag(DAG % "one")
    watcher = Watcher(project, "check")
    assert watcher.next_codes() == ["unresolved-handler"]
    target = project.handlers(HANDLER, "elsewhere/linked.py")
    (project.root / "dags/new/deep").mkdir(parents=True)
    (project.root / "dags/new/deep/handlers.py").symlink_to(target)
    assert watcher.next_codes() == []
    project.handlers(HANDLER.replace("word", "words"), "elsewhere/linked.py")
    assert watcher.next_codes() == ["unknown-argument"]
    shutil.rmtree((project.root / "dags").rename(project.root / "gone"))
    assert watcher.next_codes() == ["unavailable-bundle"]
    project.dag(DAG % "one", "e")
    eventually(lambda: watcher.next()["dags"] == ["e"])


def test_check_follows_the_configuration_and_survives_a_broken_one(project):
    project.dag("tasks: []")
    project.write("other/e.yaml", project.dag("tasks: []", "e").read_text())
    project.write("airflow.cfg", "[core]\ndags_folder = dags\n")
    watcher = Watcher(project, "check")
    assert watcher.next()["dags"] == ["d", "e"]
    project.write("airflow.cfg", "[core\n")
    assert watcher.next_codes() == ["invalid-config"]
    project.write("airflow.cfg", "[core]\ndags_folder = other\n")
    assert watcher.next() == {"dags": ["e"], "diagnostics": [], "unchecked": []}
    assert watcher.stop() == 0


def test_watching_nothing_is_bad_usage(project):
    result = project.json("check", "--watch")
    assert (result.status, result.codes) == (2, ["unavailable-bundle"])


def test_run_is_repeated_only_for_edits_that_touch_its_dag(project):
    project.dag(DAG % "one")
    project.write("dags/shared/marks.py", 'MARK = "!"')
    project.write("dags/ending.txt", "a")
    project.handlers("""
        from pathlib import Path
        from importlib import import_module

        @handler
        def t(word: str) -> str:
            MARK = import_module("shared.ma" + "rks").MARK
            Path("dags/output.txt").write_text(word)
            return word + MARK + Path("dags/ending.txt").read_text()
    """)
    watcher = Watcher(project, "run", "d")
    assert watcher.next_value() == "one!a"
    watcher.ignores(lambda: project.dag(DAG % "1", "other"))
    watcher.ignores(lambda: project.write("dags/unrelated.py", "import handler_sdk\nhandler_sdk.task_handler(print)"))
    project.dag(DAG % "two")
    assert watcher.next_value() == "two!a"
    project.write("dags/shared/marks.py", 'MARK = "?"')
    assert watcher.next_value() == "two?a"
    project.write("dags/ending.txt", "bb")
    assert watcher.next_value() == "two?bb"
    project.dag(DAG % "3")
    assert watcher.next()["run_id"] is None
    project.dag(DAG % "four")
    assert watcher.next_value() == "four?bb"
    assert watcher.stop() == 0
    assert len(project.json("runs").report["runs"]) == 5


def test_an_edit_during_a_run_is_run_next(project):
    project.dag(DAG % "one")
    project.handlers("""
        import os, time

        @handler
        def t(word: str) -> str:
            open("began", "w").close()
            while not os.path.exists("go"):
                time.sleep(0.01)
            return word
    """)
    watcher = Watcher(project, "run", "d")
    eventually((project.root / "began").exists)
    project.dag(DAG % "two")
    project.write("go", "")
    assert [watcher.next_value(), watcher.next_value()] == ["one", "two"]


def test_a_compiled_host_is_built_again_and_a_failed_build_is_survived(project):
    require("go")
    project.text("init", "--language", "go")
    source = (project.root / "dags/handlers/main.go").read_text()
    watcher = Watcher(project, "run", "hello")
    assert watcher.next_value() == "HELLO, WORLD!"
    project.write("dags/handlers/main.go", source[:-10].encode())
    assert "build-failed" in watcher.next_codes()
    project.write("dags/handlers/main.go", source.replace("ToUpper", "ToLower").encode())
    assert watcher.next_value() == "hello, world!"
    assert watcher.stop() == 0


def test_on_a_terminal_check_shows_only_the_latest_answer_until_ctrl_c(project):
    project.dag(DAG % "1")
    project.handlers(HANDLER)
    with Terminal(project, "check", "--watch") as terminal:
        terminal.wait_for("error[invalid-argument]")
        project.dag(DAG % "one")
        terminal.wait_for("no problems")
        assert "error" not in terminal.text
        terminal.type("\x03")
        assert terminal.finish() == 0
