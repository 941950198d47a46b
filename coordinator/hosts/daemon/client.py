"""Asks the node's shared server, or else a private one that ends with this process."""

import atexit
import contextlib
import logging
import os
import socket
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from coordinator.hosts import counts
from coordinator.hosts.daemon.framing import (
    CANCELLED,
    AskStatus,
    Borrow,
    BundleRef,
    Describe,
    Discard,
    Download,
    Downloaded,
    Following,
    Frame,
    FrameSocket,
    Notice,
    Offer,
    Relayed,
    Release,
    Released,
    Status,
)
from coordinator.hosts.daemon.greeting import GREETING
from coordinator.hosts.execution import Execution
from coordinator.model.contract import Contract, HandlerId
from handler_sdk._protocol import host_pb2 as pb

_GREETING_SECONDS = 5.0
_WAIT_SECONDS = 0.25
_STOP_SECONDS = 10.0
"""Longer than a server takes to cancel a try and stop its hosts."""

log = logging.getLogger(__name__)


class NoAnswer(Exception):
    """The server ended, or the try was cancelled before its handler started."""


class Discarded(Exception):
    """Another client had the bundle's builds stopped before they ended."""


class Unreachable(Exception):
    """The shared server cannot be used. The message completes the sentence "the socket ..."."""


class Description(NamedTuple):
    contract: Contract
    skipped_files_note: str | None = None
    is_loaded: bool = True
    """False if a contract file stood in for a host."""


class BorrowedHost:
    """A `Host` whose processes belong to a server. It takes one execution, and `Client.cancel` cancels that."""

    def __init__(self, link: FrameSocket, offer: Offer, explain_end: Callable[[], str]) -> None:
        self.contract = offer.contract()
        self.skipped_files_note = offer.skipped_files_note
        self.is_loaded = offer.is_loaded
        self.was_used = False
        self._link = link
        self._explain_end = explain_end

    def execute(self, execution: Execution) -> pb.Outcome:
        """If an exception interrupts this, the try has stopped by the time it is raised."""
        self.was_used = True
        try:
            self._send(execution.first_request())
            for response in self._responses(execution):
                if response.HasField("outcome"):
                    return response.outcome
                self._send(execution.reply_to(response.request))
        except BaseException:
            # A retry must not overlap this try, and what the handler prints as it stops belongs in the log.
            self._link.shut(socket.SHUT_WR)
            self._link.socket.settimeout(_STOP_SECONDS)
            with contextlib.suppress(Exception):
                deque(self._responses(execution), maxlen=0)
            raise
        raise NoAnswer(self._explain_end())

    def _send(self, request: pb.ExecuteRequest) -> None:
        self._link.send(Relayed(request.SerializeToString()))

    def _responses(self, execution: Execution) -> Iterator[pb.ExecuteResponse]:
        """Requests and the outcome. What is for the log goes there."""
        for frame in _frames(self._link):
            if isinstance(frame, Notice):
                execution.log(f"{frame.text}\n".encode())
            elif isinstance(frame, Relayed):
                response = pb.ExecuteResponse.FromString(frame.message)
                if response.HasField("log"):
                    execution.log(response.log)
                else:
                    yield response


class Client:
    """One for each of Airflow's processes. `shared` is the path of the node's socket, which need not exist.

    With `read_object`, it downloads from the build store for a server that it is waiting for.
    """

    def __init__(self, read_object: Callable[[str, int], Iterator[bytes]] | None = None) -> None:
        self._read_object = read_object
        self._link: FrameSocket | None = None
        self._is_cancelled = False
        self._spare: dict[int, _PrivateServer] = {}
        """By the process that started it, which a fork must leave alone."""

    def describe(
        self,
        shared: Path,
        bundle: BundleRef,
        on_notice: Callable[[str], None],
        *,
        starts_all: bool = False,
        while_waiting: Callable[[], None] | None = None,
    ) -> Description:
        """All the handlers of a bundle. With `starts_all`, no contract file stands in for a host.

        `while_waiting` is called a few times a second, and may raise to give up. That ends a private server's builds.
        Raises `Discarded`.
        """
        with self._offered(shared, Describe(bundle, starts_all), on_notice, while_waiting) as (_, host):
            return Description(host.contract, host.skipped_files_note, host.is_loaded)

    @contextlib.contextmanager
    def borrow(
        self, shared: Path, bundle: BundleRef, handler_ids: Sequence[HandlerId], on_notice: Callable[[str], None]
    ) -> Iterator[BorrowedHost]:
        """A host whose contract has those of these handlers that the bundle has, and its errors."""
        with self._offered(shared, Borrow(bundle, tuple(handler_ids)), on_notice) as (link, host):
            try:
                yield host
            finally:
                if not host.was_used:
                    link.send(Release())

    def start_early(self, shared: Path) -> None:
        """On a node with no shared server, have the private one start while this process does something else."""
        if not os.path.lexists(shared) and os.getpid() not in self._spare:
            self._spare[os.getpid()] = _PrivateServer(_hints_folder(shared))

    def discard(self, shared: Path, bundle: BundleRef) -> None:
        """Stop the builds and the hosts of a commit, so that the next question about it begins anew."""
        self.close()
        with contextlib.suppress(Unreachable), contextlib.closing(_connect(shared)) as link:
            link.socket.settimeout(_STOP_SECONDS)
            link.send(Discard(bundle))
            link.receive()

    def cancel(self) -> None:
        """End the try in progress, and refuse all else until `reset`. Safe in a signal handler."""
        self._is_cancelled = True
        if link := self._link:
            link.shut(socket.SHUT_WR)

    def reset(self) -> None:
        """Forget a cancel, for a process that runs one try after another."""
        self._is_cancelled = False

    def close(self) -> None:
        """Stop the private server, if there is one. That also happens when this process ends."""
        if server := self._spare.pop(os.getpid(), None):
            server.stop()

    @contextlib.contextmanager
    def _offered(
        self,
        shared: Path,
        question: Describe | Borrow,
        on_notice: Callable[[str], None],
        while_waiting: Callable[[], None] | None = None,
    ) -> Iterator[tuple[FrameSocket, BorrowedHost]]:
        """Until a server has made its offer no handler has started, so another server may be asked."""
        try:
            if link := _connect_if_possible(shared):
                with contextlib.closing(link):
                    if offer := self._ask(link, question, on_notice, while_waiting):
                        ending = "`coordinator serve` ended while the handler was running"
                        yield link, BorrowedHost(link, offer, lambda: self._unless_cancelled(ending))
                        return
                log.warning("`coordinator serve` ended without an answer, so this process starts its own hosts")
            with self._private(_hints_folder(shared)) as server:
                if not (offer := self._ask(server.link, question, on_notice, while_waiting)):
                    raise NoAnswer(server.explain_end())
                yield (
                    server.link,
                    BorrowedHost(server.link, offer, lambda: self._unless_cancelled(server.explain_end())),
                )
        finally:
            self._link = None

    def _ask(
        self,
        link: FrameSocket,
        question: Describe | Borrow,
        on_notice: Callable[[str], None],
        while_waiting: Callable[[], None] | None,
    ) -> Offer | None:
        self._link = link
        if self._is_cancelled:
            link.shut(socket.SHUT_WR)
        link.send(question)
        for frame in _frames(link, while_waiting):
            if isinstance(frame, Offer):
                return frame
            if isinstance(frame, Discard):
                raise Discarded(f"the build of {frame.bundle} was cancelled")
            if isinstance(frame, Notice):
                on_notice(frame.text)
            if isinstance(frame, Download):
                for piece in self._download(frame):
                    link.send(piece)
                    if while_waiting:
                        while_waiting()
        if self._is_cancelled:
            raise NoAnswer(CANCELLED)
        return None

    def _download(self, wanted: Download) -> Iterator[Downloaded]:
        if not self._read_object:
            yield Downloaded(wanted.number, end="declined")
            return
        try:
            for data in self._read_object(wanted.uri, wanted.most_bytes):
                if self._is_cancelled:
                    return
                yield Downloaded(wanted.number, data)
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError)
            yield Downloaded(wanted.number, end="missing" if is_missing else "failed", error=str(error))
        else:
            yield Downloaded(wanted.number, end="whole")

    def _unless_cancelled(self, cause: str) -> str:
        return CANCELLED if self._is_cancelled else cause

    @contextlib.contextmanager
    def _private(self, hints: Path) -> Iterator["_PrivateServer"]:
        if (spare := self._spare.get(os.getpid())) and not spare.is_alive:
            self.close()
        server = self._spare.pop(os.getpid(), None) or _PrivateServer(hints)
        is_reusable = False
        try:
            yield server
            is_reusable = not self._is_cancelled
        finally:
            if not is_reusable or self._spare.setdefault(os.getpid(), server) is not server:
                server.stop()


class _PrivateServer:
    """A server for this process alone. In a session of its own, it outlives a killed task and stops the hosts."""

    def __init__(self, hints: Path) -> None:
        self._owner = os.getpid()
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "coordinator.hosts.daemon", hints],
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

    def explain_end(self) -> str:
        self._stderr.seek(0)
        errors = self._stderr.read()[-4000:].decode(errors="replace")
        return f"the process that runs the hosts ended without an answer\n{errors}".rstrip()

    def stop(self) -> None:
        if os.getpid() == self._owner:
            atexit.unregister(self.stop)
            self.link.shut(socket.SHUT_RDWR)
            self.link.close()
            self._stderr.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_SECONDS)


def ask_status(shared: Path) -> Status:
    """Raises `Unreachable` unless a task could use the shared server."""
    with contextlib.closing(_connect(shared)) as link:
        link.socket.settimeout(_GREETING_SECONDS)
        link.send(AskStatus())
        if not isinstance(status := link.receive(), Status):
            raise Unreachable("is silent")
        return status


def tell(shared: Path, news: Following | Released) -> None:
    """Tell the shared server, if there is one."""
    with contextlib.suppress(Unreachable), contextlib.closing(_connect(shared)) as link:
        link.send(news)


def _frames(link: FrameSocket, while_waiting: Callable[[], None] | None = None) -> Iterator[Frame]:
    """What a server sends, until it ends. Its counts become this process's."""
    while True:
        while while_waiting and not link.wait(_WAIT_SECONDS):
            while_waiting()
        if (frame := link.receive()) is None:
            return
        if isinstance(frame, Offer | Relayed):
            for event, count in frame.counts.items():
                counts.add(event, count)
        yield frame


def _hints_folder(shared: Path) -> Path:
    return Path(f"{shared}.hints")


def _connect_if_possible(path: Path) -> FrameSocket | None:
    try:
        return _connect(path)
    except Unreachable as problem:
        if os.path.lexists(path):
            log.warning("The socket %s %s, so this process starts its own hosts", path, problem)
        return None


def _connect(path: Path) -> FrameSocket:
    link = FrameSocket(socket.socket(socket.AF_UNIX))
    link.socket.settimeout(_GREETING_SECONDS)
    try:
        if path.lstat().st_uid != os.geteuid():
            problem = "belongs to another user"
        else:
            link.socket.connect(str(path))
            if (greeting := bytes(link.receive_bytes(most=1 << 16) or b"")) == GREETING:
                link.socket.settimeout(None)
                return link
            problem = "is served from another installation, or from before an upgrade" if greeting else "is silent"
    except OSError as error:
        problem = f"cannot be reached ({error.strerror or error})"
    link.close()
    raise Unreachable(problem)
