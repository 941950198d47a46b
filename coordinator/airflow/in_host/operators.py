"""Runs one try of an operator with Airflow's own task runner, and calls the callbacks of stubs and Dags."""

import asyncio
import inspect
import logging
import pkgutil
import traceback
from collections.abc import Callable
from typing import Any

from airflow.sdk import DAG

from coordinator.airflow.compat import sdk
from coordinator.airflow.in_host.supervisor import Supervisor
from coordinator.airflow.in_host.virtualenv import serving_subprocesses
from coordinator.hosts import airflow_messages
from handler_sdk._extension import Channel, Message, failure, inspect_failure, skip, summarise, user_traceback

_SUCCESS: Message = {"success": {}}
_STATE_AFTER = {"execute": "running", "failure": "failed", "retry": "up_for_retry"}


class RunnerLog:
    """What the task runner says about itself. Its progress notes are dropped, and the report shows a failure."""

    def __getattr__(self, level: str) -> Callable[..., None]:
        def write(event: str, *args: object, **fields: object) -> None:
            if level in ("warning", "error", "exception") and event not in (
                "Task failed with exception",
                "Task exited",
            ):
                getattr(logging.getLogger("airflow.task"), level)(event, *args)

        return write


def run_operator(task: Any, channel: Channel, job: airflow_messages.RunOperator) -> Message:
    supervisor = Supervisor(channel, task, job.first_start)
    resumed: dict[str, Any] = {}
    with serving_subprocesses(supervisor.answer) as children, sdk.connected(supervisor.answer, children):
        while True:
            instance = sdk.new_instance(
                task, channel.facts, job.run_start, may_retry=job.may_retry, reschedules=job.reschedules, **resumed
            )
            state, message, error = sdk.run_instance(instance, RunnerLog())
            if error and state in ("failed", "up_for_retry"):
                inspect_failure(error)
            if state != "deferred":
                break
            event = asyncio.run(_first_event(message, instance))
            if ending := getattr(event, "task_instance_state", None):
                for key, value in (event.xcoms or {}).items():
                    instance.xcom_push(key, value)
                state = ending.value
                break
            resumed = _resumption(message, event)
    if state in ("success", "up_for_reschedule"):
        return _SUCCESS
    if state == "skipped":
        return skip("")
    if supervisor.refusal or error is None:
        return failure(str(supervisor.refusal or "its trigger marked it as failed"), retryable=False)
    return failure(_explain(error, task), retryable=state == "up_for_retry", traceback=_traceback(error, instance.task))


def run_callbacks(dag: DAG, channel: Channel, job: airflow_messages.RunCallbacks) -> Message:
    """As on Airflow, the callbacks of a Dag get the context of its last task."""
    task_id = channel.facts["task_id"]
    task = dag.task_dict[task_id] if task_id else dag.tasks[-1]
    callbacks = getattr(task if task_id else dag, f"on_{job.event}_callback")
    with sdk.connected(Supervisor(channel).answer):
        instance = sdk.new_instance(task, channel.facts, job.run_start, _STATE_AFTER.get(job.event, job.event))
        context = instance.get_template_context()
        if task_id:
            context["exception"] = RuntimeError(job.error) if job.error else None
        else:
            context["reason"] = "timed_out" if job.error else "success" if job.event == "success" else "task_failure"
        for callback in callbacks if isinstance(callbacks, list | tuple) else [callbacks]:
            try:
                with sdk.set_current_context(context):
                    callback(context)
            except Exception as error:
                print(f"on_{job.event}_callback failed:\n{user_traceback(error, dag.fileloc)}", end="")
    return _SUCCESS


async def _first_event(deferral: Any, instance: Any) -> Any:
    """The trigger runs in the task's own process, so a deferred task keeps its slot. None means that it timed out."""
    arguments: Any = sdk.serde.deserialize(deferral.trigger_kwargs)
    trigger = pkgutil.resolve_name(deferral.classpath)(**arguments)
    trigger.task_instance = instance
    try:
        async with asyncio.timeout(deferral.trigger_timeout and deferral.trigger_timeout.total_seconds()) as limit:
            async for event in trigger.run():
                return event
    except TimeoutError:
        if limit.expired():
            return None
        raise
    finally:
        await trigger.cleanup()
    raise RuntimeError(f"the trigger `{deferral.classpath}` ended without an event")


def _resumption(deferral: Any, event: Any) -> dict[str, Any]:
    if event is None:
        return {"next_method": sdk.FAIL_METHOD, "next_kwargs": {"error": sdk.TRIGGER_TIMEOUT}}
    arguments = deferral.next_kwargs | {"event": sdk.serde.serialize(event.payload)}
    return {"next_method": deferral.next_method, "next_kwargs": arguments}


def _explain(error: BaseException, task: Any) -> str:
    if type(error).__name__ == "AirflowTaskTimeout" and task.execution_timeout is not None:
        return f"AirflowTaskTimeout: {airflow_messages.timed_out(task.execution_timeout.total_seconds())}"
    if isinstance(error, sdk.AirflowRuntimeError) and "message" in (error.error.detail or {}):
        return f"{error.error.error.value}: {error.error.detail['message']}"  # type: ignore[index]
    return summarise(error)


def _traceback(error: BaseException, task: Any) -> str:
    """From the task's own function if it was reached, and otherwise from its operator."""
    files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    function = inspect.unwrap(getattr(task, "python_callable", task.execute if hasattr(task, "execute") else print))
    own = [getattr(getattr(function, "__code__", None), "co_filename", None), task.dag.fileloc]
    return user_traceback(error, next((file for file in own if file in files), files[-1] if files else None))
