"""The configuration and the bundles, as the running Airflow has them."""

from pathlib import Path
from typing import Any, NamedTuple

from airflow.configuration import AIRFLOW_HOME, conf

from coordinator.airflow.plugin import internals
from coordinator.airflow.plugin.additions import airflow_has_python_coordinator
from coordinator.config.load import read_ignore_syntax, read_limits
from coordinator.config.routes import OUR_CLASSPATHS, Route, Routes, read_routes
from coordinator.config.settings import Setting, Settings
from coordinator.config.sources import absolute
from coordinator.serve.client import Client
from coordinator.serve.wire import Place, socket_path

client = Client()


class Folder(NamedTuple):
    bundle: str
    path: Path


class _AirflowSettings(Settings):
    def __init__(self) -> None:
        super().__init__(None, {})

    def get(self, section: str, key: str) -> Setting | None:
        text = conf.get(section, key, fallback=None, suppress_warnings=True)
        return Setting(f"`[{section}] {key}`", text.strip()) if text and text.strip() else None


class Deployment:
    """Raises `DiagnosticError` for a mistake in the configuration."""

    def __init__(self) -> None:
        self._settings = _AirflowSettings()
        self.ignore_syntax = read_ignore_syntax(self._settings)
        self.limits = read_limits(self._settings)
        self.socket = socket_path(self._settings, Path(AIRFLOW_HOME))

    def routes(self) -> Routes:
        if not self._settings.get("sdk", "coordinators"):
            return read_routes(self._settings, ())
        ours = OUR_CLASSPATHS[:1] if airflow_has_python_coordinator() else OUR_CLASSPATHS
        return read_routes(self._settings, list(internals.DagBundlesManager().get_all_bundle_names()), ours)

    def place(self, folder: Folder) -> Place:
        return Place(folder.bundle, absolute(folder.path), self.ignore_syntax, self.limits)


def is_stub(task: Any) -> bool:
    return issubclass(task.operator_class, internals.StubOperator)


def route_of(task: Any, routes: Routes) -> Route:
    return routes.get(task.queue, Route())


def folder_of(file: str, bundle: str | None = None, relative: str | None = None) -> Folder:
    """The bundle that holds a Dag file, from as much as Airflow has said. A file in none stands in its own folder."""
    path = absolute(file)
    root = path.parents[len(Path(relative).parts) - 1] if relative and not Path(relative).is_absolute() else None
    if bundle and root:
        return Folder(bundle, root)
    configured = (Folder(b.name, absolute(b.path)) for b in internals.DagBundlesManager().get_all_dag_bundles())
    holding = [folder for folder in configured if (folder.path == root if root else path.is_relative_to(folder.path))]
    fallback = root or path.parent
    return max(holding, key=lambda folder: len(folder.path.parts), default=Folder(str(fallback), fallback))


def own_folder(dag: Any) -> Folder:
    return folder_of(dag.fileloc, getattr(dag, "bundle_name", None), dag.relative_fileloc)


def fetch(name: str, version: str | None = None) -> Any:
    """One of Airflow's bundles, on this node's disk."""
    bundle = internals.DagBundlesManager().get_bundle(name, version)
    bundle.initialize()
    return bundle
