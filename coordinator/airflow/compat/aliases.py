"""Adds `airflow.sdk.task_handler` and `airflow.sdk.coordinators.python` to an Airflow that lacks them."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import coordinator.airflow

_MODULE = "airflow.sdk.coordinators.python"


class _Finder:
    """Last on `sys.meta_path`, so a module of Airflow's own is found first."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name == _MODULE else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["PythonCoordinator"] = coordinator.airflow.PythonCoordinator


def install() -> None:
    sdk: Any = importlib.import_module("airflow.sdk")
    sys.meta_path.append(_Finder())
    airflows_own = sdk.__getattr__

    def with_task_handler(name: str) -> Any:
        try:
            return airflows_own(name)
        except AttributeError:
            if name != "task_handler":
                raise
        return importlib.import_module("handler_sdk").task_handler

    sdk.__getattr__ = with_task_handler
