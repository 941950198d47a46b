"""Notices when the user's code reads the clock or randomness, whose answers differ from one import to the next."""

import ctypes
import datetime
import gc
import os
import random
import sys
import time
import weakref
from collections.abc import Callable, Container
from types import FrameType
from typing import Any

from handler_sdk._host.runtime.libraries import after_import
from handler_sdk._host.runtime.patches import Patches, Watched

CLOCK, RANDOMNESS = "reads the clock", "draws a random value"
_ALWAYS_NOW = ("time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns")
_NOW_BY_DEFAULT = {"localtime": 0, "gmtime": 0, "ctime": 0, "asctime": 0, "strftime": 1}
"""Each with the number of arguments that come before the optional time."""
_KEEP_IT_TO_THEMSELVES = frozenset(
    {"airflow", "coordinator", "handler_sdk", "importlib", "logging", "loguru", "structlog"}
    | {"asyncio", "concurrent", "multiprocessing", "queue", "selectors", "subprocess", "threading"}
)
"""These packages stamp their own records and time their own waits. Any other may hand the value to its caller."""
_AIRFLOWS_CLOCKS = (".timezone", ".dates", ".macros")
_descriptors: list[object] = []
"""Python's cache of attributes holds no reference, so whatever was once in a built-in class must stay alive."""


def watch_clock(patches: Patches, is_own: Callable[[str], bool], note: Callable[[str], None]) -> None:
    """`note` gets `CLOCK` or `RANDOMNESS` for each call that is made by, or for, a file that `is_own`."""
    is_active = True

    def stop() -> None:
        nonlocal is_active
        is_active = False

    def noting(what: str, *, given: int | None = None) -> Callable[..., None]:
        def on_call(*args: Any, **kwargs: Any) -> None:
            is_now = given is None or len(args) <= given or args[given] is None
            if is_active and is_now and _is_for_user(sys._getframe(2), is_own):
                note(what)

        return on_call

    patches.on_undo(stop)
    for name in _ALWAYS_NOW:
        patches.watch(time, name, noting(CLOCK))
    for name, given in _NOW_BY_DEFAULT.items():
        patches.watch(time, name, noting(CLOCK, given=given))
    for owner, name in ((os, "urandom"), (random, "_urandom"), (random, "random"), (random, "getrandbits")):
        patches.watch(owner, name, noting(RANDOMNESS))
    _watch_generators(patches, noting(RANDOMNESS))
    after_import("uuid", lambda uuid: patches.watch(uuid, "uuid1", noting(CLOCK)) if is_active else None)
    classes = Patches()
    for kind, name in ((datetime.datetime, "now"), (datetime.datetime, "utcnow"), (datetime.date, "today")):
        _replace_in_built_in(classes, kind, name, _WatchedMethod(vars(kind)[name], noting(CLOCK)))
    patches.on_undo(classes.undo)
    # It takes these methods for C functions, and writes to their memory.
    after_import("_time_machine", lambda _: patches.undo())


def numpy_position() -> object:
    """How far numpy's global generator has been drawn from, or None if it is not loaded."""
    generator = getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None)
    if generator is None:
        return None
    state = generator.get_state(legacy=False)["state"]
    return repr(state) if "key" not in state else (state["key"][:4].tobytes(), state["pos"])


def _watch_generators(patches: Patches, on_draw: Callable[..., None]) -> None:
    """One that its maker has seeded always gives the same. The global one may have been seeded by another file."""
    seeded: weakref.WeakSet[random.Random] = weakref.WeakSet()
    seed = random.Random.seed

    def seeding(generator: random.Random, a: Any = None, *args: Any, **kwargs: Any) -> None:
        (seeded.discard if a is None or generator is random._inst else seeded.add)(generator)
        seed(generator, a, *args, **kwargs)

    patches.replace(random.Random, "seed", seeding)
    for name in ("random", "getrandbits"):
        patches.replace(random.Random, name, _WatchedMethod(getattr(random.Random, name), on_draw, spared=seeded))


def _is_for_user(frame: FrameType | None, is_own: Callable[[str], bool]) -> bool:
    while frame:
        module, file = frame.f_globals.get("__name__") or "", frame.f_globals.get("__file__")
        package = module.partition(".")[0]
        if package in _KEEP_IT_TO_THEMSELVES and not (package == "airflow" and module.endswith(_AIRFLOWS_CLOCKS)):
            return False
        if isinstance(file, str) and is_own(file):
            return True
        frame = frame.f_back
    return False


class _WatchedMethod:
    def __init__(self, descriptor: Any, note: Callable[..., None], spared: Container[Any] = ()) -> None:
        self._descriptor = descriptor
        self._spared = spared
        self._note = note

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        method = self._descriptor.__get__(instance, owner)
        return method if instance in self._spared else Watched(method, self._note)


def _replace_in_built_in(patches: Patches, owner: type, name: str, value: object) -> None:
    """A class that is written in C refuses `setattr`, and a subclass in its place would fail tests of `type(x) is`."""
    [members] = gc.get_referents(vars(owner))
    original = members[name]
    _descriptors.extend((original, value))

    def put(member: object) -> None:
        members[name] = member
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))

    put(value)
    patches.on_undo(lambda: put(original))
