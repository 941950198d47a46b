"""Says why a file could not be imported, and what is likely to mend it."""

import os
import sys
import traceback
from pathlib import Path

from handler_sdk._host.messages import HostFiles
from handler_sdk._host.runtime import tracebacks
from handler_sdk._host.runtime.libraries import is_library
from handler_sdk._protocol.installed_airflow import install_hint, needs_airflow

_AIRFLOW_2 = "it may be written for Airflow 2; `ruff check --select AIR3` says what has changed"
_ON_AIRFLOW = (
    "on Airflow, a file with handlers is first imported with no variables or connections, so read it inside the"
    " handler, or name its environment variable under `pass_env` in `handler-host.yaml`"
)
_READ_BY = {"Variable": ("key", "AIRFLOW_VAR_"), "Connection": ("conn_id", "AIRFLOW_CONN_")}
"""For each of Airflow's classes, the parameter of its `get` and the start of its environment variables."""


def explain(error: BaseException, bundle: HostFiles) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name in ("airflow", "airflow.sdk"):
        return f"{needs_airflow('this file')}; {install_hint()}"
    if isinstance(error, SyntaxError | ValueError) and "source code string cannot contain null" in str(error):
        return "it has NUL bytes, as UTF-16 does; save it with the UTF-8 encoding"
    if missing := _missing_setting(error):
        return missing
    hint = _hint(error, bundle)
    return f"{tracebacks.summarise(error)}; {hint}" if hint else tracebacks.summarise(error)


def _missing_setting(error: BaseException) -> str | None:
    """For a variable or a connection that the file reads as it is imported."""
    if type(error).__name__ not in ("AirflowRuntimeError", "AirflowNotFoundException", "KeyError"):
        return None
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    for frame in frames:
        if frame.f_code.co_name != "get" or not frame.f_globals.get("__name__", "").startswith("airflow."):
            continue
        owner = getattr(frame.f_locals.get("cls"), "__name__", "")
        if owner in _READ_BY and isinstance(name := frame.f_locals.get(_READ_BY[owner][0]), str):
            remedy = f"export {_READ_BY[owner][1]}{name.upper()}, or put it in the project's .env"
            return f"it reads the {owner.lower()} `{name}`, which is not set; {remedy}; {_ON_AIRFLOW}"
    return None


def _hint(error: BaseException, bundle: HostFiles) -> str | None:
    if isinstance(error, ImportError):
        return _import_hint(error, bundle)
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, KeyError) and frames and frames[-1].filename in ("<frozen os>", os.__file__):
        if error.args[0] in bundle.withheld:
            return _ON_AIRFLOW
        return f"the environment variable `{error.args[0]}` is not set; export it, or put it in the project's .env"
    if isinstance(error, TypeError) and "'schedule_interval'" in str(error):
        return _AIRFLOW_2
    return None


def _import_hint(error: ImportError, bundle: HostFiles) -> str | None:
    if error.name is None:
        if "relative import" in str(error):
            return "a relative import cannot leave a package; name the module from the bundle's folder"
        return None
    package = error.name.partition(".")[0]
    is_missing = isinstance(error, ModuleNotFoundError)
    if error.name.startswith("airflow.sdk"):
        return f"the installed Airflow, {getattr(sys.modules.get('airflow'), '__version__', '?')}, does not have it"
    if package == "airflow":
        return _provider_hint(error, bundle) if error.name.startswith("airflow.providers") else _AIRFLOW_2
    installed = getattr(sys.modules.get(package), "__file__", None)
    if installed and is_library(installed):
        own = next((path for folder in bundle.roots for path in _places(Path(folder), package) if path.exists()), None)
        if own:
            return f"the installed module `{package}` hides the bundle's {own.name}; rename the bundle's"
    if not is_missing:
        return None
    if name := _full_name(error.name, bundle):
        return f"its folder is not on `sys.path`; import it as `{name}`"
    return None if package in sys.modules and not installed else _install_hint(error.name, bundle)


def _provider_hint(error: ImportError, bundle: HostFiles) -> str | None:
    """Providers such as `microsoft.azure` have two names, and the error gives only the first that is missing."""
    assert error.name
    line = next((frame.line for frame in reversed(tracebacks.user_frames(error)) if frame.line), "")
    written = next((word for word in line.split() if word.startswith(error.name)), error.name)
    parts = written.split(".")[2:]
    provider = parts[: 2 if parts and parts[0] in _PROVIDER_FAMILIES else 1]
    if not isinstance(error, ModuleNotFoundError) or ".".join(["airflow.providers", *provider]) in sys.modules:
        return "the installed release of that provider does not have it"
    return f"run: {sys.executable} -m pip install apache-airflow-providers-{'-'.join(provider).replace('_', '-')}"


_PROVIDER_FAMILIES = ("apache", "atlassian", "cncf", "common", "dbt", "microsoft")


def _places(folder: Path, module: str) -> tuple[Path, Path]:
    path = folder.joinpath(*module.split("."))
    return Path(f"{path}.py"), path


def _full_name(module: str, bundle: HostFiles) -> str | None:
    """The name that would find one of the bundle's modules, which was named as if its own folder were searched."""
    tail = module.replace(".", "/")
    for file in bundle.sources:
        if not Path(file).is_relative_to(bundle.roots[0]):
            continue
        relative = f"/{Path(file).relative_to(bundle.roots[0]).with_suffix('')}/"
        folder, found, _ = relative.partition(f"/{tail}/")
        if found and folder:
            return f"{folder[1:].replace('/', '.')}.{module}"
    return None


def _install_hint(module: str, bundle: HostFiles) -> str | None:
    if "." in module:
        return None
    folders = [*map(Path, (*bundle.roots, *bundle.paths)), Path(bundle.roots[-1]).parent]
    for folder in folders:
        if (requirements := folder / "requirements.txt").is_file():
            return f"if it is one of the project's requirements, run: {sys.executable} -m pip install -r {requirements}"
    return f"if it is a library, install it for {sys.executable}"
