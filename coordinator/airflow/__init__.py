"""The only package that imports Airflow. Importing the package itself does not."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coordinator.airflow.plugin.python_coordinator import PythonCoordinator

__all__ = ["PythonCoordinator", "load_yaml_dags"]

_is_hosting_a_test = False


def load_yaml_dags(namespace: dict[str, Any], pattern: str = "*") -> None:
    """Give Airflow 3.3 the YAML Dags in and below the folder of the file whose `globals()` is `namespace`.

    `pattern` is a shell pattern for their paths from that folder. Nothing is loaded where YAML Dags are read
    already: by Airflow's own importer, or by the `coordinator` command.
    """
    if _is_in_host():
        return
    from coordinator.airflow.compat import core

    core.require_stub_support()
    from coordinator.airflow.plugin.yaml_loader import InvalidYamlDag, load

    try:
        load(namespace, pattern)
    except InvalidYamlDag as error:
        # Airflow's UI shows the traceback, in which our frames would only push the diagnostics down.
        error.__traceback__ = None
        raise


def _is_in_host() -> bool:
    return _is_hosting_a_test or "handler_sdk._host.runtime.fork_server" in sys.modules


def __getattr__(name: str) -> Any:
    if name != "PythonCoordinator":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from coordinator.airflow.plugin.python_coordinator import PythonCoordinator

    return PythonCoordinator
