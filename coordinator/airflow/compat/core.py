"""The names of Airflow's that the plug-in needs and that are not public.

Each is looked up when it is first used, so one that a release has removed harms only the Dags that need it.
"""

import importlib
import importlib.util
import inspect
from importlib.metadata import version
from pathlib import Path
from typing import Any

from coordinator.model.diagnostics import Code, DiagnosticError

_MODULES = {
    "BundleVersionLock": "airflow.dag_processing.bundles.base",
    "get_bundle_storage_root_path": "airflow.dag_processing.bundles.base",
    "unpack_bundle_version": "airflow.dag_processing.bundles.base",
    "DagBundlesManager": "airflow.dag_processing.bundles.manager",
    "get_coordinator_manager": "airflow.sdk.execution_time.coordinator",
    "timeout": "airflow.sdk.execution_time.timeout",
    "XCom": "airflow.sdk.execution_time.xcom",
}

HAS_IMPORTERS = importlib.util.find_spec("airflow.sdk.importers") is not None
"""From 3.4, Airflow can be configured to read other files than Python's."""


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        globals()[name] = getattr(importlib.import_module(_MODULES[name]), name)
    except (ImportError, AttributeError) as error:
        raise unsupported(error) from None
    return globals()[name]


def require_all() -> None:
    """Raises `DiagnosticError` if a name is missing."""
    for name in _MODULES.keys() - globals().keys():
        __getattr__(name)


def unsupported(cause: Exception) -> DiagnosticError:
    """The error for an Airflow that lacks a name of this package's, as `cause` tells."""
    ours, theirs = version("task-coordinator"), version("apache-airflow-core")
    message = f"task-coordinator {ours} cannot run stubs on Airflow {theirs}: {cause}"
    return DiagnosticError(Code.UNSUPPORTED_AIRFLOW, message, hint="upgrade task-coordinator")


def stub_operator() -> Any:
    """The class of stubs, before any Dag has shown it."""
    return importlib.import_module("airflow.providers.standard.decorators.stub")._StubOperator


def has_importer(bundle_name: str, file: Path) -> bool:
    importers: Any = importlib.import_module("airflow.sdk.importers.base")
    return importers.get_importer_registry(bundle_name).get_importer(file) is not None


def argument_bindings() -> Any:
    """From 3.4, the module that serializes a stub's arguments for Airflow's own runtimes."""
    name = "airflow.serialization.stub_arg_bindings"
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def parsing_dag_bag() -> Any:
    """The `DagBag` that is loading a file on this thread, or None. No hook is given it."""
    from airflow.dag_processing.dagbag import DagBag

    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), DagBag):
        frame = frame.f_back
    return frame.f_locals["self"] if frame else None
