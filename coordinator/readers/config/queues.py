"""Which bundle holds the handlers for the stubs of each queue."""

from collections.abc import Collection
from typing import Any

from coordinator.model.contract import Route, Routes
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.model.wording import did_you_mean, listed, near_miss
from coordinator.readers.config.airflow_cfg import Setting, Settings
from handler_sdk._protocol import installed_airflow

_OURS = "coordinator.airflow.PythonCoordinator"
_AIRFLOWS = "airflow.sdk.coordinators.python.PythonCoordinator"
"""Ours too, until a release of Airflow has it."""
_BUNDLE_KEY = "task_handler_bundle_name"


def read_routes(settings: Settings, bundle_names: Collection[str]) -> Routes:
    """By queue. The key None stands for a stub with no queue, which Airflow puts on the default one."""
    coordinators = {}
    if setting := settings.get("sdk", "coordinators"):
        entries = _mapping(settings, setting)
        coordinators = {name: _route(name, entry, setting, bundle_names) for name, entry in entries.items()}
    routes: dict[str | None, Route] = {}
    if setting := settings.get("sdk", "queue_to_coordinator"):
        for queue, name in _mapping(settings, setting).items():
            if not isinstance(name, str) or name not in coordinators:
                message = f"{setting.name} routes `{queue}` to `{name}`, which is not in `[sdk] coordinators`"
                hint = _choices(str(name), coordinators)
                raise DiagnosticError(Code.UNKNOWN_COORDINATOR, message, setting.locate(str(name)), hint)
            routes[queue] = coordinators[name]
    default = settings.get("operators", "default_queue")
    routes[None] = routes.get(default.text if default else "default", Route())
    return routes


def stubs_taken_over(location: Location | None = None) -> Diagnostic | None:
    """An error if the installed Airflow has task handlers of its own, since it would never let us run a stub."""
    if not installed_airflow.has_module("sdk.task_handlers"):
        return None
    from importlib.metadata import version

    message = (
        f"Airflow {version('apache-airflow-core')} has task handlers of its own, and would send stubs to them, "
        f"so task-coordinator {version('task-coordinator')} cannot run stubs on it"
    )
    hint = (
        "upgrade task-coordinator, or route the stubs' queue to Airflow's own coordinator; `task_handler` from "
        "`airflow.sdk` is now Airflow's, so import ours from `handler_sdk`"
    )
    return Diagnostic(Code.UNSUPPORTED_AIRFLOW, message, location, hint)


def _mapping(settings: Settings, setting: Setting) -> dict[str, Any]:
    if not isinstance(value := settings.parse_json(setting), dict):
        raise setting.error("must be a JSON object")
    return value


def _route(name: str, entry: Any, setting: Setting, bundle_names: Collection[str]) -> Route:
    if not isinstance(entry, dict) or not isinstance(classpath := entry.get("classpath"), str):
        raise setting.error(f"needs a `classpath` for `{name}`", name)
    if classpath != _OURS and (classpath != _AIRFLOWS or installed_airflow.has_module("sdk.coordinators.python")):
        return Route(foreign_classpath=classpath)
    kwargs = entry.get("kwargs") or {}
    if not isinstance(kwargs, dict):
        raise setting.error(f"needs an object as the `kwargs` of `{name}`", name)
    for key in entry.keys() - {"classpath", "kwargs", "extra"}:
        hint = did_you_mean(key, ["kwargs", "extra"]) or "arguments go under `kwargs`"
        raise setting.error(f"has the unknown key `{key}` in `{name}`", key, hint)
    for key in kwargs.keys() - {_BUNDLE_KEY}:
        if near_miss(key, [_BUNDLE_KEY]):
            raise setting.error(f"has the unknown argument `{key}` in `{name}`", key, did_you_mean(key, [_BUNDLE_KEY]))
    bundle = kwargs.get(_BUNDLE_KEY)
    if bundle is not None and (not isinstance(bundle, str) or bundle not in bundle_names):
        message = f"the `{_BUNDLE_KEY}` of `{name}` is `{bundle}`, which is not in `dag_bundle_config_list`"
        raise DiagnosticError(
            Code.UNKNOWN_BUNDLE, message, setting.locate(str(bundle)), _choices(str(bundle), bundle_names)
        )
    return Route(bundle)


def _choices(word: str, names: Collection[str]) -> str | None:
    return did_you_mean(word, names) or (f"the names are {listed(names)}" if names else None)
