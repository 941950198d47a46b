"""Puts together the configuration of one command."""

import dataclasses
import difflib
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coordinator.model.contract import Routes
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.model.wording import did_you_mean
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.config.bundle_list import BundleSource, dags_folder, read_sources
from coordinator.readers.config.queues import read_routes
from coordinator.readers.files import absolute

_LARGEST_VALUE = 1 << 29
"""SQLite stops at a billion bytes in a row, and gRPC at two in a message."""
_KNOWN = {
    "dag_bundle_config_list": "dag_processor",
    "coordinators": "sdk",
    "queue_to_coordinator": "sdk",
    "dags_folder": "core",
    "dag_ignore_file_syntax": "core",
} | {field.name: Limits.section(field.name) for field in dataclasses.fields(Limits)}
_AIRFLOW_DEFAULTS = {
    # Airflow's example plug-ins print around every task.
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    # Its default asks DNS, for each task.
    "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
    "AIRFLOW__LOGGING__LOG_FORMAT": "%(levelname)s %(message)s",
}


@dataclass(frozen=True)
class Config:
    sources: tuple[BundleSource, ...]
    routes: Routes
    ignore_syntax: str
    limits: Limits
    directory: Path
    """The project's root, where relative paths start and Python tasks run."""
    home: Path
    """Where run history, logs and fetched bundles live."""
    environment: Mapping[str, str] = dataclasses.field(repr=False)
    """The variables that the project's commands and tasks see."""
    file: Path | None = None
    folders: tuple[Path, ...] = ()
    """The bundles that were named besides those in the file."""
    airflow_environment: dict[str, str] = dataclasses.field(default_factory=dict, repr=False)
    """The file's other settings, as the variables that give them to Airflow in a host."""
    warnings: tuple[Diagnostic, ...] = ()


def default_home(directory: Path | None = None, environment: Mapping[str, str] = os.environ) -> Path:
    return absolute(environment.get("COORDINATOR_HOME") or ".coordinator", directory)


def load_config(
    file: Path | None = None,
    folders: Sequence[Path] = (),
    *,
    directory: Path | None = None,
    home: Path | None = None,
    environment: Mapping[str, str] = os.environ,
) -> Config:
    """`file` and `folders` are what the user passed as `--config` and `--bundle`."""
    directory = directory or Path.cwd()
    if file is None and not folders:
        candidates = (environment.get("AIRFLOW_CONFIG"), "airflow.cfg", "config/airflow.cfg")
        file = next((Path(name) for name in candidates if name and absolute(name, directory).is_file()), None)
    file = file and absolute(file, directory)
    folders = tuple(absolute(folder, directory) for folder in folders)
    settings = Settings(file, environment, directory)
    sources = read_sources(settings)
    if sources is None:
        sources = [] if folders else [_default_source(settings)]
    for folder in folders:
        if not any(isinstance(s.origin, Path) and s.origin.resolve() == folder.resolve() for s in sources):
            is_taken = any(source.name == folder.name for source in sources)
            sources.append(BundleSource(str(folder) if is_taken else folder.name, folder))
    return Config(
        tuple(sources),
        read_routes(settings, [source.name for source in sources]),
        read_ignore_syntax(settings),
        read_limits(settings),
        directory,
        home or default_home(directory, environment),
        dict(environment),
        file,
        folders,
        _airflow_environment(settings),
        (*settings.warnings, *_misspelt(settings)),
    )


def read_ignore_syntax(settings: Settings) -> str:
    setting = settings.get("core", "dag_ignore_file_syntax")
    if setting and setting.text not in ("glob", "regexp"):
        hint = did_you_mean(setting.text, ("glob", "regexp"))
        raise setting.error(f"is `glob` or `regexp`, not `{setting.text}`", setting.text, hint)
    return setting.text if setting else "glob"


def read_limits(settings: Settings) -> Limits:
    limits = Limits()
    for field in dataclasses.fields(Limits):
        if not (setting := settings.get(Limits.section(field.name), field.name)):
            continue
        is_timeout = field.type is float
        try:
            value = float(setting.text) if is_timeout else int(setting.text)
        except ValueError:
            value = math.nan
        most = 200 if field.name == "max_nesting" else _LARGEST_VALUE
        if not (-math.inf if is_timeout else 0) < value <= most:
            wanted = "a number of seconds" if is_timeout else f"a whole number from 1 to {most}"
            raise setting.error(f"must be {wanted}, not `{setting.text}`", setting.text)
        # As in Airflow, a timeout of zero or less means none.
        limits = dataclasses.replace(limits, **{field.name: max(value, 0)})  # type: ignore[arg-type]
    return limits


def _default_source(settings: Settings) -> BundleSource:
    folder = dags_folder(settings)
    if not folder.is_dir() and not settings.get("core", "dags_folder"):
        message = "there is no bundle here: no `dags` folder, and no airflow.cfg that lists one"
        hint = "pass --bundle or --config, or start a project with `coordinator init`"
        raise DiagnosticError(Code.UNAVAILABLE_BUNDLE, message, hint=hint)
    return BundleSource("dags-folder", folder)


def _misspelt(settings: Settings) -> Iterator[Diagnostic]:
    """A full airflow.cfg has hundreds of settings that are not ours, so only a very near miss counts."""
    for section, key, location in settings.in_file():
        for known in difflib.get_close_matches(key, _KNOWN, n=1, cutoff=0.9):
            if (section, key) != (_KNOWN[known], known) and not settings.get(_KNOWN[known], known):
                message = f"`[{section}] {key}` has no effect"
                yield Diagnostic(Code.UNKNOWN_SETTING, message, location, f"did you mean `[{_KNOWN[known]}] {known}`?")


def _airflow_environment(settings: Settings) -> dict[str, str]:
    environment = {name: value for name, value in _AIRFLOW_DEFAULTS.items() if name not in settings.environment}
    for section, key, _ in settings.in_file():
        try:
            setting = None if section in ("sdk", "dag_processor") else settings.get(section, key)
        except DiagnosticError:
            continue
        if setting and "=" not in section:
            environment[f"AIRFLOW__{section.replace('.', '_')}__{key}".upper()] = setting.text
    return environment
