"""Runs all the runs of one command side by side: those that it was asked for, and those that they lead to."""

import contextlib
import queue
import threading
from collections.abc import Callable
from functools import partial

from coordinator.hosts.interrupts import LONGEST_WAIT
from coordinator.model.diagnostics import DiagnosticError
from coordinator.model.run import State
from coordinator.runner.command import Command
from coordinator.runner.dag_run import DagRun
from coordinator.runner.plan import RunPlan
from coordinator.runner.results import RunResult, run_result
from coordinator.runner.run_context import OtherRuns
from coordinator.runner.scheduling.pools import Capacity


class RunGroup:
    """Gives each run a thread of its own. `on_end` is called there once a run has ended, and may add more."""

    def __init__(
        self, command: Command, capacity: Capacity, others: OtherRuns, on_end: Callable[[RunPlan], None]
    ) -> None:
        self.plans: list[RunPlan] = []
        self.awaited: set[int] = set()
        """The numbers of the runs that a task is waiting for."""
        self.was_interrupted = False
        self._command = command
        self._store = command.store
        self._capacity = capacity
        self._others = others
        self._on_end = on_end
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._waiting: list[RunPlan] = []
        self._active: dict[RunPlan, threading.Thread] = {}
        self._dag_runs: dict[RunPlan, DagRun] = {}
        self._results: dict[RunPlan, RunResult] = {}

    def add(self, plan: RunPlan) -> None:
        """Any thread may call it."""
        self.plans.append(plan)
        self._events.put(partial(self._waiting.append, plan))

    def add_ended(self, plan: RunPlan, result: RunResult) -> None:
        """For an earlier run that has nothing left to do, and is only reported."""
        self._results[plan] = result
        self.plans.append(plan)

    def interrupt(self) -> None:
        """Safe in a signal handler. Runs that have not started stay so."""
        self.was_interrupted = True
        for dag_run in list(self._dag_runs.values()):
            dag_run.interrupt()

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
        for plan in [] if self.was_interrupted else list(self._waiting):
            if plan.run.dag_id in full and not plan.ancestors:
                continue
            if not self._has_room(plan):
                full.add(plan.run.dag_id)
                continue
            self._waiting.remove(plan)
            # Here and in order, so that each run of a backfill finds the one before it.
            if plan.run.number:
                self._store.claim(plan.run)
                self._store.requeue(plan.run)
            else:
                self._store.create(plan.run)
            self._active[plan] = threading.Thread(target=self._work, args=[plan])
            self._active[plan].start()

    def _has_room(self, plan: RunPlan) -> bool:
        """A run that is awaited is not kept out by those that led to it, which could then never end."""
        rivals = [other for other in self._active if other.run.dag_id == plan.run.dag_id]
        if plan.run.number in self.awaited:
            rivals = [other for other in rivals if other not in plan.ancestors]
        return len(rivals) < max(plan.max_active_runs or plan.prepared.rules.max_active_runs, 1)

    def _work(self, plan: RunPlan) -> None:
        try:
            self._run_to_completion(plan)
        except BaseException as error:
            self._events.put(partial(_throw, error))
        finally:
            self._store.release(plan.run)
            self._capacity.announce()
            self._events.put(lambda: self._active.pop(plan).join())

    def _run_to_completion(self, plan: RunPlan) -> None:
        run, observer = plan.run, self._command.observer.for_run(plan.run)
        dag_run = self._dag_runs[plan] = DagRun(self._command, plan, observer, self._others, self._capacity)
        if self.was_interrupted:
            dag_run.interrupt()
        try:
            dag_run.run()
        except DiagnosticError as error:
            self._command.warn(error.diagnostic)
        self._results[plan] = run_result(self._store.record(run), dag_run.instances())
        del self._dag_runs[plan]
        observer.ended(run)
        if not run.interrupted and not self.was_interrupted:
            self._on_end(plan)

    def results(self) -> list[RunResult]:
        """Of each run that is in the store, in the order in which they were added."""
        for plan in self.plans:
            if plan not in self._results and plan.run.number:
                plan.run.state, plan.run.interrupted = State.FAILED, True
                self._results[plan] = run_result(self._store.record(plan.run), [])
        return [self._results[plan] for plan in self.plans if plan in self._results]


def _throw(error: BaseException) -> None:
    raise error
