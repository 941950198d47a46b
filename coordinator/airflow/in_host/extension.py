"""Airflow's side of a Python host. This module implements `handler_sdk._host.runtime.program.Extension`.

`dags` describes, and `jobs` runs tasks, so a check never imports `jobs`. Both need names that Airflow does not promise
to keep. If one is missing, that is said once, and the bundle's handlers still work.
"""

import contextlib
import functools
import importlib
from contextlib import AbstractContextManager
from types import ModuleType

import airflow

from coordinator.hosts import airflow_messages
from coordinator.model.diagnostics import Code, Diagnostic
from handler_sdk._extension import Channel, Message, failure

_dags: ModuleType | None = None
_problem = ""


def attach(files: list[str]) -> None:
    global _dags
    try:
        dags = importlib.import_module("coordinator.airflow.in_host.dags")
        dags.attach(files)
    except (ImportError, AttributeError) as error:
        _note_problem(error)
    else:
        _dags = dags


def describe(modules: dict[str, ModuleType], request: bytes) -> bytes:
    if _dags:
        return bytes(_dags.describe(modules, request))
    hint = "Python Dags and operators need Airflow 3.0 to 3.4, or a later release of task-coordinator"
    unsupported = Diagnostic(Code.UNSUPPORTED_AIRFLOW, _problem, hint=hint)
    return airflow_messages.encode(airflow_messages.Export(diagnostics=[unsupported]))


def forget() -> set[str]:
    return set(_dags.forget()) if _dags else set()


def dag_files() -> dict[str, str]:
    return dict(_dags.dag_files()) if _dags else {}


def warm_up(*, expects_dags: bool = False) -> None:
    # What goes wrong here goes wrong again in the try, which reports it.
    with contextlib.suppress(Exception):
        if jobs := _jobs():
            jobs.prepare(expects_dags=expects_dags)


def run(channel: Channel, job: bytes) -> Message:
    jobs = _jobs()
    return dict(jobs.run(channel, job)) if jobs else failure(_problem, retryable=False)


def answering(channel: Channel) -> AbstractContextManager[None]:
    jobs = _jobs()
    return jobs.answering(channel) if jobs else contextlib.nullcontext()


def serving(channel: Channel) -> AbstractContextManager[None]:
    jobs = _jobs()
    return jobs.serving(channel) if jobs else contextlib.nullcontext()


@functools.cache
def _jobs() -> ModuleType | None:
    try:
        return importlib.import_module("coordinator.airflow.in_host.jobs") if _dags else None
    except (ImportError, AttributeError) as error:
        _note_problem(error)
        return None


def _note_problem(error: Exception) -> None:
    global _problem
    cause = str(error).partition(" (/")[0]
    _problem = f"the installed Airflow, {airflow.__version__}, is not supported: {cause}"
