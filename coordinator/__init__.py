"""Checks Airflow's stub tasks against their handlers, and runs Dags. docs/reference/api.md describes the API.

Every `import airflow` runs this file, so a name is imported only when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coordinator.model.diagnostics import Diagnostic
    from coordinator.runner.dag_infos import DagInfo, TaskInfo
    from coordinator.runner.dag_summaries import DagDetails, DagSummary
    from coordinator.runner.diffing import DiffResult
    from coordinator.runner.project import Project
    from coordinator.runner.rendering import RenderResult
    from coordinator.runner.results import BackfillResult, CoordinatorError, RunResult, TaskResult

__all__ = [
    "BackfillResult",
    "CoordinatorError",
    "DagDetails",
    "DagInfo",
    "DagSummary",
    "Diagnostic",
    "DiffResult",
    "Project",
    "RenderResult",
    "RunResult",
    "TaskInfo",
    "TaskResult",
]

_MODULES = {
    "BackfillResult": "runner.results",
    "CoordinatorError": "runner.results",
    "DagDetails": "runner.dag_summaries",
    "DagInfo": "runner.dag_infos",
    "DagSummary": "runner.dag_summaries",
    "Diagnostic": "model.diagnostics",
    "DiffResult": "runner.diffing",
    "Project": "runner.project",
    "RenderResult": "runner.rendering",
    "RunResult": "runner.results",
    "TaskInfo": "runner.dag_infos",
    "TaskResult": "runner.results",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
