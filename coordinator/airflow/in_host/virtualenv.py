"""Serves the interpreters that `@task.virtualenv` and `@task.external_python` start, over Airflow's own framing."""

import _socket
import _thread
import contextlib
import io
import json
import os
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from coordinator.airflow.compat.comms import Body, as_received, as_sent

_LENGTH = struct.Struct(">I")


@contextlib.contextmanager
def serving_subprocesses(answer: Callable[[Body], Body | None]) -> Iterator[int]:
    """Gives the descriptor for them to inherit."""
    # Not `socket`'s own, which a test may have blocked to keep its tasks off the network.
    ours, theirs = _socket.socketpair()
    # Few tasks need this thread, so none waits for it to start or to end, as it would with `threading`.
    _thread.start_new_thread(_serve, (ours, answer))
    with contextlib.closing(theirs):
        try:
            yield theirs.fileno()
        finally:
            with contextlib.suppress(OSError):
                theirs.shutdown(socket.SHUT_RDWR)


def _serve(connection: Any, answer: Callable[[Body], Body | None]) -> None:
    # Nor the built-in `open`, which it may have patched.
    requests = io.BufferedReader(io.FileIO(connection.fileno(), closefd=False))
    with contextlib.closing(connection), contextlib.suppress(OSError), requests:
        while len(header := requests.read(_LENGTH.size)) == _LENGTH.size:
            number, message = msgspec.msgpack.decode(requests.read(*_LENGTH.unpack(header)))[:2]
            if message["type"] == "ResendLoggingFD":
                records, log = os.pipe()
                threading.Thread(target=_print_records, args=(records,), daemon=True).start()
                socket.send_fds(connection, [_frame(number, {"type": "SentFDs", "fds": [log]})], [log])
                os.close(log)
            else:
                reply = answer(as_received(message))
                connection.sendall(_frame(number, reply and as_sent(reply)))


def _frame(number: int, reply: Body | None) -> bytes:
    is_fatal = reply is not None and reply.get("error") == "GENERIC_ERROR"
    frame = msgspec.msgpack.encode([number, None, reply] if is_fatal else [number, reply, None])
    return _LENGTH.pack(len(frame)) + frame


def _print_records(descriptor: int) -> None:
    with open(descriptor, errors="replace") as lines:
        for line in lines:
            with contextlib.suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                line = f"{record['level'].upper()} {record.get('logger', '')}: {record['event']}\n"
            print(line, end="")
