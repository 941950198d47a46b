"""Uses the configured XCom backend and secrets backend on behalf of handlers, which may be in any language."""

import contextlib
import json
from typing import Any

from coordinator.airflow.compat import sdk
from coordinator.airflow.compat.releases import release
from coordinator.hosts import airflow_messages
from handler_sdk._extension import Facts, store_files

_CONNECTION_FIELDS = ("conn_type", "host", "schema", "login", "password", "port", "extra")


def load_xcom(job: airflow_messages.LoadXCom) -> Any:
    return release.serde.serialize(store_files(sdk.load_xcom(job.stored)))


def as_objects(value: Any) -> Any:
    """What Airflow has serialized, made again. A class that it may not import gives its fields."""
    with contextlib.suppress(ImportError):
        return release.serde.deserialize(value)
    if isinstance(value, list):
        return list(map(as_objects, value))
    return as_objects(value["__data__"]) if "__data__" in value else {k: as_objects(v) for k, v in value.items()}


def store_xcom(job: airflow_messages.StoreXCom, facts: Facts) -> Any:
    ids = {name: facts[name] for name in ("dag_id", "task_id", "run_id", "map_index")}
    return sdk.XCom.serialize_value(value=job.value, key=job.key, **ids)


def read_secret(job: airflow_messages.ReadSecret) -> Any:
    for backend in sdk.secrets_backends():
        if job.kind == "variable" and (value := backend.get_variable(key=job.key)) is not None:
            return value if isinstance(value, str) else json.dumps(value)
        if job.kind == "connection" and (connection := backend.get_connection(conn_id=job.key)):
            return {name: getattr(connection, name) for name in _CONNECTION_FIELDS}
    return None
