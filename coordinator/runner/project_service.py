"""What a project can do, beneath the public API. The commands, pytest and `Project` each set up their own."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.run import UNENDED, Run, RunOptions, State, TaskInstance
from coordinator.readers.config.env_file import ENV_FILE_VARIABLE
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.for_tests import with_advice_for_tests
from coordinator.readers.config.load import Config, default_home, load_config
from coordinator.runner import stored_conf
from coordinator.runner.backfill import BackfillRange
from coordinator.runner.chains import has_work_left
from coordinator.runner.command import Command, Overrides, find_dag
from coordinator.runner.engine import Engine, SuppliedEvents
from coordinator.runner.instance_lookup import only_instance
from coordinator.runner.observer import Observer
from coordinator.runner.results import BackfillResult, Refusal, RunResult, TaskResult, presented, run_result
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.store.runs import RunStore
from coordinator.runner.stored_conf import Conf
from coordinator.workspace.cache import WorkspaceCache
from coordinator.workspace.checked import CheckedProject
from coordinator.workspace.workspace import Workspace

if TYPE_CHECKING:
    # Every command imports this module, and most need none of these.
    from coordinator.hosts.in_process.host import InProcessHosts, OwnProcess
    from coordinator.runner.dag_infos import DagInfos
    from coordinator.runner.dag_summaries import DagDetails, DagSummary
    from coordinator.runner.diffing import DiffResult
    from coordinator.runner.rendering import RenderRequest, RenderResult

_T = TypeVar("_T")


@dataclass(frozen=True)
class ProjectService:
    """Loads and runs a project's Dags. Its arguments are taken to be valid, and it raises what `Engine` does.

    `dataclasses.replace` gives one that shares the warm hosts, and has an observer or a store of its own.
    """

    directory: Path
    folders: Sequence[Path]
    config_file: Path | None
    home: Path
    """Where fetched bundles and caches lie."""
    isolation: str | None
    workspaces: WorkspaceCache
    observer: Observer
    open_store: Callable[[], RunStore]
    read_environment: Callable[[], Mapping[str, str]]
    owns_workspaces: bool = True
    own_process: "OwnProcess | None" = None
    """Set for a test, whose Python tasks run in it unless an isolation is chosen."""
    read_on_import: set[str] = field(default_factory=set)
    """The variables and connections that a caller has given, and that some file is known to read as it is imported."""

    @classmethod
    def open(
        cls,
        directory: Path,
        folders: Sequence[Path],
        config_file: Path | None,
        observer: Observer,
        *,
        home: Path | None = None,
        isolation: str | None = None,
        follows_edits: bool = True,
    ) -> "ProjectService":
        """One with its own hosts, its runs in `home`, and the environment as it is now."""
        environment = dict(os.environ)
        home = home or default_home(directory, environment)
        workspaces, open_store = WorkspaceCache(observer.announce, follows_edits), partial(RunStore, home)
        return cls(directory, folders, config_file, home, isolation, workspaces, observer, open_store, environment.copy)

    @property
    def is_test(self) -> bool:
        return self.own_process is not None

    def close(self) -> None:
        self.observer.interrupt_runs()
        if self.owns_workspaces:
            self.workspaces.close()

    def configure(self, earlier: Run | None = None) -> Config:
        """For an earlier run, that run's own configuration, unless this project names its bundles."""
        file, folders, directory = self.config_file, self.folders, self.directory
        if earlier and not self._names_bundles:
            file, folders, directory = self._sources_of(earlier.options)
        environment = self.read_environment()
        if earlier and earlier.options.env_file:
            environment = {ENV_FILE_VARIABLE: earlier.options.env_file, **environment}
        config = load_config(file, folders, directory=directory, home=self.home, environment=environment)
        return replace(config, reuses_varying_records=self.is_test and not self.isolation)

    def load(self, dag_id: str | None = None) -> CheckedProject:
        with self.workspaces.using(self.configure(), self.isolation, {}) as workspace:
            return workspace.load(dag_id)

    def presented(self, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
        if self.is_test:
            diagnostics = [replace(each, message=with_advice_for_tests(each.message)) for each in diagnostics]
        return presented(diagnostics, masker_for(self.read_environment()), self.directory)

    def run(
        self,
        dag_id: str,
        conf: Conf,
        logical_date: datetime | None,
        events: SuppliedEvents,
        options: RunOptions,
        overrides: Overrides,
    ) -> RunResult:
        with self.open_store() as store:
            return self._carry_out(
                dag_id,
                store,
                self.configure(),
                options,
                overrides,
                lambda engine: engine.run(conf, logical_date, events),
            )

    def backfill(
        self, dag_id: str, conf: Conf, span: BackfillRange, options: RunOptions, overrides: Overrides
    ) -> BackfillResult:
        with self.open_store() as store:
            return self._carry_out(
                dag_id, store, self.configure(), options, overrides, lambda engine: engine.backfill(conf, span)
            )

    def resume(
        self, run_id: str, secrets: Conf, rerun: Rerun, changes: RunOptions, overrides: Overrides, *, latest: bool
    ) -> RunResult:
        """The pools and the parallelism of `changes` win over the run's own."""
        with self.open_store() as store:
            record = store.claim(store.find(run_id))
            # It may have gone on, in another process, until the claim.
            run = record.run = store.find(record.run.run_id, record.run.dag_id)
            instances = record.instances()
            if run.state in UNENDED:
                run.state, run.interrupted = State.FAILED, True
            if any(instance.state is State.FAILED for instance in instances):
                # A run is judged by its last tasks, which may have gone on without one that failed.
                run.state = State.FAILED
            if not rerun.named and not has_work_left(store, run):
                return run_result(record, instances)
            conf = stored_conf.restored(run, secrets, self.observer.ask_secret)
            if not stored_conf.is_same_but_for_secrets(run.conf, conf):
                message = "a run keeps its conf: --conf may only give its secrets again"
                raise DiagnosticError(Code.USAGE, message, hint="start a new run to change it")
            options = replace(
                run.options,
                directory="" if self._names_bundles else run.options.directory,
                versions={} if latest else run.options.versions,
                pools=run.options.pools | changes.pools,
                parallelism=changes.parallelism or run.options.parallelism,
            )
            if latest:
                self.workspaces.renew()
            for name, version in options.versions.items():
                self.observer.announce(f"`{name}` is at the run's commit, {version[:12]}; --latest moves it on")
            return self._carry_out(
                run.dag_id,
                store,
                self.configure(run),
                options,
                overrides,
                lambda engine: engine.resume(run, conf, rerun),
            )

    def call(
        self,
        dag_id: str,
        task_id: str,
        map_index: int | None,
        iteration: int | None,
        arguments: dict[str, Any] | None,
        from_run: str | None,
        conf: Conf,
        logical_date: datetime | None,
        overrides: Overrides,
    ) -> TaskResult:
        with self.open_store() as store:
            earlier, instance = (
                None,
                TaskInstance(task_id, -1 if map_index is None else map_index, iteration=iteration or 0),
            )
            if from_run is not None:
                earlier = store.record(store.find(from_run, dag_id))
                instance = only_instance(earlier, task_id, map_index, iteration)
                conf = stored_conf.restored(earlier.run, conf, self.observer.ask_secret)
            config = self.configure(earlier.run if earlier else None)
            return self._carry_out(
                dag_id,
                store,
                config,
                RunOptions(),
                overrides,
                lambda engine: engine.call(instance, arguments, conf, logical_date, earlier),
            )

    def render(
        self, dag_id: str | None, request: "RenderRequest", from_run: str | None
    ) -> tuple[list["RenderResult"], list[Diagnostic]]:
        """Every Dag if none is named, and then also the errors that may have kept one from loading."""
        from coordinator.runner.rendering import render_dags

        with self.open_store() as store:
            earlier = None if from_run is None else store.record(store.find(from_run, dag_id))
            with self.workspaces.using(
                self.configure(earlier.run if earlier else None), self.isolation, {}
            ) as workspace:
                project = workspace.load(dag_id)
                dags = [find_dag(project, dag_id)] if dag_id else [each for _, each in sorted(project.dags.items())]
                if dag_id and not dags[0].is_loaded:
                    raise Refusal(dags[0].errors, dag_id, None, len(dags[0].errors))
                loaded = [each for each in dags if each.is_loaded]
                here = None if self.isolation else self._in_process_hosts(request.environment, workspace)
                work = partial(render_dags, workspace, loaded, replace(request, earlier=earlier), here)
                results = here.serve(work, lambda: None) if here else work()
        return results, [] if dag_id else _load_errors(project)

    def dags(self) -> "DagInfos":
        from coordinator.runner.dag_infos import DagInfos

        project = self.load()
        loaded = {dag_id: checked.dag for dag_id, checked in project.dags.items() if checked.is_loaded}
        return DagInfos(
            loaded, self.presented(_load_errors(project)), str(self.directory), project.config.sensitive_names
        )

    def dag_summaries(self) -> tuple[list["DagSummary"], list[Diagnostic]]:
        """With the errors that may have kept a Dag from loading."""
        from coordinator.runner.dag_summaries import summaries

        with self.workspaces.using(self.configure(), self.isolation, {}) as workspace:
            project = workspace.load()
            return summaries(workspace, project), _load_errors(project)

    def dag_details(self, dag_id: str, from_date: datetime | None, count: int) -> "DagDetails":
        from coordinator.runner.dag_summaries import details

        with self.workspaces.using(self.configure(), self.isolation, {}) as workspace:
            project = workspace.load()
            return details(workspace, project, find_dag(project, dag_id), from_date, count)

    def diff(self, ref: str | None) -> "DiffResult":
        from coordinator.runner.diffing import diff

        with self.workspaces.using(self.configure(), self.isolation, {}) as workspace:
            return diff(workspace, ref, self.config_file, self.read_environment(), self.observer.announce)

    @property
    def _names_bundles(self) -> bool:
        return bool(self.config_file or self.folders)

    def _sources_of(self, options: RunOptions) -> tuple[Path | None, Sequence[Path], Path]:
        """The configuration file, the folders and the directory with which a run began."""
        began = Path(options.directory)

        def here(path: str) -> Path:
            return Path(path).relative_to(began) if Path(path).is_relative_to(began) else Path(path)

        # The default home lies in the project, so finding the run there means that this is the project, moved or not.
        is_elsewhere = self.home != self.directory / ".coordinator" and began.is_dir()
        file = here(options.config) if options.config else None
        return file, list(map(here, options.folders)), began if is_elsewhere else self.directory

    def _carry_out(
        self,
        dag_id: str,
        store: RunStore,
        config: Config,
        options: RunOptions,
        overrides: Overrides,
        work: Callable[[Engine], _T],
    ) -> _T:
        """Completes `options` with where the Dags come from. Those that name a directory go on remembering it.

        Hosts start with only those given variables that a file reads on import, so that the others leave them warm.
        """
        if not options.directory:
            file, folders = str(config.file) if config.file else None, list(map(str, config.folders))
            options = replace(options, directory=str(config.directory), config=file, folders=folders)
        env_file = str(config.env_file).removeprefix(f"{config.directory}/") if config.env_file else None
        isolation = self.isolation or options.isolation
        while True:
            early = {name: text for name, text in overrides.environment.items() if name in self.read_on_import}
            given = replace(config, environment={**config.environment, **early}, dotenv=config.dotenv | early)
            with self.workspaces.using(given, isolation, options.versions) as workspace:
                versions = {bundle.name: bundle.version for bundle in workspace.bundles if bundle.version}
                whole = replace(options, versions=versions, isolation=workspace.isolation, env_file=env_file)
                here = None if isolation else self._in_process_hosts(overrides.environment, workspace)
                with Command(dag_id, workspace, store, self.observer, whole, overrides, here) as command:
                    if unheeded := command.overrides_read_on_import() - early.keys():
                        self.read_on_import.update(unheeded)
                        continue
                    carry_out = partial(work, Engine(command, self.directory))
                    return here.serve(carry_out, self.observer.interrupt_runs) if here else carry_out()

    def _in_process_hosts(self, environment: Mapping[str, str], workspace: Workspace) -> "InProcessHosts | None":
        if self.own_process is None:
            return None
        from coordinator.hosts.in_process.host import InProcessHosts

        return InProcessHosts(self.own_process, environment, [bundle.path for bundle in workspace.bundles])


def _load_errors(project: CheckedProject) -> list[Diagnostic]:
    loaded = {dag_id for dag_id, checked in project.dags.items() if checked.is_loaded}
    return [each for each in project.diagnostics if each.is_error and each.dag_id not in loaded]
