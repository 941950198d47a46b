"""Every name of Airflow's that is not public. A new release of Airflow should break only this file."""

import atexit
import contextlib
import functools
import importlib
import os
import socket
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any

from airflow.sdk import DAG, Param, serde
from airflow.sdk.api.datamodels._generated import DagRun, TaskInstanceState, TIRunContext
from airflow.sdk.bases.xcom import BaseXCom
from airflow.sdk.definitions._internal.expandinput import MappedArgument
from airflow.sdk.definitions._internal.templater import LiteralValue
from airflow.sdk.definitions._internal.types import NOTSET
from airflow.sdk.definitions.asset import AssetRef
from airflow.sdk.definitions.mappedoperator import MappedOperator
from airflow.sdk.definitions.param import DagParam
from airflow.sdk.definitions.xcom_arg import ConcatXComArg, MapXComArg, PlainXComArg, ZipXComArg
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import comms, task_runner
from airflow.sdk.execution_time.context import set_current_context
from airflow.sdk.execution_time.xcom import XCom
from pydantic import JsonValue

from handler_sdk._extension import Facts

__all__ = [
    "NOTSET",
    "AirflowRuntimeError",
    "AssetRef",
    "ConcatXComArg",
    "DagParam",
    "LiteralValue",
    "MapXComArg",
    "MappedArgument",
    "MappedOperator",
    "PlainXComArg",
    "XCom",
    "ZipXComArg",
    "serde",
    "set_current_context",
]

Body = dict[str, Any]
"""One message between Airflow's task runner and its supervisor. Its "type" names its class."""

DAG_CREATED = "__attrs_post_init__"
"""The method of `DAG` that is called once for each new one."""
FAIL_METHOD, TRIGGER_TIMEOUT = "__fail__", "Trigger timeout"
"""How a deferred task is told that its trigger took too long."""
_OF_THE_TASK_RUNNER = (
    "run",
    "finalize",
    "RuntimeTaskInstance",
    "get_listener_manager",
    "_handle_trigger_dag_run",
    "_register_deserialization_allowed_classes",
)
_CHILDREN_CONNECT_TO = "__AIRFLOW_SUPERVISOR_FD"


def require_private_names() -> None:
    """Raises AttributeError now, and not in the middle of a run, for one that is looked up only when it is used."""
    for name in _OF_THE_TASK_RUNNER:
        getattr(task_runner, name)
    getattr(DAG, DAG_CREATED)


def expansion_of(mapped: Any) -> Any:
    """What a mapped task or group was expanded with: arguments by name, or for `.expand_kwargs()` a list."""
    return (mapped._get_specified_expand_input() if isinstance(mapped, MappedOperator) else mapped._expand_input).value


def group_item(argument: MappedArgument, task: Any) -> tuple[str, str] | None:
    """The id of the task's mapped group, and the name of the group's parameter that `argument` stands for."""
    groups = (group for group in task.iter_mapped_task_groups() if group._expand_input is argument._input)
    return next(((group.group_id, argument._key) for group in groups), None)


def prepare(dag: DAG, log: Any) -> None:
    """What Airflow does to a Dag between importing it and running it."""
    dag.validate()
    dag.resolve_template_files()
    task_runner._register_deserialization_allowed_classes(dag, log)


def apply_policies(dag: DAG) -> bool:
    """Run the cluster policies, which raise to refuse the Dag. False if one of them says to leave it out."""
    from airflow import settings
    from airflow.exceptions import AirflowClusterPolicySkipDag

    try:
        settings.dag_policy(dag)
        for task in dag.tasks:
            settings.task_policy(task)
    except AirflowClusterPolicySkipDag:
        return False
    return True


def has_hooks(task: Any) -> bool:
    """True if it has a `pre_execute` or a `post_execute`, which is also what `skip_if` and `run_if` give it."""
    if isinstance(task, MappedOperator):
        return any(task.partial_kwargs.get(name) for name in ("pre_execute", "post_execute"))
    return bool(task._pre_execute_hook or task._post_execute_hook)


def new_instance(
    task: Any,
    facts: Facts,
    run: Body,
    bundle: object,
    state: str = "running",
    *,
    may_retry: bool = False,
    reschedules: int = 0,
    **resumed: Any,
) -> Any:
    """`run` holds the fields of Airflow's `DagRun`, and `bundle` has a `name` and a `path`."""
    server = TIRunContext(
        dag_run=DagRun.model_validate(run),
        task_reschedule_count=reschedules,
        max_tries=facts["retries"],
        should_retry=may_retry,
        **resumed,
    )
    return task_runner.RuntimeTaskInstance.model_construct(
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


def after_rendering(instance: Any, adapt: Callable[[Any], None]) -> None:
    """Have `adapt` called with the copy of the task that will run, once it is unmapped and its fields are rendered."""
    render = instance.render_templates

    def render_and_adapt(*args: Any, **kwargs: Any) -> Any:
        original = render(*args, **kwargs)
        adapt(instance.task)
        return original

    vars(instance)["render_templates"] = render_and_adapt


@contextlib.contextmanager
def replacing(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Within this block, a class or a module has another attribute."""
    before = vars(owner).get(name, NOTSET)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if before is NOTSET:
            delattr(owner, name)
        else:
            setattr(owner, name, before)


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
    state, message, error = task_runner.run(instance, context, log)
    context["exception"] = error
    task_runner.finalize(instance, state, context, log, error)
    return state.value, message, error


def manual_interval(dag: DAG, moment: datetime) -> tuple[datetime, datetime]:
    import pendulum
    from airflow.serialization.encoders import coerce_to_core_timetable

    interval = coerce_to_core_timetable(dag.timetable).infer_manual_data_interval(run_after=pendulum.instance(moment))
    return interval.start, interval.end


def scheduled_runs(dag: DAG, earliest: datetime, latest: datetime) -> Iterator[Any]:
    """The `DagRunInfo` of each run that Airflow's backfill would make."""
    import pendulum
    from airflow.serialization.encoders import coerce_to_core_timetable
    from airflow.timetables.base import TimeRestriction

    timetable = coerce_to_core_timetable(dag.timetable)
    restriction = TimeRestriction(pendulum.instance(earliest), pendulum.instance(latest), catchup=True)
    info = None
    while timetable.periodic and (
        info := timetable.next_dagrun_info_v2(last_dagrun_info=info, restriction=restriction)
    ):
        yield info


def secrets_backends() -> list[Any]:
    """Those that the configuration adds, which Airflow asks before it looks in the environment."""
    from airflow.sdk.configuration import initialize_secrets_backends

    return list(initialize_secrets_backends(default_backends=[]))


class _Comms:
    """Stands in for Airflow's `CommsDecoder` within a worker, where no socket is needed."""

    def __init__(self, answer: Callable[[Body], Body | None]) -> None:
        self._answer = answer

    def send(self, msg: Any) -> Any:
        if (reply := self._answer(msg.model_dump())) is None:
            return None
        model = getattr(comms, reply["type"]).model_validate(reply)
        if reply.get("error") == "GENERIC_ERROR":
            raise AirflowRuntimeError(model)
        return model

    async def asend(self, msg: Any) -> Any:
        return self.send(msg)


def connect(answer: Callable[[Body], Body | None]) -> None:
    """Direct the task runner's messages to `answer` from now on."""
    task_runner.SUPERVISOR_COMMS = _Comms(answer)  # type: ignore[assignment]


@contextlib.contextmanager
def connected(answer: Callable[[Body], Body | None], children: socket.socket | None = None) -> Iterator[None]:
    """Direct the task runner's messages to `answer`, and those of the processes that it starts to a socket."""
    if children:
        children.set_inheritable(True)
        os.environ[_CHILDREN_CONNECT_TO] = str(children.fileno())
    try:
        with replacing(task_runner, "SUPERVISOR_COMMS", _Comms(answer)):
            yield
    finally:
        os.environ.pop(_CHILDREN_CONNECT_TO, None)


@functools.cache
def warm_up() -> None:
    """Load what the task runner would otherwise load in each worker."""
    from airflow.sdk._shared.secrets_masker import redact
    from airflow.sdk.plugins_manager import integrate_macros_plugins

    for module in ("jinja2.ext", "airflow.sdk.definitions.asset.metadata"):
        importlib.import_module(module)
    integrate_macros_plugins()
    _close_database()
    # Both compile regular expressions when they are first used.
    redact({"field": Param(0).resolve()})
    task_runner.get_listener_manager()  # type: ignore[attr-defined]
    # The runner builds this validator anew for each templated field, which is a third of what a quick task costs.
    if make_adapter := vars(task_runner).get("TypeAdapter"):
        for_json = make_adapter(JsonValue)
        vars(task_runner)["TypeAdapter"] = lambda kind: for_json if kind is JsonValue else make_adapter(kind)


def _close_database() -> None:
    """Tasks may not use it, on Airflow either. Each fork would otherwise renew its pools, and close them at its end."""
    from airflow import settings
    from airflow.sdk.execution_time.supervisor import BlockedDBSession

    settings.dispose_orm(do_log=False)
    atexit.unregister(settings.dispose_orm)
    vars(settings).update(Session=BlockedDBSession, NonScopedSession=BlockedDBSession)
