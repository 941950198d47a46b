"""A host made of child processes, however many it takes."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from coordinator.hosts import counts
from coordinator.hosts.builds.folder import forget_build
from coordinator.hosts.describe import read_contract
from coordinator.hosts.execution import Execution, StreamBroken, failed
from coordinator.hosts.local.build import ready_to_start
from coordinator.hosts.local.memory_limit import memory_limited
from coordinator.hosts.local.process import HostError, HostProcess
from coordinator.hosts.local.spares import Spares
from coordinator.hosts.local.spec import CommandHostSpec, HostSpec, PythonHostSpec
from coordinator.model.contract import Contract
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.readers.config.environment import masker_for
from handler_sdk._protocol import host_pb2 as pb

_SECONDS_BETWEEN_GROWTH = 10.0
"""After a process has failed to start, how long the pool makes do with those that it has."""
_WORKER_ENDED = "the handler's process "
"""How a Python host begins its report of a try whose process died."""


class LocalHost:
    """A `Host` that keeps its processes warm, and replaces one that crashes or is cancelled."""

    def __init__(self, spec: HostSpec, bundle: str, limits: Limits, announce: Callable[[str], None]) -> None:
        self.spec = spec
        self.contract = Contract()
        self.started_at = 0.0
        """When its first process became ready, by the monotonic clock."""
        self._started_as = spec
        self._bundle = bundle
        self._limits = limits
        self._announce = announce
        self._changed = threading.Condition()
        self._processes: set[HostProcess] = set()
        self._idle: list[HostProcess] = []
        self._isolates_tries = False
        self._is_starting = False
        self._start_error: str | None = None
        self._failed_at = float("-inf")
        self._is_closed = False

    @property
    def process_ids(self) -> list[int]:
        with self._changed:
            return sorted(process.process.pid for process in self._processes)

    def build(self) -> bool:
        """Here and in `start`, a failure becomes a diagnostic in `contract`."""
        try:
            self._started_as = ready_to_start(self.spec, self._limits, self._announce, lambda: not self._is_closed)
        except DiagnosticError as error:
            self._fail(error.diagnostic)
            return False
        return True

    def start(self, spares: Spares | None = None) -> None:
        if isinstance(self.spec, PythonHostSpec) and not self.spec.files and not self.spec.request:
            return
        if not self.spec.command:
            message = "this folder holds only a contract, so its handlers can be checked against but cannot run"
            self._fail(Diagnostic(Code.HOST_FAILED, message, self.spec.location, "use the bundle with their sources"))
            return
        try:
            process, response = self._start_process(spares.take(self.spec) if spares else None)
        except HostError as error:
            if self._started_as.manifest and not self._is_closed:
                forget_build(self._started_as.manifest)
            self._fail(Diagnostic(Code.HOST_FAILED, str(error), self.spec.location))
            return
        self.contract = self._contract_in(response)
        self.started_at = time.monotonic()
        self._isolates_tries = response.isolates_tries
        self._idle.append(process)
        for notice in response.notices:
            self._announce(f"{self.spec.folder}: {notice}")

    def execute(self, execution: Execution) -> pb.Outcome:
        try:
            process = self._acquire(execution)
        except HostError as error:
            return failed(str(error))
        if not self._isolates_tries:
            process.output.redirect(execution.log)
        memory_limit = self.spec.manifest.memory_limit if isinstance(self.spec, CommandHostSpec) else 0
        was_answered = False
        try:
            with memory_limited(process, execution, memory_limit) if memory_limit else contextlib.nullcontext():
                outcome = process.streams.run(execution)
            was_answered = True
        except StreamBroken as error:
            outcome = failed(execution.cancel_reason or process.explain_silence(str(error)))
        finally:
            self._release(process, was_answered=was_answered, was_cancelled=execution.cancel_reason is not None)
        if execution.cancel_reason is not None:
            return failed(execution.cancel_reason, traceback=outcome.failure.traceback)
        if not was_answered or outcome.failure.message.startswith(_WORKER_ENDED):
            counts.add("host_crashes")
        return outcome

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            processes = list(self._processes)
            self._changed.notify_all()
        for process in processes:
            self._retire(process)

    def _contract_in(self, response: pb.DescribeResponse) -> Contract:
        return read_contract(response, self._bundle, self.spec.name, self.spec.folder)

    def _fail(self, diagnostic: Diagnostic) -> None:
        """The message quotes what a process printed, and only here is that process's environment known."""
        masker = masker_for()
        masker.add_environment(self.spec.env)
        self.contract = Contract(diagnostics=(replace(diagnostic, message=masker.mask(diagnostic.message)),))

    def _acquire(self, execution: Execution) -> HostProcess:
        """The first process to come free. New ones start one at a time, so short tries do not start a crowd."""
        while True:
            with self._changed:
                while True:
                    if execution.cancel_reason is not None or self._is_closed:
                        raise HostError(execution.cancel_reason or "the host was stopped")
                    if self._idle:
                        break
                    self._grow_if_possible()
                    self._changed.wait(0.1)
                process = self._idle[-1] if self._isolates_tries else self._idle.pop()
            if process.alive:
                return process
            self._retire(process)

    def _grow_if_possible(self) -> None:
        """A failure to start a process fails a try only if there is no other process to wait for."""
        if self._is_starting:
            return
        if self._processes and time.monotonic() < self._failed_at + _SECONDS_BETWEEN_GROWTH:
            self._start_error = None
            return
        error, self._start_error = self._start_error, None
        if error and not self._processes:
            raise HostError(error)
        self._is_starting = True
        threading.Thread(target=self._grow, daemon=True).start()

    def _grow(self) -> None:
        try:
            process, error = self._start_replacement(), None
        except HostError as cause:
            process, error = None, str(cause)
        with self._changed:
            if process:
                self._idle.append(process)
            else:
                self._failed_at = time.monotonic()
            self._is_starting, self._start_error = False, error
            self._changed.notify_all()

    def _start_replacement(self) -> HostProcess:
        """Its files may have been edited since the first process was checked."""
        process, response = self._start_process()
        if changed := self._contract_in(response).lacks(self.contract.handlers):
            self._retire(process)
            raise HostError(f"the host was started again, and the handler for {changed.id} has changed since its check")
        return process

    def _start_process(self, spare: HostProcess | None = None) -> tuple[HostProcess, pb.DescribeResponse]:
        spec = self._started_as
        with self._changed:
            if self._is_closed:
                if spare:
                    spare.stop()
                raise HostError("the host was stopped")
            process = spare or HostProcess(spec.command, spec.directory, spec.start_env, on_airflow=spec.on_airflow)
            self._processes.add(process)
        try:
            return process, process.describe(spec.describe_request(self._limits), spec.start_timeout(self._limits))
        except BaseException:
            self._retire(process)
            raise

    def _release(self, process: HostProcess, *, was_answered: bool, was_cancelled: bool) -> None:
        if self._isolates_tries:
            if not was_answered and not was_cancelled:
                self._retire(process)
            return
        process.output.redirect(None)
        if was_answered and not was_cancelled and self.spec.isolation != "spawn":
            with self._changed:
                self._idle.append(process)
                self._changed.notify()
        else:
            self._retire(process)

    def _retire(self, process: HostProcess) -> None:
        with self._changed:
            if process in self._idle:
                self._idle.remove(process)
        process.stop()
        with self._changed:
            self._processes.discard(process)
