"""What a Dag says about dates, assets and its other runs. Only the runner reads it."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec

from coordinator.model.assets import Asset, AssetCondition

DEFAULT_MAX_ACTIVE_RUNS = 16


class TaskRules(msgspec.Struct, frozen=True):
    start_date: datetime | None = None
    end_date: datetime | None = None
    depends_on_past: bool = False
    ignore_first_depends_on_past: bool = False
    wait_for_downstream: bool = False
    max_active: int | None = None
    """How many of its instances may run at a time, in all runs together."""
    outlets: tuple[Asset, ...] = ()
    needs_task_runner: bool = False
    """True for a stub that has something which only Airflow's task runner can do, such as `pre_execute`."""

    def covers(self, logical_date: datetime) -> bool:
        return (self.start_date or logical_date) <= logical_date <= (self.end_date or logical_date)


class RunRules(msgspec.Struct, frozen=True):
    tasks: dict[str, TaskRules] = msgspec.field(default_factory=dict)
    """By task id. A task that has only the defaults may be left out."""
    max_active_runs: int = DEFAULT_MAX_ACTIVE_RUNS
    catchup: bool = False
    awaits: AssetCondition | None = None
    assets: tuple[Asset, ...] = ()
    """Every asset that the Dag defines: in its schedule, its inlets and its outlets."""

    def of(self, task_id: str) -> TaskRules:
        return self.tasks.get(task_id, _DEFAULTS)


_DEFAULTS = TaskRules()


def task_rules(option: Callable[[str], Any], dag_option: Callable[[str], Any]) -> TaskRules:
    """From the arguments of a task and of its Dag. Each function gives None for one that is not set."""
    starts = [_in_utc(date) for date in (option("start_date"), dag_option("start_date")) if date]
    ends = [_in_utc(date) for date in (option("end_date"), dag_option("end_date")) if date]
    return TaskRules(
        max(starts, default=None),
        min(ends, default=None),
        bool(option("depends_on_past") or option("wait_for_downstream")),
        bool(option("ignore_first_depends_on_past")),
        bool(option("wait_for_downstream")),
        option("max_active_tis_per_dag"),
    )


def _in_utc(moment: datetime) -> datetime:
    """As the standard library's class, which Airflow's dates are not."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return datetime.fromisoformat(aware.isoformat()).astimezone(UTC)
