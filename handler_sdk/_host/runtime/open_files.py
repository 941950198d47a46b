"""Saves what a task wrote to files that it never closed.

The fork server's own objects are frozen, and it has no file open, so the collector lists only what a worker made.
"""

import contextlib
import errno
import fcntl
import gc
import io
import os
import socket
import stat
from collections.abc import Callable
from types import CoroutineType, GeneratorType
from typing import Any

_Stream: Any = io.IOBase.__base__
"""What every file object really derives from. `io.IOBase` is abstract, and far slower to test against."""
_NOT_SAVED = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
_NO_FILES = (GeneratorType, CoroutineType, socket.socket)


def close_all() -> OSError | None:
    """Close them, so that a gzip or zip file also gets its ending. Returns an error that means data was lost."""
    return _apply(lambda one: one.close() if isinstance(one, _Stream) else one.__del__(), _holders_first(_writers()))


def flush_all() -> OSError | None:
    # A process that lives on may hold millions of objects, so they are searched only if there is reason to.
    if not _is_writing_a_file():
        return None
    return _apply(lambda one: one.flush(), _holders_first([one for one in _writers() if isinstance(one, _Stream)]))


def _apply(action: Callable[[Any], object], writers: list[Any]) -> OSError | None:
    loss = None
    for writer in writers:
        try:
            action(writer)
        except Exception as error:  # As at Python's own exit, one that fails does not stop the others.
            if isinstance(error, OSError) and error.errno in _NOT_SAVED:
                loss = loss or error
    return loss


def _writers() -> list[Any]:
    """Open file objects, and others that close themselves when Python exits, such as a `ZipFile`."""
    objects = gc.get_objects()
    # By `id`, since a metaclass can make its classes unhashable.
    kinds = {id(kind): kind for kind in map(type, objects)}
    wanted = {number for number, kind in kinds.items() if _closes_itself(kind)}
    found = [one for one in objects if id(type(one)) in wanted] if wanted else []
    streams = [one for one in found if isinstance(one, _Stream) and _writes_a_file(one)]
    others = [one for one in found if not isinstance(one, _Stream)]
    return streams + others if others and (streams or _is_writing_a_file()) else streams


def _closes_itself(kind: type) -> bool:
    try:
        return hasattr(kind, "__del__") and hasattr(kind, "close") and not issubclass(kind, _NO_FILES)
    except Exception:  # A metaclass may do anything with an unknown attribute.
        return False


def _writes_a_file(stream: Any) -> bool:
    """Not a pipe or a socket, which could block. A stream with no descriptor may stand for a remote file."""
    try:
        if stream.closed or not stream.writable() or isinstance(stream, io.BytesIO | io.StringIO):
            return False
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except io.UnsupportedOperation:
        return True
    except Exception:
        return False


def _is_writing_a_file() -> bool:
    for name in os.listdir("/dev/fd"):  # noqa: PTH208 (on the path of every try)
        with contextlib.suppress(OSError):
            is_writable = fcntl.fcntl(int(name), fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            if is_writable and stat.S_ISREG(os.fstat(int(name)).st_mode):
                return True
    return False


def _holders_first(writers: list[Any]) -> list[Any]:
    """Each before those that it writes through: a text file before its buffer, and that before its raw file."""
    by_id = {id(writer): writer for writer in writers}
    ordered: list[Any] = []

    def visit(writer: Any) -> None:
        if by_id.pop(id(writer), None) is None:
            return
        held = gc.get_referents(writer)
        # One step further, through its `__dict__` or a plain wrapper.
        for one in (*held, *gc.get_referents(*(one for one in held if not isinstance(one, type)))):
            visit(one)
        ordered.append(writer)

    for writer in writers:
        visit(writer)
    return ordered[::-1]
