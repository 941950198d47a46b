"""Drives a run: starts what the schedule allows, and saves each change before anything depends on it."""

import contextlib
import heapq
import queue
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from coordinator.hosts.interrupts import LONGEST_WAIT
from coordinator.model.dag import Kind, Output, Task
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.run import FINAL, Run, State, TaskInstance, TryRecord
from coordinator.runner.history import Past
from coordinator.runner.run_context import RunContext
from coordinator.runner.scheduling.pools import Slots
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.scheduling.states import TaskStates
from coordinator.runner.scheduling.trigger_rules import retry_delay
from coordinator.runner.store.run_record import Outputs
from coordinator.runner.task_try import RetryBudget, TaskTry, TryResult

_INTERRUPTION = "the run was interrupted"


class Loop:
    """Decisions are made under one lock, by the thread whose try has just ended or by the one that called `run`.

    That one sleeps until a timer is due or its doorbell rings, and raises what went wrong in any of them.
    """

    def __init__(self, context: RunContext, schedule: TaskStates, slots: Slots, parallelism: int, rerun: Rerun) -> None:
        self.stop_reason: str | None = None
        self.was_interrupted = False
        self._context = context
        self._dag = dag = context.dag
        self._schedule = schedule
        self._slots = slots
        self._rerun = rerun
        self._past = _PastDependencies(context)
        self._lock = threading.Lock()
        self._decider: int | None = None
        self._error: BaseException | None = None
        self._is_over = self._has_heeded_interrupt = self._has_timed_out = False
        self._threads = ThreadPoolExecutor(parallelism)
        self._doorbell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._ended: deque[tuple[TaskInstance, TryResult, float]] = deque()
        self._running: dict[TaskInstance, TaskTry] = {}
        self._waiting: list[tuple[float, int, TaskInstance]] = []
        self._order = count()
        self._results: list[Outputs] = []
        self._tries: list[TryRecord] = []
        self._earlier_tries: dict[TaskInstance, int] = {}
        self._reschedules: Counter[TaskInstance] = Counter()
        self._deadline = time.monotonic() + dag.timeout if dag.timeout else float("inf")
        axes = [axis for task in dag.tasks.values() for axis in dag.axes_of(task)]
        self._mapped_over = {axis.source for axis in axes if isinstance(axis.source, Output)}
        self._expanders = {task_id for task in dag.tasks.values() for task_id in dag.mapped_over(task)}

    def interrupt(self) -> None:
        """Safe in a signal handler."""
        self.was_interrupted = True
        self._doorbell.put(None)

    def run(self) -> None:
        self._slots.shared.listeners.append(self._wake)
        try:
            self._schedule.begin()
            while (due := self._schedule_once()) is not None:
                self._context.record.give_sign_of_life()
                with contextlib.suppress(queue.Empty):
                    self._doorbell.get(timeout=min(max(due - time.monotonic(), 0), LONGEST_WAIT))
                while not self._doorbell.empty():
                    self._doorbell.get()
        finally:
            with self._lock:
                self._is_over = True
                for task_try in self._running.values():
                    task_try.stop("the run was stopped")
            self._threads.shutdown()
            self._slots.release_all()
            self._slots.shared.listeners.remove(self._wake)

    def _schedule_once(self) -> float | None:
        """The turn of the thread that called `run`. Gives the time of its next, or None once the run has ended."""
        with self._lock:
            self._decide(keeps_one=False)
            if self._error:
                raise self._error
            if not (self._running or self._waiting or self._depends_on_other_runs()):
                return None
            return min(self._waiting[0][0] if self._waiting else float("inf"), self._deadline)

    def _work(self, task_try: TaskTry | None) -> None:
        """Run a try, and then one that its end lets start, so that a chain stays on one thread."""
        while task_try:
            try:
                self._ended.append((task_try.instance, task_try.run(), time.time()))
            except BaseException as error:
                self._error = self._error or error
            with self._lock:
                task_try = self._decide(keeps_one=True)
                if self._error or self._waiting or not self._running:
                    self._doorbell.put(None)

    def _depends_on_other_runs(self) -> bool:
        """True if an instance waits for a slot or for the past."""
        return not self.stop_reason and (self._past.is_waiting or self._slots.is_waiting)

    def _wake(self) -> None:
        if threading.get_ident() != self._decider and self._depends_on_other_runs():
            self._doorbell.put(None)

    def _decide(self, *, keeps_one: bool) -> TaskTry | None:
        """Call with the lock. It starts the tries that can start, apart from one that it may give to the caller."""
        # After an error, what is stored may be behind what is known, so nothing more may be built on it.
        if self._error or self._is_over:
            return None
        self._decider = threading.get_ident()
        try:
            self._catch_up()
            task_tries = self._advance()
            for task_try in task_tries[keeps_one:]:
                self._threads.submit(self._work, task_try)
            return task_tries[0] if keeps_one and task_tries else None
        except BaseException as error:
            self._error = error
            return None
        finally:
            self._decider = None

    def _catch_up(self) -> None:
        """With the clock, an interruption, and the tries that have ended."""
        # These come first, so that even a retry with no delay is saved and shown before it starts.
        while self._waiting and self._waiting[0][0] <= time.monotonic():
            instance = heapq.heappop(self._waiting)[2]
            instance.state = State.QUEUED
            self._slots.add(instance)
        if self.was_interrupted and not self._has_heeded_interrupt:
            self._has_heeded_interrupt = True
            self._stop(_INTERRUPTION)
        while self._ended:
            self._conclude(*self._ended.popleft())
        if time.monotonic() >= self._deadline:
            self._deadline = float("inf")
            self._time_out(f"the run timed out after its `dagrun_timeout` of {self._dag.timeout:g} s")

    def _advance(self) -> list[TaskTry]:
        """Save and show what has changed. Gives the tries that are to start."""
        schedule = self._schedule
        while ready := self._past.release(schedule.take_ready()):
            for instance in ready:
                self._admit(instance)
        task_tries = [] if self.stop_reason else [self._prepare(instance) for instance in self._slots.take()]
        # As on Airflow, each try and each poke starts with no XComs.
        again = [a.instance for a in task_tries if a.instance.try_number > 1 or self._reschedules[a.instance]]
        changed, schedule.changed = schedule.changed, {}
        results, self._results = self._results, []
        tries, self._tries = self._tries, []
        if changed:
            self._context.record.save(changed, results, again, tries)
            self._slots.shared.announce()
        for task_try in task_tries:
            self._running[task_try.instance] = task_try
        for instance in changed:
            self._context.observer.changed(instance)
        return task_tries

    def _admit(self, instance: TaskInstance) -> None:
        if instance.state is not State.QUEUED:
            return
        if self.stop_reason or not self._rerun.starts(instance.task_id):
            instance.state = None
        elif self._dag.tasks[instance.task_id].kind is Kind.EMPTY:
            instance.try_number += 1
            instance.started = instance.ended = time.time()
            self._note_try(instance, TryResult(State.SUCCESS))
            self._schedule.finish(instance, State.SUCCESS)
        else:
            # A resumed instance gets all of its retries again.
            if instance.try_number:
                self._earlier_tries[instance] = instance.try_number
            self._slots.add(instance)

    def _prepare(self, instance: TaskInstance) -> TaskTry:
        task, reschedules = self._dag.tasks[instance.task_id], self._reschedules[instance]
        if not reschedules:
            instance.try_number += 1
            instance.started = time.time()
        instance.state, instance.ended, instance.error, instance.traceback = State.RUNNING, None, None, None
        self._schedule.changed[instance] = None
        self._note_try(instance, TryResult(State.RUNNING))
        retries = self._earlier_tries.get(instance, 0) + task.retries.count
        is_mapped_over = not task.is_mapped and Output(task.task_id) in self._mapped_over
        return TaskTry(self._context, instance, RetryBudget(retries, is_mapped_over, reschedules))

    def _note_try(self, instance: TaskInstance, result: TryResult) -> None:
        number = instance.task_id, instance.map_index, instance.try_number
        times = instance.started or 0.0, instance.ended
        shown = result.error, result.traceback, result.arguments, result.notes.rendered
        self._tries.append(
            TryRecord(
                *number,
                result.state,
                *times,
                *shown,
                instance.task_id in self._context.prepared.fakes,
                instance.iteration,
            )
        )

    def _conclude(self, instance: TaskInstance, result: TryResult, ended: float) -> None:
        del self._running[instance]
        self._slots.release(instance)
        instance.ended, instance.inputs, instance.map_name = ended, result.inputs, result.notes.map_name
        instance.continues_loop = result.notes.continues_loop
        instance.skips = tuple(dict.fromkeys(result.notes.skips))
        instance.error, instance.traceback = result.error, result.traceback
        self._note_try(instance, result)
        if result.outputs:
            self._results.append(result.outputs)
        if result.state is State.UP_FOR_RESCHEDULE:
            self._reschedules[instance] += 1
        else:
            del self._reschedules[instance]
        if result.state not in FINAL and not self.stop_reason:
            self._postpone(instance, result)
            return
        state = result.state if result.state in FINAL else State.FAILED
        if self.stop_reason and state is State.FAILED:
            # What is downstream did not fail: it was never reached.
            instance.was_interrupted = self.was_interrupted
            instance.state = State.SKIPPED if self._has_timed_out else state
            instance.error = instance.error or self.stop_reason
            self._schedule.changed[instance] = None
            return
        if result.outputs and instance.task_id in self._expanders:
            # Finishing it expands the tasks that are mapped over it, and they read its XComs from the store.
            instance.state = state
            self._context.record.save([instance], [self._results.pop()], tries=[self._tries.pop()])
        if state is State.FAILED and self._dag.fail_fast:
            self._fail_fast(instance)
        self._schedule.finish(instance, state)

    def _postpone(self, instance: TaskInstance, result: TryResult) -> None:
        if result.notes.again_at:
            delay = result.notes.again_at.timestamp() - time.time()
        else:
            delay = retry_delay(self._dag.tasks[instance.task_id].retries, instance.try_number)
        instance.state, instance.again_in = result.state, max(delay, 0)
        self._schedule.changed[instance] = None
        heapq.heappush(self._waiting, (time.monotonic() + delay, next(self._order), instance))

    def _fail_fast(self, failed: TaskInstance) -> None:
        """As on Airflow, teardowns go on, and so do the other instances of the task that failed."""

        def is_spared(task: Task) -> bool:
            return task.is_teardown or task.task_id == failed.task_id

        reason = f"the Dag has `fail_fast`, and `{failed.label}` failed"
        self._schedule.skip_unstarted(reason, but=is_spared)
        self._waiting = [entry for entry in self._waiting if entry[2].state not in FINAL]
        heapq.heapify(self._waiting)
        for instance, task_try in self._running.items():
            if not is_spared(self._dag.tasks[instance.task_id]):
                task_try.stop(reason)

    def _time_out(self, reason: str) -> None:
        """As on Airflow, every instance that has not ended is skipped, even one that is running."""
        if not self.stop_reason:
            self._has_timed_out = True
            self._schedule.skip_unstarted(reason)
            self._stop(reason)

    def _stop(self, reason: str) -> None:
        self.stop_reason = self.stop_reason or reason
        for task_try in self._running.values():
            task_try.stop(reason)
        for instance in self._schedule.instances:
            if instance.state not in (None, State.RUNNING, *FINAL):
                instance.state = State.FAILED if instance.error else None
                self._schedule.changed[instance] = None
        self._waiting.clear()


class _PastDependencies:
    """Holds back the instances that have `depends_on_past`, until the run before has done the same task.

    Airflow would hold one for ever if the past failed. Here it is left without a state, and the run ends.
    """

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._held: dict[str, list[TaskInstance]] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._held)

    def release(self, ready: list[TaskInstance]) -> list[TaskInstance]:
        """Those of `ready`, and of the ones that were held before, that may go on now."""
        rules, run = self._context.prepared.rules, self._context.record.run
        passed = []
        for instance in ready:
            if rules.of(instance.task_id).depends_on_past:
                self._held.setdefault(instance.task_id, []).append(instance)
            else:
                passed.append(instance)
        for task_id in list(self._held):
            if not any(instance.state is State.QUEUED for instance in self._held[task_id]):
                del self._held[task_id]
                continue
            verdict, previous = self._context.history.past_of(run, self._context.dag, rules, task_id)
            if verdict is Past.MET:
                passed += self._held.pop(task_id)
            elif verdict is Past.UNMET and previous:
                self._give_up(task_id, previous)
        return passed

    def _give_up(self, task_id: str, previous: Run) -> None:
        for instance in self._held.pop(task_id):
            instance.state = None
        dag = self._context.dag
        message = f"`{task_id}` was not started: it depends on the past, which failed on {previous.logical_date}"
        hint = f"first `coordinator resume {previous.reference}`"
        location = dag.tasks[task_id].location
        self._context.command.warn(Diagnostic(Code.UNMET_PAST, message, location, hint, dag.dag_id, task_id))
