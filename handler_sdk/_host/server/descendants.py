"""Answers the processes that a try starts, such as the workers of a `multiprocessing.Pool`.

They cannot share the worker's own socket, where each could read another's reply. Each question comes on a
connection of its own, and names the worker that the asker descends from.
"""

import contextlib
import socket
import threading
from concurrent.futures import Executor
from typing import Protocol

from handler_sdk._host.messages import Message
from handler_sdk._host.pipes import Pipe
from handler_sdk._host.server.pool import Pool
from handler_sdk._host.server.settings import ASK_SOCKET

ENDED: Message = {"error": "the try that started this process has ended, so there is nobody to ask"}


class Try(Protocol):
    start: Message

    def ask(self, request: Message) -> Message: ...


class Descendants:
    def __init__(self, pool: Pool, threads: Executor) -> None:
        self._pool = pool
        self._threads = threads
        self._tries: dict[int, Try] = {}
        self._path = str(pool.command.private_folder / ASK_SOCKET)
        self._listener = socket.create_server(self._path, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
        threading.Thread(target=self._accept, daemon=True).start()

    def admit(self, worker: int, running: Try) -> str:
        """Answer the descendants of a worker on behalf of a try. Returns the address that they need."""
        self._tries[worker] = running
        return f"{worker}:{self._path}"

    def dismiss(self, worker: int) -> None:
        del self._tries[worker]

    def _accept(self) -> None:
        while True:
            with contextlib.suppress(OSError):
                self._threads.submit(self._serve, Pipe(self._listener.accept()[0].detach()))

    def _serve(self, asker: Pipe) -> None:
        with contextlib.closing(asker), contextlib.suppress(EOFError, OSError):
            asker.send(self._answer(*asker.recv()))

    def _answer(self, worker: int, question: Message) -> Message:
        if (running := self._tries.get(worker)) is None:
            return ENDED
        match question:
            case {"describe": "bundle"}:
                return {"bundle": self._pool.bundle, "steps": self._pool.steps_for(running.start)}
            case {"describe": "try"}:
                return {name: running.start[name] for name in ("context", "max_value_bytes", "file_folder")}
        try:
            return running.ask(question)
        except (TypeError, ValueError) as error:
            return {"error": f"the request is not valid: {error}"}
