"""Kills one of a command's processes, at a moment that is placed by the run's progress and not by the clock alone."""

import contextlib
import os
import signal
import time
from pathlib import Path
from typing import NamedTuple

from tests.project import TIME_LIMIT

VICTIMS = ("coordinator", "front", "fork server", "task")
"""Each is the parent of the next."""
PHASES = ("start-up", "running", "shut-down")
_JITTER = 0.03


class Pace(NamedTuple):
    """How an undisturbed run goes: the seconds before its first event and after its last, and how many it has."""

    start_up: float
    shut_down: float
    events: int


def measure(witness, command):
    began = time.monotonic()
    _wait(command, witness.events)
    start_up = time.monotonic() - began
    assert list(witness.sockets.glob("coordinator-*/host"))
    _wait(command, lambda: _is_over(witness))
    ended = time.monotonic()
    command.wait(TIME_LIMIT)
    return Pace(start_up, time.monotonic() - ended, len(witness.events()))


def strike(witness, command, victim, phase, pace, chance, reach=1.0):
    """False if the victim had gone by then. `reach` is how much of a start-up or shut-down the moment may lie in."""
    began, earlier = time.monotonic(), len(witness.events())
    fraction, choice = chance.random(), chance.random()

    def candidates():
        return generation(witness.project, command, VICTIMS.index(victim))

    if phase == "start-up":
        _wait(command, candidates)
        time.sleep(fraction * reach * max(began + pace.start_up - time.monotonic(), 0))
    elif phase == "running":
        _wait(command, lambda: len(witness.events()) > earlier + fraction * (pace.events - earlier - 2))
        time.sleep(choice * _JITTER)
    else:
        _wait(command, lambda: _is_over(witness))
        time.sleep(fraction * reach * pace.shut_down)
    if found := candidates():
        with contextlib.suppress(ProcessLookupError):
            os.kill(found[int(choice * len(found))], signal.SIGKILL)
            return True
    return False


def unclaimed_folders(witness):
    """Empty socket folders that no host was started for, which is all that a killed coordinator may leave."""
    environments = b""
    for pid in witness.project.processes():
        with contextlib.suppress(OSError):
            environments += Path(f"/proc/{pid}/environ").read_bytes()
    folders = witness.sockets.glob("coordinator-*")
    return [folder for folder in folders if bytes(folder) not in environments and not (folder / "host").exists()]


def generation(project, command, depth):
    parents = {}
    for pid in project.processes():
        with contextlib.suppress(OSError):
            parents[pid] = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    generation = [command.pid] if command.pid in parents else []
    for _ in range(depth):
        generation = sorted(pid for pid, parent in parents.items() if parent in generation)
    return generation


def _is_over(witness):
    return any((event.kind, event.label) == ("finish", "last") for event in witness.events())


def _wait(command, condition):
    """Polls faster than `eventually`, since a whole task takes less time than one of its pauses."""
    deadline = time.monotonic() + TIME_LIMIT
    while command.poll() is None and not condition():
        assert time.monotonic() < deadline, "the command hangs"
        time.sleep(0.002)
