"""The `Host` whose tries run in this process. Its contract is that of the records, which child processes have made."""

import builtins
import contextlib
import gc
import importlib
import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from coordinator.hosts.execution import Execution
from coordinator.hosts.in_process import surroundings
from coordinator.hosts.in_process.code import RunCode
from coordinator.hosts.in_process.patches import ImportWatcher
from coordinator.hosts.in_process.surroundings import Surroundings
from coordinator.hosts.in_process.turns import Turn, Turns, take_back_sleeps
from coordinator.hosts.local.inherited import inheriting
from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.hosts.swaps import Swap, refilling, replacing
from coordinator.model.contract import Contract
from coordinator.model.dag import Dag
from handler_sdk._extension import Channel, Message, failure, summarise, user_traceback
from handler_sdk._in_process import HandlerId, call_handler, outcome_of, sessions, watch_airflow_imports
from handler_sdk._protocol import host_pb2 as pb

_T = TypeVar("_T")
_AIRFLOWS_SIDE = "coordinator.airflow.in_host.in_test"
_DATABASE = "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"
_OF_AN_INSTALLATION = ("AIRFLOW_HOME", "AIRFLOW_CONFIG", _DATABASE)


@dataclass(frozen=True)
class OwnProcess:
    """What is known of the process in which tests run."""

    watcher: ImportWatcher
    started_in: Path
    fatal: tuple[type[BaseException], ...]
    """What ends the test when a task raises it, and not only the try."""
    on_raise: Callable[[BaseException], None] = lambda _: None
    """Is given whatever ends a try."""


@dataclass
class _Run:
    """What the tries of one run share, in one host's folder."""

    code: RunCode
    surroundings: Surroundings
    """As the top of its files has left them."""
    made_dags: list[Any] = field(default_factory=list)
    dag: Any = None


class InProcessHosts:
    """Those of one command. `environment` has the variables and connections that it was given."""

    def __init__(self, process: OwnProcess, environment: Mapping[str, str], bundles: Sequence[Path]) -> None:
        self.process = process
        self.turns = Turns(process.fatal)
        self.outside = Surroundings.present()
        self._environment = environment
        self._runs: dict[tuple[str, str, Path], _Run] = {}
        self._bundles = bundles

    def serve(self, work: Callable[[], _T], interrupt: Callable[[], None]) -> _T:
        """Carry out the command. `interrupt` stops its runs."""
        before = set(sys.modules)
        try:
            with inheriting(self.outside.environment):
                return self.turns.serve(work, interrupt)
        finally:
            if new := sys.modules.keys() - before:
                take_back_sleeps(new)
                self.process.watcher.note_captured(new)

    def host(self, spec: HostSpec, dag: Dag, imported: Sequence[str]) -> "InProcessHost | None":
        """`imported` are the modules that make the Dag or declare its handlers. None for a host that keeps processes.

        Forking is the default elsewhere, so a manifest that names it is asking for it in tests.
        """
        if not isinstance(spec, PythonHostSpec) or spec.python or (spec.manifest and spec.manifest.isolation == "fork"):
            return None
        return InProcessHost(self, spec, dag, imported)

    def import_airflow(self, spec: PythonHostSpec) -> None:
        """Ahead of the first test, whose mocks could break the import. What fails here is reported by a run."""
        in_force = self._surroundings_for(spec).in_force()
        with contextlib.suppress(Exception), in_force, self.importing_airflow(), _lasting():
            importlib.import_module(_AIRFLOWS_SIDE).warm_up()

    @contextlib.contextmanager
    def importing_airflow(self) -> Iterator[None]:
        """Airflow sets itself up as it is first imported. An installation that the tests have is left to them."""
        if _AIRFLOWS_SIDE in sys.modules:
            yield
            return
        outside = self.outside.environment
        is_set_up = "AIRFLOW_HOME" in outside or os.path.isdir(os.path.expanduser("~/airflow"))  # noqa: PTH111, PTH112
        theirs = _OF_AN_INSTALLATION if is_set_up else outside.keys() & {_DATABASE}
        environment = {name: value for name, value in os.environ.items() if name not in theirs}
        environment |= {name: outside[name] for name in theirs if name in outside}
        with (
            Swap(surroundings.environment, surroundings.put_environment, environment),
            surroundings.root_logger(logging.root.level),
            warnings.catch_warnings(action="ignore"),
        ):
            yield

    def run_of(self, context: pb.Context, spec: PythonHostSpec) -> _Run:
        if (key := (context.dag_id, context.run_id, spec.folder)) not in self._runs:
            code = RunCode(self.process.watcher, spec.folder, spec.search_path)
            self._runs[key] = _Run(code, self._surroundings_for(spec))
        return self._runs[key]

    def _surroundings_for(self, spec: PythonHostSpec) -> Surroundings:
        """Tasks run in the project's folder, unless the test has moved to another."""
        environment, directory, path = self.outside
        if spec.directory and directory == str(self.process.started_in):
            directory = str(spec.directory)
        foreign = {str(folder) for folder in self._bundles if folder not in spec.paths}
        own = [folder for folder in spec.search_path if folder not in path]
        # A host's own folder comes before its bundle's.
        at = path.index(str(spec.roots[-1])) if str(spec.roots[-1]) in path else len(path)
        path = [folder for folder in (*path[:at], *own, *path[at:]) if folder not in foreign]
        return Surroundings({**environment, **spec.env, **self._environment}, directory, path)


@dataclass(frozen=True)
class InProcessHost:
    hosts: InProcessHosts
    spec: PythonHostSpec
    dag: Dag
    imported: Sequence[str]
    contract: Contract = field(default_factory=Contract)

    def execute(self, execution: Execution) -> pb.Outcome:
        return self.hosts.turns.take(execution, lambda turn: pb.Outcome(**_Try(self, turn).run()))


class _Try:
    def __init__(self, host: InProcessHost, turn: Turn) -> None:
        self._host = host
        self._turn = turn
        self._start = turn.execution.start
        self._run = host.hosts.run_of(self._start.context, host.spec)
        self._channel = _DirectChannel(turn)
        self._stack = contextlib.ExitStack()
        self._airflow: ModuleType | None = None
        self._is_serving = False

    def run(self) -> Message:
        try:
            with self._stack:
                self._borrow_process()
                with self._turn.open():
                    return self._load() or self._call()
        except BaseException as error:
            self._note_failure(error)
            return outcome_of(error)

    def _note_failure(self, error: BaseException) -> None:
        self._host.hosts.process.on_raise(error)
        self._host.hosts.turns.note_failure(error)

    def _borrow_process(self) -> None:
        enter = self._stack.enter_context
        self._stack.callback(self._channel.close)
        enter(self._run.surroundings.in_force())
        enter(surroundings.keeping_signal_handlers())
        enter(surroundings.copying_output(self._turn.execution.log))
        enter(refilling(sessions, []))
        self._run.code.enter(self._stack)
        if self._start.extension or "airflow" in sys.modules:
            self._connect_airflow()
        enter(replacing(builtins, "__import__", builtins.__import__))
        watch_airflow_imports(self._connect_airflow, self._host.hosts.importing_airflow)

    def _connect_airflow(self) -> None:
        """Now, or when a handler first imports Airflow."""
        if self._airflow is None and self._turn.is_here:
            with self._host.hosts.importing_airflow():
                self._airflow = importlib.import_module(_AIRFLOWS_SIDE)
            self._stack.enter_context(self._airflow.hosting(self._channel, self._run.made_dags))
            if self._is_serving:
                self._stack.enter_context(self._airflow.serving(self._channel))

    def _load(self) -> Message | None:
        """Gives the outcome if it fails."""
        host, run = self._host, self._run
        files = list(map(str, host.spec.files))
        try:
            imported = [file for file in host.imported if file.startswith(tuple(host.spec.search_path))]
            run.code.load(files, imported, self._stack)
            run.surroundings = Surroundings.present()
            if self._start.extension and run.dag is None:
                assert self._airflow
                held = [value for file in files for value in run.code.globals_of(file)]
                run.dag = self._airflow.find_dag(host.dag, host.spec, run.made_dags, held, run.code.as_patched)
        except (Exception, SystemExit) as error:
            self._note_failure(error)
            message = f"the task's code could not be loaded in the test's process: {summarise(error)}"
            return failure(message, retryable=False, traceback=user_traceback(error))
        return None

    def _call(self) -> Message:
        start, channel = self._start, self._channel
        sessions.append(channel)
        self._turn.begin()
        if start.extension:
            assert self._airflow
            return dict(self._airflow.run(self._run.dag, channel, start.extension, self._note_failure))
        wanted = HandlerId(handler_name=start.handler_name)
        if not start.handler_name:
            wanted = HandlerId(start.context.dag_id, start.context.task_id)
        if not (typed := self._run.code.handler(wanted)):
            return failure(f"in the test's process, its file declares no handler for {wanted}", retryable=False)
        self._is_serving = True
        if self._airflow:
            self._stack.enter_context(self._airflow.serving(channel))
        return call_handler(typed, channel, self._turn.execution.arguments, self._stack)


class _DirectChannel(Channel):
    """A try's requests are plain calls. Nothing interrupts one, since it may be writing to the run store."""

    def __init__(self, turn: Turn) -> None:
        start = turn.execution.start
        context = {each.name: getattr(start.context, each.name) for each in start.context.DESCRIPTOR.fields}
        self._start = {"context": context, "file_folder": start.file_folder, "max_value_bytes": start.max_value_bytes}
        super().__init__("", None, self._start)
        self._turn = turn
        self._pid = os.getpid()
        self._asking = threading.RLock()
        self._is_closed = False

    def ask(self, **request: Any) -> Message:
        if "describe" in request:
            return self._start
        if os.getpid() != self._pid and not request.keys() & {"get_variable", "get_connection", "mask_secret"}:
            raise RuntimeError('a process that a task has forked cannot ask for that in a test; use isolation="fork"')
        with self._turn.open(False), self._asking:
            if self._is_closed:
                raise RuntimeError("the try that started this thread has ended, so there is nobody to ask")
            reply = self._turn.execution.answer(pb.Request(**request))
        if reply.HasField("error"):
            raise RuntimeError(reply.error)
        if reply.HasField("connection"):
            return {"connection": {"extra": b""} | _fields_of(reply.connection)}
        return _fields_of(reply)

    def tell(self, extension: bytes) -> None:
        self.ask(extension=extension)

    def close(self) -> None:
        with self._asking:
            self._is_closed = True


@contextlib.contextmanager
def _lasting() -> Iterator[None]:
    """What is made in here lasts as long as the process, so the collector is spared looking at it, now and later.

    Airflow has so many objects that those looks would take a sixth of a short suite's time.
    """
    gc.collect()
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*thresholds)


def _fields_of(message: Any) -> Message:
    return {each.name: value for each, value in message.ListFields()}
