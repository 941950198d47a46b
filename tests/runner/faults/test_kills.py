"""FAULTS_KILLS is the least number of kills, and FAULTS_SEED chooses their moments."""

import itertools
import math
import os
import random
import signal

import pytest

from tests.project import eventually
from tests.runner.faults.strikes import PHASES, VICTIMS, generation, measure, strike, unclaimed_folders
from tests.runner.faults.witness import Witness
from tests.toolchains import require_airflow

KILLS = int(os.environ.get("FAULTS_KILLS", "16"))
SEED = os.environ.get("FAULTS_SEED", "0")
ISOLATIONS = ("fork", "shared")
# Airflow takes seconds to import, so the Python Dag gets the smaller part, and only of a long test.
PYTHON_SHARE = math.ceil(KILLS * 0.12) if KILLS >= 50 else 0
SHARES = {"yaml": math.ceil(KILLS / len(ISOLATIONS)) - PYTHON_SHARE, "python": PYTHON_SHARE}
SETTINGS = [(kind, isolation) for kind, share in SHARES.items() if share for isolation in ISOLATIONS]


class Trial:
    def __init__(self, witness, isolation, chance, count):
        self.witness = witness
        self.options = ("--isolation", isolation)
        self.chance = chance
        self.count = count
        command = self._start("run", "d", *self.options)
        self.pace = measure(witness, command)
        assert list(witness.judge(witness.project.finish(command)).values()) == ["success"]

    def play(self, victim, phase):
        """One run, from nothing to its success. A kill that comes too late is tried again, sooner."""
        for reach in (1, 0.3, 0.1, 0, 0):
            self.witness.forget()
            has_landed, states = self._disturb(("run", "d", *self.options), victim, phase, reach)
            if has_landed:
                break
        if "failed" in states and self.chance.random() < 0.3:
            self._disturb(("resume",), self.chance.choice(VICTIMS), self.chance.choice(PHASES), 1)
        self.witness.complete(*self.options)
        if has_landed:
            outcome = {"failed": "needed `resume`", "success": "succeeded in spite of it", None: "had not begun"}
            self.count(f"the run {outcome[next(iter(states), None)]}")
        return has_landed

    def _disturb(self, arguments, victim, phase, reach):
        print(f"seed {SEED}: killing the {victim} of `{arguments[0]}` in {phase}")
        command = self._start(*arguments)
        has_landed = strike(self.witness, command, victim, phase, self.pace, self.chance, reach)
        result = self.witness.project.finish(command)
        print(result.stderr)
        spared = unclaimed_folders(self.witness) if (victim, phase) == ("coordinator", "start-up") else []
        states = self.witness.judge(result, spared=spared)
        for folder in filter(os.path.exists, spared):
            folder.rmdir()
            self.count("an empty socket folder was left")
        assert result.status >= 0 or victim == "coordinator"
        has_landed = result.status < 0 if victim == "coordinator" else has_landed
        if has_landed:
            self.count(f"kills of the {victim}, {phase}")
            self.count(f"kills during `{arguments[0]}`")
        return has_landed, list(states.values())

    def _start(self, *arguments):
        return self.witness.project.start(*arguments, "--format", "json")


@pytest.mark.parametrize(("kind", "isolation"), SETTINGS)
def test_a_kill_at_any_moment_loses_nothing_and_leaves_nothing(project, request, kind, isolation):
    if kind == "python":
        require_airflow()
    chance = random.Random(f"{SEED} {kind} {isolation}")
    figures = request.node.user_properties
    trial = Trial(Witness(project, kind), isolation, chance, lambda what: figures.append(("fault", what)))
    # 4 and 3 have no common factor, so twelve rounds meet each pair. Each setting begins where the last one ended.
    share = SHARES[kind]
    rounds, kills = itertools.count(share * SETTINGS.index((kind, isolation))), 0
    for number in itertools.islice(rounds, 3 * share):
        kills += trial.play(VICTIMS[number % len(VICTIMS)], PHASES[number % len(PHASES)])
        if kills == share:
            break
    assert kills == share


def test_a_worker_that_is_killed_as_it_is_forked_costs_only_a_retry(project):
    project.dag("tasks: [{id: only, retries: 2, retry_delay: 0, run: {}}]")
    project.handlers("""
        import os, signal

        forks = []

        def die():
            # The first fork is the host's own probe.
            if len(forks) == 2:
                os.kill(os.getpid(), signal.SIGKILL)

        os.register_at_fork(before=lambda: forks.append(None), after_in_child=die)

        @handler
        def only() -> int:
            return 1
    """)
    result = project.json("run", "d")
    assert (result.values, result.tasks["only"]["try_number"]) == ({"only": 1}, 2)
    assert "the handler's process was killed by SIGKILL" in project.text("logs", "last", "only", "--try", 1).stdout


def test_what_a_task_started_ends_though_its_host_dies_just_after_the_task(project):
    project.dag("tasks: [{id: only, run: {}}]")
    project.handlers("""
        import os, pathlib, subprocess, time

        @handler
        def only() -> None:
            subprocess.Popen(["sleep", "600"])
            pathlib.Path("partial").write_text(str(os.getpid()))
            os.rename("partial", "worker")
            while not os.path.exists("go"):
                time.sleep(0.01)
    """)
    command = project.start("run", "d")
    eventually((project.root / "worker").exists)
    worker = int((project.root / "worker").read_text())
    (front,), (fork_server,) = (generation(project, command, VICTIMS.index(name)) for name in ("front", "fork server"))
    # Neither can tidy up after the worker.
    for pid in (front, fork_server):
        os.kill(pid, signal.SIGSTOP)
    project.write("go", "")
    eventually(lambda: worker not in project.processes())
    os.kill(front, signal.SIGKILL)
    assert project.finish(command).status == 1
    eventually(lambda: not project.processes(), seconds=20)
