"""`Project`, the public API. The commands are built on it."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, Self

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic, DiagnosticError
from coordinator.model.masking import Masker, redact
from coordinator.model.run import FINAL, UNENDED, Run, State, TaskInstance
from coordinator.model.wording import listed
from coordinator.readers.config.env_file import ENV_FILE_VARIABLE
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import Config, default_home, load_config
from coordinator.readers.files import absolute
from coordinator.readers.host_manifest import ISOLATIONS
from coordinator.runner import api_arguments as given
from coordinator.runner.api_arguments import AssetEvents, Connections
from coordinator.runner.backfill import BackfillRange
from coordinator.runner.chains import has_work_left
from coordinator.runner.engine import Engine
from coordinator.runner.observer import Observer
from coordinator.runner.results import BackfillResult, CoordinatorError, RunResult, TaskResult, presented, run_result
from coordinator.runner.resume import config_of, only_instance, restored_conf
from coordinator.runner.run_context import RunRequest
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.store.runs import LATEST, RunStore
from coordinator.workspace.checked import CheckedProject
from coordinator.workspace.shelf import WorkspaceShelf

StrPath = str | os.PathLike[str]


class Project:
    """A set of bundles to check and run. Use it in a `with`, or `close` it, to stop the processes that it keeps warm.

    `bundles` are folders, and `config` is an airflow.cfg that lists some; with neither, they are looked for as the
    commands do. `home` holds the runs. Relative paths start from `directory`, where Python tasks also run. The working
    directory and the environment are read once, now. Each method sees the files as they then are, and any thread may
    call it. Bad input raises `CoordinatorError`. With `verbose`, progress and logs go to standard error.
    """

    _follows_edits = True
    _waits_for_retries = True

    def __init__(
        self,
        *,
        bundles: Iterable[StrPath] = (),
        config: StrPath | None = None,
        home: StrPath | None = None,
        directory: StrPath | None = None,
        isolation: Literal["fork", "spawn", "shared"] | None = None,
        verbose: bool = False,
    ) -> None:
        self._environment = dict(os.environ)
        self._directory = Path.cwd()
        with self._reporting():
            if isolation not in (None, *ISOLATIONS):
                raise given.usage(f"`isolation` is one of {listed(ISOLATIONS)}")
            try:
                self._directory = absolute(Path(directory or ""))
                self._folders = [Path(bundles)] if isinstance(bundles, str | os.PathLike) else list(map(Path, bundles))
                self._config_file = None if config is None else Path(config)
                home = home and absolute(Path(home), self._directory)
            except TypeError as error:
                raise given.usage(f"`bundles`, `config`, `home` and `directory` take paths: {error}") from None
        self._home = Path(home or default_home(self._directory, self._environment))
        self._isolation: str | None = isolation
        self._observer: Observer = _ProjectObserver(verbose=verbose)
        self._shelf = WorkspaceShelf(lambda message: self._observer.announce(message), self._follows_edits)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Interrupt the runs in progress, and stop every process."""
        if isinstance(self._observer, _ProjectObserver):
            self._observer.interrupt_all()
        self._shelf.close()

    def check(self) -> list[Diagnostic]:
        """Every error and warning in the bundles, by file and line. It runs no task, but does import their code."""
        with self._reporting():
            return self._presented(self._load().diagnostics)

    def run(
        self,
        dag_id: str,
        *,
        conf: Mapping[str, Any] | None = None,
        logical_date: datetime | date | str | None = None,
        variables: Mapping[str, Any] | None = None,
        connections: Connections | None = None,
        parallelism: int | None = None,
        pools: Mapping[str, int] | None = None,
        follow_assets: bool = False,
        asset_events: AssetEvents | None = None,
        answers: Mapping[str, Any] | None = None,
        fake: Mapping[str, Any] | None = None,
    ) -> RunResult:
        """Check a Dag and run it to its end, with the runs that it triggers.

        `variables` and `connections` win over those in the environment. With `follow_assets`, the Dags whose asset
        conditions it meets run too. `asset_events` are its triggering events, in place of the stored ones, and
        `answers` are a person's, by the id of the task that asks. `fake` has, by task id, a result, a function or an
        exception that stands in for the task.
        """
        with self._reporting():
            request = RunRequest(
                given.text("dag_id", dag_id),
                given.json_object("conf", conf),
                given.moment("logical_date", logical_date),
                given.environment(variables, connections),
                given.pool_sizes(pools),
                given.count("parallelism", parallelism),
                bool(follow_assets),
                given.asset_events(asset_events),
                given.answers(answers),
                given.fakes(fake),
                self._waits_for_retries,
            )
            with self._store() as store, self._engine(store, self._configure(), self._isolation) as engine:
                return engine.run(request)

    def backfill(
        self,
        dag_id: str,
        from_date: datetime | date | str,
        to_date: datetime | date | str,
        *,
        max_active_runs: int | None = None,
        dry_run: bool = False,
        conf: Mapping[str, Any] | None = None,
        variables: Mapping[str, Any] | None = None,
        connections: Connections | None = None,
        parallelism: int | None = None,
        pools: Mapping[str, int] | None = None,
        follow_assets: bool = False,
    ) -> BackfillResult:
        """Make the timetable's runs between two dates, both included. The dates that have succeeded are skipped."""
        with self._reporting(), self._store() as store:
            earliest, latest = given.moment("from_date", from_date), given.moment("to_date", to_date)
            if not earliest or not latest or earliest > latest:
                raise given.usage("a backfill needs a first date, and a last date that is not before it")
            span = BackfillRange(earliest, latest, given.count("max_active_runs", max_active_runs), bool(dry_run))
            request = RunRequest(
                given.text("dag_id", dag_id),
                given.json_object("conf", conf),
                environment=given.environment(variables, connections),
                pools=given.pool_sizes(pools),
                parallelism=given.count("parallelism", parallelism),
                follows_assets=bool(follow_assets),
                waits_for_retries=self._waits_for_retries,
            )
            with self._engine(store, self._configure(), self._isolation) as engine:
                return engine.backfill(request, span)

    def resume(
        self,
        run_id: str = LATEST,
        *,
        from_tasks: str | Iterable[str] = (),
        only_tasks: str | Iterable[str] = (),
        conf: Mapping[str, Any] | None = None,
        latest: bool = False,
        variables: Mapping[str, Any] | None = None,
        connections: Connections | None = None,
        parallelism: int | None = None,
        pools: Mapping[str, int] | None = None,
        answers: Mapping[str, Any] | None = None,
    ) -> RunResult:
        """Go on with a run and with those that it led to, using the code as it is now. Successes keep their results.

        `from_tasks` run again in any case, with all that is downstream. `only_tasks` run again, and nothing else.
        `conf` gives the secrets of the run's conf again. `latest` moves git bundles on from the run's commits.
        """
        with self._reporting(), self._store() as store:
            rerun = Rerun(given.task_ids("from_tasks", from_tasks), given.task_ids("only_tasks", only_tasks))
            if rerun.from_tasks and rerun.only_tasks:
                raise given.usage("tasks can be run again with what is downstream or alone, but not both at once")
            record = store.claim(store.find(given.text("run_id", run_id)))
            # It may have gone on, in another process, until the claim.
            run = record.run = store.find(record.run.run_id, record.run.dag_id)
            if run.state in UNENDED:
                run.state, run.interrupted = State.FAILED, True
            instances = record.instances()
            if any(instance.state is State.FAILED for instance in instances):
                # A run is judged by its last tasks, which may have gone on without one that failed.
                run.state = State.FAILED
            if not rerun.named and not has_work_left(store, run):
                return run_result(record, instances)
            whole_conf = restored_conf(run.conf, given.json_object("conf", conf), self._observer.ask_secret)
            if redact(whole_conf) != run.conf:
                message = "a run keeps its conf: --conf may only give its secrets again"
                raise given.usage(message, "start a new run to change it")
            earlier = run.origin
            request = RunRequest(
                run.dag_id,
                whole_conf,
                environment=given.environment(variables, connections),
                pools=earlier.pools | given.pool_sizes(pools),
                parallelism=given.count("parallelism", parallelism) or earlier.parallelism,
                follows_assets=earlier.follows_assets,
                answers=given.answers(answers),
                waits_for_retries=self._waits_for_retries,
            )
            versions = {} if latest else earlier.versions
            for name, version in versions.items():
                self._observer.announce(f"`{name}` is at the run's commit, {version[:12]}; --latest moves it on")
            with self._engine(store, self._configure(run), self._isolation or earlier.isolation, versions) as engine:
                return engine.resume(run, request, rerun, keeps_bundles=not self._names_bundles)

    def call(
        self,
        dag_id: str,
        task_id: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        from_run: str | None = None,
        map_index: int | None = None,
        conf: Mapping[str, Any] | None = None,
        logical_date: datetime | date | str | None = None,
        variables: Mapping[str, Any] | None = None,
        connections: Connections | None = None,
    ) -> TaskResult:
        """Run one task, once, and leave the history as it is.

        It gets `arguments`, or else the literals in the Dag. With `from_run` it gets what it had in that run, and
        `arguments` override single ones.
        """
        with self._reporting(), self._store() as store:
            dag_id, task_id = given.text("dag_id", dag_id), given.text("task_id", task_id)
            map_index, whole_conf = given.count("map_index", map_index, -1), given.json_object("conf", conf)
            earlier, instance = None, TaskInstance(task_id, -1 if map_index is None else map_index)
            if from_run is not None:
                earlier = store.record(store.find(given.text("from_run", from_run), dag_id))
                instance = only_instance(earlier, task_id, map_index)
                whole_conf = restored_conf(earlier.run.conf, whole_conf, self._observer.ask_secret)
            moment = given.moment("logical_date", logical_date)
            request = RunRequest(dag_id, whole_conf, moment, given.environment(variables, connections))
            values = None if arguments is None else given.json_object("arguments", arguments)
            with self._engine(store, self._configure(earlier.run if earlier else None), self._isolation) as engine:
                return engine.call(request, instance, values, earlier)

    @property
    def _names_bundles(self) -> bool:
        return bool(self._config_file or self._folders)

    def _store(self) -> RunStore:
        return RunStore(self._home)

    def _configure(self, earlier: Run | None = None) -> Config:
        """For an earlier run, that run's own configuration, unless this project names its bundles."""
        environment = self._environment
        if earlier and earlier.origin.env_file:
            environment = {ENV_FILE_VARIABLE: earlier.origin.env_file} | environment
        if earlier and not self._names_bundles:
            return config_of(earlier.origin, self._directory, self._home, environment)
        return load_config(
            self._config_file, self._folders, directory=self._directory, home=self._home, environment=environment
        )

    def _load(self, dag_id: str | None = None) -> CheckedProject:
        with self._shelf.using(self._configure(), self._isolation, {}) as workspace:
            return workspace.load(dag_id)

    @contextlib.contextmanager
    def _engine(
        self, store: RunStore, config: Config, isolation: str | None, versions: Mapping[str, str] | None = None
    ) -> Iterator[Engine]:
        with self._shelf.using(config, isolation, versions or {}) as workspace:
            yield Engine(workspace, store, self._observer, self._directory)

    def _presented(self, diagnostics: list[Diagnostic]) -> list[Diagnostic]:
        return presented(diagnostics, masker_for(self._environment), self._directory)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except DiagnosticError as error:
            raise CoordinatorError(self._presented([error.diagnostic])) from None
        except CoordinatorError as error:
            error.diagnostics[:] = self._presented(error.diagnostics)
            raise


class _ProjectObserver(Observer):
    """Knows the runs in progress, and with `verbose` shows them."""

    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        self._changed = threading.Condition()
        self._interrupts: list[Callable[[], None]] = []

    def interrupt_all(self) -> None:
        with self._changed:
            for interrupt in self._interrupts:
                interrupt()
            self._changed.wait_for(lambda: not self._interrupts)

    @contextlib.contextmanager
    def running(self, run: Run | None, dag: Dag, masker: Masker, interrupt: Callable[[], None]) -> Iterator[None]:
        with self._changed:
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._changed:
                self._interrupts.remove(interrupt)
                self._changed.notify_all()

    def announce(self, message: str) -> None:
        if self._verbose:
            print(message, file=sys.stderr)

    def changed(self, instance: TaskInstance) -> None:
        if instance.state in FINAL:
            self.announce(f"{instance.label}: {instance.state}")

    def printed(self, instance: TaskInstance, lines: bytes) -> None:
        for line in lines.decode(errors="replace").splitlines() if self._verbose else ():
            self.announce(f"{instance.label} | {line}")
