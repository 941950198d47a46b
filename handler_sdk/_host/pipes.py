"""Pickled messages over a socket. `multiprocessing` has the like, at several times the cost to a fresh fork."""

import os
import pickle
import select
import struct
from typing import Any

_LENGTH = struct.Struct("Q")


class Pipe:
    """Owns its descriptor. `recv` raises EOFError once the other end has closed."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def fileno(self) -> int:
        return self._descriptor

    def send(self, message: object) -> None:
        body = pickle.dumps(message, 5)
        header = _LENGTH.pack(len(body))
        # Not joined, which would copy a large value once more.
        rest = memoryview(body)[os.writev(self._descriptor, [header, body]) - len(header) :]
        while rest:
            rest = rest[os.write(self._descriptor, rest) :]

    def recv(self) -> Any:
        return pickle.loads(self._read(*_LENGTH.unpack(self._read(_LENGTH.size))))

    def poll(self) -> bool:
        poller = select.poll()
        poller.register(self._descriptor, select.POLLIN)
        return bool(poller.poll(0))

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (count := os.readv(self._descriptor, [rest])):
                raise EOFError
            rest = rest[count:]
        return data
