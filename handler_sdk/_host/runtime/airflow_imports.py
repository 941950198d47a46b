"""Makes `from airflow.sdk import task_handler` work in a host, with or without Airflow, and without its cost."""

import builtins
import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

import handler_sdk
from handler_sdk import _session
from handler_sdk._protocol import installed_airflow

_SDK_NAMES = ("task_handler", "get_current_context", "Variable", "Connection")
_is_installed = functools.cache(installed_airflow.is_installed)


def install(
    on_airflow: Callable[[], None], around_airflow: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
) -> None:
    """Watch import statements. `on_airflow` is called once, when one of them has needed the real Airflow.

    Each statement that has a part of Airflow to load runs in the block that `around_airflow` gives.
    """
    original = builtins.__import__
    is_real = False

    def watch(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        nonlocal is_real
        if level == 0 and _is_airflow(name) and not _is_airflow((globals or {}).get("__name__") or ""):
            if stand_in := _stand_in(name, fromlist):
                return stand_in
            if not _is_installed() and installed_airflow.old_version():
                # Airflow 2 would import, and its Dags would then go unnoticed.
                raise ModuleNotFoundError("No module named 'airflow'", name="airflow")
            loaded = vars(sys.modules[name]).keys() if sys.modules.get(name) else None
            if _is_installed() and not (is_real and loaded and loaded >= set(fromlist or ())):
                with around_airflow():
                    if not is_real:
                        is_real = True
                        sdk: Any = importlib.import_module("airflow.sdk")
                        sdk.task_handler = handler_sdk.task_handler
                        on_airflow()
                    return original(name, globals, locals, fromlist, level)
        return original(name, globals, locals, fromlist, level)

    builtins.__import__ = watch


def _is_airflow(module: str) -> bool:
    return module == "airflow" or module.startswith("airflow.")


def _stand_in(name: str, fromlist: Sequence[str] | None) -> ModuleType | None:
    """Our version of a module, if the statement can only be meant for handlers."""
    modules = _stand_ins()
    if name not in modules or not all(hasattr(modules[name], wanted) for wanted in fromlist or ()):
        return None
    if not fromlist:
        # A bare `import airflow` is how libraries test for it, so that one must still fail.
        return None if _is_installed() or name == "airflow" else modules["airflow"]
    in_handler = _session.is_active() and "airflow" not in sys.modules and name != "airflow"
    return modules[name] if "task_handler" in fromlist or in_handler or not _is_installed() else None


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> Any:
        missing = installed_airflow.needs_airflow(f"`{self.__name__}.{name}`")
        raise AttributeError(f"{missing}; {installed_airflow.install_hint()}")


@functools.cache
def _stand_ins() -> dict[str, ModuleType]:
    exceptions = _StandIn("airflow.sdk.exceptions")
    vars(exceptions).update(AirflowSkipException=handler_sdk.SkipTask, AirflowFailException=handler_sdk.FailTask)
    sdk = _StandIn("airflow.sdk")
    vars(sdk).update({name: getattr(handler_sdk, name) for name in _SDK_NAMES}, exceptions=exceptions)
    airflow = _StandIn("airflow")
    vars(airflow).update(sdk=sdk, exceptions=exceptions)
    return {module.__name__: module for module in (airflow, sdk, exceptions)} | {"airflow.exceptions": exceptions}
