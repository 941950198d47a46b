"""What a client and a server say to each other. Every stub imports this, so it must stay quick to import.

A worker that has not been restarted since an upgrade starts a private server of the new version. Its client ignores a
new field, but fails on a new kind of frame, so a server sends one only to a client that has asked for it.
"""

import contextlib
import select
import socket
import struct
import threading
from pathlib import Path
from typing import Literal

import msgspec

from coordinator.model.contract import Contract, HandlerId
from coordinator.model.limits import Limits
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.config.builds import read_build_store, read_environments_folder
from coordinator.readers.config.options import read_ignore_syntax, read_limits, read_safe_mode
from coordinator.readers.files import absolute

CANCELLED = "the try was cancelled"
_LENGTH = struct.Struct("!Q")


class BundleRef(msgspec.Struct, frozen=True):
    """A bundle on this node's disk, and the settings that it is read with."""

    name: str
    path: str
    ignore_syntax: str
    limits: Limits
    safe_mode: bool = True
    import_paths: tuple[str, ...] = ()
    """The folders that Airflow imports from before a bundle's."""
    version: str | None = None
    """The commit, if the folder holds just one."""
    build_store: str | None = None
    environments: str = ""
    """The folder for the virtual environments of Python hosts."""

    @classmethod
    def of(cls, name: str, path: Path, settings: Settings, airflow_home: Path) -> "BundleRef":
        """`serve` and Airflow's processes must come to equal values, or they would not share hosts."""
        plugins = settings.get("core", "plugins_folder")
        folders = (airflow_home / "config", plugins.text if plugins else airflow_home / "plugins")
        return cls(
            name,
            str(absolute(path)),
            read_ignore_syntax(settings),
            read_limits(settings),
            read_safe_mode(settings),
            tuple(str(absolute(folder)) for folder in folders),
            build_store=read_build_store(settings),
            environments=str(read_environments_folder(settings) or absolute(airflow_home / "coordinator-environments")),
        )

    def __str__(self) -> str:
        return f"`{self.name}` at commit {short(self.version)}" if self.version else f"`{self.name}`"


def short(version: str) -> str:
    """A bundle's version as messages give it."""
    return version[:12] if len(version) in (40, 64) else version


class _Frame(msgspec.Struct, frozen=True, tag=True):
    pass


class Describe(_Frame, frozen=True):
    """From a client. Answered with an `Offer` of all the bundle's handlers."""

    bundle: BundleRef
    starts_all: bool = False
    """True to build and start even the hosts that have a contract file."""


class Discard(_Frame, frozen=True):
    """From a client: stop the builds and the hosts of this commit, unless a try or a release needs them.

    The server sends it back when that is done, and also in answer to each `Describe` that it has cut short.
    """

    bundle: BundleRef


class Following(_Frame, frozen=True):
    """From the program that follows a bundle for `serve`: how far it has got with the newest commit. Not answered."""

    name: str
    state: Literal["building", "ready", "broken", "unfetched"]
    newest: str | None
    since: float
    """When it came into this state."""
    reported_at: float
    looked_at: float = 0.0
    """When the last fetch began whose commit has been found ready or broken."""
    build_seconds: float = 0.0
    reason: str | None = None
    """The errors of a broken commit, or why the bundle cannot be fetched."""


class Released(_Frame, frozen=True):
    """From a task or a parse, which unlike `serve` can read it: the bundle's release. Not answered."""

    name: str
    commit: str
    is_pinned: bool = False
    broken: str | None = None
    """A newer commit that some node could not build or load."""


class AskStatus(_Frame, frozen=True):
    """From a client. Answered with a `Status`."""


class HostStatus(msgspec.Struct, frozen=True):
    name: str
    files: tuple[str, ...]
    """Those that a Python host was asked to import."""
    handlers: int
    errors: int
    process_ids: tuple[int, ...]


class BundleStatus(msgspec.Struct, frozen=True):
    name: str
    version: str | None
    path: str
    users: int
    """The tries and the parses that are using it now."""
    hosts: tuple[HostStatus, ...]


class Status(_Frame, frozen=True):
    """From a server."""

    process_id: int
    bundles: tuple[BundleStatus, ...]
    following: dict[str, Following]
    released: dict[str, Released]


class Borrow(_Frame, frozen=True):
    """From a client. Answered with an `Offer` of the handlers that have these ids.

    The first id that the bundle knows is the one that will be used, and its host is held. The client goes on with one
    try, in `Relayed` frames, or with `Release`. Closing its writing end cancels the try.
    """

    bundle: BundleRef
    handler_ids: tuple[HandlerId, ...]


class Release(_Frame, frozen=True):
    """From a client that has borrowed hosts, and will not use them."""


class Offer(_Frame, frozen=True):
    """From a server."""

    contract_json: bytes
    """As JSON, because a schema may hold a number that is too large for a frame."""
    skipped_files_note: str | None = None
    """For a stub that finds no handler in it."""
    is_loaded: bool = True
    """False if a contract file stood in for a host."""
    counts: dict[str, int] = {}
    """What has happened to its hosts since it last told any client, for this client's metrics."""

    @classmethod
    def of(cls, contract: Contract, skipped_files_note: str | None, *, is_loaded: bool = True) -> "Offer":
        return cls(msgspec.json.encode(contract), skipped_files_note, is_loaded)

    def contract(self) -> Contract:
        return msgspec.json.decode(self.contract_json, type=Contract)


class Notice(_Frame, frozen=True):
    """From a server: a line about its progress, for the client's log."""

    text: str


class Download(_Frame, frozen=True):
    """From a server, to a client that waits for an `Offer`: send this object of the build store."""

    number: int
    uri: str
    most_bytes: int


class Downloaded(_Frame, frozen=True):
    """From a client: a piece of what a `Download` asked for. The last has an `end`."""

    number: int
    data: bytes = b""
    end: Literal["whole", "missing", "failed", "declined"] | None = None
    error: str = ""


class Relayed(_Frame, frozen=True):
    """The protocol's own `ExecuteRequest` from a client, or its `ExecuteResponse` from a server."""

    message: bytes
    counts: dict[str, int] = {}
    """With an outcome, as in an `Offer`."""


Frame = (
    Describe
    | Borrow
    | Release
    | Discard
    | Following
    | Released
    | AskStatus
    | Offer
    | Status
    | Notice
    | Download
    | Downloaded
    | Relayed
)
_DECODER = msgspec.msgpack.Decoder(Frame)


def socket_path(settings: Settings, airflow_home: Path) -> Path:
    setting = settings.get("coordinator", "socket")
    return absolute(setting.text if setting else airflow_home / "coordinator.sock")


class FrameSocket:
    """One end of a connection. Any thread may send. A peer that has gone is noticed by whoever receives."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._sending = threading.Lock()

    def send(self, frame: Frame) -> None:
        self.send_bytes(msgspec.msgpack.encode(frame))

    def send_bytes(self, frame: bytes) -> None:
        with self._sending, contextlib.suppress(OSError):
            self.socket.sendall(_LENGTH.pack(len(frame)) + frame)

    def receive(self) -> Frame | None:
        """None once the peer has closed its end."""
        data = self.receive_bytes()
        return None if data is None else _DECODER.decode(data)

    def receive_bytes(self, most: int = 1 << 33) -> bytearray | None:
        with contextlib.suppress(OSError, EOFError):
            (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
            if length <= most:
                return self._read(length)
        return None

    def wait(self, seconds: float) -> bool:
        """Whether a frame, or the end, has begun to arrive in that time."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(poller.poll(seconds * 1000))

    def shut(self, direction: int) -> None:
        """Safe in a signal handler."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(direction)

    def close(self) -> None:
        self.socket.close()

    def _read(self, length: int) -> bytearray:
        """With no buffer, in which a frame could lie that `wait` does not see."""
        data = bytearray(length)
        rest = memoryview(data)
        while rest:
            if not (count := self.socket.recv_into(rest)):
                raise EOFError
            rest = rest[count:]
        return data
