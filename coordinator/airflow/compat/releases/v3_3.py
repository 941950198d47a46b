"""How Airflow 3.3 differs from 3.4."""

from typing import Any

from coordinator.airflow.compat.releases.newest import CountInstances, Newest


class Release(Newest):
    has_importers = False
    rounds_decimals = True
    takes_dag_warnings = False

    def mapping_context(self, task: Any, map_index: int, count: CountInstances) -> dict[str, Any]:
        return {}

    def argument_bindings(self) -> Any:
        return None
