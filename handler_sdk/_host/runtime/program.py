"""A loaded bundle: its handlers, and what went wrong while loading it."""

import contextlib
import functools
import importlib
import inspect
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import FrameType, ModuleType
from typing import Any, Protocol

from handler_sdk._codec.functions import TypedFunction
from handler_sdk._host.messages import Load, Message, too_slow, utf8
from handler_sdk._host.runtime import airflow_imports, tracebacks
from handler_sdk._host.runtime.channel import Channel
from handler_sdk._host.runtime.importer import Importer
from handler_sdk._protocol import INSTALL_HINT
from handler_sdk._registry import HandlerId, Registration


class Extension(Protocol):
    """The module through which the coordinator runs Airflow's own Dags and operators in this host.

    It is imported only after Airflow, and so not at all for a bundle that does without.
    """

    def attach(self, files: list[str]) -> None:
        """Airflow has just been imported, for one of `files`."""

    def describe(self, modules: dict[str, ModuleType], request: bytes) -> bytes:
        """The `extension` field of the description."""

    def run(self, channel: Channel, job: bytes) -> Message:
        """The outcome of a try whose `start` has an `extension` field."""

    def serving(self, channel: Channel) -> AbstractContextManager[None]:
        """In this block, Airflow's own hooks and variables work inside a handler."""


class _ImportTimeout(BaseException):
    pass


class Program:
    def __init__(self, load: Load, progress: Callable[[str | None], None]) -> None:
        self.extension: Extension | None = None
        self.handlers: dict[HandlerId, TypedFunction] = {}
        self.description: Message = {"handlers": [], "load_errors": []}
        self._load = load
        # By `id`. One function may serve thousands of tasks, and each fork takes longer the more memory there is.
        self._functions: dict[int, TypedFunction] = {}
        importer = Importer(load.roots, load.sources, load.refused)
        sys.path += load.paths
        airflow_imports.install(self._attach_extension)
        for file in load.sources:
            if file not in load.refused:
                progress(file)
                self._import(importer, file)
        progress(None)
        for registration, loaded_by in importer.registrations:
            self._register(registration, loaded_by)
        if load.request:
            with contextlib.suppress(ImportError):
                __import__("airflow")
        if self.extension:
            self.description["extension"] = self.extension.describe(importer.modules, load.request)

    def _attach_extension(self) -> None:
        if self._load.extension:
            extension: Any = importlib.import_module(self._load.extension)
            extension.attach(list(self._load.sources))
            self.extension = extension
        # The limit is on the file, not on Airflow.
        if signal.getitimer(signal.ITIMER_REAL)[0]:
            signal.setitimer(signal.ITIMER_REAL, self._load.import_timeout)

    def _import(self, importer: Importer, file: str) -> None:
        try:
            with _time_limit(self._load.import_timeout):
                importer.load(file)
        except BaseException as error:
            frames = tracebacks.user_frames(error)
            own = next((frame for frame in reversed(frames) if frame.filename == file), None)
            message = self._explain(error)
            origin = next((f for f in reversed(frames) if f.filename in self._load.sources), own)
            if origin and origin.filename != file:
                message += f" (in {origin.filename}:{origin.lineno})"
            self._report(file, own.lineno if own else None, message)

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, _ImportTimeout):
            return too_slow(self._load.import_timeout)
        if isinstance(error, ModuleNotFoundError) and error.name in ("airflow", "airflow.sdk"):
            return f"this file needs Airflow, which is not installed; {INSTALL_HINT}"
        if isinstance(error, SyntaxError | ValueError) and "source code string cannot contain null" in str(error):
            return "it has NUL bytes, as UTF-16 does; save it with the UTF-8 encoding"
        return tracebacks.summarise(error)

    def _register(self, registration: Registration, loaded_by: str) -> None:
        handler_id, function, file, line = registration
        ids = handler_id._asdict()
        try:
            typed = self._functions[id(function)] = self._functions.get(id(function)) or TypedFunction(function)
            faults = list(typed.faults())
        except (TypeError, ValueError) as error:
            faults = [f"the signature of `{handler_id.task_id or handler_id.handler_name}` cannot be read: {error}"]
        for fault in faults:
            self._report(file, line, fault, **ids)
        if faults:
            return
        self.handlers[handler_id] = typed
        if self._load.is_fork_server:
            source = {"location": {"file": file, "line": line}, "loaded_by": loaded_by}
            documentation = {"documentation": _documentation(function)}
            self.description["handlers"].append(ids | source | documentation | typed.description)
            for warning in getattr(typed, "warnings", tuple)():
                self._report(file, line, warning, is_warning=True, **ids)

    def _report(self, file: str, line: int | None, message: str, **fields: Any) -> None:
        location = {"file": file, "line": line}
        self.description["load_errors"].append({"location": location, "message": utf8(message), **fields})


def _documentation(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    text = function.__doc__
    return utf8(inspect.cleandoc(text)) if isinstance(text, str) else ""


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def expire(number: int, frame: FrameType | None) -> None:
        raise _ImportTimeout

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
