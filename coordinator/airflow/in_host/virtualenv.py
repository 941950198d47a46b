"""Serves the interpreters that `@task.virtualenv` and `@task.external_python` start, over Airflow's own framing."""

import _thread
import contextlib
import json
import os
import socket
import struct
import threading
from collections.abc import Callable, Iterator

import msgspec

from coordinator.airflow.compat.comms import Body, as_received, as_sent

_LENGTH = struct.Struct(">I")


@contextlib.contextmanager
def serving_subprocesses(answer: Callable[[Body], Body | None]) -> Iterator[socket.socket]:
    """Gives the socket for them to inherit."""
    ours, theirs = socket.socketpair()
    # Few tasks need this thread, so none waits for it to start or to end, as it would with `threading`.
    _thread.start_new_thread(_serve, (ours, answer))
    with theirs:
        try:
            yield theirs
        finally:
            with contextlib.suppress(OSError):
                theirs.shutdown(socket.SHUT_RDWR)


def _serve(connection: socket.socket, answer: Callable[[Body], Body | None]) -> None:
    with connection, contextlib.suppress(OSError), connection.makefile("rb") as requests:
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
