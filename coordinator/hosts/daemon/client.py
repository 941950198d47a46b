"""Asks the node's shared server, or else a private one that ends with this process."""

import atexit
import contextlib
import logging
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from coordinator.hosts.daemon.framing import ACCEPTED, CANCELLED, GREETING, Describe, Execute, FrameSocket, Message

_GREETING_SECONDS = 5.0
_STOP_SECONDS = 10.0
"""Longer than a server takes to cancel a try and stop its hosts."""

log = logging.getLogger(__name__)


class NoAnswer(Exception):
    """The server ended, or the try was cancelled before its handler started."""


class Client:
    def __init__(self) -> None:
        self._link: FrameSocket | None = None
        self._is_cancelled = False
        self._spare: dict[int, _PrivateServer] = {}
        """By the process that started it, which a fork must leave alone."""

    def ask(
        self,
        shared: Path,
        question: Describe | Execute,
        on_log: Callable[[bytes], None],
        on_request: Callable[[Message], Message] = dict,
    ) -> Message:
        """The server's last message. If an exception interrupts this, the try has stopped by the time it is raised."""
        self._is_cancelled = False
        if link := _connect(shared):
            with contextlib.closing(link):
                answer = self._converse(link, question, on_log, on_request)
            if answer is not None and answer != ACCEPTED:
                return answer
            if answer == ACCEPTED:
                raise NoAnswer("`coordinator serve` ended while the handler was running")
            log.warning("`coordinator serve` ended without an answer, so this process starts its own hosts")
        with self._private() as server:
            answer = self._converse(server.link, question, on_log, on_request)
            if answer is None or answer == ACCEPTED:
                raise NoAnswer(f"the process that runs the hosts ended without an answer\n{server.errors()}".rstrip())
            return answer

    def cancel(self) -> None:
        """Safe in a signal handler."""
        self._is_cancelled = True
        if link := self._link:
            link.shut(socket.SHUT_WR)

    def close(self) -> None:
        """Stop the private server, if there is one. That also happens when this process ends."""
        if server := self._spare.pop(os.getpid(), None):
            server.stop()

    def _converse(
        self,
        link: FrameSocket,
        question: Describe | Execute,
        on_log: Callable[[bytes], None],
        on_request: Callable[[Message], Message],
    ) -> Message | None:
        """If the server ends early: `ACCEPTED` if it had sent that, and otherwise None."""
        self._link, progress = link, None
        try:
            if self._is_cancelled:
                link.shut(socket.SHUT_WR)
            link.send(question)
            while (message := link.receive()) is not None:
                if "log" in message:
                    on_log(message["log"])
                elif "request" in message:
                    link.send(on_request(message["request"]))
                elif message == ACCEPTED:
                    progress = ACCEPTED
                else:
                    return dict(message)
            if self._is_cancelled:
                raise NoAnswer(CANCELLED)
            return progress
        except BaseException:
            # A retry must not overlap this try, and what the handler prints as it stops belongs in the log.
            link.shut(socket.SHUT_WR)
            link.socket.settimeout(_STOP_SECONDS)
            with contextlib.suppress(Exception):
                while progress and (message := link.receive()) is not None:
                    on_log(message.get("log", b""))
            raise
        finally:
            self._link = None

    @contextlib.contextmanager
    def _private(self) -> Iterator["_PrivateServer"]:
        if (spare := self._spare.get(os.getpid())) and not spare.is_alive:
            self.close()
        server = self._spare.pop(os.getpid(), None) or _PrivateServer()
        is_reusable = False
        try:
            yield server
            is_reusable = not self._is_cancelled
        finally:
            if not is_reusable or self._spare.setdefault(os.getpid(), server) is not server:
                server.stop()


class _PrivateServer:
    """It has a session of its own, so it outlives a killed task for long enough to stop the hosts."""

    def __init__(self) -> None:
        self._owner = os.getpid()
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "coordinator.hosts.daemon"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self._stderr,
                start_new_session=True,
            )
        self.link = FrameSocket(ours)
        atexit.register(self.stop)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def errors(self) -> str:
        self._stderr.seek(0)
        return self._stderr.read()[-4000:].decode(errors="replace")

    def stop(self) -> None:
        if os.getpid() == self._owner:
            atexit.unregister(self.stop)
            self.link.shut(socket.SHUT_RDWR)
            self.link.close()
            self._stderr.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_SECONDS)


def _connect(path: Path) -> FrameSocket | None:
    link = FrameSocket(socket.socket(socket.AF_UNIX))
    link.socket.settimeout(_GREETING_SECONDS)
    try:
        if path.lstat().st_uid != os.geteuid():
            problem = "belongs to another user"
        else:
            link.socket.connect(str(path))
            if (greeting := link.receive_frame(most=1 << 16)) == GREETING:
                link.socket.settimeout(None)
                return link
            problem = "is served from another installation, or from before an upgrade" if greeting else "is silent"
    except FileNotFoundError:
        problem = None
    except OSError as error:
        problem = f"cannot be reached ({error.strerror or error})"
    link.close()
    if problem:
        log.warning("The socket %s %s, so this process starts its own hosts", path, problem)
    return None
