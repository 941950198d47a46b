"""What the front says to its fork server and workers.

These are pickled rather than protobuf, so that a bundle's environment is free to hold any protobuf or
none. A try's messages are dicts in the shape of the protocol's `ExecuteRequest` and `ExecuteResponse`.
"""

import enum
import struct
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Message = dict[str, Any]

NUMBER = struct.Struct("i")
"""A worker's status pipe carries two of these: its process id, and later its exit code."""

READY = {"ready": True}
"""From a worker that had to import something for its try, once it has."""

AIRFLOW_STEP = "<airflow>"
"""Stands among a bundle's files for the last step of loading, in which the extension reads the Dags."""

Imports = tuple[tuple[str, tuple[str, ...]], ...]
"""Import statements: a module, and the names taken from it."""


class HostFiles(NamedTuple):
    """What a process needs to know in order to import the user's code."""

    roots: list[str]
    """Folders to import from. The first names the modules."""
    paths: list[str]
    """Folders for the end of `sys.path`, in order. Any of `roots` that they leave out come last."""
    files: list[str]
    """The files to import. A member of a zip file is written as if the archive were a folder."""
    sources: dict[str, bytes]
    """Those files and others, as they were when the host started. Edits do not reach a run in progress."""
    refused: dict[str, str]
    """Files that are not to be imported, with the reason."""
    import_timeout: float
    extension: str | None
    request: bytes
    """What the coordinator wants the extension to load besides the files."""
    other_files: frozenset[str] = frozenset()
    """Those that other hosts are given. What one of them declares is its own, whichever file imports it."""
    withheld: tuple[str, ...] = ()
    """The names of the environment variables that Airflow has, and that the host did not inherit."""


class Role(enum.Enum):
    DESCRIBE = enum.auto()
    """Import everything and describe it. Then fork workers, if that is safe."""
    DESCRIBE_APART = enum.auto()
    """Describe each file as if it were the only one, and run nothing."""
    FORK = enum.auto()
    """Import only what is safe to fork after, and fork workers, which import the rest when a try needs it."""
    WORK = enum.auto()
    """Run tries, importing only what each needs."""


class Environment(NamedTuple):
    """The first message to a new process, which comes before it imports anything."""

    variables: dict[str, str]
    roots: list[str]
    """As in `HostFiles`, and so are `paths`."""
    paths: list[str]


class Preload(NamedTuple):
    """Asks an idle process to import some libraries, since it will probably need them."""

    imports: list[Imports]
    """The first statements of one or more files."""
    extension: str | None


class Load(NamedTuple):
    """Gives a new process its work."""

    bundle: HostFiles
    role: Role
    unforkable: frozenset[str] = frozenset()
    """For `Role.FORK`, the files that are already known to be unsafe, as in `LoadResult.hazards`."""
    libraries: tuple[Imports, ...] = ()
    """What those files import first. Much of that is safe, and need not be imported by every try."""
    has_dags: bool = False
    """Whether one of those files makes a Dag, so that its tries need Airflow's task runner."""


class Importing(NamedTuple):
    """Sent before each step of loading, so that the front knows what to blame for a crash or a hang."""

    file: str | None


@dataclass
class FileReport:
    """What one step of loading gave, and what it read. The lists hold the protocol's messages of the same names."""

    handlers: list[Message] = field(default_factory=list)
    declared_by: list[str] = field(default_factory=list)
    """For each handler, the module whose own code declared it."""
    load_errors: list[Message] = field(default_factory=list)
    extension: bytes = b""
    inputs: dict[str, str] = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)
    """The names of the environment variables that it read."""
    looked_up: dict[str, str | None] = field(default_factory=dict)
    """Airflow's variables and connections among those, with what was found. Only the front sees these."""
    doubt: str = ""
    """Why the same inputs may not give the same again. It completes "importing it ...", and so does `varies`."""
    varies: str = ""
    """Why even the next try must not see this import."""


class LoadResult(NamedTuple):
    """A fork server's answer to `Load`."""

    reports: dict[str, FileReport]
    """By step. Under `Role.DESCRIBE_APART`, a file that needs a fresh process has none."""
    shared: FileReport
    """What was read for all of them."""
    hazards: dict[str, str]
    """What makes it unsafe to fork, by the file that caused it, or by "" if that is not known."""
    imported: list[str]
    """Those of the bundle's files, and `AIRFLOW_STEP`, that a forked worker need not import."""
    dag_files: dict[str, str]
    """The file of each Python Dag, by Dag id."""
    sources: dict[str, bytes]
    """The user's modules that were imported although `HostFiles.sources` lacked them."""


def too_slow(seconds: float) -> str:
    return f"importing it timed out after `[core] dagbag_import_timeout` ({seconds:g} s)"


def failure(message: str, *, retryable: bool, traceback: str = "", arguments: list[str] | None = None) -> Message:
    fields = {"message": utf8(message), "traceback": utf8(traceback), "arguments": arguments or []}
    return {"failure": {**fields, "retryable": retryable}}


def skip(reason: str) -> Message:
    return {"skip": {"reason": utf8(reason)}}


def utf8(text: str) -> str:
    """An undecodable file name leaves surrogates in a message, which protobuf refuses."""
    return text.encode(errors="backslashreplace").decode()
