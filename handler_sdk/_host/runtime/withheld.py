"""Keeps code from taking for unset an environment variable that Airflow has and that this host did not inherit.

One of Airflow's variables is asked for when it is read. Reading any other fails, with the remedy.
"""

import os
import sys
import traceback
from collections.abc import Collection
from types import FrameType

from handler_sdk import _session
from handler_sdk._protocol.inputs import CONNECTION_PREFIX, VARIABLE_PREFIX

_KNOWING = ("airflow", "coordinator", "handler_sdk")
"""The packages that ask elsewhere for what the environment lacks, or do without it."""


class Withheld(BaseException):
    """Not an `Exception`, which code that falls back on a default would catch."""

    def __init__(self, name: str) -> None:
        ask = "use `Connection.get`, or " if name.startswith(CONNECTION_PREFIX) else ""
        remedy = f"{ask}write `pass_env: [{name}]` in a `handler-host.yaml` in the handler's folder"
        super().__init__(f"`{name}` is set for Airflow, whose credentials hosts do not inherit; {remedy}")


class _Variables(dict[bytes, bytes]):
    """What `os.environ` keeps its variables in. Only a name that it lacks costs any time."""

    withheld: frozenset[bytes] = frozenset()

    def __missing__(self, key: bytes) -> bytes:
        if key in self.withheld and _is_read_by_user(name := os.fsdecode(key), sys._getframe(1)):
            if not name.startswith(VARIABLE_PREFIX):
                raise Withheld(name)
            # Before any try there is nobody to ask. The read is observed, and each try imports the file again.
            is_in_try = _session.is_active() or _session.PARENT_VARIABLE in os.environ
            if is_in_try and (value := _session.current().get_variable(name.removeprefix(VARIABLE_PREFIX))) is not None:
                return os.fsencode(value)
        raise KeyError(key)

    def __delitem__(self, key: bytes) -> None:
        if key in self.withheld and key not in self:
            self.withheld -= {key}
        else:
            super().__delitem__(key)


def guard(names: Collection[str]) -> None:
    """For the rest of the process's life."""
    if names:
        variables = _Variables(os.environ._data)  # type: ignore[attr-defined]
        variables.withheld = frozenset(map(os.fsencode, names))
        os.environ._data = os.environb._data = variables  # type: ignore[attr-defined]


def _is_read_by_user(name: str, reader: FrameType) -> bool:
    """Whether the user's code or a library asks for it, directly or as in `conf.get("section", "key")`."""
    outermost: FrameType | None = None
    for frame, _ in traceback.walk_stack(reader):
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if package in sys.stdlib_module_names or module == "handler_sdk._host.runtime.observer":
            continue
        if package not in _KNOWING:
            return outermost is None or _asks_for_setting(outermost, name)
        if "configuration" not in module:
            break
        outermost = frame
    return False


def _asks_for_setting(frame: FrameType, name: str) -> bool:
    section, key = (frame.f_locals.get(parameter) for parameter in ("section", "key"))
    return name.startswith(f"AIRFLOW__{section}__{key}".upper().replace(".", "_"))
