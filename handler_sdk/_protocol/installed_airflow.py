"""What can be told about this interpreter's Airflow without importing it, which takes a second or two."""

import importlib.util
import sys
from pathlib import Path


def is_installed() -> bool:
    """False beside Airflow 2, which we do not use."""
    return bool(_folder()) and not old_version()


def old_version() -> str | None:
    """The version of an Airflow from before 3.0, if that is what is installed."""
    if not _folder() or has_module("sdk"):
        return None
    from importlib.metadata import distributions

    versions = (each.version for each in distributions(name="apache-airflow"))
    return next((version for version in versions if version.startswith(("1.", "2."))), None)


def has_module(name: str) -> bool:
    """`name` starts below `airflow`, as "sdk.serde" does."""
    package = sys.modules.get(f"airflow.{name}".rpartition(".")[0])
    paths = [Path(folder, name.rpartition(".")[2]) for folder in getattr(package, "__path__", ())]
    if folder := _folder():
        paths.append(folder.joinpath(*name.split(".")))
    return any(path.is_dir() or path.with_suffix(".py").is_file() for path in paths)


def needs_airflow(what: str) -> str:
    """A sentence which says that `what` needs an Airflow that is not there."""
    if version := old_version():
        return f"{what} needs Airflow 3, and the installed Airflow, {version}, is not supported"
    return f"{what} needs Airflow, which is not installed"


def install_hint() -> str:
    if old_version():
        return "use an environment with Airflow 3, as docs/guides/from-airflow-2.md in the manual describes"
    return "install the `airflow` extra, or run: pip install 'apache-airflow>=3.0'"


def _folder() -> Path | None:
    spec = sys.modules["airflow"].__spec__ if sys.modules.get("airflow") else importlib.util.find_spec("airflow")
    return Path(spec.origin).parent if spec and spec.origin else None
