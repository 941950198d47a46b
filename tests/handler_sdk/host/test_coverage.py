"""`pytest --cov` measures the code that runs in a host's workers."""

import json
import subprocess
import sys

import pytest

TEST = """
    import os
    from coordinator import Project

    def test_run():
        with Project(isolation=os.environ["ISOLATION"]) as project:
            assert project.run("d").state == "success"
"""


@pytest.mark.parametrize("isolation", ["fork", "shared"])
def test_only_the_lines_that_no_try_ran_are_missing(project, isolation):
    project.dag("tasks: [{id: a, run: {number: 1}}, {id: b, needs: [a], run: {number: 2}}]")
    project.handlers("""
        @task_handler("d", "a")
        @task_handler("d", "b")
        def name(number: int):
            if number == 1:
                return "one"
            if number == 2:
                return "two"
            return "many"
    """)
    project.write("test_it.py", TEST)
    env = project.env | {"ISOLATION": isolation, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "pytest_cov.plugin", "--cov=dags", "--cov-report=json"]

    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout
    assert "Warning" not in done.stdout + done.stderr
    assert json.loads((project.root / "coverage.json").read_text())["files"]["dags/handlers.py"]["missing_lines"] == [
        10
    ]
    assert not list(project.root.glob(".coverage.*"))
