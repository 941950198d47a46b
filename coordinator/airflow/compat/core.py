"""The names of Airflow's that the plug-in needs and that are not public.

Each is looked up when it is first used, so one that a release has removed harms only the Dags that need it.
"""

import importlib
import importlib.util
import inspect
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import airflow

from coordinator.airflow.compat.releases import release
from coordinator.model.diagnostics import Code, DiagnosticError

_MODULES = {
    "BundleVersionLock": "airflow.dag_processing.bundles.base",
    "get_bundle_storage_root_path": "airflow.dag_processing.bundles.base",
    "unpack_bundle_version": "airflow.dag_processing.bundles.base",
    "DagBundlesManager": "airflow.dag_processing.bundles.manager",
    "BaseCoordinator": "airflow.sdk.execution_time.coordinator",
    "get_coordinator_manager": "airflow.sdk.execution_time.coordinator",
    "timeout": "airflow.sdk.execution_time.timeout",
    "XCom": "airflow.sdk.execution_time.xcom",
}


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
    require_stub_support()
    for name in _MODULES.keys() - globals().keys():
        __getattr__(name)


def require_stub_support() -> None:
    """Raises `DiagnosticError` on a release from before those that the plug-in works in."""
    if not release.runs_stubs:
        raise unsupported("the plug-in needs 3.3 or later", "upgrade Airflow; `coordinator run` works on this release")


def unsupported(cause: object, hint: str = "upgrade task-coordinator") -> DiagnosticError:
    """The error for an Airflow that lacks something, as `cause` tells."""
    ours, theirs = version("task-coordinator"), airflow.__version__
    message = f"task-coordinator {ours} cannot run stubs on Airflow {theirs}: {cause}"
    return DiagnosticError(Code.UNSUPPORTED_AIRFLOW, message, hint=hint)


def stub_operator() -> Any:
    """The class of stubs, before any Dag has shown it."""
    return importlib.import_module("airflow.providers.standard.decorators.stub")._StubOperator


def has_importer(bundle_name: str, file: Path) -> bool:
    importers: Any = importlib.import_module("airflow.sdk.importers.base")
    return importers.get_importer_registry(bundle_name).get_importer(file) is not None


def parsing_dag_bag() -> Any:
    """The `DagBag` that is loading a file on this thread, or None. No hook is given it."""
    from airflow.dag_processing.dagbag import DagBag

    return _caller_local("self", DagBag)


def is_parsing_for_callbacks() -> bool:
    """Whether the Dag processor is loading a file only to run callbacks of its Dags."""
    request_class = getattr(sys.modules.get("airflow.dag_processing.processor"), "DagFileParseRequest", None)
    return bool(request_class and getattr(_caller_local("msg", request_class), "callback_requests", None))


def _caller_local(name: str, kind: type) -> Any:
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get(name), kind):
        frame = frame.f_back
    return frame.f_locals[name] if frame else None
