"""Makes an Airflow that tests also use behave as a worker's does, for the length of one try."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from airflow import settings
from airflow.sdk.definitions._internal import contextmanager
from airflow.sdk.execution_time import supervisor

from coordinator.airflow.compat import sdk
from coordinator.airflow.compat.releases import release
from coordinator.hosts.swaps import refilling, replacing

_LOCAL_BACKENDS = ("EnvironmentVariablesBackend", "ExecutionAPISecretsBackend")
_BACKEND_SETTINGS = ("AIRFLOW__SECRETS__BACKEND", "AIRFLOW__WORKERS__SECRETS_BACKEND")


@contextlib.contextmanager
def as_on_a_worker() -> Iterator[None]:
    """What the try teaches Airflow's masker and its deserializer is forgotten afterwards."""
    masker = release.masker._secrets_masker()
    replacements: list[tuple[Any, str, Any]] = [
        (settings, "Session", supervisor.BlockedDBSession),
        (settings, "NonScopedSession", supervisor.BlockedDBSession),
        (settings, "PLUGINS_FOLDER", os.environ["AIRFLOW__CORE__PLUGINS_FOLDER"]),
        (masker, "patterns", set(masker.patterns)),
        (masker, "replacer", masker.replacer),
        (release.serde, "_extra_allowed", set(release.serde._extra_allowed)),
        *sdk.shortcuts(),
    ]
    if not any(map(os.environ.get, _BACKEND_SETTINGS)):
        replacements.append((supervisor, "ensure_secrets_backend_loaded", _without_remote_backends()))
    with contextlib.ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(replacing(*replacement))
        stack.enter_context(refilling(contextmanager._CURRENT_CONTEXT, []))
        yield


def _without_remote_backends() -> Any:
    """Airflow may still hold one that it made for another test."""
    load = supervisor.ensure_secrets_backend_loaded
    return lambda: [backend for backend in load() if type(backend).__name__ in _LOCAL_BACKENDS]


def forget_registered_dags() -> contextlib.AbstractContextManager[None]:
    """A `DagBag` of a later test must not collect the Dags that are made in this block."""
    return replacing(contextmanager.DagContext, "autoregistered_dags", set())
