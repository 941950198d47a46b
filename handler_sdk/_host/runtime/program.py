"""The user's code in one process: the files imported so far, their handlers, and what went wrong."""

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
from handler_sdk._host.messages import AIRFLOW_STEP, Bundle, Message, too_slow, utf8
from handler_sdk._host.runtime import airflow_imports, import_hints, tracebacks
from handler_sdk._host.runtime.channel import Channel
from handler_sdk._host.runtime.importer import Importer
from handler_sdk._host.runtime.libraries import is_library, user_modules
from handler_sdk._registry import HandlerId, Registration


class Extension(Protocol):
    """The module through which the coordinator runs Airflow's own Dags and operators in this host.

    It is imported only after Airflow, and so not at all for a bundle that does without.
    """

    def attach(self, files: list[str]) -> None:
        """Airflow has just been imported, for one of `files`."""

    def describe(self, modules: dict[str, ModuleType], request: bytes) -> bytes:
        """The `extension` field of the description. A worker calls it again for modules that it imports later."""

    def dag_files(self) -> dict[str, str]:
        """The file of each Python Dag that `describe` found, by Dag id."""

    def warm_up(self) -> None:
        """The first worker is about to be forked. Do once what each would otherwise repeat."""

    def run(self, channel: Channel, job: bytes) -> Message:
        """The outcome of a try whose `start` has an `extension` field."""

    def serving(self, channel: Channel) -> AbstractContextManager[None]:
        """In this block, Airflow's own hooks and variables work inside a handler."""


class _ImportTimeout(BaseException):
    pass


class Program:
    """Loading is a series of steps: one for each of the bundle's files, and last `AIRFLOW_STEP`."""

    def __init__(self, bundle: Bundle, importer: Importer, *, is_described: bool) -> None:
        self.extension: Extension | None = None
        self.on_extension: Callable[[Extension], object] | None = None
        """Called if Airflow is first imported while it is set."""
        self.handlers: dict[HandlerId, TypedFunction] = {}
        self.description: Message = {"handlers": [], "load_errors": []}
        self.failures: dict[str, str] = {}
        """Why a file could not be imported."""
        self.importer = importer
        self._bundle = bundle
        self._is_described = is_described
        self._imported: set[str] = set()
        self._shown_to_extension: set[str] | None = None
        self._is_importing = False
        self._files_in_errors: set[str] = set()
        # By `id`. One function may serve thousands of tasks, and each fork takes longer the more memory there is.
        self._functions: dict[int, TypedFunction] = {}
        importer.use(bundle)
        airflow_imports.install(self._attach_extension)
        if "airflow" in sys.modules:
            # It was imported ahead, perhaps by a library that makes Dags, so no file need ever ask for it.
            __import__("airflow")

    @property
    def steps(self) -> list[str]:
        return [*(file for file in self._bundle.files if file not in self._bundle.refused), AIRFLOW_STEP]

    def take(self, step: str) -> None:
        """Take one step of loading, unless that has been done."""
        if step == AIRFLOW_STEP:
            self._show_to_extension()
        elif step not in self._imported:
            self._imported.add(step)
            self._import(step)

    def warm_up(self) -> None:
        """Do once the imports that each worker would otherwise repeat."""
        for typed in self._functions.values():
            typed.warm_up()
        if self.extension:
            self.extension.warm_up()

    def user_files(self) -> list[str]:
        """The files that importing has read, apart from libraries."""
        files = {*user_modules(), *self.importer.modules, *self._files_in_errors}
        return sorted(utf8(file) for file in files if file.startswith("/") and not is_library(file))

    def _show_to_extension(self) -> None:
        request = self._bundle.request if self._shown_to_extension is None else b""
        if request:
            with contextlib.suppress(ImportError):
                __import__("airflow")
        shown = self._shown_to_extension or set()
        modules = {file: module for file, module in self.importer.modules.items() if file not in shown}
        if self.extension and (modules or request):
            self._shown_to_extension = shown | set(modules)
            self.description["extension"] = self.extension.describe(modules, request)

    def _attach_extension(self) -> None:
        if self._bundle.extension:
            extension: Any = importlib.import_module(self._bundle.extension)
            extension.attach(self._bundle.files)
            self.extension = extension
            if self.on_extension:
                self.on_extension(extension)
        # The limit is on the file, not on Airflow.
        if self._is_importing:
            signal.setitimer(signal.ITIMER_REAL, self._bundle.import_timeout)

    def _import(self, file: str) -> None:
        try:
            with self._time_limit():
                try:
                    self.importer.load(file)
                finally:
                    # Part of the step, since reading an annotation can import a library.
                    self._register_new()
        except BaseException as error:
            frames = tracebacks.user_frames(error)
            self._files_in_errors.update(frame.filename for frame in frames)
            own = next((frame for frame in reversed(frames) if frame.filename == file), None)
            if isinstance(error, _ImportTimeout):
                message = too_slow(self._bundle.import_timeout)
            else:
                message = import_hints.explain(error, self._bundle)
            origin = next((f for f in reversed(frames) if f.filename in self.importer.sources), own)
            if origin and origin.filename != file:
                message += f" (in {origin.filename}:{origin.lineno})"
            self.failures[file] = message
            self._report(file, own.lineno if own else None, message)

    @contextlib.contextmanager
    def _time_limit(self) -> Iterator[None]:
        def expire(number: int, frame: FrameType | None) -> None:
            raise _ImportTimeout

        signal.signal(signal.SIGALRM, expire)
        signal.setitimer(signal.ITIMER_REAL, self._bundle.import_timeout)
        self._is_importing = True
        try:
            yield
        finally:
            self._is_importing = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)

    def _register_new(self) -> None:
        while self.importer.registrations:
            self._register(*self.importer.registrations.popleft())

    def _register(self, registration: Registration, loaded_by: str) -> None:
        handler_id, function, file, line, local_names = registration
        ids = handler_id._asdict()
        try:
            if id(function) not in self._functions:
                self._functions[id(function)] = TypedFunction(function, local_names)
            typed = self._functions[id(function)]
            faults = list(typed.faults())
        except (TypeError, ValueError) as error:
            faults = [f"the signature of `{handler_id.task_id or handler_id.handler_name}` cannot be read: {error}"]
        for fault in faults:
            self._report(file, line, fault, **ids)
        if faults:
            return
        self.handlers[handler_id] = typed
        if self._is_described:
            source = {"location": {"file": file, "line": line}, "loaded_by": loaded_by}
            documentation = {"documentation": _documentation(function)}
            self.description["handlers"].append(ids | source | documentation | typed.description)
            for warning in typed.warnings():
                self._report(file, line, warning, is_warning=True, **ids)

    def _report(self, file: str, line: int | None, message: str, **fields: Any) -> None:
        location = {"file": file, "line": line}
        self.description["load_errors"].append({"location": location, "message": utf8(message), **fields})


def _documentation(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    text = function.__doc__
    return utf8(inspect.cleandoc(text)) if isinstance(text, str) else ""
