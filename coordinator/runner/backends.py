"""Airflow's XCom backend and secrets backend, as used for handlers. Each use is a job for a host that has Airflow."""

import json
from collections.abc import Callable
from typing import Literal

from coordinator.hosts import airflow_messages
from coordinator.hosts.host import Host
from coordinator.model import payload
from coordinator.runner.plan import PreparedDag
from handler_sdk._protocol import host_pb2 as pb

RunJob = Callable[[Host, airflow_messages.Job], pb.Outcome]


class Backends:
    """Each method raises ValueError if its backend fails. A value with a file in it passes the XCom backend by."""

    def __init__(self, prepared: PreparedDag, run_job: RunJob) -> None:
        self._xcom_host = prepared.hosts.airflow if prepared.has_xcom_backend else None
        self._secrets_host = prepared.secrets_host
        self._run_job = run_job

    def load_xcom(self, stored: bytes) -> bytes:
        if not self._xcom_host or payload.may_hold_files(stored):
            return stored
        return self._ask(self._xcom_host, airflow_messages.LoadXCom(json.loads(stored)), "XCom")

    def store_xcom(self, key: str, value: bytes) -> bytes:
        if not self._xcom_host or payload.may_hold_files(value):
            return value
        return self._ask(self._xcom_host, airflow_messages.StoreXCom(key, json.loads(value)), "XCom")

    def secret(self, kind: Literal["variable", "connection"], key: str) -> str | None:
        """In the form that an environment variable would have."""
        if not self._secrets_host:
            return None
        value = json.loads(self._ask(self._secrets_host, airflow_messages.ReadSecret(kind, key), "secrets"))
        return value if value is None or isinstance(value, str) else json.dumps(value)

    def _ask(self, host: Host, job: airflow_messages.Job, backend: str) -> bytes:
        outcome = self._run_job(host, job)
        if not outcome.HasField("success"):
            raise ValueError(f"the {backend} backend failed: {outcome.failure.message}")
        return outcome.success.value or payload.NULL
