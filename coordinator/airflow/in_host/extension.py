"""Airflow's side of a Python host. This module implements `handler_sdk._host.runtime.program.Extension`.

The work is done in `dags`, which needs names that Airflow does not promise to keep. If one is missing, that is said
once, and the bundle's handlers still work.
"""

import contextlib
import importlib
from contextlib import AbstractContextManager
from importlib.metadata import version
from types import ModuleType

from coordinator.hosts import airflow_messages
from coordinator.model.diagnostics import Code, Diagnostic
from handler_sdk._extension import Channel, Message, failure

_dags: ModuleType | None = None
_problem = ""


def attach(files: list[str]) -> None:
    global _dags, _problem
    try:
        dags = importlib.import_module("coordinator.airflow.in_host.dags")
        dags.attach(files)
    except (ImportError, AttributeError) as error:
        cause = str(error).partition(" (/")[0]
        _problem = f"the installed Airflow (task SDK {version('apache-airflow-task-sdk')}) is not supported: {cause}"
    else:
        _dags = dags


def describe(modules: dict[str, ModuleType], request: bytes) -> bytes:
    if _dags:
        return bytes(_dags.describe(modules, request))
    hint = "Python Dags and operators need Airflow 3.3 or 3.4, or a later release of task-coordinator"
    unsupported = Diagnostic(Code.UNSUPPORTED_AIRFLOW, _problem, hint=hint)
    return airflow_messages.encode(airflow_messages.Export(diagnostics=[unsupported]))


def dag_files() -> dict[str, str]:
    return dict(_dags.dag_files()) if _dags else {}


def run(channel: Channel, job: bytes) -> Message:
    return dict(_dags.run(channel, job)) if _dags else failure(_problem, retryable=False)


def serving(channel: Channel) -> AbstractContextManager[None]:
    return _dags.serving(channel) if _dags else contextlib.nullcontext()
