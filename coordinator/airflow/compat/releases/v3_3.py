"""How Airflow 3.3 differs from 3.4."""

from typing import TYPE_CHECKING, Any

from coordinator.airflow.compat.releases.newest import CountInstances, Newest

if TYPE_CHECKING:
    from coordinator.model.dag import GroupView


class Release(Newest):
    has_importers = False
    rounds_decimals = True
    takes_dag_warnings = False

    def loop_of(self, task: Any) -> Any:
        return None

    def group_view(self, task: Any) -> "GroupView":
        if task.trigger_rule == "none_failed_min_one_success":
            return "all at first"
        return "outside at first" if task.trigger_rule == "all_done_min_one_success" else super().group_view(task)

    def mapping_context(self, task: Any, map_index: int, count: CountInstances) -> dict[str, Any]:
        return {}

    def argument_bindings(self) -> Any:
        return None
