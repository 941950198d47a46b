"""The try that this process is running, and the coordinator behind it."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, Protocol

from handler_sdk._facts import Facts as Facts

PARENT_VARIABLE = "TASK_COORDINATOR_PARENT"
"""Tells the processes that a try starts where to send their questions."""


class Session(Protocol):
    """Each getter returns None for what does not exist."""

    @property
    def facts(self) -> Facts: ...

    @property
    def file_folder(self) -> str:
        """The protocol's `Start.file_folder`. It may not exist yet, and is empty if files cannot be passed on."""

    def get_variable(self, key: str) -> str | None: ...

    def get_connection(self, conn_id: str) -> dict[str, Any] | None: ...

    def get_xcom(self, task_id: str, key: str, map_index: int | None) -> Any: ...

    def set_xcom(self, key: str, text: bytes) -> None: ...

    def mask_secret(self, secret: str) -> None: ...


# Not a context variable: a process runs one try at a time, and the handler's threads need it too.
sessions: list[Session] = []


def is_active() -> bool:
    return bool(sessions)


def current() -> Session:
    if sessions:
        return sessions[-1]
    if address := os.environ.get(PARENT_VARIABLE):
        from handler_sdk._host.runtime.channel import Channel

        return Channel(address)
    raise RuntimeError("no handler is running; in a unit test, use handler_sdk.testing.task_context()")


@contextlib.contextmanager
def activated(session: Session) -> Iterator[None]:
    sessions.append(session)
    try:
        yield
    finally:
        sessions.pop()
