"""The names of Airflow's that are not public and that describe a Dag. None of them is the task runner's."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from airflow.sdk import DAG
from airflow.sdk.definitions._internal.expandinput import MappedArgument
from airflow.sdk.definitions._internal.templater import LiteralValue
from airflow.sdk.definitions._internal.types import NOTSET
from airflow.sdk.definitions.asset import AssetRef
from airflow.sdk.definitions.mappedoperator import MappedOperator
from airflow.sdk.definitions.param import DagParam
from airflow.sdk.definitions.xcom_arg import ConcatXComArg, MapXComArg, PlainXComArg, ZipXComArg

from coordinator.airflow.compat.releases import release
from coordinator.hosts.swaps import replacing

__all__ = [
    "NOTSET",
    "AssetRef",
    "ConcatXComArg",
    "DagParam",
    "LiteralValue",
    "MapXComArg",
    "MappedArgument",
    "MappedOperator",
    "PlainXComArg",
    "ZipXComArg",
    "replacing",
]

DAG_CREATED = "__attrs_post_init__"
"""The method of `DAG` that is called once for each new one."""


def load_plugins() -> None:
    """Load Airflow's plug-ins, and add their macros to its own."""
    release.plugins.integrate_macros_plugins()


def expansion_of(mapped: Any) -> Any:
    """What a mapped task or group was expanded with: arguments by name, or for `.expand_kwargs()` a list."""
    return (mapped._get_specified_expand_input() if isinstance(mapped, MappedOperator) else mapped._expand_input).value


def group_item(argument: MappedArgument, task: Any) -> tuple[str, str] | None:
    """The id of the task's mapped group, and the name of the group's parameter that `argument` stands for."""
    groups = (group for group in task.iter_mapped_task_groups() if group._expand_input is argument._input)
    return next(((group.group_id, argument._key) for group in groups), None)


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


def manual_interval(dag: DAG, moment: datetime) -> tuple[datetime, datetime]:
    import pendulum

    interval = release.timetable_of(dag).infer_manual_data_interval(run_after=pendulum.instance(moment))
    return interval.start, interval.end


def scheduled_runs(dag: DAG, earliest: datetime, latest: datetime) -> Iterator[Any]:
    """The `DagRunInfo` of each run that Airflow's backfill would make."""
    import pendulum
    from airflow.timetables.base import TimeRestriction

    timetable = release.timetable_of(dag)
    restriction = TimeRestriction(pendulum.instance(earliest), pendulum.instance(latest), catchup=True)
    info = None
    while timetable.periodic and (info := release.next_run(timetable, info, restriction)):
        yield info
