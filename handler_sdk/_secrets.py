"""Variables, connections and masking."""

import json
from dataclasses import dataclass, field
from typing import Any

from handler_sdk import _session

_REQUIRED: Any = object()


class Variable:
    """Airflow's variables."""

    @staticmethod
    def get(key: str, default: Any = _REQUIRED, deserialize_json: bool = False) -> Any:
        """The variable's text, or its parsed JSON. Without a default, a missing one raises `LookupError`."""
        text = _session.current().get_variable(key)
        if text is not None:
            return json.loads(text) if deserialize_json else text
        if default is _REQUIRED:
            raise LookupError(f"there is no variable `{key}`; set AIRFLOW_VAR_{key.upper()}")
        return default


@dataclass(frozen=True)
class Connection:
    """One of Airflow's connections."""

    conn_id: str
    conn_type: str | None = None
    host: str | None = None
    schema: str | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    port: int | None = None
    extra: str | None = field(default=None, repr=False)

    @classmethod
    def get(cls, conn_id: str) -> "Connection":
        """A missing connection raises `LookupError`."""
        parts = _session.current().get_connection(conn_id)
        if parts is None:
            raise LookupError(f"there is no connection `{conn_id}`; set AIRFLOW_CONN_{conn_id.upper()}")
        return cls(**parts)

    @property
    def extra_dejson(self) -> dict[str, Any]:
        """`extra`, parsed."""
        return json.loads(self.extra) if self.extra else {}


def mask_secret(secret: str) -> None:
    """Hide this text in the task's log and errors from now on. Connections' passwords are hidden already."""
    _session.current().mask_secret(secret)
