"""The class that `[sdk] coordinators` names."""

from typing import Any

from coordinator.airflow.compat import core

_UNROUTED = ""
"""No task is on a queue with this name, so Airflow gives it the coordinator that it uses by default."""


class PythonCoordinator(core.BaseCoordinator):  # type: ignore[misc]
    """Runs every task of its queues with Airflow's own task runner, in which a stub then calls its handler.

    So plain tasks can share the queue. The arguments are read from the configuration when a stub needs them.
    """

    def __init__(self, task_handler_bundle_name: str | None = None, **others: object) -> None:
        self.task_handler_bundle_name = task_handler_bundle_name

    def execute_task(self, **task: Any) -> Any:
        return core.get_coordinator_manager().for_queue(_UNROUTED).execute_task(**task)
