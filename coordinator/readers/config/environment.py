"""Variables and connections from the environment, in Airflow's forms."""

import json
import os
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

VARIABLE_PREFIX = "AIRFLOW_VAR_"
CONNECTION_PREFIX = "AIRFLOW_CONN_"


@dataclass(frozen=True)
class Connection:
    conn_id: str
    conn_type: str | None = None
    host: str | None = None
    schema: str | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    port: int | None = None
    extra: dict[str, Any] = field(default_factory=dict, repr=False)


def find_variable(key: str) -> str | None:
    return os.environ.get(VARIABLE_PREFIX + key.upper())


def find_connection(conn_id: str) -> Connection | None:
    """Raises ValueError, without quoting any of the text, if it is malformed."""
    name = CONNECTION_PREFIX + conn_id.upper()
    if not (text := os.environ.get(name, "").strip()):
        return None
    try:
        parts = json.loads(text) if text.startswith("{") else _from_uri(text)
        extra = parts.get("extra") or {}
        extra = dict(json.loads(extra) if isinstance(extra, str) else extra)
        port = None if parts.get("port") in (None, "") else int(parts["port"])
        if not 0 <= (port or 0) <= 65535:
            raise ValueError
    except (ValueError, TypeError, OverflowError, RecursionError):
        form = "JSON" if text.startswith("{") else "a URI with its special characters percent-encoded"
        raise ValueError(f"{name} is not valid as {form}, or its port or extra is not") from None
    names = ("conn_type", "host", "schema", "login", "password")
    texts = {name: str(parts[name]) for name in names if parts.get(name) is not None}
    if kind := texts.get("conn_type"):
        texts["conn_type"] = "postgres" if kind == "postgresql" else kind.replace("-", "_")
    return Connection(conn_id, **texts, port=port, extra=extra)


def _from_uri(text: str) -> dict[str, Any]:
    kind, separator, rest = text.partition("://")
    if not separator:
        raise ValueError
    # `http://https://example.org` gives the host a scheme of its own.
    protocol, separator, address = rest.partition("://")
    if not separator or not protocol.isalnum():
        protocol, address = "", rest
    uri = urlsplit(f"//{address}")
    host = uri.netloc.rpartition("@")[2]
    host = unquote(host.rpartition(":")[0] if uri.port is not None else host.removesuffix(":"))
    query = dict(parse_qsl(uri.query, keep_blank_values=True))
    return {
        "conn_type": kind.lower(),
        "host": f"{protocol}://{host}" if protocol else host,
        "schema": unquote(uri.path[1:]),
        "login": uri.username and unquote(uri.username),
        "password": uri.password and unquote(uri.password),
        "port": uri.port,
        "extra": query.get("__extra__", query),
    }
