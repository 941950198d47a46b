"""The user's code in one process: the files imported so far, their handlers, and what went wrong."""

import contextlib
import functools
import importlib
import inspect
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, Protocol

from handler_sdk._codec.functions import TypedFunction
from handler_sdk._host.messages import AIRFLOW_STEP, FileReport, HostFiles, Message, too_slow, utf8
from handler_sdk._host.runtime import airflow_imports, import_hints, tracebacks, withheld
from handler_sdk._host.runtime.channel import Channel
from handler_sdk._host.runtime.importer import Importer
from handler_sdk._host.runtime.time_limit import ImportTimeout, TimeLimit
from handler_sdk._registry import HandlerId, Registration


class Extension(Protocol):
    """The module through which the coordinator runs Airflow's own Dags and operators in this host.

    It is imported only after Airflow, and so not at all for a bundle that does without.
    """

    def attach(self, files: list[str]) -> None:
        """Airflow has just been imported, for one of `files`."""

    def describe(self, modules: dict[str, ModuleType], request: bytes) -> bytes:
        """The `extension` field of the description of these modules, by file. Each is given once."""

    def forget(self) -> set[str]:
        """Forget the Dags made so far. Returns the files that were being imported when one was made."""

    def dag_files(self) -> dict[str, str]:
        """The file of each Python Dag that `describe` found, by Dag id."""

    def warm_up(self, *, expects_dags: bool = False) -> None:
        """The first worker is about to be forked. Do once what each would otherwise repeat."""

    def run(self, channel: Channel, job: bytes) -> Message:
        """The outcome of a try whose `start` has an `extension` field."""

    def answering(self, channel: Channel) -> AbstractContextManager[None]:
        """In this block, Airflow's own hooks and variables ask the coordinator."""

    def serving(self, channel: Channel) -> AbstractContextManager[None]:
        """In this block, Airflow also knows the context of the handler's try."""


class Program:
    """Loading is a series of steps: one for each of the bundle's files, and last `AIRFLOW_STEP`."""

    def __init__(self, bundle: HostFiles, importer: Importer, *, is_described: bool) -> None:
        self.extension: Extension | None = None
        self.on_extension: Callable[[Extension], object] | None = None
        """Called if Airflow is first imported while it is set."""
        self.handlers: dict[HandlerId, TypedFunction] = {}
        self.reports: dict[str, FileReport] = defaultdict(FileReport)
        self.failures: dict[str, str] = {}
        """Why a file could not be imported."""
        self.importer = importer
        self.bundle = bundle
        self.time_limit = TimeLimit(bundle.import_timeout)
        self._is_described = is_described
        self._imported: set[str] = set()
        self._shown_to_extension: set[str] = set()
        # By `id`. One function may serve thousands of tasks, and each fork takes longer the more memory there is.
        self._functions: dict[int, TypedFunction] = {}
        importer.use(bundle)
        withheld.guard(bundle.withheld)
        airflow_imports.install(self._attach_extension, self.time_limit.paused)
        if "airflow" in sys.modules:
            # It was imported ahead, perhaps by a library that makes Dags, so no file need ever ask for it.
            __import__("airflow")

    @property
    def steps(self) -> list[str]:
        return [*(file for file in self.bundle.files if file not in self.bundle.refused), AIRFLOW_STEP]

    def take(self, step: str) -> BaseException | None:
        """Take one step of loading, unless that has been done. Returns what a file raised."""
        if step == AIRFLOW_STEP:
            for file in sorted(self._imported):
                self.show_to_extension(file)
            self._load_request()
        elif step not in self._imported:
            self._imported.add(step)
            return self._import(step)
        return None

    def show_to_extension(self, file: str) -> None:
        if self.extension and file in self.importer.modules and file not in self._shown_to_extension:
            self._shown_to_extension.add(file)
            self.reports[file].extension = self.extension.describe({file: self.importer.modules[file]}, b"")

    def warm_up(self) -> None:
        """Do once the imports that each worker would otherwise repeat."""
        for typed in self._functions.values():
            typed.warm_up()
        if self.extension:
            self.extension.warm_up()

    def expect_dags(self) -> None:
        """Get Airflow ready for the Dags that each worker will import for itself."""
        __import__("airflow")
        if self.extension:
            self.extension.warm_up(expects_dags=True)

    def _load_request(self) -> None:
        if self.bundle.request and AIRFLOW_STEP not in self._shown_to_extension:
            self._shown_to_extension.add(AIRFLOW_STEP)
            with contextlib.suppress(ImportError):
                __import__("airflow")
            if self.extension:
                self.reports[AIRFLOW_STEP].extension = self.extension.describe({}, self.bundle.request)

    def _attach_extension(self) -> None:
        if self.bundle.extension:
            extension: Any = importlib.import_module(self.bundle.extension)
            extension.attach([*self.bundle.files, *self.bundle.other_files])
            self.extension = extension
            if self.on_extension:
                self.on_extension(extension)

    def _import(self, file: str) -> BaseException | None:
        try:
            with self.time_limit.running(file):
                try:
                    self.importer.load(file)
                finally:
                    # Part of the step, since reading an annotation can import a library.
                    self._register_new()
        except BaseException as error:
            frames = tracebacks.user_frames(error)
            own = next((frame for frame in reversed(frames) if frame.filename == file), None)
            if isinstance(error, ImportTimeout):
                message = too_slow(self.bundle.import_timeout)
            else:
                message = import_hints.explain(error, self.bundle)
            origin = next((f for f in reversed(frames) if f.filename in self.importer.sources), own)
            if origin and origin.filename != file:
                message += f" (in {origin.filename}:{origin.lineno})"
            self.failures[file] = message
            self._report(file, file, own.lineno if own else None, message)
            return error
        finally:
            _reopen_streams()
        return None

    def _register_new(self) -> None:
        while self.importer.registrations:
            self._register(*self.importer.registrations.popleft())

    def _register(self, registration: Registration, loaded_by: str) -> None:
        handler_id, function, file, line, local_names, module_file = registration
        ids = handler_id._asdict()
        if loaded_by in self.bundle.other_files:
            return
        try:
            if id(function) not in self._functions:
                self._functions[id(function)] = TypedFunction(function, local_names)
            typed = self._functions[id(function)]
            faults = list(typed.faults())
        except (TypeError, ValueError) as error:
            faults = [f"the signature of `{handler_id.task_id or handler_id.handler_name}` cannot be read: {error}"]
        for fault in faults:
            self._report(loaded_by, file, line, fault, **ids)
        if faults:
            return
        self.handlers[handler_id] = typed
        if self._is_described:
            source = {"location": {"file": file, "line": line}, "loaded_by": loaded_by}
            documentation = {"documentation": _documentation(function)}
            self.reports[loaded_by].handlers.append(ids | source | documentation | typed.description)
            self.reports[loaded_by].declared_by.append(os.path.realpath(module_file))
            for warning in typed.warnings():
                self._report(loaded_by, file, line, warning, is_warning=True, **ids)

    def _report(self, step: str, file: str, line: int | None, message: str, **fields: Any) -> None:
        location = {"file": file, "line": line}
        self.reports[step].load_errors.append({"location": location, "message": utf8(message), **fields})


def _reopen_streams() -> None:
    """A file may close standard output or error, as `with open(1, "w")` does. They are one pipe, so either will do."""
    for number, other in ((1, 2), (2, 1)):
        try:
            os.fstat(number)
        except OSError:
            with contextlib.suppress(OSError):
                os.dup2(other, number)


def _documentation(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    text = function.__doc__
    return utf8(inspect.cleandoc(text)) if isinstance(text, str) else ""
