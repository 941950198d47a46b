"""The only package that imports Airflow. Importing the package itself does not."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coordinator.airflow.plugin.queues import PythonCoordinator

__all__ = ["PythonCoordinator", "load_yaml_dags"]


def load_yaml_dags(namespace: dict[str, Any], pattern: str = "*") -> None:
    """Give Airflow 3.3 the YAML Dags in and below the folder of the file whose `globals()` is `namespace`.

    `pattern` is a shell pattern for their paths from that folder. Nothing is loaded where YAML Dags are read
    already: by Airflow's own importer, or by the `coordinator` command.
    """
    if not _is_in_host():
        from coordinator.airflow.plugin.yaml_loader import load

        load(namespace, pattern)


def _is_in_host() -> bool:
    return "handler_sdk._host.template" in sys.modules


def __getattr__(name: str) -> Any:
    if name != "PythonCoordinator":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from coordinator.airflow.plugin.queues import PythonCoordinator

    return PythonCoordinator
