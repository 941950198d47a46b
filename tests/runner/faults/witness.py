"""Dags whose tasks keep their own record of what they did, and the promises that a store is held to against it."""

import json
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from coordinator.runner.store.runs import RunStore
from tests.project import eventually

RECORDER = """
    import atexit, json, os, subprocess, time
    from handler_sdk import get_current_context

    # Makes the end of each process long enough for a kill to land in it.
    atexit.register(time.sleep, 0.02)

    def work(value, ti=None):
        ti = ti or get_current_context()["ti"]
        label = ti.task_id + (f"[{ti.map_index}]" if ti.map_index >= 0 else "")

        def note(event):
            with open("record", "a") as record:
                record.write(json.dumps([ti.run_id, event, label, ti.try_number]) + "\\n")

        note("start")
        print("working on", label)
        subprocess.Popen(["sleep", "600"])
        while os.path.exists(f"hold-{label}"):
            time.sleep(0.01)
        time.sleep(0.02)
        if label == "flaky" and ti.try_number == 1:
            raise ConnectionError("not yet")
        note("finish")
        return value
"""
YAML_DAG = """
    templates:
      patient: {retries: 2, retry_delay: 0}
    tasks:
      - {id: first, run: {}}
      - {id: second, extends: [patient], run: {number: {$x: first}}}
      - {id: flaky, extends: [patient], run: {number: {$x: second}}}
      - {id: left, run: {number: {$x: flaky}, factor: 2}}
      - {id: middle, extends: [patient], run: {number: {$x: flaky}, factor: 3}}
      - {id: right, run: {number: {$x: flaky}, factor: 4}}
      - {id: last, run: {a: {$x: left}, b: {$x: middle}, c: {$x: right}}}
"""
YAML_HANDLERS = """
    from recorder import work

    @handler
    def first() -> int:
        return work(1)

    @task_handler(dag_id="d", task_id="second")
    @task_handler(dag_id="d", task_id="flaky")
    def step(number: int) -> int:
        return work(number + 2)

    @task_handler(dag_id="d", task_id="left")
    @task_handler(dag_id="d", task_id="middle")
    @task_handler(dag_id="d", task_id="right")
    def scale(number: int, factor: int) -> int:
        return work(number * factor)

    @handler
    def last(a: int, b: int, c: int) -> int:
        return work(a + b + c)
"""
PYTHON_DAG = """
    from datetime import timedelta
    from airflow.sdk import dag, task
    from recorder import work

    patient = {"retries": 2, "retry_delay": timedelta(0)}

    @task
    def first(ti=None) -> list[int]:
        return work([1, 2, 3], ti)

    @task.stub(**patient)
    def square(number: int) -> int: ...

    @task.stub(**patient)
    def flaky(numbers: list[int]) -> int: ...

    @task
    def last(total, ti=None):
        return work(total + 1, ti)

    @dag
    def d():
        last(flaky(square.expand(number=first())))

    d()
"""
PYTHON_HANDLERS = """
    from recorder import work

    @handler
    def square(number: int) -> int:
        return work(number * number)

    @handler
    def flaky(numbers: list[int]) -> int:
        return work(sum(numbers))
"""
STAGES = {
    "yaml": [{"first": 1}, {"second": 3}, {"flaky": 5}, {"left": 10, "middle": 15, "right": 20}, {"last": 45}],
    "python": [{"first": [1, 2, 3]}, {"square[0]": 1, "square[1]": 4, "square[2]": 9}, {"flaky": 14}, {"last": 15}],
}
"""The right values. Each stage needs all of the one before."""


class Event(NamedTuple):
    run_id: str
    kind: str
    label: str
    try_number: int


class Success(NamedTuple):
    try_number: int
    value: object


class Witness:
    """Writes the Dag `d` into a project."""

    def __init__(self, project, kind="yaml"):
        self.project = project
        self.stages = STAGES[kind]
        self.values = {label: value for stage in self.stages for label, value in stage.items()}
        self.sockets = Path(project.env["TMPDIR"])
        self._record = project.write("record", "")
        self._successes = {}
        project.write("dags/recorder.py", RECORDER)
        project.handlers(YAML_HANDLERS if kind == "yaml" else PYTHON_HANDLERS)
        if kind == "yaml":
            project.dag(YAML_DAG)
        else:
            project.write("dags/d.py", PYTHON_DAG)

    def forget(self):
        """Start again, with no store."""
        self._record.write_text("")
        self._successes.clear()
        shutil.rmtree(self.project.home, ignore_errors=True)

    def events(self):
        return [Event(*json.loads(line)) for line in self._record.read_text().split("\n")[:-1]]

    def hold(self, label):
        """The task waits, once started, until the file that this returns is deleted."""
        return self.project.write(f"hold-{label}", "")

    def wait_for_start(self, label, runs=1):
        eventually(lambda: len({event.run_id for event in self.events() if event.label == label}) >= runs)

    def judge(self, *results, spared=()):
        """Call once every command has ended, in whatever way. Returns the state of each stored run, by id."""
        eventually(lambda: not self.project.processes())
        assert set(self.sockets.glob("coordinator-*")) <= set(spared)
        runs, events = self._stored(), self.events()
        assert {event.run_id for event in events} <= runs.keys(), "a task ran in a run that is not stored"
        assert max(Counter(events).values(), default=1) == 1, "a try ran twice"
        for run_id, (state, successes) in runs.items():
            self._judge_run(run_id, successes, [event for event in events if event.run_id == run_id])
            assert state != "running"
            assert state != "success" or successes.keys() == self.values.keys()
        for result in results:
            self._judge_report(result, runs)
        return {run_id: state for run_id, (state, _) in runs.items()}

    def complete(self, *options):
        """Resume the newest run, or start one if none was stored, and see that it ends with the right values."""
        result = self.project.json(*(["resume"] if self._stored() else ["run", "d", *options]))
        assert (result.status, result.values) == (0, self.values), result.stderr
        assert self.judge(result)[result.report["run_id"]] == "success"

    def _judge_run(self, run_id, successes, events):
        assert all(successes.get(label) == kept for label, kept in self._successes.get(run_id, {}).items()), "lost"
        self._successes[run_id] = successes
        for label, success in successes.items():
            assert success.value == self.values[label]
            latest = [event for event in events if event.label == label][-1:]
            assert latest == [Event(run_id, "finish", label, success.try_number)], "not a success, or repeated"
        for before, stage in zip(self.stages, self.stages[1:], strict=False):
            if any(event.label in stage for event in events):
                assert before.keys() <= successes.keys(), "a task used a result that is not stored"

    def _judge_report(self, result, runs):
        assert not re.search(r'File ".*/(coordinator|grpc)/', result.stderr), result.stderr
        announced = set(re.findall(r"^ +success  (\S+)", result.stderr, re.MULTILINE))
        # A command that was killed may have written no report, or part of one.
        if result.status >= 0:
            announced |= {label for label, state in result.states.items() if state == "success"}
            assert (result.status == 0) == (result.report["state"] == "success")
        if announced:
            state, successes = runs[re.search(r"manual__[\w.]+", result.stderr + result.stdout)[0]]
            assert announced <= successes.keys(), "a success was reported and not stored"
            assert result.status != 0 or state == "success"

    def _stored(self):
        """Read from a copy, so that it is the next command that recovers the store."""
        with tempfile.TemporaryDirectory() as copy, RunStore(Path(copy)) as history:
            for file in self.project.home.glob("runs.db*"):
                shutil.copy(file, copy)
            return {run.run_id: (run.state, _successes(history.record(run))) for run in history.runs()}


def _successes(record):
    return {
        i.label: Success(i.try_number, json.loads(record.xcom(i.key, "return_value")))
        for i in record.instances()
        if i.state == "success"
    }
