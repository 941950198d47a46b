"""Gathers the facts about a Dag's `default_args`, and about how its task groups are wired."""

import inspect
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import attrs
from airflow.sdk import DAG

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags.regions import Region
from coordinator.model.facts import GroupEdge

_DAG_ARGUMENTS = (
    *("schedule", "catchup", "max_active_runs", "max_active_tasks", "max_consecutive_failed_dag_runs"),
    *("dagrun_timeout", "fail_fast", "is_paused_upon_creation", "render_template_as_native_obj"),
    *("template_searchpath", "user_defined_macros", "user_defined_filters"),
)
"""Those that change how a Dag runs."""
_OLD_NAMES = {"schedule_interval": "schedule", "timetable": "schedule", "concurrency": "max_active_tasks"}
_MOST_EDGES = 100


def unused_default_args(dag: DAG) -> tuple[list[str], tuple[str, ...]]:
    """The keys that no task takes, and the names that some task takes and no key sets."""
    keys = dict.fromkeys(map(str, dag.default_args))
    for group in dag.task_group_dict.values():
        keys |= dict.fromkeys(map(str, group.default_args or ()))
    taken: dict[str, None] = {}
    for task in dag.tasks if keys else ():
        taken |= dict.fromkeys(inspection.parameters_of(inspection.operator_class(task)))
        if inspect.isfunction(function := getattr(task, "python_callable", None)):
            taken |= dict.fromkeys(inspect.signature(function).parameters)
    unused = [key for key in keys if key not in taken]
    return unused, tuple(name for name in taken if unused and name not in keys)


def unapplied_dag_arguments(dag: DAG, unused: Collection[str], region: Region) -> dict[str, str]:
    """The keys of `default_args` that would change the Dag if it were given them, each with the argument's name."""
    found = {}
    for key in unused:
        name = _OLD_NAMES.get(key, key)
        if name in _DAG_ARGUMENTS and key in dag.default_args and (field := attrs.fields_dict(DAG).get(name)):
            is_given = re.search(rf"\b{name}\s*=", region.text) or getattr(dag, name) != _default(field, dag)
            wanted = dag.default_args[key]
            if not is_given and (wanted or None) != (getattr(dag, name) or None):
                found[key] = name
    return found


def _default(field: Any, dag: DAG) -> Any:
    if not hasattr(default := field.default, "factory"):
        return default
    return default.factory(dag) if default.takes_self else default.factory()


def undrawn_group_edges(dag: DAG) -> Iterator[GroupEdge]:
    """An edge of a group stands for edges of its first or last tasks. These are the ones that its tasks lack."""
    groups = dag.task_group_dict
    for group_id, group in groups.items():
        firsts_after = (
            root.task_id for id_ in group.downstream_group_ids if id_ in groups for root in groups[id_].roots
        )
        before = [dag.task_dict[id_] for id_ in sorted(group.upstream_task_ids) if id_ in dag.task_dict]
        after = [
            dag.task_dict[id_] for id_ in sorted({*group.downstream_task_ids, *firsts_after}) if id_ in dag.task_dict
        ]
        pairs = [(before, group.roots if before else []), (group.leaves if after else [], after)]
        edges = (
            GroupEdge(str(group_id), first.task_id, second.task_id)
            for firsts, seconds in pairs
            for first in firsts
            for second in seconds
            if second.task_id not in first.downstream_task_ids
        )
        yield from islice(edges, _MOST_EDGES)
