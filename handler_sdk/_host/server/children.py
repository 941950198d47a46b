"""The front's handle on a process that runs user code: the fork server, or a worker."""

import contextlib
import functools
import importlib.util
import itertools
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

from handler_sdk._host import USES_LINUX
from handler_sdk._host.lifeline import signal_group
from handler_sdk._host.messages import NUMBER, Preload
from handler_sdk._host.pipes import Pipe
from handler_sdk._host.runtime.bootstrap import PLAN_VARIABLE
from handler_sdk._host.server.settings import Command
from handler_sdk._protocol import describe_exit

_BOOTSTRAP = Path(__file__).parents[1] / "runtime" / "bootstrap.py"
_PYDANTIC = ("pydantic", "pydantic_core", "annotated_types", "typing_extensions", "typing_inspection")
_numbers = itertools.count(1)

if not USES_LINUX:
    # Only Linux has `vfork` here. Tests of the other systems' path should fork as those do.
    subprocess._USE_VFORK = False  # type: ignore[misc]


class Child:
    """Made empty, then started by `spawn` or `fork`. `close` ends it and all that it started."""

    def __init__(self) -> None:
        self.number = next(_numbers)
        """Unlike a process id, this is never reused."""
        self.was_preloaded = False
        self.preloaded: set[tuple[str, tuple[str, ...]]] = set()
        ours, theirs = socket.socketpair()
        self.control = Pipe(ours.detach())
        self.output, their_output = os.pipe()
        self.status, their_status = os.pipe()
        their_lifeline, self._lifeline = os.pipe()
        os.set_blocking(self.output, False)
        self._theirs = [theirs.detach(), their_output, their_status, their_lifeline]
        self._pid: int | None = None
        self._lock = threading.Lock()
        self._closed = False
        self._sender: threading.Thread | None = None

    def spawn(self, command: Command) -> None:
        control, output, status, lifeline = self._theirs
        plan = {"control": control, "lifeline": lifeline, **_lendable(command.extension)}
        try:
            process = subprocess.Popen(
                [command.python, str(_BOOTSTRAP)],
                env=command.environment | {PLAN_VARIABLE: json.dumps(plan)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(control, lifeline),
                start_new_session=True,
            )
            os.write(status, NUMBER.pack(process.pid))
            threading.Thread(target=_report_exit, args=(process, os.dup(status)), daemon=True).start()
        finally:
            self._release()

    def fork(self, fork_server: socket.socket | None) -> None:
        try:
            if fork_server:
                socket.send_fds(fork_server, [b"f"], self._theirs)
        finally:
            self._release()

    @property
    def pid(self) -> int:
        """Waits for the process to exist. Zero if it never will."""
        with self._lock:
            if self._pid is None:
                data = b"" if self._closed else os.read(self.status, NUMBER.size)
                self._pid = NUMBER.unpack(data)[0] if data else 0
            return self._pid

    def has_ended(self, wait: float = 0) -> bool:
        if not self.pid:
            return True
        poller = select.poll()
        poller.register(self.status, select.POLLIN)
        return bool(poller.poll(wait * 1000))

    def how_it_ended(self) -> str:
        """Completes "the process ...". Call only once, when it has ended or has closed its socket."""
        if not self.has_ended(wait=1):
            return "closed its connection to the host"
        data = os.read(self.status, NUMBER.size)
        return describe_exit(NUMBER.unpack(data)[0]) if data else "was lost with the host's fork server process"

    def read_output(self) -> bytes | None:
        """What has been printed since the last call, or None once nothing more can be."""
        try:
            return os.read(self.output, 1 << 20) or None
        except BlockingIOError:
            return b""

    def send(self, message: object) -> None:
        """A child that has died is noticed through its status, not here."""
        if self._sender:
            self._sender.join()
        with contextlib.suppress(OSError):
            self.control.send(message)

    def send_soon(self, message: object) -> None:
        """Like `send`, but does not wait for a process that is still starting to read a long message."""
        earlier = self._sender

        def send() -> None:
            if earlier:
                earlier.join()
            with contextlib.closing(control), contextlib.suppress(OSError):
                control.send(message)

        # A descriptor of its own, since ours may be closed, and its number reused, before the thread has done.
        control = Pipe(os.dup(self.control.fileno()))
        self._sender = threading.Thread(target=send, daemon=True)
        self._sender.start()

    def preload(self, message: Preload) -> None:
        self.was_preloaded = True
        self.preloaded.update(*message.imports)
        self.send_soon(message)

    def signal(self, number: int) -> None:
        if not self._closed and self.pid:
            signal_group(self.pid, number)

    def close(self) -> None:
        if not USES_LINUX or self._pid:
            self.signal(signal.SIGKILL)
        with self._lock:
            if not self._closed:
                self._closed = True
                self.control.close()
                for descriptor in (self._lifeline, self.output, self.status):
                    os.close(descriptor)

    def _release(self) -> None:
        while self._theirs:
            os.close(self._theirs.pop())


def _report_exit(process: subprocess.Popen[bytes], status: int) -> None:
    code = process.wait()
    signal_group(process.pid)
    with contextlib.suppress(BrokenPipeError):
        os.write(status, NUMBER.pack(code))
    os.close(status)


@functools.cache
def _lendable(extension: str | None) -> dict[str, object]:
    """Where this interpreter keeps the packages that bootstrap.py lends to another."""
    ours = ["handler_sdk", extension.partition(".")[0]] if extension else ["handler_sdk"]
    return {
        "python": sys.implementation.cache_tag,
        "always": {name: _folder_of(name) for name in ours},
        "if_missing": {name: _folder_of(name) for name in _PYDANTIC},
    }


def _folder_of(package: str) -> str:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return str(Path(spec.origin).parents[1 if spec.submodule_search_locations else 0])
