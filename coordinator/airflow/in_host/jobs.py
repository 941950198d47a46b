"""Does the jobs that need Airflow's task runner, for the Dags that `dags` has described."""

import contextlib
import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

import handler_sdk
from coordinator.airflow.compat import definitions, sdk
from coordinator.airflow.compat.releases import release
from coordinator.airflow.in_host import adapting, backends, dags, operators
from coordinator.airflow.in_host.supervisor import Supervisor
from coordinator.airflow.preview.asked import render_tasks
from coordinator.hosts import airflow_messages
from coordinator.model import payload
from handler_sdk._extension import Channel, Facts, Message

sdk.require_private_names()
_prepared: set[str] = set()


def prepare(*, expects_dags: bool = False) -> None:
    """Do what a task needs done before it runs. A fork server calls it once, so that its workers need not."""
    if expects_dags or dags.have_work():
        sdk.warm_up()
    for dag_id in dags.described.keys() - _prepared:
        _prepared.add(dag_id)
        release.allow_declared_classes(dags.described[dag_id], operators.RunnerLog())
        adapting.tasks_before_stubs(dags.described[dag_id])


def run(channel: Channel, job: bytes) -> Message:
    prepare()
    match airflow_messages.decode_job(job):
        case airflow_messages.RunOperator() as wanted:
            task = dags.described[channel.facts["dag_id"]].task_dict[channel.facts["task_id"]]
            with _environment(wanted.run.environment):
                return operators.run_operator(task, channel, wanted)
        case airflow_messages.RunCallbacks() as wanted:
            with _environment(wanted.run.environment):
                return operators.run_callbacks(dags.described[channel.facts["dag_id"]], channel, wanted)
        case airflow_messages.RenderTasks() as wanted:
            with _environment(wanted.environment):
                rendered = render_tasks(dags.described[channel.facts["dag_id"]], wanted)
            return {"success": {"value": airflow_messages.encode(rendered)}}
        case other:
            with answering(channel):
                return {"success": {"value": payload.dump(_look_up(other, channel.facts))}}


def _look_up(job: airflow_messages.Job, facts: Facts) -> Any:
    """The result of a job that runs none of the Dag's tasks."""
    match job:
        case airflow_messages.LoadXCom():
            return backends.load_xcom(job)
        case airflow_messages.StoreXCom():
            return backends.store_xcom(job, facts)
        case airflow_messages.ReadSecret():
            return backends.read_secret(job)
        case airflow_messages.ListRuns(earliest, latest, most):
            infos = islice(definitions.scheduled_runs(dags.described[facts["dag_id"]], earliest, latest), most)
            return [
                {
                    "logical_date": info.logical_date.isoformat(),
                    "run_after": info.run_after.isoformat(),
                    "data_interval": [moment.isoformat() for moment in info.data_interval],
                }
                for info in infos
                if info.data_interval
            ]
    assert isinstance(job, airflow_messages.InferInterval)
    interval = definitions.manual_interval(dags.described[facts["dag_id"]], job.logical_date)
    return [moment.isoformat() for moment in interval]


def answering(channel: Channel) -> contextlib.AbstractContextManager[None]:
    return sdk.connected(Supervisor(channel).answer)


@contextlib.contextmanager
def serving(channel: Channel) -> Iterator[None]:
    context: Any = handler_sdk.get_current_context()
    supervisor = Supervisor(channel)
    with sdk.connected(supervisor.answer), sdk.set_current_context(context):
        yield
    if supervisor.refusal:
        raise handler_sdk.FailTask(str(supervisor.refusal))


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Airflow looks in the environment before it asks us. A shared worker must forget these after the try."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
