"""`Project`, the public API. It checks its arguments, and leaves the work to a `ProjectService`."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic, DiagnosticError
from coordinator.model.masking import Masker
from coordinator.model.run import FINAL, Run, RunOptions, TaskInstance
from coordinator.readers.files import absolute
from coordinator.runner import api_arguments as given
from coordinator.runner.api_arguments import AssetEvents, Connections
from coordinator.runner.backfill import BackfillRange
from coordinator.runner.command import Overrides
from coordinator.runner.observer import Observer
from coordinator.runner.project_service import ProjectService
from coordinator.runner.results import BackfillResult, CoordinatorError, RunResult, TaskResult
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.store.runs import LATEST

if TYPE_CHECKING:
    from coordinator.runner.dag_infos import DagInfo
    from coordinator.runner.dag_summaries import DagDetails, DagSummary
    from coordinator.runner.diffing import DiffResult
    from coordinator.runner.rendering import RenderResult

StrPath = str | os.PathLike[str]


class Project:
    """A set of bundles to check and run. Use it in a `with`, or `close` it, to stop the processes that it keeps warm.

    `bundles` are folders, and `config` is an airflow.cfg that lists some; with neither, they are looked for as the
    commands do. `home` holds the runs. Relative paths start from `directory`, where Python tasks also run. The working
    directory and the environment are read once, now. Each method sees the files as they then are, and any thread may
    call it. Bad input raises `CoordinatorError`. With `verbose`, progress and logs go to standard error.
    """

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
        try:
            given.isolation(isolation)
            try:
                root = absolute(Path(directory or ""))
                folders = [Path(bundles)] if isinstance(bundles, str | os.PathLike) else list(map(Path, bundles))
                file = None if config is None else Path(config)
                store = absolute(Path(home), root) if home else None
            except TypeError as error:
                raise given.usage(f"`bundles`, `config`, `home` and `directory` take paths: {error}") from None
        except DiagnosticError as error:
            raise CoordinatorError([error.diagnostic]) from None
        observer = _ProjectObserver(verbose=verbose)
        self._service = ProjectService.open(root, folders, file, observer, home=store, isolation=isolation)

    @classmethod
    def from_service(cls, service: ProjectService) -> Self:
        """For the commands and the pytest plug-in. It is not part of the public API."""
        project = cls.__new__(cls)
        project._service = service
        return project

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Interrupt the runs in progress, and stop every process."""
        self._service.close()

    def check(self) -> list[Diagnostic]:
        """Every error and warning in the bundles, by file and line. It runs no task, but does import their code."""
        with self._reporting():
            return self._service.presented(self._service.load().diagnostics)

    @property
    def dags(self) -> Mapping[str, "DagInfo"]:
        """The Dags as they are declared, by id. Going through all of them raises if a file or a Dag did not load."""
        with self._reporting():
            return self._service.dags()

    def dag_summaries(self) -> list["DagSummary"]:
        """Each Dag that loads, by id, with its schedule, next run, owners and tags."""
        with self._reporting():
            return self._service.dag_summaries()[0]

    def dag_details(
        self, dag_id: str, *, from_date: datetime | date | str | None = None, count: int = 5
    ) -> "DagDetails":
        """When a Dag runs, from now or from `from_date`, and what it needs and depends on."""
        with self._reporting():
            earliest, most = given.moment("from_date", from_date), given.count("count", count) or 1
            return self._service.dag_details(given.text("dag_id", dag_id), earliest, most)

    def render(
        self,
        dag_id: str,
        task_id: str | None = None,
        *,
        logical_date: datetime | date | str | None = None,
        scheduled: bool = False,
        conf: Mapping[str, Any] | None = None,
        from_run: str | None = None,
        variables: Mapping[str, Any] | None = None,
        connections: Connections | None = None,
    ) -> "RenderResult":
        """Each task's fields, or one task's, rendered for the next run or for `logical_date`. No task runs.

        A date gives the manual run that `run` makes, or with `scheduled` the schedule's own run of that date.
        With `from_run`, that run's dates, conf and XComs are used. Secrets are masked.
        """
        from coordinator.runner.rendering import RenderRequest

        with self._reporting():
            request = RenderRequest(
                None if task_id is None else given.text("task_id", task_id),
                given.moment("logical_date", logical_date),
                None if conf is None else given.json_object("conf", conf),
                environment=given.environment(variables, connections),
                scheduled=scheduled,
            )
            earlier = None if from_run is None else given.text("from_run", from_run)
            [result], _ = self._service.render(given.text("dag_id", dag_id), request, earlier)
            return replace(result, diagnostics=self._service.presented(result.diagnostics))

    def diff(self, ref: str | None = None) -> "DiffResult":
        """What differs from a git ref, by default where this branch left the main one. That code is imported too."""
        with self._reporting():
            return self._service.diff(None if ref is None else given.text("ref", ref))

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
        fake: Mapping[Any, Any] | None = None,
        retries: bool = True,
        isolation: Literal["fork", "spawn", "shared"] | None = None,
    ) -> RunResult:
        """Check a Dag and run it to its end, with the runs that it triggers.

        `variables` and `connections` win over those in the environment. With `follow_assets`, the Dags whose asset
        conditions it meets run too. `asset_events` are its triggering events, in place of the stored ones, and
        `answers` are a person's, by the id of the task that asks. `fake` has a result, a function or an exception
        that stands in for tasks, by their id, a pattern, their operator's class or `DAG/TASK`. Without `retries` a task
        has one try. `isolation` is in place of the project's.
        """
        with self._reporting():
            service = replace(self._service, isolation=given.isolation(isolation) or self._service.isolation)
            return service.run(
                given.text("dag_id", dag_id),
                given.json_object("conf", conf),
                given.moment("logical_date", logical_date),
                given.asset_events(asset_events),
                _options(pools, parallelism, follow_assets),
                self._overrides(variables, connections, answers, fake, retries=bool(retries)),
            )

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
        with self._reporting():
            earliest, latest = given.moment("from_date", from_date), given.moment("to_date", to_date)
            if not earliest or not latest or earliest > latest:
                raise given.usage("a backfill needs a first date, and a last date that is not before it")
            span = BackfillRange(earliest, latest, given.count("max_active_runs", max_active_runs), bool(dry_run))
            return self._service.backfill(
                given.text("dag_id", dag_id),
                given.json_object("conf", conf),
                span,
                _options(pools, parallelism, follow_assets),
                self._overrides(variables, connections),
            )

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
        fake: Mapping[Any, Any] | None = None,
    ) -> RunResult:
        """Go on with a run and with those that it led to, using the code as it is now.

        What did not succeed runs again, with all that depends on it. The run keeps its fakes: `fake` adds to them or
        replaces them, and must give again those that could not be stored.
        `from_tasks` run again in any case, with all that is downstream. `only_tasks` run again, and nothing else.
        `conf` gives the secrets of the run's conf again. `latest` moves git bundles on from the run's commits.
        """
        with self._reporting():
            rerun = Rerun(given.task_ids("from_tasks", from_tasks), given.task_ids("only_tasks", only_tasks))
            if rerun.from_tasks and rerun.only_tasks:
                raise given.usage("tasks can be run again with what is downstream or alone, but not both at once")
            return self._service.resume(
                given.text("run_id", run_id),
                given.json_object("conf", conf),
                rerun,
                _options(pools, parallelism),
                self._overrides(variables, connections, answers, fake),
                latest=latest,
            )

    def call(
        self,
        dag_id: str,
        task_id: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        from_run: str | None = None,
        map_index: int | None = None,
        iteration: int | None = None,
        conf: Mapping[str, Any] | None = None,
        logical_date: datetime | date | str | None = None,
        variables: Mapping[str, Any] | None = None,
        connections: Connections | None = None,
    ) -> TaskResult:
        """Run one task, once, and leave the history as it is.

        It gets `arguments`, or else the literals in the Dag. With `from_run` it gets what it had in that run, and
        `arguments` override single ones.
        """
        with self._reporting():
            return self._service.call(
                given.text("dag_id", dag_id),
                given.text("task_id", task_id),
                given.count("map_index", map_index, -1),
                given.count("iteration", iteration),
                None if arguments is None else given.json_object("arguments", arguments),
                None if from_run is None else given.text("from_run", from_run),
                given.json_object("conf", conf),
                given.moment("logical_date", logical_date),
                self._overrides(variables, connections),
            )

    def _overrides(
        self,
        variables: Mapping[str, Any] | None,
        connections: Connections | None,
        answers: Mapping[str, Any] | None = None,
        fake: Mapping[Any, Any] | None = None,
        *,
        retries: bool = True,
    ) -> Overrides:
        environment = given.environment(variables, connections)
        return Overrides(environment, given.answers(answers), given.fakes(fake), self._service.is_test, retries)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except DiagnosticError as error:
            raise CoordinatorError(self._service.presented([error.diagnostic])) from None
        except CoordinatorError as error:
            error.diagnostics[:] = self._service.presented(error.diagnostics)
            raise


def _options(pools: Mapping[str, int] | None, parallelism: int | None, follow_assets: bool = False) -> RunOptions:
    sizes, most = given.pool_sizes(pools), given.count("parallelism", parallelism)
    return RunOptions(pools=sizes, parallelism=most, follows_assets=bool(follow_assets))


class _ProjectObserver(Observer):
    """Knows the runs in progress, and with `verbose` shows them."""

    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        self._changed = threading.Condition()
        self._interrupts: list[Callable[[], None]] = []

    def interrupt_runs(self) -> None:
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
