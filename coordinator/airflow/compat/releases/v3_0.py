"""How Airflow 3.0 differs from 3.1."""

from typing import Any

from coordinator.airflow.compat.releases import v3_1
from coordinator.airflow.compat.releases.newest import imported


class Release(v3_1.Release):
    context_keys = imported("airflow.utils.context", "KNOWN_CONTEXT_KEYS")
    literal = imported("airflow.sdk.definitions.template", "literal")
    masker = imported("airflow.sdk.execution_time.secrets_masker")
    imported_by_tasks = (*v3_1.Release.imported_by_tasks, "airflow.serialization.helpers")

    def deadline_of(self, dag: Any) -> Any:
        return None

    def finish_instance(self, instance: Any) -> None:
        instance.log_url = self.task_runner.get_log_url_from_ti(instance)
