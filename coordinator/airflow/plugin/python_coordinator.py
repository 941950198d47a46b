"""The class that `[sdk] coordinators` names."""

from coordinator.airflow.compat.core import TaskRunnerCoordinator


class PythonCoordinator(TaskRunnerCoordinator):
    """Runs every task of its queues with Airflow's own task runner, in which a stub then calls its handler.

    So plain tasks can share the queue. The arguments are read from the configuration when a stub needs them.
    """

    def __init__(self, task_handler_bundle_name: str | None = None, **others: object) -> None:
        self.task_handler_bundle_name = task_handler_bundle_name
