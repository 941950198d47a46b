"""The entry point. Every `import airflow` runs this file, so all else is imported when a Dag with stubs needs it.

Airflow reads the hooks while this module may still be loading, so it must not be imported above them.
"""

import os
import sys
from typing import Any

import pluggy

from coordinator.airflow import _is_in_host
from coordinator.airflow.compat import aliases

_hook = pluggy.HookimplMarker("airflow.policy")


@_hook(tryfirst=True)
def get_dagbag_import_timeout(dag_file_path: str) -> None:
    """The only hook that Airflow calls before it imports a Dag file. With no answer, it asks the next."""
    if _is_for_checking():
        from coordinator.airflow.dags.call_sites import record_call_sites

        record_call_sites()


@_hook(trylast=True)
def dag_policy(dag: Any) -> None:
    """Last, so that it sees the queues that the deployment's own policy has set."""
    if not any(getattr(task.operator_class, "is_stub", False) for task in dag.tasks):
        return
    from coordinator.airflow.plugin.execute import implement_stubs

    implement_stubs()
    if _is_for_checking():
        from coordinator.airflow.plugin.parse_checks import validate
        from coordinator.airflow.plugin.patches import allow_mapped_arguments

        allow_mapped_arguments()
        validate(dag)


def _is_for_checking() -> bool:
    """False on a worker, where a refused Dag would fail all its tasks, and the host checks the arguments anyway."""
    from airflow.sdk import get_parsing_context

    return get_parsing_context().task_id is None and not _is_in_host()


def _preload() -> None:
    """A worker forks for each task, and every stub would otherwise spend 20 ms on these imports."""
    if "airflow.sdk.execution_time.supervisor" in sys.modules and not _is_in_host():
        from coordinator.airflow.plugin.execute import implement_stubs

        implement_stubs()


aliases.install()
os.register_at_fork(before=_preload)
