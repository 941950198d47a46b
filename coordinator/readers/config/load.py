"""Puts together the configuration of one command."""

import dataclasses
import difflib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

from coordinator.model.codes import CodePolicy
from coordinator.model.contract import Routes
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.model.masking import SensitiveNames
from coordinator.readers.config import builds, codes, exports
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.config.bundle_list import BundleSource, GivenFolder, dags_folder, read_sources, with_folders
from coordinator.readers.config.env_file import default_env_file, named_env_file, read_env_file
from coordinator.readers.config.environment import sensitive_names
from coordinator.readers.config.git_connection import unused_options
from coordinator.readers.config.layout import Layout, airflow_home, project_root, read_layout
from coordinator.readers.config.options import (
    TASK_DEFAULTS,
    read_flag,
    read_ignore_syntax,
    read_limits,
    read_safe_mode,
    read_task_defaults,
    read_timezone,
)
from coordinator.readers.config.queues import read_routes
from coordinator.readers.files import absolute

__all__ = ["Config", "default_home", "load_config", "read_ignore_syntax", "read_limits"]

_KNOWN = {
    "dag_bundle_config_list": "dag_processor",
    **dict.fromkeys(("coordinators", "queue_to_coordinator"), "sdk"),
    **dict.fromkeys(("dags_folder", "plugins_folder", "dag_ignore_file_syntax", "dag_discovery_safe_mode"), "core"),
    **dict.fromkeys((*TASK_DEFAULTS, "default_timezone", "sensitive_var_conn_names"), "core"),
    "create_cron_data_intervals": "scheduler",
    **dict.fromkeys(("cache", "load_dotenv", "env_file", "file_store", "socket"), "coordinator"),
    **dict.fromkeys(exports.SETTINGS, "coordinator"),
    **codes.SETTINGS,
    **builds.SETTINGS,
    **{field.name: Limits.section(field.name) for field in dataclasses.fields(Limits)},
}
"""The section of each setting that we read."""


@dataclass(frozen=True)
class Config:
    sources: tuple[BundleSource, ...]
    routes: Routes
    ignore_syntax: str
    limits: Limits
    directory: Path
    """Where relative paths start and Python tasks run."""
    home: Path
    """Where run history, logs and fetched bundles live."""
    layout: Layout
    environment: Mapping[str, str] = dataclasses.field(repr=False)
    """The variables that the project's commands and tasks see, with those of `.env`."""
    dotenv: dict[str, str] = dataclasses.field(default_factory=dict, repr=False)
    """Those of them that come from `.env`, or from exported variables and connections."""
    env_file: Path | None = None
    """The file that was named in place of `.env`."""
    file: Path | None = None
    folders: tuple[Path, ...] = ()
    """The bundles that were named besides those in the file, as `load_config` takes them."""
    airflow_environment: dict[str, str] = dataclasses.field(default_factory=dict, repr=False)
    """The file's other settings, as the variables that give them to Airflow in a host."""
    safe_mode: bool = True
    uses_records: bool = True
    reuses_varying_records: bool = False
    """True in tests, where each run executes its Dag's file anyway: one that reads the clock is described once."""
    task_defaults: dict[str, Any] = dataclasses.field(default_factory=dict)
    timezone: tzinfo | None = UTC
    """That of a YAML Dag whose dates name none. None is the machine's own."""
    has_cron_intervals: bool = False
    codes: CodePolicy = dataclasses.field(default_factory=CodePolicy)
    build_store: str | None = None
    environments_folder: Path | None = None
    warnings: tuple[Diagnostic, ...] = ()

    @property
    def variables(self) -> dict[str, str]:
        """The environment, with the file's settings in it too. These are what a masker should know."""
        return {**self.airflow_environment, **self.environment}

    @functools.cached_property
    def sensitive_names(self) -> SensitiveNames:
        return sensitive_names(self.variables)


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
    given = [GivenFolder.parse(folder, directory) for folder in folders]
    added = [folder.path for folder in given if not folder.name]
    root = directory if file else project_root(directory, added)

    def read_settings(variables: Mapping[str, str]) -> Settings:
        if file or added:
            return Settings(file and absolute(file, directory), variables, directory)
        return _find_settings(directory, variables)

    settings = read_settings(environment)
    dotenv: dict[str, str] = {}
    dotenv_warnings: list[Diagnostic] = []
    env_file = named_env_file(settings)
    if path := env_file or default_env_file(settings, root):
        dotenv, dotenv_warnings = read_env_file(path, environment)
        settings = read_settings({**dotenv, **environment})
    if exported := exports.read_exports(settings):
        dotenv |= exported
        settings = read_settings({**dotenv, **environment})
    configured = read_sources(settings)
    if configured is None:
        configured = [] if given else [_default_source(settings)]
    sources = with_folders(configured, given)
    return Config(
        sources=tuple(sources),
        routes=read_routes(settings, [source.name for source in sources]),
        ignore_syntax=read_ignore_syntax(settings),
        limits=read_limits(settings),
        directory=directory,
        home=home or default_home(directory, environment),
        layout=read_layout(settings, root),
        environment=dict(settings.environment),
        dotenv=dotenv,
        env_file=env_file,
        file=settings.file,
        folders=tuple(folder.as_given() for folder in given),
        airflow_environment=_airflow_environment(settings),
        safe_mode=read_safe_mode(settings),
        uses_records=read_flag(settings, "coordinator", "cache"),
        task_defaults=read_task_defaults(settings),
        timezone=read_timezone(settings),
        has_cron_intervals=read_flag(settings, "scheduler", "create_cron_data_intervals", default=False),
        codes=codes.read_code_policy(settings),
        build_store=builds.read_build_store(settings),
        environments_folder=builds.read_environments_folder(settings),
        warnings=(
            *dotenv_warnings,
            *settings.warnings,
            *_misspelt(settings),
            *unused_options(sources, settings.environment),
        ),
    )


def _find_settings(directory: Path, environment: Mapping[str, str]) -> Settings:
    for name in (environment.get("AIRFLOW_CONFIG"), "airflow.cfg", "config/airflow.cfg"):
        if name and absolute(name, directory).is_file():
            return Settings(absolute(name, directory), environment, directory)
    no_file = Settings(None, environment, directory)
    home = airflow_home(no_file)
    if not home or not (home / "airflow.cfg").is_file():
        return no_file
    in_home = Settings(home / "airflow.cfg", environment, directory)
    return no_file if _is_for_another_project(in_home, directory) else in_home


def _is_for_another_project(settings: Settings, directory: Path) -> bool:
    """People export AIRFLOW_HOME once and for all, and it must not lead them away from the `dags` folder here."""
    if not (directory / "dags").is_dir():
        return False
    origins = [source.origin for source in read_sources(settings) or ()] or [dags_folder(settings)]
    return not any(isinstance(path, Path) and path.resolve().is_relative_to(directory.resolve()) for path in origins)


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
            # A short word in another section, such as `[kerberos] ccache`, is that section's own.
            if section != _KNOWN[known] and "_" not in known:
                continue
            if (section, key) != (_KNOWN[known], known) and not settings.get(_KNOWN[known], known):
                message = f"`[{section}] {key}` has no effect"
                yield Diagnostic(Code.UNKNOWN_SETTING, message, location, f"did you mean `[{_KNOWN[known]}] {known}`?")


def _airflow_environment(settings: Settings) -> dict[str, str]:
    environment = {}
    for section, key, _ in settings.in_file():
        try:
            setting = None if section in ("sdk", "dag_processor") else settings.get(section, key)
        except DiagnosticError:
            continue
        if setting and "=" not in section:
            environment[f"AIRFLOW__{section.replace('.', '_')}__{key}".upper()] = setting.text
    return environment
