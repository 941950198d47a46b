"""Loads every configured bundle, starts its hosts, and checks its Dags."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.checks.binding import Bindings, HandlerIndex
from coordinator.checks.checker import Checker, check_together
from coordinator.hosts.interrupts import result_of
from coordinator.hosts.local.pool import Host
from coordinator.model.contract import Handler
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.bundles.fetch import Bundle, fetch
from coordinator.readers.config.load import Config, home
from coordinator.workspace.bundle_loader import BundleLoader, Found

_STOPS_A_FILE = {Code.UNSUPPORTED_ARGUMENT, Code.DEPENDENCY_CYCLE}
"""Of what the checks find, this is what keeps Airflow from loading the Dag at all."""


@dataclass
class LoadedDag:
    dag: Dag
    bundle: Bundle
    handlers: dict[str, Handler]
    """By task id, for each stub that has one."""
    hosts: dict[str, Host]
    """The host of each of those handlers."""
    airflow_host: Host | None
    """The host that holds this Dag as Airflow objects, and runs its operators."""
    errors: list[Diagnostic]
    """Why it may not run."""
    is_loaded: bool


@dataclass
class Inventory:
    """What the bundles held when they were last read."""

    dags: dict[str, LoadedDag] = field(default_factory=dict)
    handlers: list[Handler] = field(default_factory=list)
    hosts: dict[int, Host] = field(default_factory=dict)
    """By the `id` of each handler."""
    bundles: list[Bundle] = field(default_factory=list)
    load_diagnostics: list[Diagnostic] = field(default_factory=list)
    """Those about the configuration, the files and the handlers, which hold whatever the Dags say."""
    dag_diagnostics: list[Diagnostic] = field(default_factory=list)
    verdicts: dict[str, Bindings] = field(default_factory=dict)
    """By Dag id."""

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*self.load_diagnostics, *self.dag_diagnostics]

    def find(self, dag_id: str) -> LoadedDag:
        if dag_id not in self.dags:
            hint = did_you_mean(dag_id, self.dags) or (
                f"the Dags are {listed(sorted(self.dags))}" if self.dags else None
            )
            raise DiagnosticError(Code.UNKNOWN_DAG, f"no Dag with the id `{dag_id}` was loaded", hint=hint)
        return self.dags[dag_id]


class Workspace:
    """A context manager that owns the hosts.

    With `follows_edits`, a later `load` reads and checks only what has changed. `versions` pins git bundles, by name.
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
        self._warnings = list(config.warnings)
        self._loaders: list[BundleLoader] = []
        self._last = Inventory()
        for source in config.sources:
            try:
                bundle = fetch(source, home() / "bundles", (versions or {}).get(source.name))
            except DiagnosticError as error:
                if error.diagnostic.is_error:
                    raise
                self._warnings.append(error.diagnostic)
            else:
                environment = _host_environment(config)
                self._loaders.append(BundleLoader(bundle, config, environment, isolation, announce, follows_edits))

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.ExitStack() as stack:
            for loader in self._loaders:
                stack.callback(loader.close)

    @property
    def bundles(self) -> list[Bundle]:
        return [loader.bundle for loader in self._loaders]

    @property
    def outside_sources(self) -> list[Path]:
        """What the manifests list as `sources`, as of the last load."""
        return [source for loader in self._loaders for source in loader.outside_sources]

    def load(self) -> Inventory:
        """The hosts of an earlier inventory may be stopped, so finish with that one first."""
        inventory = Inventory(bundles=self.bundles, load_diagnostics=list(self._warnings))
        threads = ThreadPoolExecutor(max(len(self._loaders), 1))
        try:
            loading = [threads.submit(loader.load) for loader in self._loaders]
            loads = list(map(result_of, loading))
        finally:
            threads.shutdown(wait=False)
        for load in loads:
            inventory.load_diagnostics += load.diagnostics
            inventory.dag_diagnostics += load.dag_diagnostics
            for host in load.hosts:
                inventory.handlers += host.description.handlers
                inventory.hosts |= dict.fromkeys(map(id, host.description.handlers), host)
        catalogue = HandlerIndex(
            inventory.handlers,
            self.config.routes,
            [(b.name, d) for b, load in zip(self.bundles, loads, strict=True) for d in load.diagnostics],
        )
        inventory.load_diagnostics += catalogue.duplicates
        has_same_handlers = inventory.hosts.keys() == self._last.hosts.keys()
        is_comparable = has_same_handlers and inventory.load_diagnostics == self._last.load_diagnostics
        dags = [found for load in loads for found in load.dags]
        _check_dags(inventory, catalogue, dags, self._last if is_comparable else Inventory())
        self._last = inventory
        return inventory


def _check_dags(inventory: Inventory, catalogue: HandlerIndex, dags: list[Found], earlier: Inventory) -> None:
    """A Dag that has not been read again since `earlier` keeps the verdict that it had there."""
    checker = Checker(catalogue)
    firsts: dict[str, Found] = {}
    for found in dags:
        firsts.setdefault(found.dag.dag_id, found)
    inventory.dag_diagnostics += check_together([found.dag for found in dags])
    for dag_id, found in firsts.items():
        is_unchanged = dag_id in earlier.dags and earlier.dags[dag_id].dag is found.dag
        inventory.verdicts[dag_id] = (
            earlier.verdicts[dag_id] if is_unchanged else checker.check(found.dag, found.bundle.name)
        )
        inventory.dag_diagnostics += inventory.verdicts[dag_id].diagnostics
    errors_of: dict[str | None, list[Diagnostic]] = {}
    for error in (diagnostic for diagnostic in inventory.diagnostics if diagnostic.is_error):
        errors_of.setdefault(error.dag_id, []).append(error)
    for dag_id, found in firsts.items():
        handlers = inventory.verdicts[dag_id].handlers
        errors = list(dict.fromkeys([*found.errors, *_concerning(found.dag, errors_of.get(dag_id, []))]))
        hosts = {task_id: inventory.hosts[id(handler)] for task_id, handler in handlers.items()}
        is_loaded = not found.errors and not any(error.code in _STOPS_A_FILE for error in errors)
        inventory.dags[dag_id] = LoadedDag(found.dag, found.bundle, handlers, hosts, found.host, errors, is_loaded)


def _concerning(dag: Dag, errors: list[Diagnostic]) -> Iterator[Diagnostic]:
    """A bad handler for a task that the Dag does not have is no reason to refuse the Dag."""
    return (error for error in errors if error.task_id is None or error.task_id in dag.tasks)


def _host_environment(config: Config) -> dict[str, str]:
    """For Airflow in a host: it gets the file's settings as we read them, and does not create `~/airflow`."""
    airflow_home = Path(os.environ.get("AIRFLOW_HOME") or home() / "airflow")
    return {**config.airflow_environment, "AIRFLOW_HOME": str(airflow_home), "AIRFLOW_CONFIG": os.devnull}
