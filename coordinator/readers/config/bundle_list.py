"""Where each configured bundle comes from."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.airflow_cfg import Setting, Settings
from coordinator.readers.config.layout import airflow_home, local_path
from coordinator.readers.files import absolute

_GIT_KEYS = ("tracking_ref", "repo_url", "git_conn_id", "subdir")


class Git(msgspec.Struct, frozen=True):
    tracking_ref: str
    repo_url: str | None = None
    git_conn_id: str | None = None
    subdir: str | None = None

    @property
    def conn_id(self) -> str:
        return self.git_conn_id or "git_default"


class Unsupported(msgspec.Struct, frozen=True):
    """A kind of bundle that only Airflow can fetch."""

    classpath: str


class BundleSource(msgspec.Struct, frozen=True):
    name: str
    origin: Path | Git | Unsupported
    location: Location | None = None
    is_added: bool = False
    """True if it was named on the command line, beside bundles that the configuration lists."""


class GivenFolder(msgspec.Struct, frozen=True):
    """The value of `--bundle`: `PATH`, or `NAME=PATH` to stand in for a configured bundle."""

    path: Path
    name: str | None = None

    @classmethod
    def parse(cls, given: Path, directory: Path) -> "GivenFolder":
        """A folder that has `=` in its name is still a folder."""
        name, separator, path = str(given).partition("=")
        if not separator or not name or "/" in name or os.path.exists(absolute(given, directory)):  # noqa: PTH110 (never raises)
            return cls(absolute(given, directory))
        return cls(absolute(path, directory), name)

    def as_given(self) -> Path:
        """What `parse` reads as this, from any directory."""
        return Path(f"{self.name}={self.path}") if self.name else self.path


def with_folders(configured: Sequence[BundleSource], folders: Sequence[GivenFolder]) -> list[BundleSource]:
    sources = {source.name: source for source in configured}
    for folder in folders:
        if folder.name and configured and folder.name not in sources:
            message = f"--bundle replaces `{folder.name}`, which is not in `dag_bundle_config_list`"
            hint = did_you_mean(folder.name, sources) or f"the names are {listed(sources)}"
            raise DiagnosticError(Code.UNKNOWN_BUNDLE, message, hint=hint)
        if folder.name:
            sources[folder.name] = BundleSource(folder.name, folder.path)
    for path in (folder.path for folder in folders if not folder.name):
        if not any(isinstance(s.origin, Path) and s.origin.resolve() == path.resolve() for s in sources.values()):
            name = str(path) if path.name in sources else path.name
            sources[name] = BundleSource(name, path, is_added=bool(configured))
    return list(sources.values())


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
        return local_path(setting.text, settings)
    here = absolute("dags", settings.directory)
    if not here.is_dir() and (home := airflow_home(settings)) and (home / "dags").is_dir():
        return home / "dags"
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
        return local_path(kwargs["path"], settings) if kwargs.get("path") else dags_folder(settings)
    if not kwargs.get("tracking_ref"):
        raise setting.error(f"needs a `tracking_ref` for `{name}`", name)
    git = Git(**{key: kwargs[key] for key in keys if key in kwargs})
    is_local = git.repo_url and os.path.isdir(absolute(git.repo_url, settings.directory))  # noqa: PTH112 (never raises)
    return replace(git, repo_url=str(absolute(str(git.repo_url), settings.directory))) if is_local else git
