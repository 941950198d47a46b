"""Decides which calls a preview may make."""

import functools
import inspect
from datetime import date, timedelta
from enum import Enum
from typing import Any

_PURE_MODULES = (
    *("builtins", "collections", "datetime", "dateutil", "decimal", "jinja2", "json", "markupsafe", "math", "pendulum"),
    *("_datetime", "re", "urllib.parse", "yaml", "zoneinfo", "coordinator"),
    *("airflow.sdk.definitions", "airflow.sdk.bases.operator", "airflow.sdk.execution_time.macros", "airflow.sdk.yaml"),
)
_ACTING = {"__import__", "breakpoint", "eval", "exec", "input", "print"}
_VARYING_MODULES = ("random", "_random", "secrets", "time", "uuid")
_VARYING = {
    *("now", "utcnow", "today", "tomorrow", "yesterday", "diff_for_humans", "datetime_diff_for_humans"),
    *("is_past", "is_future", "do_random", "generate_lorem_ipsum", "id", "hash"),
}
_VALUES = (str, bytes, int, float, list, tuple, dict, set, date, timedelta)


class Trust(Enum):
    PURE = "It gives the same for the same arguments, and does nothing else."
    VARYING = "It reads the clock or is random."
    USERS = "It may do anything."


def trust_in(function: Any) -> Trust:
    owner = getattr(function, "__self__", None)
    if inspect.isbuiltin(function) and owner is not None and not inspect.ismodule(owner):
        kind = owner if isinstance(owner, type) else type(owner)
        module = "builtins" if issubclass(kind, _VALUES) else kind.__module__
    else:
        module = str(getattr(getattr(function, "__objclass__", function), "__module__", None))
    return _trust(module, str(getattr(function, "__name__", "")))


def is_users_property(owner: Any, name: str) -> bool:
    attribute = getattr(type(owner), name, None)
    if isinstance(attribute, functools.cached_property):
        return trust_in(attribute.func) is not Trust.PURE
    return isinstance(attribute, property) and trust_in(attribute.fget) is not Trust.PURE


@functools.cache
def _trust(module: str, name: str) -> Trust:
    def is_among(modules: tuple[str, ...]) -> bool:
        return any(module == each or module.startswith(f"{each}.") for each in modules)

    if is_among(_VARYING_MODULES) or (is_among(_PURE_MODULES) and name in _VARYING):
        return Trust.VARYING
    return Trust.PURE if is_among(_PURE_MODULES) and name not in _ACTING else Trust.USERS
