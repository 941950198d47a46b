"""The shared server: one for each node, on a Unix socket that only its user can open."""

import contextlib
import fcntl
import os
import shutil
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from coordinator.hosts.daemon.bundles import ServedBundles
from coordinator.hosts.daemon.framing import BundleRef, FrameSocket
from coordinator.hosts.daemon.greeting import GREETING
from coordinator.hosts.daemon.requests import converse
from coordinator.hosts.interrupts import LONGEST_WAIT
from coordinator.model.diagnostics import Code, DiagnosticError

_HINT = "choose another path with `[coordinator] socket`"


def serve(
    path: Path,
    local_bundles: Sequence[BundleRef],
    idle_seconds: float,
    announce: Callable[[str], None],
    companion: contextlib.AbstractContextManager[object],
) -> None:
    """Until interrupted. Tries in progress then finish, unless a second interrupt cancels them.

    `companion` is entered for as long as the socket accepts connections.
    """
    connections: dict[FrameSocket, threading.Thread] = {}

    def attend(link: FrameSocket) -> None:
        with contextlib.closing(link):
            link.send_bytes(GREETING)
            converse(link, bundles, announce)
        del connections[link]

    def load(reference: BundleRef) -> None:
        with bundles.using(reference) as bundle:
            bundle.describe(starts_all=True)

    def sweep() -> None:
        while True:
            time.sleep(min(idle_seconds / 20, 10))
            bundles.drop_idle(idle_seconds)

    with ServedBundles(announce, _watch_folder(path), is_shared=True) as bundles:
        with contextlib.suppress(KeyboardInterrupt), _listening(path) as listener, companion:
            announce(f"serving on {path}")
            threading.Thread(target=sweep, daemon=True).start()
            for reference in local_bundles:
                threading.Thread(target=load, args=[reference], daemon=True).start()
            while True:
                link = FrameSocket(_accept(listener, announce))
                connections[link] = thread = threading.Thread(target=attend, args=[link], daemon=True)
                thread.start()
        try:
            if connections:
                announce("waiting for the tries in progress; interrupt again to cancel them")
            _wait_for(connections)
        except KeyboardInterrupt:
            for link in list(connections):
                link.shut(socket.SHUT_RD)
            _wait_for(connections)


def _watch_folder(socket_path: Path) -> Path:
    return Path(f"{socket_path}.watch")


def _accept(listener: socket.socket, announce: Callable[[str], None]) -> socket.socket:
    listener.settimeout(LONGEST_WAIT)
    while True:
        try:
            return listener.accept()[0]
        except TimeoutError:
            continue
        except OSError as error:
            announce(f"cannot accept a connection: {error.strerror}")
            time.sleep(1)


def _wait_for(connections: dict[FrameSocket, threading.Thread]) -> None:
    """Polls, because a `join` that is interrupted takes its thread for finished."""
    while any(thread.is_alive() for thread in list(connections.values())):
        time.sleep(0.05)


@contextlib.contextmanager
def _listening(path: Path) -> Iterator[socket.socket]:
    """The path is free for a successor as soon as this ends, while the last tries may still be running."""
    with contextlib.ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.is_socket():
                path.unlink()
            # A server that was killed has left its markers here.
            shutil.rmtree(_watch_folder(path), ignore_errors=True)
            _watch_folder(path).mkdir(mode=0o700, exist_ok=True)
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            stack.callback(path.unlink, missing_ok=True)
            # Nobody can connect before `listen`.
            path.chmod(0o600)
            listener.listen(socket.SOMAXCONN)
        except BlockingIOError:
            raise DiagnosticError(Code.USAGE, f"another `coordinator serve` has `{path}`", hint=_HINT) from None
        except OSError as error:
            message = f"cannot listen on `{path}`: {error.strerror or error}"
            raise DiagnosticError(Code.INVALID_CONFIG, message, hint=_HINT) from None
        yield listener
