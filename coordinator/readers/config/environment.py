"""Variables and connections from the environment, in Airflow's forms."""

import functools
import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from coordinator.model.connection import Connection
from coordinator.model.masking import USUAL_NAMES, Masker, SensitiveNames

VARIABLE_PREFIX = "AIRFLOW_VAR_"
CONNECTION_PREFIX = "AIRFLOW_CONN_"
SENSITIVE_NAMES = "AIRFLOW__CORE__SENSITIVE_VAR_CONN_NAMES"


def sensitive_names(environment: Mapping[str, str] = os.environ) -> SensitiveNames:
    return _names_with(environment.get(SENSITIVE_NAMES))


@functools.cache
def _names_with(further: str | None) -> SensitiveNames:
    return SensitiveNames(further) if further else USUAL_NAMES


def masker_for(environment: Mapping[str, str] = os.environ) -> Masker:
    """A masker that knows the secrets in an environment, which a task can read for itself."""
    masker = Masker(sensitive_names(environment))
    masker.add_environment(environment)
    for name, text in environment.items():
        if name.startswith(VARIABLE_PREFIX):
            masker.add_variable(name.removeprefix(VARIABLE_PREFIX), text)
        elif name.startswith(CONNECTION_PREFIX):
            try:
                if connection := find_connection(name.removeprefix(CONNECTION_PREFIX), environment):
                    masker.add_connection(connection)
            except ValueError:
                masker.add(text)
    return masker


def find_variable(key: str, environment: Mapping[str, str] = os.environ) -> str | None:
    return environment.get(VARIABLE_PREFIX + key.upper())


def find_connection(conn_id: str, environment: Mapping[str, str] = os.environ) -> Connection | None:
    """Raises ValueError, without quoting any of the text, if it is malformed."""
    name = CONNECTION_PREFIX + conn_id.upper()
    if not (text := environment.get(name, "").strip()):
        return None
    return parse_connection(conn_id, text, name)


def parse_connection(conn_id: str, text: str, name: str) -> Connection:
    """From a URI, or from JSON that has the fields or a `uri`. `name` is what an error calls the text."""
    try:
        parts = json.loads(text) if text.startswith("{") else _from_uri(text)
        if parts.get("uri"):
            parts = _from_uri(parts["uri"])
        extra = parts.get("extra") or {}
        extra = dict(json.loads(extra) if isinstance(extra, str) else extra)
        port = None if parts.get("port") in (None, "") else int(parts["port"])
        if not 0 <= (port or 0) <= 65535:
            raise ValueError
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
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
    host = host.rpartition(":")[0] if uri.port is not None else host.removesuffix(":")
    host = unquote(host[1:-1] if host.startswith("[") and host.endswith("]") else host)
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
