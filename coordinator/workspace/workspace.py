"""Loads a project's bundles and checks them, and owns the hosts that this and its runs need."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from coordinator.checks.binding import Bindings
from coordinator.checks.checker import Checker, CheckResults, check_together
from coordinator.checks.structure import find_duplicates
from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.host import Host
from coordinator.hosts.local.spec import PythonHostSpec
from coordinator.hosts.records.loader import Purpose
from coordinator.hosts.records.store import FOLDER_NAME
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.readers.bundles.discovery import looks_like_dag
from coordinator.readers.bundles.fetch import Bundle, fetch
from coordinator.readers.config.load import Config
from coordinator.readers.files import DISK, Files
from coordinator.readers.python.source import PythonSources
from coordinator.workspace.bundle_loader import BundleLoad, BundleLoader
from coordinator.workspace.checked import BundleContents, CheckedDag, CheckedProject, FoundDag
from coordinator.workspace.dag_hosts import DagHosts, airflow_host_for, borrow_hosts
from coordinator.workspace.host_options import host_options
from coordinator.workspace.notes import apply_policy_and_mask
from coordinator.workspace.selection import Contents, index_of, load_everything, load_for_dag
from coordinator.workspace.shadowing import find_shadowed
from handler_sdk._protocol import installed_airflow

if TYPE_CHECKING:
    from coordinator.hosts.in_process.host import InProcessHosts

_STOPS_A_FILE = {Code.UNSUPPORTED_ARGUMENT, Code.DEPENDENCY_CYCLE}
"""Of what the checks find, this is what keeps Airflow from loading the Dag at all."""


class Workspace:
    """A context manager, which any thread may use.

    With `follows_edits`, a later `load` replaces the hosts that are out of date. `versions` pins git bundles, by name.
    """

    def __init__(
        self,
        config: Config,
        *,
        isolation: str | None = None,
        announce: Callable[[str], None] = lambda _: None,
        follows_edits: bool = False,
        versions: Mapping[str, str] | None = None,
    ) -> None:
        self.config = config
        self.isolation = isolation
        self._warnings = list(config.warnings)
        self._loaders: list[BundleLoader] = []
        self._loading = threading.Lock()
        self._results: CheckResults = {}
        options = host_options(config, isolation)
        for source in config.sources:
            try:
                bundle = fetch(source, config.home / "bundles", (versions or {}).get(source.name), config.environment)
            except DiagnosticError as error:
                if error.diagnostic.is_error:
                    raise
                self._warnings.append(error.diagnostic)
            else:
                hosts = BundleHosts(bundle.name, config.limits, announce, follows_edits=follows_edits)
                self._loaders.append(BundleLoader(bundle, config, options, hosts))

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def bundles(self) -> list[Bundle]:
        return [loader.bundle for loader in self._loaders]

    @property
    def has_records(self) -> bool:
        return (self.config.home / FOLDER_NAME).exists()

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for loader in self._loaders:
                stack.callback(loader.hosts.close)

    def load(
        self, dag_id: str | None = None, files: Files = DISK, purpose: Purpose = Purpose.CHECKING
    ) -> CheckedProject:
        """Everything or, with `dag_id`, that Dag alone. If there is no such Dag, the others are there to suggest."""
        with self._loading:
            loads = [loader.begin(files) for loader in self._loaders]
            routes = self.config.routes
            contents = load_everything(loads, purpose) if dag_id is None else load_for_dag(loads, dag_id, routes)
            return self._check(loads, contents, dag_id, files)

    def load_for_editing(self, files: Files = DISK, *, is_typing: bool = False) -> CheckedProject:
        """Everything, and get ready for the next edit. With `is_typing`, only unsaved text has changed."""
        with self._loading:
            loads = [loader.begin(files) for loader in self._loaders]
            contents = load_everything(loads, Purpose.TYPING if is_typing else Purpose.CHECKING)
            project = self._check(loads, contents, None, files)
            for load in loads:
                load.expect_edits()
            return project

    def expect_python_dags(self) -> list[PythonHostSpec]:
        """The hosts that seem to have some. If nothing has a record yet, processes begin to import their libraries."""
        with self._loading:
            loads = [loader.begin(DISK) for loader in self._loaders]
            for load in () if self.has_records else loads:
                load.expect_edits()
        specs = [spec for load in loads for spec in load.plan.specs if isinstance(spec, PythonHostSpec)]
        return [spec for spec in specs if any(looks_like_dag(str(file)) for file in spec.files)]

    def hosts_of(
        self, checked: CheckedDag, in_process: "InProcessHosts | None" = None
    ) -> AbstractContextManager[DagHosts]:
        return borrow_hosts(checked, {loader.bundle.name: loader.hosts for loader in self._loaders}, in_process)

    @contextlib.contextmanager
    def airflow_for(self, checked: CheckedDag, others: Sequence[CheckedDag] = ()) -> Iterator[Host | None]:
        """A host with Airflow, even for a Dag whose tasks need none. None if Airflow is not installed.

        It also imports the files of `others`, which are Python Dags of the same host.
        """
        loader = next(loader for loader in self._loaders if loader.bundle.name == checked.bundle.name)
        spec = airflow_host_for(checked, others) or (
            loader.yaml.operator_host({}) if installed_airflow.is_installed() else None
        )
        with loader.hosts.borrow([spec] if spec else []) as hosts:
            yield hosts[0] if hosts else None

    def _check(
        self, loads: Sequence[BundleLoad], contents: Contents, dag_id: str | None, files: Files
    ) -> CheckedProject:
        whole = BundleContents()
        for each in contents.values():
            whole.add(each)
        dags = [found for found in whole.dags if found.dag.dag_id == dag_id] or whole.dags
        index = index_of(contents, self.config.routes)
        check_project = functools.partial(
            check_together, variable_names=self.config.environment, names=self.config.sensitive_names
        )
        compare = check_project if dag_id is None else find_duplicates
        project = CheckedProject(
            self.config,
            self.bundles,
            dags={},
            handlers=whole.handlers,
            hosts={(load.bundle.name, name): spec for load in loads for name, spec in load.plan.hosts.items()},
            load_diagnostics=[*self._warnings, *whole.diagnostics, *index.duplicates],
            dag_diagnostics=[*whole.dag_diagnostics, *compare([found.dag for found in dags])],
            records=whole.records,
            declaring_files=frozenset(whole.declaring_files),
            saved={
                (load.bundle.name, host.spec.name): host.saved for load in loads for host in load.hosts if host.saved
            },
        )
        firsts: dict[str, FoundDag] = {}
        for found in dags:
            firsts.setdefault(found.dag.dag_id, found)
        checker = Checker(index, PythonSources().handler_body, self._results, self.config.sensitive_names)
        bindings = [checker.check(found.dag, found.bundle.name) for found in firsts.values()]
        project.dag_diagnostics.extend(diagnostic for each in bindings for diagnostic in each.diagnostics)
        if dag_id is None:
            used = [handler for each in bindings for handler in each.handlers.values()]
            project.load_diagnostics.extend(find_shadowed(self.config, self.bundles, contents, used))
        for diagnostics in (project.load_diagnostics, project.dag_diagnostics):
            diagnostics[:] = apply_policy_and_mask(diagnostics, self.config, firsts, loads, files)
        errors_of: dict[str | None, list[Diagnostic]] = {}
        for error in (diagnostic for diagnostic in project.diagnostics if diagnostic.is_error):
            errors_of.setdefault(error.dag_id, []).append(error)
        for (found_id, found), bound in zip(firsts.items(), bindings, strict=True):
            project.dags[found_id] = _checked_dag(found, bound, errors_of.get(found_id, []), project)
        return project


def _checked_dag(found: FoundDag, bindings: Bindings, errors: list[Diagnostic], project: CheckedProject) -> CheckedDag:
    """`errors` are those with the Dag's id. A bad handler for a task that it lacks is no reason to refuse it."""
    own = [error for error in errors if error.task_id is None or error.task_id in found.dag.tasks]
    errors = list(dict.fromkeys([*found.errors, *own, *bindings.handler_errors]))
    return CheckedDag(
        found.dag,
        found.bundle,
        bindings.handlers,
        {task_id: project.host_of(handler) for task_id, handler in bindings.handlers.items()},
        found.airflow_host,
        found.record,
        errors,
        is_loaded=not found.errors and not any(error.code in _STOPS_A_FILE for error in errors),
        saved=project.saved,
        doubts=bindings.doubts,
    )
