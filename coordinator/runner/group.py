"""Runs all the runs of one command side by side: those that it was asked for, and those that they lead to."""

import contextlib
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from coordinator.hosts.interrupts import LONGEST_WAIT
from coordinator.model.diagnostics import DiagnosticError
from coordinator.model.run import Run, State
from coordinator.runner.dag_run import DagRun
from coordinator.runner.history import History
from coordinator.runner.results import RunResult, run_result
from coordinator.runner.run_context import RunSetting, Trigger
from coordinator.runner.scheduling.pools import Capacity
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.store.runs import RunStore


@dataclass(eq=False)
class Member:
    """A run of the group. One that has no number yet is added to the store when its turn comes."""

    run: Run
    setting: RunSetting
    rerun: Rerun | None = None
    """Set for an earlier run that goes on."""
    ancestors: list["Member"] = field(default_factory=list)
    """The members that led to it, starting with the one that was asked for."""
    max_active_runs: int | None = None
    """In place of its Dag's."""
    is_awaited: bool = False
    dag_run: DagRun | None = None
    result: RunResult | None = None


class RunGroup:
    """Each run has a thread of its own. `on_end` is called there once a run has ended, and may add more."""

    def __init__(
        self, store: RunStore, history: History, capacity: Capacity, trigger: Trigger, on_end: Callable[[Member], None]
    ) -> None:
        self.members: list[Member] = []
        self.was_interrupted = False
        self._store = store
        self._history = history
        self._capacity = capacity
        self._trigger = trigger
        self._on_end = on_end
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._waiting: list[Member] = []
        self._active: dict[Member, threading.Thread] = {}

    def add(self, member: Member) -> None:
        """Any thread may call it."""
        self.members.append(member)
        self._events.put(partial(self._waiting.append, member))

    def interrupt(self) -> None:
        """Safe in a signal handler. Runs that have not started stay so."""
        self.was_interrupted = True
        for member in list(self._active):
            if member.dag_run:
                member.dag_run.interrupt()

    def run(self) -> None:
        try:
            while self._active or not self._events.empty():
                with contextlib.suppress(queue.Empty):
                    self._events.get(timeout=LONGEST_WAIT)()
                while not self._events.empty():
                    self._events.get()()
                self._start_those_with_room()
        finally:
            if self._active:
                self.interrupt()
            for thread in self._active.values():
                thread.join()

    def _start_those_with_room(self) -> None:
        full: set[str] = set()
        for member in [] if self.was_interrupted else list(self._waiting):
            if member.run.dag_id in full and not member.ancestors:
                continue
            if not self._has_room(member):
                full.add(member.run.dag_id)
                continue
            self._waiting.remove(member)
            # Here and in order, so that each run of a backfill finds the one before it.
            if member.run.number:
                self._store.claim(member.run)
                self._store.requeue(member.run)
            else:
                self._store.create(member.run)
            self._active[member] = threading.Thread(target=self._work, args=[member])
            self._active[member].start()

    def _has_room(self, member: Member) -> bool:
        """A run that is awaited is not kept out by those that led to it, which could then never end."""
        rivals = [other for other in self._active if other.run.dag_id == member.run.dag_id]
        if member.is_awaited:
            rivals = [other for other in rivals if other not in member.ancestors]
        return len(rivals) < max(member.max_active_runs or member.setting.rules.max_active_runs, 1)

    def _work(self, member: Member) -> None:
        try:
            self._see_through(member)
        except BaseException as error:
            self._events.put(partial(_throw, error))
        finally:
            self._store.release(member.run)
            self._capacity.announce()
            self._events.put(lambda: self._active.pop(member).join())

    def _see_through(self, member: Member) -> None:
        run, record = member.run, self._store.record(member.run)
        setting = replace(member.setting, observer=member.setting.observer.for_run(run))
        dag_run = member.dag_run = DagRun(setting, record, member.rerun, self._history, self._trigger, self._capacity)
        if self.was_interrupted:
            dag_run.interrupt()
        try:
            dag_run.run()
        except DiagnosticError as error:
            setting.warn(error.diagnostic)
        member.result, member.dag_run = run_result(record, dag_run.instances()), None
        setting.observer.ended(run)
        if not run.interrupted and not self.was_interrupted:
            self._on_end(member)

    def results(self) -> list[RunResult]:
        """Of each member that is in the store, in the order in which they were added."""
        for member in self.members:
            if member.result is None and member.run.number:
                member.run.state, member.run.interrupted = State.FAILED, True
                member.result = run_result(self._store.record(member.run), [])
        return [member.result for member in self.members if member.result]


def _throw(error: BaseException) -> None:
    raise error
