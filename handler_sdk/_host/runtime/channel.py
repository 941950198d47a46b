"""A worker's side of one try: the session that the SDK's functions use."""

import json
import threading
from typing import Any

from handler_sdk._codec.values import ValueRefused, encode
from handler_sdk._host.messages import Message
from handler_sdk._host.pipes import Pipe
from handler_sdk._session import Facts


class Channel:
    def __init__(self, front: Pipe, start: Message) -> None:
        context = start["context"]
        self.facts: Facts = context | {key: json.loads(context[key] or "{}") for key in ("params", "conf")}
        self.file_folder: str = start["file_folder"]
        self._max_value_bytes: int = start["max_value_bytes"]
        self._front = front
        self._lock = threading.Lock()
        self._last_id = 0

    def ask(self, **request: Any) -> Message:
        """Send a `Request` and wait for its `Reply`."""
        with self._lock:
            self._last_id += 1
            self._front.send({"request": {"id": self._last_id, **request}})
            # A request that a cancel interrupted leaves its reply unread.
            while (reply := self._front.recv())["id"] != self._last_id:
                pass
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return dict(reply)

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

    def set_xcom(self, key: str, value: Any) -> None:
        try:
            text = self.within_limit(encode(value))
        except ValueRefused as error:
            raise ValueRefused(f"the XCom `{key}` cannot be sent: {error}") from None
        self.ask(set_xcom={"key": key, "value": text})

    def mask_secret(self, secret: str) -> None:
        self.ask(mask_secret=secret)
