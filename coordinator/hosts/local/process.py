"""One host process, from its start to its end."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from subprocess import Popen  # By name, since a test may patch `subprocess.Popen` for its tasks.

from coordinator.hosts.execution import StreamBroken
from coordinator.hosts.local.inherited import child_environment
from handler_sdk._protocol import describe_exit
from handler_sdk._protocol import host_pb2 as pb

PROTOCOL_VERSION = 1
_LONGEST_SOCKET_PATH = 100
_TAIL_BYTES = 4000


class HostError(Exception):
    """A host did not start, or did not answer."""


class HostProcess:
    """Starts a host. `describe` waits until it is ready; `stop` leaves nothing of it behind."""

    def __init__(
        self, command: Sequence[str], cwd: Path | None, env: Mapping[str, str], *, on_airflow: bool = False
    ) -> None:
        try:
            self.socket = _private_socket()
        except OSError as error:
            raise HostError(f"cannot make a folder for the host's socket: {error}") from None
        try:
            self.process = Popen(
                command,
                cwd=cwd,
                env=child_environment(
                    {**env, "TASK_COORDINATOR_SOCKET": str(self.socket)}, inherits_credentials=not on_airflow
                ),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            self.socket.parent.rmdir()
            raise HostError(f"cannot run `{command[0]}`: {error.strerror}") from None
        self.output = HostOutput(self.process)
        # Imported late, so that the host starts while gRPC loads.
        from coordinator.hosts.local.streams import Streams

        self.streams = Streams(self.socket)
        self._stopping = threading.Lock()

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def describe(self, request: pb.DescribeRequest, timeout: float | None) -> pb.DescribeResponse:
        deadline = time.monotonic() + timeout if timeout else float("inf")
        while not self.socket.exists():
            self._check_starting(deadline)
            time.sleep(0.002)
        try:
            response = self.streams.describe(request, lambda: self._check_starting(deadline))
        except ValueError:
            raise HostError("the host was stopped before it was ready") from None
        except StreamBroken as error:
            raise HostError(self.explain_silence(str(error))) from None
        if response.protocol_version != PROTOCOL_VERSION:
            raise HostError(f"the host speaks protocol {response.protocol_version}, not {PROTOCOL_VERSION}")
        self.streams.are_reused = bool(request.files or request.extension)
        return response

    def explain_silence(self, details: str) -> str:
        """Why a call ended without an answer. The end of a process is noticed just after that of its socket."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        cause = f"gave no answer ({details})" if self.alive else describe_exit(self.process.returncode)
        return f"the host {cause}\n{self.output.tail()}".rstrip()

    def stop(self) -> None:
        """Ask, wait, kill, tidy. Safe to call twice, and from any thread."""
        with self._stopping:
            assert self.process.stdin
            if self.process.stdin.closed:
                return
            self.streams.close()
            self.process.stdin.close()
            for number in (signal.SIGTERM, signal.SIGKILL):
                self.output.wait_for_end(1)
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.process.pid, number)
            self.process.wait()
            shutil.rmtree(self.socket.parent, ignore_errors=True)

    def kill(self) -> None:
        """End it and all that it started, with no warning. `stop` must still tidy."""
        with self._stopping, contextlib.suppress(ProcessLookupError, PermissionError):
            if self.process.returncode is None:
                os.killpg(self.process.pid, signal.SIGKILL)

    def _check_starting(self, deadline: float) -> None:
        if not self.alive:
            cause = describe_exit(self.process.returncode)
        elif time.monotonic() > deadline:
            cause = "ran past `[core] dagbag_import_timeout`"
        else:
            return
        raise HostError(f"the host {cause} before it was ready\n{self.output.tail()}".rstrip())


class HostOutput:
    """What a host prints. It goes to the log of the try in progress, and the end of it is kept for errors."""

    def __init__(self, process: Popen[bytes]) -> None:
        assert process.stdout
        self._pipe = process.stdout
        os.set_blocking(self._pipe.fileno(), False)
        self._lock = threading.Lock()
        self._sink: Callable[[bytes], None] | None = None
        self._tail = b""
        self._reader = threading.Thread(target=self._follow, daemon=True)
        self._reader.start()

    def redirect(self, sink: Callable[[bytes], None] | None) -> None:
        """Deliver what has been printed so far, then send the rest to `sink`."""
        with self._lock:
            self._read()
            self._sink, self._tail = sink, b""

    def tail(self) -> str:
        with self._lock:
            self._read()
            return self._tail.decode(errors="replace").strip()

    def wait_for_end(self, timeout: float) -> None:
        self._reader.join(timeout)

    def _follow(self) -> None:
        poller = select.poll()
        poller.register(self._pipe, select.POLLIN)
        while poller.poll():
            with self._lock:
                if not self._read():
                    self._pipe.close()
                    return

    def _read(self) -> bool:
        """Empty the pipe, which one read of this size does. False at its end."""
        try:
            chunk = b"" if self._pipe.closed else os.read(self._pipe.fileno(), 1 << 20)
        except BlockingIOError:
            return True
        self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
        if chunk and self._sink:
            self._sink(chunk)
        return bool(chunk)


def _private_socket() -> Path:
    """A socket path in a new 0700 folder, short enough to bind and plain enough to put in a URI."""
    parent = Path(tempfile.gettempdir()).absolute()
    longest = str(parent / "coordinator-12345678" / "host")
    if len(longest) > _LONGEST_SOCKET_PATH or not all(c.isascii() and (c.isalnum() or c in "/_-.") for c in longest):
        parent = Path("/tmp")
    return Path(tempfile.mkdtemp(prefix="coordinator-", dir=parent), "host")
