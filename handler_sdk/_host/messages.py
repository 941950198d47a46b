"""What the front says to its fork server and workers.

These are pickled rather than protobuf, so that a bundle's environment is free to hold any protobuf or
none. A try's messages are dicts in the shape of the protocol's `ExecuteRequest` and `ExecuteResponse`.
"""

import struct
from typing import Any, NamedTuple

Message = dict[str, Any]

NUMBER = struct.Struct("i")
"""A worker's status pipe carries two of these: its process id, and later its exit code."""


class Load(NamedTuple):
    """The first message to a new process."""

    roots: list[str]
    sources: dict[str, bytes]
    """The files to import, as they were when the host started. Edits do not reach a run in progress."""
    refused: dict[str, str]
    """Files that are not to be imported, with the reason."""
    import_timeout: float
    extension: str | None
    is_fork_server: bool
    request: bytes = b""
    """What the coordinator wants the extension to load besides the files."""
    paths: tuple[str, ...] = ()
    """More folders for the end of `sys.path`."""
    environment: tuple[tuple[str, str], ...] = ()
    """Variables to set before anything is imported."""


class Importing(NamedTuple):
    """Sent before each step of loading, so that the front knows what to blame for a crash or a hang."""

    file: str | None


class Loaded(NamedTuple):
    description: Message
    """Part of a `DescribeResponse`."""
    fork_hazard: str | None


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
