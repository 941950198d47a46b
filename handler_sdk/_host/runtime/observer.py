"""Sees what loading reads: files, folders, modules and variables, and whatever makes its result uncertain.

Each import opens a scope, which collects what is read until it ends. What a library reads as it is imported counts for
every file of the process, since only the first to import the library would be seen to cause it.
"""

import builtins
import contextlib
import importlib
import os
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator
from importlib.machinery import FileFinder, SourceFileLoader
from types import FrameType, ModuleType
from typing import Any, Literal

from handler_sdk._host.runtime import clock
from handler_sdk._host.runtime.libraries import is_library, module_files
from handler_sdk._host.runtime.patches import Patches
from handler_sdk._host.runtime.reads import COUNTERS, Reads, note_text, unseen_bytes
from handler_sdk._protocol.inputs import (
    AIRFLOWS_VALUES,
    ALL_VARIABLES,
    CONNECTION_PREFIX,
    Kind,
    digest,
    state_of,
    status_of,
)

_NETWORK = ("connect", "getaddrinfo", "gethostbyaddr", "gethostbyname", "sendmsg", "sendto")
_PROCESSES = ("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn")
_UNSEEN = "reads data in native code"
_MACHINE = ("/dev/", "/proc/", "/sys/")
_PASS_THROUGH = ("__main__", "collections", "contextlib", "coordinator", "handler_sdk", "importlib", "os", "pathlib")
"""The packages that only carry out what their caller asks for."""
_PATH_MODULES = ("genericpath", "os", "pathlib", "posixpath")
_IMPORTERS = ("handler_sdk", "importlib", "linecache")
"""These look at the files of modules, whose text is an input already."""
_STANDARD_LIBRARY = f"{sysconfig.get_path('stdlib')}/"


class Observer:
    """Observes from `start` until `stop`. `is_own` tells the user's files from libraries."""

    def __init__(self, is_own: Callable[[str], bool]) -> None:
        self.shared = Reads()
        """What counts for every file."""
        self.modules: dict[str, Reads] = {}
        """The user's modules that can be imported without being executed, by name."""
        self.shared_modules: set[Reads] = set()
        """Those that a library has imported, and may hold on to, such as policies and plug-ins."""
        self.supply: Callable[[str], bool] = lambda name: False
        """May put a module into `sys.modules` just before it would be looked for."""
        self.on_imported: Callable[[Reads], None] = lambda reads: None
        self._is_own = is_own
        self._scopes: list[Reads] = []
        self._patches = Patches()
        self._clock = Patches()
        self._handlers: dict[str, Callable[..., None]] = {}
        self._thread = threading.get_ident()
        self._is_noting = False
        self._numpy_position: object = None
        self._scratch = os.path.dirname(os.environ.get("AIRFLOW__LOGGING__BASE_LOG_FOLDER", "/dev/null"))  # noqa: PTH120

    def start(self) -> None:
        if self._scopes:
            return
        self._scopes = [self.shared]
        self._note(Kind.STAMP, os.path.realpath(sys.executable))
        for folder in (entry for entry in sys.path if is_library(f"{entry}/")):
            self._note(Kind.LIBRARIES, folder)
        self._watch_events()
        self._watch_functions()
        self._watch_imports()
        self._clock.on_undo(self._lose_clock)
        clock.watch_clock(self._clock, self._is_own, self._note_varying)

    def stop(self) -> None:
        """An audit hook cannot be removed, so it is left with nothing to do."""
        self._handlers.clear()
        if self._scopes:
            self._scopes = []
            self._clock.undo()
            self._patches.undo()

    def total_shared(self) -> Reads:
        """With the stamp of each library module that has been imported."""
        for file in module_files():
            is_standard = file.startswith(_STANDARD_LIBRARY) and "-packages/" not in file
            if not is_standard and Kind.CONTENT.of(file) not in self.shared.inputs and not self._is_own(file):
                self.shared.inputs.setdefault(key := Kind.STAMP.of(file), state_of(key))
        return self.shared

    @contextlib.contextmanager
    def scope(self, reads: Reads, *, runs_users_code: bool = True) -> Iterator[None]:
        """Collect into `reads` what is read in this block."""
        if not self._scopes:
            yield
            return
        unseen = unseen_bytes.count()
        self._scopes.append(reads)
        try:
            yield
        finally:
            self._scopes.pop()
            if runs_users_code:
                self._end_own_scope(reads, unseen)

    @contextlib.contextmanager
    def executing(self, module: ModuleType, file: str, source: bytes | None) -> Iterator[None]:
        """The block executes one of the user's modules, from `source` if that was read earlier."""
        if not self._scopes or threading.get_ident() != self._thread:
            self._note_source(file, source)
            yield
        elif (scope := self._scopes[-1]).name == module.__name__ and scope.module is None:
            self._adopt(scope, module)
            self._note_source(file, source)
            unseen = unseen_bytes.count()
            try:
                yield
            finally:
                self._end_own_scope(scope, unseen)
        else:
            # It is being loaded from its path, as Airflow loads a plug-in.
            reads = Reads(module=module)
            try:
                with self.scope(reads):
                    self._note_source(file, source)
                    yield
            finally:
                self._count_use(reads)

    def _watch_events(self) -> None:
        handlers = self._handlers
        handlers["open"] = self._on_open
        handlers["os.listdir"] = handlers["os.scandir"] = self._on_listing
        handlers["os.putenv"] = handlers["os.unsetenv"] = self._on_variable_set
        handlers["sqlite3.connect"] = lambda path: None if path == ":memory:" else self._doubt("opens a database")
        for name in _NETWORK:
            handlers[f"socket.{name}"] = lambda *_: self._doubt("uses the network")
        for name in _PROCESSES:
            handlers[name] = lambda *_: self._doubt("starts a process")

        def on_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handlers[event](*arguments)

        sys.addaudithook(on_event)

    def _watch_functions(self) -> None:
        """Python raises no audit event for these."""
        for name in ("stat", "lstat", "access", "readlink"):
            self._patches.watch(os, name, self._on_status)
        environment: Any = type(os.environ)
        look_up, list_names = environment.__getitem__, environment.__iter__

        def get_item(variables: Any, name: Any) -> Any:
            value = None
            try:
                return (value := look_up(variables, name))
            finally:
                if isinstance(name, str | bytes):
                    self._on_variable(os.fsdecode(name), value and os.fsdecode(value))

        def iterate(variables: Any) -> Any:
            if self._scopes and self._asker() == "user":
                self._scopes[-1].variables[ALL_VARIABLES] = None
            return list_names(variables)

        self._patches.replace(environment, "__getitem__", get_item)
        self._patches.replace(environment, "__iter__", iterate)

    def _watch_imports(self) -> None:
        machinery: Any = importlib._bootstrap
        find_and_load, run_statement = machinery._find_and_load, builtins.__import__
        execute, find = SourceFileLoader.exec_module, FileFinder.find_spec

        def importing(name: str, *rest: Any) -> Any:
            """Python calls this for a module that it does not have, and for any that is asked for by name."""
            if not self._scopes or threading.get_ident() != self._thread:
                return find_and_load(name, *rest)
            try:
                if name in sys.modules or self.supply(name):
                    return find_and_load(name, *rest)
                with self._import_scope(name):
                    return find_and_load(name, *rest)
            finally:
                if name in self.modules:
                    self._count_use(self.modules[name])

        def statement(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            module = run_statement(name, globals, locals, fromlist, level)
            if self._scopes and (level or name in self.modules):
                name = module.__name__ if level else name
                names = getattr(module, "__all__", ()) if name in self.modules and fromlist == ("*",) else fromlist
                for each in (name, *(f"{name}.{member}" for member in names or ())):
                    if each in self.modules:
                        self._scopes[-1].uses.add(self.modules[each])
            return module

        def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
            if not self._is_own(loader.path):
                return execute(loader, module)
            with self.executing(module, loader.path, None):
                return execute(loader, module)

        def find_spec(finder: FileFinder, name: str, target: ModuleType | None = None) -> Any:
            self._on_lookup(finder.path, name)
            return find(finder, name, target)

        self._patches.replace(FileFinder, "find_spec", find_spec)
        self._patches.replace(machinery, "_find_and_load", importing)
        self._patches.replace(builtins, "__import__", statement)
        self._patches.replace(SourceFileLoader, "exec_module", exec_module)

    @contextlib.contextmanager
    def _import_scope(self, name: str) -> Iterator[None]:
        outer, scope = self._scopes[-1], Reads(name)
        is_for_user = outer is not self.shared and (outer.module is not None or not outer.name)
        unseen = unseen_bytes.count() if is_for_user else 0
        self._scopes.append(scope)
        try:
            yield
        except ModuleNotFoundError:
            # A folder that does not exist yet has no finder.
            for folder in sys.path if "." not in name else ():
                self._on_lookup(folder, name)
            raise
        finally:
            self._scopes.pop()
            module = sys.modules.get(name)
            if scope.module is None and module is not None and self._is_own_namespace(module):
                self._adopt(scope, module)
            if scope.module is not None:
                if parent := self.modules.get(name.rpartition(".")[0]):
                    scope.uses.add(parent)
                self.on_imported(scope)
            else:
                # A module that is not there may be written later, and is looked for again by each file that wants it.
                (outer if module is None else self.shared).add_inputs(scope)
                outer.uses |= scope.uses
                if is_for_user:
                    unseen_bytes.settle(unseen)
                    self._numpy_position = self._numpy_position or clock.numpy_position()

    def _adopt(self, scope: Reads, module: ModuleType) -> None:
        scope.module = module
        self.modules[scope.name] = scope

    def _is_own_namespace(self, module: ModuleType) -> bool:
        members = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
        return members.get("__file__") is None and any(self._is_own(f"{p}/") for p in members.get("__path__", ()))

    def _count_use(self, reads: Reads) -> None:
        self._scopes[-1].uses.add(reads)
        if self._asker() == "library":
            self.shared_modules.update(reads.closure())
            self.shared.add(reads.total())

    def _end_own_scope(self, scope: Reads, unseen_before: int) -> None:
        if unseen_bytes.settle(unseen_before) > 0:
            scope.doubt = scope.doubt or _UNSEEN
        before, self._numpy_position = self._numpy_position, clock.numpy_position()
        if before not in (None, self._numpy_position):
            scope.varies = scope.varies or clock.RANDOMNESS

    def _on_open(self, path: Any, mode: str | None, flags: int) -> None:
        if (
            self._is_noting
            or path is COUNTERS
            or flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
            or not (name := _name_of(path))
        ):
            return
        with contextlib.suppress(OSError, ValueError):
            unseen_bytes.explain(status_of(name).st_size)
        if name.startswith(_MACHINE):
            if name != os.devnull:
                self._doubt(f"reads {name}")
        elif not name.endswith(".pyc") and not self._is_for_a_stack_trace(name, sys._getframe(2)):
            self._note_path(Kind.CONTENT, name)

    def _is_for_a_stack_trace(self, file: str, opener: FrameType) -> bool:
        """A library may look at the stack as it is imported. That must not tie every file to the one importing it."""
        caller = _caller(opener, ("tokenize",))
        if not caller or _module_of(caller) != "linecache":
            return False
        return any(getattr(scope.module, "__file__", None) == file for scope in self._scopes)

    def _on_listing(self, path: Any) -> None:
        # Python lists the folders that it imports from, and `_on_lookup` has what matters of those.
        if not self._is_noting and not _module_of(sys._getframe(2)).startswith("importlib"):
            self._note_path(Kind.LISTING, _name_of(path or "."))

    def _on_status(self, path: Any = None, *args: Any, **kwargs: Any) -> None:
        if self._scopes and not self._is_noting:
            caller = _caller(sys._getframe(2), _PATH_MODULES)
            if caller and _module_of(caller).partition(".")[0] not in _IMPORTERS:
                self._note_path(Kind.STAMP, _name_of(path))

    def _on_variable(self, name: str, value: str | None) -> None:
        """What we read ourselves serves only to mask secrets."""
        if self._scopes and name.startswith(CONNECTION_PREFIX):
            reader = _caller(sys._getframe(), _PASS_THROUGH)
            if reader and not _module_of(reader).startswith("airflow."):
                note_text(name)
        if self._scopes and name not in self._scopes[-1].variables and (asker := self._asker()) != "host":
            self._scopes[-1].variables[name] = value
            # A library may remember the value, and so not ask again for the next file.
            if asker == "library" and not name.startswith(AIRFLOWS_VALUES):
                self.shared.variables.setdefault(name, value)

    def _on_variable_set(self, name: bytes, *value: bytes) -> None:
        self._scopes[-1].changed_variables.add(os.fsdecode(name))

    def _on_lookup(self, folder: object, name: str) -> None:
        self._note_path(Kind.MODULE, f"{_name_of(folder or '.')}/{name.rpartition('.')[2]}")

    def _doubt(self, reason: str) -> None:
        """What we do ourselves while we describe a Dag is no cause for doubt."""
        files = (frame.f_globals.get("__file__") for frame, _ in traceback.walk_stack(sys._getframe()))
        is_users = threading.get_ident() != self._thread or any(self._is_own(file) for file in files if file)
        if is_users and len(self._scopes) > 1:
            self._scopes[-1].doubt = self._scopes[-1].doubt or reason

    def _note_varying(self, reason: str) -> None:
        if len(self._scopes) > 1:
            self._scopes[-1].varies = self._scopes[-1].varies or reason

    def _lose_clock(self) -> None:
        if self._scopes:
            self.shared.doubt = "loads a library that changes the clock"

    def _note_source(self, file: str, source: bytes | None) -> None:
        archive, is_member, _ = file.partition(".zip/")
        if is_member and os.path.isfile(f"{archive}.zip"):  # noqa: PTH113 (never raises)
            self._note(Kind.CONTENT, f"{archive}.zip")
        elif source is None:
            self._note(Kind.CONTENT, file)
        elif self._scopes:
            self._scopes[-1].inputs[Kind.CONTENT.of(file)] = digest(source)

    def _note_path(self, kind: Kind, path: str) -> None:
        if path and self._is_own(f"{path}/") and not f"{path}/".startswith((*_MACHINE, f"{self._scratch}/")):
            self._note(kind, path)

    def _note(self, kind: Kind, path: str) -> None:
        if self._scopes and (key := kind.of(path)) not in self._scopes[-1].inputs:
            unseen = unseen_bytes.count() if kind is Kind.CONTENT else None
            with self._quietly():
                self._scopes[-1].inputs[key] = state_of(key)
            if unseen is not None:
                unseen_bytes.settle(unseen)

    @contextlib.contextmanager
    def _quietly(self) -> Iterator[None]:
        """What we read ourselves is no input."""
        was_noting, self._is_noting = self._is_noting, True
        try:
            yield
        finally:
            self._is_noting = was_noting

    def _asker(self) -> Literal["user", "library", "host"]:
        """Whose code has asked for what is being done."""
        if (frame := _caller(sys._getframe(1), _PASS_THROUGH)) is None:
            return "host"
        # Airflow goes through the whole environment here, for settings of its own, which count for every file anyway.
        if frame.f_code.co_name == "_collect_kwarg_env_vars" and _module_of(frame).startswith("airflow."):
            return "host"
        return "user" if self._is_own(frame.f_globals.get("__file__") or "/") else "library"


def _caller(frame: FrameType | None, passed_over: tuple[str, ...]) -> FrameType | None:
    """The first frame, from this one outwards, that is in none of these packages."""
    while frame and _module_of(frame).partition(".")[0] in passed_over:
        frame = frame.f_back
    return frame


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _name_of(path: Any) -> str:
    """Empty for a descriptor."""
    try:
        return os.path.abspath(os.fsdecode(path))  # noqa: PTH100 (links stay as they are)
    except (TypeError, OSError):
        return ""
