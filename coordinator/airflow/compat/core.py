"""Every name of Airflow's that the plug-in needs and that is not public."""

import importlib.util
from pathlib import Path
from typing import Any

from airflow.dag_processing.bundles.base import BundleVersionLock, unpack_bundle_version
from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.providers.standard.decorators.stub import _StubOperator as StubOperator
from airflow.sdk.execution_time.coordinator import _PythonCoordinator as TaskRunnerCoordinator
from airflow.sdk.execution_time.timeout import timeout
from airflow.sdk.execution_time.xcom import XCom

__all__ = [
    "BundleVersionLock",
    "DagBundlesManager",
    "StubOperator",
    "TaskRunnerCoordinator",
    "XCom",
    "timeout",
    "unpack_bundle_version",
]

HAS_IMPORTERS = importlib.util.find_spec("airflow.sdk.importers") is not None
"""From 3.4, Airflow can be configured to read other files than Python's."""


def has_importer(bundle_name: str, file: Path) -> bool:
    importers: Any = importlib.import_module("airflow.sdk.importers.base")
    return importers.get_importer_registry(bundle_name).get_importer(file) is not None


def argument_bindings() -> Any:
    """From 3.4, the module that serializes a stub's arguments for Airflow's own runtimes."""
    name = "airflow.serialization.stub_arg_bindings"
    return importlib.import_module(name) if importlib.util.find_spec(name) else None
