"""Gives a handler its context in a unit test, with no coordinator."""

import contextlib
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from handler_sdk import _session
from handler_sdk._secrets import Connection

__all__ = ["task_context"]


@contextlib.contextmanager
def task_context(
    *,
    dag_id: str = "test",
    task_id: str = "test",
    run_id: str = "test",
    map_index: int = -1,
    try_number: int = 1,
    logical_date: datetime | None = None,
    data_interval: tuple[datetime, datetime] | None = None,
    params: Mapping[str, Any] | None = None,
    conf: Mapping[str, Any] | None = None,
    variables: Mapping[str, Any] | None = None,
    connections: Iterable[Connection] = (),
    xcoms: Mapping[str, Mapping[str, Any]] | None = None,
) -> Iterator[dict[str, Any]]:
    """In this block, handlers can be called directly. Yields the XComs that they push, by key.

    A variable that is not a string is stored as JSON. `xcoms` holds other tasks' values, by task id and key;
    for a mapped task, give a list. A date with no offset is in UTC.
    """
    moment = logical_date or datetime.now(UTC)
    start, end = data_interval or (moment, moment)
    session = _TestSession(
        _session.Facts(
            dag_id=dag_id,
            task_id=task_id,
            run_id=run_id,
            map_index=map_index,
            try_number=try_number,
            retries=try_number - 1,
            logical_date=_iso(moment),
            data_interval_start=_iso(start),
            data_interval_end=_iso(end),
            params={**(params or {}), **(conf or {})},
            conf=dict(conf or {}),
            traceparent="",
        ),
        variables or {},
        {connection.conn_id: connection for connection in connections},
        {task: dict(values) for task, values in (xcoms or {}).items()},
    )
    with tempfile.TemporaryDirectory() as folder, _session.activated(session):
        session.file_folder = folder
        yield session.xcoms.setdefault(task_id, {})


def _iso(moment: datetime) -> str:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()


@dataclass
class _TestSession:
    facts: _session.Facts
    variables: Mapping[str, Any]
    connections: dict[str, Connection]
    xcoms: dict[str, dict[str, Any]]
    file_folder: str = ""

    def get_variable(self, key: str) -> str | None:
        value = self.variables.get(key)
        return value if isinstance(value, str | None) else json.dumps(value)

    def get_connection(self, conn_id: str) -> dict[str, Any] | None:
        return asdict(self.connections[conn_id]) if conn_id in self.connections else None

    def get_xcom(self, task_id: str, key: str, map_index: int | None) -> Any:
        value = self.xcoms.get(task_id, {}).get(key)
        if value is None or map_index is None or map_index < 0 or task_id == self.facts["task_id"]:
            return value
        return value[map_index] if map_index < len(value) else None

    def set_xcom(self, key: str, text: bytes) -> None:
        self.xcoms[self.facts["task_id"]][key] = json.loads(text)

    def mask_secret(self, secret: str) -> None:
        """A test has no log to hide it from."""
