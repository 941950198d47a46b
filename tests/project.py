"""A folder in which the real `coordinator` command is run, as a user would run it."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import dedent

REPOSITORY = Path(__file__).parents[1]
SCHEMA = "$schema: https://airflow.apache.org/schemas/dag/2026-10-30.json\n"
TIME_LIMIT = 300
OUR_TRACEBACK = re.compile(r'^Traceback .*\n(?:  .*\n)*?  File "[^"]*/coordinator/(?!airflow/in_host/)', re.MULTILINE)
"""A traceback that passes through the coordinator's own code. A task's traceback does not."""


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    def __post_init__(self):
        assert not OUR_TRACEBACK.search(self.stderr or ""), self.stderr

    @cached_property
    def report(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    @cached_property
    def tasks(self):
        """By id, with `[index]` for a mapped instance."""
        return {t["task_id"] + (f"[{t['map_index']}]" if t["map_index"] >= 0 else ""): t for t in self.report["tasks"]}

    @property
    def states(self):
        return {name: task["state"] for name, task in self.tasks.items()}

    @property
    def values(self):
        return {name: task["return_value"] for name, task in self.tasks.items()}

    @property
    def diagnostics(self):
        return self.report["diagnostics"]

    @property
    def codes(self):
        return [diagnostic["code"] for diagnostic in self.diagnostics]


class Project:
    def __init__(self, root):
        self.root = root
        self.home = root / ".coordinator"
        self.command = [sys.executable, "-P", "-m", "coordinator"]
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW", "COORDINATOR"))}
        self.env["COORDINATOR_HOME"] = str(self.home)
        self._started = []

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path

    def dag(self, body, dag_id="d"):
        """A YAML Dag whose `body` starts on line 3."""
        return self.write(f"dags/{dag_id}.yaml", f"{SCHEMA}dag_id: {dag_id}\n" + dedent(body).lstrip("\n"))

    def handlers(self, body, name="dags/handlers.py"):
        """A Python file whose `body` starts on line 3, where `@handler` declares a handler of Dag `d`."""
        head = 'from handler_sdk import *\nhandler = task_handler(dag_id="d")\n'
        return self.write(name, head + dedent(body).lstrip("\n"))

    def text(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.root, env=self.env, input="", capture_output=True, text=True, timeout=TIME_LIMIT
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def json(self, *arguments):
        return self.text(*arguments, "--format", "json")

    def start(self, *arguments, **options):
        """A command left running. It is killed at the end of the test."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [*self.command, *map(str, arguments)]
        self._started.append(subprocess.Popen(command, cwd=self.root, env=self.env, text=True, **options))
        return self._started[-1]

    def finish(self, process):
        stdout, stderr = process.communicate(timeout=TIME_LIMIT)
        return Result(process.returncode, stdout, stderr)

    def processes(self):
        """The command line of each live process that descends from this project's commands, by id."""
        marker, found = f"COORDINATOR_HOME={self.home}".encode(), {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if marker in (folder / "environ").read_bytes().split(b"\0"):
                    found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
        return found

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                pipe.close()


def eventually(condition, seconds=60):
    """Wait for something that a correct program makes true at once. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.02)
    return result
