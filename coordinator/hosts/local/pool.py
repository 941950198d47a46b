"""A host as the rest of the coordinator sees it, whatever its language and however many processes it takes."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from coordinator.hosts.describe import Description, read_description
from coordinator.hosts.execution import Execution, failed
from coordinator.hosts.local.build import ensure_built, forget_build
from coordinator.hosts.local.process import HostError, HostProcess
from coordinator.hosts.local.spec import Launch
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.model.masking import Masker
from handler_sdk._protocol import host_pb2 as pb


class Host:
    """Keeps its processes warm, and replaces one that crashes or is cancelled."""

    def __init__(self, launch: Launch, bundle: str, limits: Limits) -> None:
        self.launch = launch
        self.description = Description()
        self.is_running = False
        self._bundle = bundle
        self._limits = limits
        self._changed = threading.Condition()
        self._processes: set[HostProcess] = set()
        self._idle: list[HostProcess] = []
        self._isolates_tries = False
        self._load_seconds = 0.0
        self._is_starting = False
        self._start_error: str | None = None
        self._is_closed = False

    def build(self, announce: Callable[[str], None]) -> bool:
        """Here and in `start`, a failure becomes a diagnostic in `description`."""
        try:
            if self.launch.manifest:
                ensure_built(self.launch.manifest, announce, lambda: not self._is_closed)
        except DiagnosticError as error:
            self._fail(error.diagnostic)
            return False
        return True

    def start(self) -> None:
        began = time.monotonic()
        try:
            process, response = self._start_process()
        except HostError as error:
            if self.launch.manifest and not self._is_closed:
                forget_build(self.launch.manifest)
            self._fail(Diagnostic(Code.HOST_FAILED, str(error), self.launch.location))
        else:
            self.description = read_description(response, self._bundle, self.launch.folder)
            self._isolates_tries = response.isolates_tries
            if response.isolates_tries and (response.notices or self.launch.isolation == "spawn"):
                self._load_seconds = time.monotonic() - began
            self._idle.append(process)
            self.is_running = True

    def execute(self, execution: Execution, timeout: tuple[float, str] | None = None) -> pb.Outcome:
        """Run a try to its end. The time that a process takes to start does not count towards `timeout`."""
        try:
            process = self._acquire(execution)
        except HostError as error:
            return failed(str(error))
        if self._isolates_tries:
            outcome = execution.run(process, timeout and (timeout[0] + self._load_seconds, timeout[1]))
            if not execution.was_answered and execution.cancel_reason is None:
                self._retire(process)
            return outcome
        process.output.redirect(execution.services.log)
        try:
            return execution.run(process, timeout)
        finally:
            process.output.redirect(None)
            if execution.was_answered and execution.cancel_reason is None and self.launch.isolation != "spawn":
                with self._changed:
                    self._idle.append(process)
                    self._changed.notify()
            else:
                self._retire(process)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            processes = list(self._processes)
            self._changed.notify_all()
        for process in processes:
            self._retire(process)

    def _fail(self, diagnostic: Diagnostic) -> None:
        """The message quotes what a process printed, and only here is that process's environment known."""
        masker = Masker()
        masker.add_environment(self.launch.env)
        self.description = Description(diagnostics=[replace(diagnostic, message=masker.mask(diagnostic.message))])

    def _acquire(self, execution: Execution) -> HostProcess:
        """The first process to come free. New ones start one at a time, so short tries do not start a crowd."""
        while True:
            with self._changed:
                while not self._idle:
                    if error := execution.cancel_reason or ("the host was stopped" if self._is_closed else None):
                        raise HostError(error)
                    if error := self._start_error:
                        self._start_error = None
                        raise HostError(error)
                    if not self._is_starting:
                        self._is_starting = True
                        threading.Thread(target=self._grow, daemon=True).start()
                    self._changed.wait(0.1)
                process = self._idle[-1] if self._isolates_tries else self._idle.pop()
            if process.alive:
                return process
            self._retire(process)

    def _grow(self) -> None:
        process, error = None, None
        try:
            process = self._start_process()[0]
        except HostError as cause:
            error = str(cause)
        with self._changed:
            self._idle += [process] if process else []
            self._is_starting, self._start_error = False, error
            self._changed.notify_all()

    def _start_process(self) -> tuple[HostProcess, pb.DescribeResponse]:
        launch, timeout = self.launch, self._limits.dagbag_import_timeout
        with self._changed:
            if self._is_closed:
                raise HostError("the host was stopped")
            process = HostProcess(launch.command, None if launch.files else launch.folder, launch.env)
            self._processes.add(process)
        try:
            request = pb.DescribeRequest(
                files=[str(f) for f in launch.files if f.suffix == ".py"],
                extension="\n".join(str(f) for f in launch.files if f.suffix != ".py").encode(),
                import_timeout_seconds=timeout,
                isolation=launch.isolation,
            )
            # A Python host times each file itself.
            return process, process.describe(request, None if launch.files else timeout)
        except BaseException:
            self._retire(process)
            raise

    def _retire(self, process: HostProcess) -> None:
        with self._changed:
            if process in self._idle:
                self._idle.remove(process)
        process.stop()
        with self._changed:
            self._processes.discard(process)
