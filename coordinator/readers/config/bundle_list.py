"""Where each configured bundle comes from."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coordinator.model.diagnostics import Location
from coordinator.model.wording import did_you_mean
from coordinator.readers.config.airflow_cfg import Setting, Settings
from coordinator.readers.files import absolute

_GIT_KEYS = ("tracking_ref", "repo_url", "git_conn_id", "subdir")


@dataclass(frozen=True)
class Git:
    tracking_ref: str
    repo_url: str | None = None
    git_conn_id: str | None = None
    subdir: str | None = None


@dataclass(frozen=True)
class Unsupported:
    """A kind of bundle that only Airflow can fetch."""

    classpath: str


@dataclass(frozen=True)
class BundleSource:
    name: str
    origin: Path | Git | Unsupported
    location: Location | None = None


def read_sources(settings: Settings) -> list[BundleSource] | None:
    """None if no list is configured."""
    if not (setting := settings.get("dag_processor", "dag_bundle_config_list")):
        return None
    entries = settings.parse_json(setting)
    if not isinstance(entries, list):
        raise setting.error("must be a JSON list")
    sources: dict[str, BundleSource] = {}
    for number, entry in enumerate(entries, 1):
        for key in ("name", "classpath"):
            if not isinstance(entry, dict) or not isinstance(entry.get(key), str) or not entry[key]:
                raise setting.error(f"needs a `{key}` in entry {number}")
        name = entry["name"]
        if name in sources:
            raise setting.error(f"has two bundles named `{name}`", name)
        sources[name] = BundleSource(name, _origin(entry, setting, settings), setting.locate(f'"{name}"'))
    return list(sources.values())


def dags_folder(settings: Settings) -> Path:
    """The path of a local bundle that gives none."""
    if setting := settings.get("core", "dags_folder"):
        return absolute(setting.text, settings.directory)
    here = absolute("dags", settings.directory)
    if not here.is_dir() and (home := settings.environment.get("AIRFLOW_HOME")):
        in_home = absolute(home, settings.directory) / "dags"
        if in_home.is_dir():
            return in_home
    return here


def _origin(entry: dict[str, Any], setting: Setting, settings: Settings) -> Path | Git | Unsupported:
    name, classpath, kwargs = entry["name"], entry["classpath"], entry.get("kwargs") or {}
    for key in entry.keys() - {"name", "classpath", "kwargs"}:
        if hint := did_you_mean(key, ["kwargs"]) or (key == "path" and "it goes under `kwargs`"):
            raise setting.error(f"has the unknown key `{key}` in `{name}`", key, hint)
    if not isinstance(kwargs, dict):
        raise setting.error(f"needs an object as the `kwargs` of `{name}`", name)
    kind = classpath.rpartition(".")[2]
    if kind not in ("LocalDagBundle", "GitDagBundle"):
        return Unsupported(classpath)
    keys = _GIT_KEYS if kind == "GitDagBundle" else ("path",)
    for key, value in kwargs.items():
        if key in keys and (not isinstance(value, str | None) or "\0" in (value or "")):
            raise setting.error(f"needs text as the `{key}` of `{name}`", key)
        if key not in keys and (meant := did_you_mean(key, set(keys) - kwargs.keys())):
            raise setting.error(f"has the unknown argument `{key}` in `{name}`", key, meant)
    if kind == "LocalDagBundle":
        return absolute(kwargs["path"], settings.directory) if kwargs.get("path") else dags_folder(settings)
    if not kwargs.get("tracking_ref"):
        raise setting.error(f"needs a `tracking_ref` for `{name}`", name)
    git = Git(**{key: kwargs[key] for key in keys if key in kwargs})
    is_local = git.repo_url and os.path.isdir(absolute(git.repo_url, settings.directory))  # noqa: PTH112 (never raises)
    return replace(git, repo_url=str(absolute(str(git.repo_url), settings.directory))) if is_local else git
