"""A worker's side of one try: the session that the SDK's functions use."""

import itertools
import json
import os
import socket
import threading
from typing import Any, NamedTuple

from handler_sdk._codec.errors import ValueRefused, about_xcom
from handler_sdk._facts import Facts
from handler_sdk._host.messages import Message
from handler_sdk._host.pipes import Pipe

_request_ids = itertools.count(1)


class Channel:
    """Any thread may use it, and so may any process that the try starts, however it is started."""

    def __init__(self, address: str, front: Pipe | None = None, start: Message | None = None) -> None:
        """`front` and `start` are the worker's own. Another process has only the address at which to ask."""
        self._address = address
        self._front = front
        self._details = _Details.of(start) if start else None
        self._worker = os.getpid()
        self._lock = threading.Lock()

    @property
    def facts(self) -> Facts:
        return self._current_details().facts

    @property
    def file_folder(self) -> str:
        return self._current_details().file_folder

    @property
    def _max_value_bytes(self) -> int:
        return self._current_details().max_value_bytes

    def ask(self, **request: Any) -> Message:
        """Send a `Request` and wait for its `Reply`."""
        reply = self._ask_as_worker(request) if self._is_worker() else self._ask_as_descendant(request)
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply

    def tell(self, extension: bytes) -> None:
        """Send a request of the extension's whose reply is of no use. It is served before any later one."""
        if self._is_worker():
            with self._lock:
                if self._front:
                    self._front.send({"request": {"id": 0, "extension": extension}})
                    return
        self.ask(extension=extension)

    def close(self) -> None:
        """A thread that outlives its try must not read what the front sends about the next."""
        with self._lock:
            self._front = None

    def _is_worker(self) -> bool:
        return self._details is not None and os.getpid() == self._worker

    def _current_details(self) -> "_Details":
        if self._details and self._is_worker():
            return self._details
        # Not kept, since under `shared` isolation a pool's processes can serve one try after another.
        return _Details.of(self.ask(describe="try"))

    def _ask_as_worker(self, request: Message) -> Message:
        with self._lock:
            if self._front is None:
                return {"error": "the try that started this thread has ended, so there is nobody to ask"}
            number = next(_request_ids)
            self._front.send({"request": {"id": number, **request}})
            # A request that a cancel interrupted leaves its reply unread.
            while (reply := self._front.recv())["id"] != number:
                pass
            return dict(reply)

    def _ask_as_descendant(self, request: Message) -> Message:
        worker, _, path = self._address.partition(":")
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                # The user's code may have set a default timeout.
                connection.settimeout(None)
                connection.connect(path)
                front = Pipe(connection.fileno())
                front.send((int(worker), request))
                return dict(front.recv())
        except (OSError, EOFError) as error:
            return {"error": f"this process cannot reach the host of the try that started it: {error!r}"}

    def within_limit(self, text: bytes) -> bytes:
        if 0 < self._max_value_bytes < len(text):
            limit = f"`[coordinator] max_value_bytes` ({self._max_value_bytes:,})"
            raise ValueRefused(f"it has {len(text):,} bytes, over the limit {limit}")
        return text

    def get_variable(self, key: str) -> str | None:
        return self.ask(get_variable=key).get("variable")

    def get_connection(self, conn_id: str) -> dict[str, Any] | None:
        parts: Message | None = self.ask(get_connection=conn_id).get("connection")
        return parts and parts | {"extra": parts["extra"].decode() or None}

    def get_xcom(self, task_id: str, key: str, map_index: int | None) -> Any:
        reply = self.ask(get_xcom={"task_id": task_id, "key": key, "map_index": map_index})
        return json.loads(reply.get("value") or "null")

    def set_xcom(self, key: str, text: bytes) -> None:
        with about_xcom(key):
            self.within_limit(text)
        self.ask(set_xcom={"key": key, "value": text})

    def mask_secret(self, secret: str) -> None:
        self.ask(mask_secret=secret)


class _Details(NamedTuple):
    facts: Facts
    file_folder: str
    max_value_bytes: int

    @classmethod
    def of(cls, start: Message) -> "_Details":
        context = start["context"]
        facts = context | {"params": _object(context["params"]), "conf": _object(context["conf"])}
        return cls(facts, start["file_folder"], start["max_value_bytes"])


def _object(text: bytes) -> Any:
    """Most are empty, and the parser is slow in a fresh fork."""
    return {} if text in (b"", b"{}") else json.loads(text)
