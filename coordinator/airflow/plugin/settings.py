"""The configuration and the bundles, as the running Airflow has them."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from airflow.configuration import AIRFLOW_HOME, conf

from coordinator.airflow.compat import core
from coordinator.airflow.object_storage import read_object
from coordinator.hosts.daemon.client import Client
from coordinator.hosts.daemon.framing import BundleRef, socket_path
from coordinator.model.codes import CodePolicy
from coordinator.model.contract import Route, Routes
from coordinator.readers.config.airflow_cfg import Setting, Settings
from coordinator.readers.config.codes import read_code_policy
from coordinator.readers.config.environment import SENSITIVE_NAMES
from coordinator.readers.config.options import read_ignore_syntax, read_limits
from coordinator.readers.config.queues import read_routes
from coordinator.readers.files import absolute

client = Client(read_object)


class Folder(NamedTuple):
    bundle: str
    path: Path
    version: str | None = None
    """The commit, if the folder holds just one."""


class _AirflowSettings(Settings):
    def __init__(self) -> None:
        super().__init__(None, {})
        self._texts: dict[tuple[str, str], str | None] = {}
        """Airflow looks in several places each time, and a try asks for most settings twice."""

    def get(self, section: str, key: str) -> Setting | None:
        if (section, key) not in self._texts:
            self._texts[section, key] = conf.get(section, key, fallback=None, suppress_warnings=True)
        text = self._texts[section, key]
        return Setting(f"`[{section}] {key}`", text.strip()) if text and text.strip() else None


class Deployment:
    """Raises `DiagnosticError` for a mistake in the configuration."""

    def __init__(self) -> None:
        self._settings = _AirflowSettings()
        self.ignore_syntax = read_ignore_syntax(self._settings)
        self.limits = read_limits(self._settings)
        self.socket = socket_path(self._settings, Path(AIRFLOW_HOME))
        self.file_store = file_store()
        if further := self._settings.get("core", "sensitive_var_conn_names"):
            # All that masks looks in the environment, here and in the processes that this one starts.
            os.environ.setdefault(SENSITIVE_NAMES, further.text)

    @cached_property
    def codes(self) -> CodePolicy:
        return read_code_policy(self._settings)

    @cached_property
    def bundles(self) -> Any:
        return core.DagBundlesManager()

    @cached_property
    def routes(self) -> Routes:
        if not self._settings.get("sdk", "coordinators"):
            return read_routes(self._settings, ())
        return read_routes(self._settings, list(self.bundles.get_all_bundle_names()))

    def route(self, task: Any) -> Route:
        return self.routes.get(task.queue, Route())

    def reference(self, folder: Folder) -> BundleRef:
        reference = BundleRef.of(folder.bundle, folder.path, self._settings, Path(AIRFLOW_HOME))
        return msgspec.structs.replace(reference, version=folder.version)

    def own_folder(self, dag: Any) -> Folder:
        """Airflow 3.3 does not tell a Dag the name of its bundle, and `dag.test()` tells it nothing."""
        file, relative = absolute(dag.fileloc), Path(dag.relative_fileloc or dag.fileloc)
        if not dag.relative_fileloc or relative == Path(dag.fileloc) or not relative.parts:
            return self.folder_holding(file)
        root = file.parents[len(relative.parts) - 1]
        name = getattr(dag, "bundle_name", None) or next((f.bundle for f in self._folders() if f.path == root), None)
        return Folder(name or str(root), root)

    def folder_holding(self, file: Path) -> Folder:
        """A file that is in no bundle stands in its own folder."""
        holding = (folder for folder in self._folders() if file.is_relative_to(folder.path))
        return max(holding, key=lambda folder: len(folder.path.parts), default=Folder(str(file.parent), file.parent))

    def _folders(self) -> Iterator[Folder]:
        return (Folder(bundle.name, absolute(bundle.path)) for bundle in self.bundles.get_all_dag_bundles())


def file_store() -> str | None:
    """The URI under which the files that tasks hand to each other are kept."""
    setting = _AirflowSettings().get("coordinator", "file_store")
    return setting.text if setting else None
