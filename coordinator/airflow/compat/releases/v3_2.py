"""How Airflow 3.2 differs from 3.3."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from coordinator.airflow.compat.releases import v3_3
from coordinator.airflow.compat.releases.newest import ONE_IS_ENOUGH

if TYPE_CHECKING:
    from coordinator.model.dag import GroupView


class Release(v3_3.Release):
    runs_stubs = False
    noisy_loggers: tuple[str, ...] = ("airflow.sdk._shared.observability.metrics.stats",)
    request_names: Mapping[str, str] = {"GetNumberXComs": "GetXComCount"}
    reply_names: Mapping[str, str] = {"XComCountResponse": "XComLengthResponse"}
    triggered_run_type = "manual"

    def group_view(self, task: Any) -> "GroupView":
        if task.trigger_rule in ONE_IS_ENOUGH and task.task_group == task.get_closest_mapped_task_group():
            return "all"
        return "outside at first" if task.trigger_rule == "all_done_min_one_success" else "own index"

    def allow_declared_classes(self, dag: Any, log: Any) -> None:
        """Only `[core] allowed_deserialization_classes` allows any."""

    def run_task(self, instance: Any, context: Any, log: Any) -> Any:
        """An error in triggering a run escapes the runner, which then hides it behind a slip of its own."""
        try:
            return super().run_task(instance, context, log)
        except UnboundLocalError as slip:
            raise slip.__context__ or slip from None

    def waits_for_person(self, state: str, message: Any) -> bool:
        """Such a task is deferred, to a trigger that polls for the answer."""
        return state == "deferred" and message.classpath.endswith(".HITLTrigger")

    def will_stop_waiting(self, message: Any) -> bool:
        return self.unpack(message.model_dump()["trigger_kwargs"])["timeout_datetime"] is not None
