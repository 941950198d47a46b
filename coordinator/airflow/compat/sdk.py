"""The names of Airflow's task runner, which are not public. Only a host that runs a task imports this."""

import atexit
import contextlib
import functools
import importlib
import logging
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any

from airflow.sdk import Param
from airflow.sdk.api.datamodels._generated import DagRun, TaskInstanceState, TIRunContext
from airflow.sdk.bases.xcom import BaseXCom
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import comms, task_runner
from airflow.sdk.execution_time.context import set_current_context
from airflow.sdk.execution_time.xcom import XCom
from pydantic import JsonValue

from coordinator.airflow.compat.comms import Body, Comms
from coordinator.airflow.compat.definitions import load_plugins, replacing
from coordinator.airflow.compat.releases import release
from handler_sdk._extension import Facts

__all__ = ["AirflowRuntimeError", "XCom", "replacing", "set_current_context"]

FAIL_METHOD, TRIGGER_TIMEOUT = "__fail__", "Trigger timeout"
"""How a deferred task is told that its trigger took too long."""
_OF_THE_TASK_RUNNER = (
    "run",
    "finalize",
    "RuntimeTaskInstance",
    "get_listener_manager",
    "_handle_trigger_dag_run",
)
_CHILDREN_CONNECT_TO = "__AIRFLOW_SUPERVISOR_FD"


def require_private_names() -> None:
    """Raises AttributeError now, and not in the middle of a run, for one that is looked up only when it is used."""
    for name in _OF_THE_TASK_RUNNER:
        getattr(task_runner, name)
    release.serde, release.exceptions  # noqa: B018


def new_instance(
    task: Any,
    facts: Facts,
    run: Body,
    bundle: object,
    state: str = "running",
    *,
    may_retry: bool = False,
    reschedules: int = 0,
    **from_server: Any,
) -> Any:
    """`run` holds the fields of Airflow's `DagRun`, and `bundle` has a `name` and a `path`."""
    server = TIRunContext(
        dag_run=DagRun.model_validate(run),
        task_reschedule_count=reschedules,
        max_tries=facts["retries"],
        should_retry=may_retry,
        **from_server,
    )
    instance = task_runner.RuntimeTaskInstance.model_construct(
        id=uuid.uuid4(),
        task_id=task.task_id,
        dag_id=facts["dag_id"],
        run_id=facts["run_id"],
        try_number=facts["try_number"],
        dag_version_id=uuid.UUID(int=0),
        map_index=facts["map_index"],
        task=task,
        bundle_instance=bundle,
        _ti_context_from_server=server,
        max_tries=facts["retries"],
        start_date=datetime.now(UTC),
        state=TaskInstanceState(state),
        sentry_integration="",
    )
    release.finish_instance(instance)
    return instance


def after_rendering(instance: Any, adapt: Callable[[Any], None]) -> None:
    """Have `adapt` called with the copy of the task that will run, once it is unmapped and its fields are rendered."""
    render = instance.render_templates

    def render_and_adapt(*args: Any, **kwargs: Any) -> Any:
        original = render(*args, **kwargs)
        adapt(instance.task)
        return original

    vars(instance)["render_templates"] = render_and_adapt


def polling_triggered_runs(seconds: float) -> AbstractContextManager[None]:
    """A task that waits for the run it has triggered would otherwise sleep a minute before it first looks."""
    handle = task_runner._handle_trigger_dag_run

    def handle_sooner(request: Any, *args: Any) -> Any:
        request.poke_interval = min(request.poke_interval, seconds)
        return handle(request, *args)

    return replacing(task_runner, "_handle_trigger_dag_run", handle_sooner)


def has_xcom_backend() -> bool:
    return XCom is not BaseXCom


def load_xcom(stored: Any) -> Any:
    """The value for what the XCom backend has stored."""
    return XCom.deserialize_value(comms.XComResult(key="", value=stored))


def run_instance(instance: Any, log: Any) -> tuple[str, Any, BaseException | None]:
    """Its state, its last message and its error. Its callbacks have been called."""
    context = instance.get_template_context()
    state, message, error = release.run_task(instance, context, log)
    context["exception"] = error
    task_runner.finalize(instance, state, context, log, error)
    return state.value, message, error


def secrets_backends() -> list[Any]:
    """Those that the configuration adds, which Airflow asks before it looks in the environment."""
    return list(release.configuration.initialize_secrets_backends(default_backends=[]))


@contextlib.contextmanager
def connected(answer: Callable[[Body], Body | None], children: int | None = None) -> Iterator[None]:
    """Direct the task runner's messages to `answer`, and those of the processes that it starts to a socket."""
    if children:
        os.set_inheritable(children, True)
        os.environ[_CHILDREN_CONNECT_TO] = str(children)
    try:
        with replacing(task_runner, "SUPERVISOR_COMMS", Comms(answer)):
            yield
    finally:
        os.environ.pop(_CHILDREN_CONNECT_TO, None)


@functools.cache
def warm_up() -> None:
    """Load what the task runner would otherwise load in each worker."""
    for module in release.imported_by_tasks:
        importlib.import_module(module)
    for name in release.noisy_loggers:
        logging.getLogger(name).setLevel(logging.WARNING)
    load_plugins()
    _close_database()
    # Both compile regular expressions when they are first used.
    release.masker.redact({"field": Param(0).resolve()})
    task_runner.get_listener_manager()  # type: ignore[attr-defined]
    for owner, name, value in shortcuts():
        setattr(owner, name, value)


@functools.cache
def shortcuts() -> list[tuple[Any, str, Any]]:
    """Attributes to replace. The runner builds one validator anew for each templated field: a fifth of a quick task."""
    if not (make_adapter := vars(task_runner).get("TypeAdapter")):
        return []
    for_json = make_adapter(JsonValue)
    return [(task_runner, "TypeAdapter", lambda kind: for_json if kind is JsonValue else make_adapter(kind))]


def _close_database() -> None:
    """Tasks may not use it, on Airflow either. Each fork would otherwise renew its pools, and close them at its end."""
    from airflow import settings
    from airflow.sdk.execution_time.supervisor import BlockedDBSession

    settings.dispose_orm(do_log=False)
    atexit.unregister(settings.dispose_orm)
    vars(settings).update(Session=BlockedDBSession, NonScopedSession=BlockedDBSession)
