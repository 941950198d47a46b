"""The settings that are single values. The commands and the Airflow plug-in both read them here."""

import dataclasses
import math
from datetime import UTC, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from coordinator.model.limits import Limits
from coordinator.model.wording import did_you_mean
from coordinator.readers.config.airflow_cfg import Settings

_LARGEST_VALUE = 1 << 29
"""SQLite stops at a billion bytes in a row, and gRPC at two in a message."""
_FLAGS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
TASK_DEFAULTS = {
    "default_task_retries": "retries",
    "default_task_retry_delay": "retry_delay",
    "default_task_execution_timeout": "execution_timeout",
}
"""Settings of `[core]`, each with the argument that it gives a default to."""


def read_flag(settings: Settings, section: str, key: str, *, default: bool = True) -> bool:
    """As in Airflow, a comment may follow it."""
    setting = settings.get(section, key)
    word = setting.text.partition("#")[0].strip().lower() if setting else str(default).lower()
    if setting and word not in _FLAGS:
        raise setting.error(f"is `True` or `False`, not `{setting.text}`", setting.text)
    return _FLAGS[word]


def read_safe_mode(settings: Settings) -> bool:
    return read_flag(settings, "core", "dag_discovery_safe_mode")


def read_timezone(settings: Settings) -> tzinfo | None:
    """None stands for the machine's own."""
    setting = settings.get("core", "default_timezone")
    if not setting or setting.text.lower() == "utc":
        return UTC
    try:
        return None if setting.text == "system" else ZoneInfo(setting.text)
    except (ValueError, LookupError, OSError):
        hint = did_you_mean(setting.text, sorted(available_timezones()))
        problem = f"is `utc`, `system` or a zone such as `Europe/Paris`, not `{setting.text}`"
        raise setting.error(problem, setting.text, hint) from None


def read_task_defaults(settings: Settings) -> dict[str, Any]:
    """Base operator arguments, for the tasks that do not give their own."""
    defaults: dict[str, Any] = {}
    for key, argument in TASK_DEFAULTS.items():
        if not (setting := settings.get("core", key)):
            continue
        try:
            number = float(setting.text)
        except ValueError:
            number = math.nan
        if not 0 <= number < 2**31 or not number.is_integer():
            raise setting.error(f"must be a whole number, 0 or more, not `{setting.text}`", setting.text)
        defaults[argument] = int(number) if argument == "retries" else timedelta(seconds=number)
    return defaults


def read_ignore_syntax(settings: Settings) -> str:
    setting = settings.get("core", "dag_ignore_file_syntax")
    if setting and setting.text not in ("glob", "regexp"):
        hint = did_you_mean(setting.text, ("glob", "regexp"))
        raise setting.error(f"is `glob` or `regexp`, not `{setting.text}`", setting.text, hint)
    return setting.text if setting else "glob"


def read_limits(settings: Settings) -> Limits:
    limits = Limits()
    for field in dataclasses.fields(Limits):
        if not (setting := settings.get(Limits.section(field.name), field.name)):
            continue
        is_timeout = field.type is float
        try:
            value = float(setting.text) if is_timeout else int(setting.text)
        except ValueError:
            value = math.nan
        most = {"max_nesting": 200, "max_build_bytes": 1 << 40}.get(field.name, _LARGEST_VALUE)
        if not (-math.inf if is_timeout else 0) < value <= most:
            wanted = "a number of seconds" if is_timeout else f"a whole number from 1 to {most}"
            raise setting.error(f"must be {wanted}, not `{setting.text}`", setting.text)
        # As in Airflow, a timeout of zero or less means none.
        limits = dataclasses.replace(limits, **{field.name: max(value, 0)})  # type: ignore[arg-type]
    return limits
