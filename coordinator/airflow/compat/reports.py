"""Gives Airflow's UI two things that no hook can: a Dag's warning, and an import error for a loader's file."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from coordinator.airflow.compat import core
from coordinator.airflow.compat.releases import release

_OURS = "_task_coordinator_warnings"
_COLLECTION = "airflow.dag_processing.collection"


def add_dag_warning(dag_id: str, kind: str, message: str) -> bool:
    """False where Airflow takes no warnings but its own."""
    from airflow.models import dagwarning

    if not release.takes_dag_warnings or not (bag := core.parsing_dag_bag()):
        return False
    _report_our_warnings()
    vars(bag).setdefault(_OURS, []).append(dagwarning.DagWarning(dag_id, f"coordinator:{kind}", message))
    return True


@functools.cache
def _report_our_warnings() -> None:
    from airflow.dag_processing.dagbag import DagBag

    cls: Any = DagBag
    airflows_own = cls.dag_warnings.fget

    def dag_warnings(bag: Any) -> Any:
        return airflows_own(bag) | {warning for warning in vars(bag).get(_OURS, ()) if warning.dag_id in bag.dags}

    cls.dag_warnings = property(dag_warnings)


def add_import_error(file: str, loader: str, text: str) -> bool:
    """Report a file that `loader` has read. False if Airflow is not parsing.

    Airflow disables every Dag of a file that has an import error, so the error must not be the loader's own.
    """
    if not (bag := core.parsing_dag_bag()):
        return False
    name, footer = _relative(bag, file), _footer(_relative(bag, loader))
    earlier = bag.import_errors.get(name, "").removesuffix(footer)
    bag.import_errors[name] = f"{earlier}\n\n{text}".strip() + footer
    return True


def clear_errors_with_their_loader() -> None:
    """In the Dag processor: when a loader is parsed, Airflow forgets the errors that it no longer reports."""
    collection: Any = sys.modules.get(_COLLECTION)
    if hasattr(collection, "_update_import_errors") and not hasattr(collection._update_import_errors, "__wrapped__"):
        collection._update_import_errors = _with_loaded_files(collection._update_import_errors)


def _with_loaded_files(update: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(update)
    def update_import_errors(*args: Any, **kwargs: Any) -> None:
        from airflow.models.errors import ParseImportError as Stored
        from sqlalchemy import select

        if (parsed := kwargs.get("files_parsed")) and (session := kwargs.get("session")):
            query = select(Stored.bundle_name, Stored.filename, Stored.stacktrace)
            rows = session.execute(query.where(Stored.stacktrace.like(f"%{_footer('%')}")))
            kwargs["files_parsed"] = parsed | {
                (bundle, file)
                for bundle, file, text in rows
                if any(name == bundle and text.endswith(_footer(loader)) for name, loader in parsed)
            }
        update(*args, **kwargs)

    return update_import_errors


def _relative(bag: Any, file: str) -> str:
    return file.removeprefix(f"{bag.bundle_path}/") if bag.bundle_path else file


def _footer(loader: str) -> str:
    return f"\n\nThis file is loaded by `{loader}`."
