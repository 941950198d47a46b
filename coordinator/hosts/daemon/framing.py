"""What a client and a server say to each other. Every stub imports this, so it must stay quick to import.

After an `Execute`, the messages are dicts in the shape of the protocol's own, as they are inside a Python host.
They are pickled: both ends are the same installation and the same user, and the client makes sure of both.
"""

import contextlib
import pickle
import socket
import struct
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

from coordinator.model.limits import Limits
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.config.bundle_list import absolute

Message = dict[str, Any]

GREETING = f"{sys.prefix} {Path(__file__).stat().st_mtime_ns}".encode()
"""A server's first frame. It changes with each upgrade, so one left running from before is not used."""
ACCEPTED: Message = {"accepted": True}
"""Until a server has sent this, the handler has not started, and another server may be asked."""
CANCELLED = "the try was cancelled"
_LENGTH = struct.Struct("!Q")


class BundleRef(NamedTuple):
    """A bundle on this node's disk, and the settings that it is read with."""

    bundle: str
    path: Path
    ignore_syntax: str
    limits: Limits


class Describe(NamedTuple):
    """Answered with `handlers`, and the `diagnostics` of loading them."""

    place: BundleRef


class Execute(NamedTuple):
    """Answered with `log` and `request` messages, then an `outcome`. Closing the writing end cancels the try."""

    place: BundleRef
    context: Message
    arguments: dict[str, bytes]
    defaults: dict[str, str]
    """The stub's own, as JSON."""


def socket_path(settings: Settings, airflow_home: Path) -> Path:
    setting = settings.get("coordinator", "socket")
    return absolute(setting.text if setting else airflow_home / "coordinator.sock")


class FrameSocket:
    """One end of a connection. Any thread may send. A peer that has gone is noticed by whoever receives."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._reader = connection.makefile("rb")
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        self.send_frame(pickle.dumps(message, protocol=5))

    def send_frame(self, frame: bytes) -> None:
        with self._sending, contextlib.suppress(OSError):
            self.socket.sendall(_LENGTH.pack(len(frame)) + frame)

    def receive(self) -> Any:
        """None once the peer has closed its end."""
        frame = self.receive_frame()
        return None if frame is None else pickle.loads(frame)

    def receive_frame(self, most: int = 1 << 33) -> bytes | None:
        with contextlib.suppress(OSError, struct.error):
            (length,) = _LENGTH.unpack(self._reader.read(_LENGTH.size))
            if length <= most and len(frame := self._reader.read(length)) == length:
                return frame
        return None

    def shut(self, direction: int) -> None:
        """Safe in a signal handler."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(direction)

    def close(self) -> None:
        self._reader.close()
        self.socket.close()
