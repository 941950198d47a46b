"""Runs one try of an operator with Airflow's own task runner, and calls the callbacks of stubs and Dags."""

import contextlib
import inspect
import logging
import traceback
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from airflow.sdk import DAG

from coordinator.airflow.compat import sdk
from coordinator.airflow.compat.releases import release
from coordinator.airflow.compat.stubs import is_stub
from coordinator.airflow.in_host import adapting, waits
from coordinator.airflow.in_host.faking import faked
from coordinator.airflow.in_host.given import noted_arguments
from coordinator.airflow.in_host.history import own_run
from coordinator.airflow.in_host.supervisor import Supervisor
from coordinator.airflow.in_host.virtualenv import serving_subprocesses
from coordinator.hosts import airflow_messages
from handler_sdk._extension import Channel, Message, failure, inspect_failure, skip, summarise, user_traceback

_SUCCESS: Message = {"success": {}}
_POLL_SECONDS = 0.1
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
    supervisor = Supervisor(channel, task, job)
    with (
        serving_subprocesses(supervisor.answer) as children,
        sdk.connected(supervisor.answer, children),
        sdk.polling_triggered_runs(_POLL_SECONDS),
        adapting.calling_handler(task, channel) if is_stub(task) else adapting.exchanging_files(task, job.promised),
        faked(task, channel) if job.is_faked and not is_stub(task) else contextlib.nullcontext(),
    ):
        try:
            state, error, instance = _run_to_its_end(task, channel, job, supervisor)
        except waits.NoAnswer as no_answer:
            return failure(str(no_answer), retryable=False)
        except sdk.AirflowRuntimeError:
            if not supervisor.refusal:
                raise
    # The task, or Airflow on its behalf, may have caught the refusal and gone on with a default.
    if supervisor.refusal:
        return failure(str(supervisor.refusal), retryable=False)
    if state in ("success", "up_for_reschedule"):
        return _SUCCESS
    if state == "skipped":
        return skip("")
    may_retry = state == "up_for_retry"
    if error is None:
        return failure(supervisor.history.trouble or "its trigger marked it as failed", retryable=may_retry)
    if isinstance(error, adapting.Refused):
        return failure(str(error), retryable=False)
    return failure(_explain(error, task), retryable=may_retry, traceback=_traceback(error, instance.task))


def _run_to_its_end(
    task: Any, channel: Channel, job: airflow_messages.RunOperator, supervisor: Supervisor
) -> tuple[str, BaseException | None, Any]:
    """The last state, error and instance. Airflow starts a task again after each wait."""
    task = adapting.unmapped_by(task, job.arguments)
    mapping = release.mapping_context(task, channel.facts["map_index"], supervisor.count_instances)
    resumed: dict[str, Any] = {}

    def prepare(rendered: Any) -> None:
        supervisor.arguments = noted_arguments(rendered, task)
        adapting.adapt(rendered, job.arguments)
        if job.refusal:
            raise adapting.Refused(job.refusal)

    while True:
        instance = _new_instance(
            task, channel, job.run, may_retry=job.may_retry, reschedules=job.reschedules, **mapping, **resumed
        )
        sdk.after_rendering(instance, prepare)
        state, message, error = sdk.run_instance(instance, RunnerLog())
        if error and state in ("failed", "up_for_retry") and not is_stub(task):
            inspect_failure(error)
        if release.waits_for_person(state, message):
            resumed = waits.after_answer(message, supervisor.question, job.answer, task.task_id)
            continue
        if state != "deferred":
            return state, error, instance
        event = waits.first_event(message, instance)
        if ending := getattr(event, "task_instance_state", None):
            for key, value in (event.xcoms or {}).items():
                instance.xcom_push(key, value)
            return ending.value, None, instance
        resumed = waits.after_event(message, event)


def _new_instance(task: Any, channel: Channel, run: airflow_messages.RunDetails, **more: Any) -> Any:
    bundle = SimpleNamespace(name=run.bundle_name, path=Path(run.bundle_path), version=None)
    more |= release.loop_context(task, run.iteration)
    return sdk.new_instance(task, channel.facts, own_run(channel.facts, run), bundle, **more)


def run_callbacks(dag: DAG, channel: Channel, job: airflow_messages.RunCallbacks) -> Message:
    """As on Airflow, the callbacks of a Dag get the context of its last task."""
    task_id = channel.facts["task_id"]
    task = dag.task_dict[task_id] if task_id else dag.tasks[-1]
    callbacks = getattr(task if task_id else dag, f"on_{job.event}_callback")
    with sdk.connected(Supervisor(channel).answer):
        instance = _new_instance(task, channel, job.run, state=_STATE_AFTER.get(job.event, job.event))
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
