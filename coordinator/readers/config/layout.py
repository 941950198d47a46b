"""The folders around the bundles that Airflow gives a meaning to: `plugins`, `config` and the project's root."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.files import DISK, absolute

_CONTAINER_HOMES = ("/opt/airflow", "/usr/local/airflow")
"""Where Airflow's Docker image and Astro's put the project."""
_SIGNS_OF_A_HOME = ("dags", "airflow.cfg", "config/airflow.cfg")


class Layout(msgspec.Struct, frozen=True):
    root: Path
    """It can be imported from, and holds `.env`."""
    airflow_home: Path | None = None
    config_folder: Path | None = None
    plugins_folder: Path | None = None
    has_policies: bool = False
    """True if the project has an `airflow_local_settings.py` that names a policy for Dags or tasks."""

    @property
    def airflow_folders(self) -> tuple[Path, ...]:
        """Those that Airflow puts on `sys.path` ahead of a bundle."""
        return tuple(folder for folder in (self.config_folder, self.plugins_folder) if folder)


def project_root(directory: Path, folders: Sequence[Path]) -> Path:
    """The working directory, unless the project is given by its `dags` folder alone."""
    return folders[0].parent if len(folders) == 1 and folders[0].name == "dags" else directory


def read_layout(settings: Settings, root: Path) -> Layout:
    """Airflow runs every file in `plugins`, so that folder counts only in what is plainly an Airflow project."""
    homes = [root] if any(os.path.exists(root / sign) for sign in _SIGNS_OF_A_HOME) else []  # noqa: PTH110 (never raises)
    named_home = airflow_home(settings)
    if named_home:
        homes.append(named_home)

    def first(name: str) -> Path | None:
        return next((home / name for home in homes if os.path.isdir(home / name)), None)  # noqa: PTH112 (never raises)

    plugins = settings.get("core", "plugins_folder")
    plugins_folder = local_path(plugins.text, settings) if plugins else first("plugins")
    config_folder = first("config")
    has_policies = any(map(_has_policies, filter(None, (config_folder, plugins_folder, root))))
    return Layout(root, named_home or next(iter(homes), None), config_folder, plugins_folder, has_policies)


def airflow_home(settings: Settings) -> Path | None:
    home = settings.environment.get("AIRFLOW_HOME")
    return local_path(home, settings) if home else None


def local_path(text: str, settings: Settings) -> Path:
    """A path from the configuration. Outside the project's container, one of its paths means the same place here."""
    path = absolute(text, settings.directory)
    for home in _CONTAINER_HOMES:
        if path.is_relative_to(home) and not os.path.isdir(f"{home}/dags"):  # noqa: PTH112 (never raises)
            here = absolute(path.relative_to(home), settings.directory)
            return here if os.path.exists(here) else path  # noqa: PTH110 (never raises)
    return path


def _has_policies(folder: Path) -> bool:
    lines = DISK.lines(str(folder / "airflow_local_settings.py"))
    return any(word in line for line in lines for word in ("dag_policy", "task_policy", "import *"))
