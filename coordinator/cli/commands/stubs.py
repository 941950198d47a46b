import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import click

from coordinator.cli import completions, options
from coordinator.cli.output import Report, announce, reporting
from coordinator.cli.running import not_found
from coordinator.model.contract import Handler
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.load import Config, load_config
from coordinator.readers.files import read_text
from coordinator.render.stubs.module import Stub, stub_module
from coordinator.workspace.workspace import Inventory, Workspace


@click.command("stubs", short_help="Print typed Python stubs for a Dag's handlers.")
@click.argument("dag_id", shell_complete=completions.dag_ids)
@options.shared()
@reporting(dag_id=None, source=None)
def command(dag_id: str, folders: tuple[Path, ...], config_file: Path | None, output_format: str) -> Report:
    """Print a Python module with a typed @task.stub for each handler of DAG_ID, whatever its language.

    Records become TypedDicts. The Dag need not exist yet: save the module beside it, and import the stubs.

    \b
    Example:
      coordinator stubs sales > dags/sales_stubs.py
    """
    config = load_config(config_file, folders)
    with Workspace(config, announce=announce) as workspace:
        inventory = workspace.load()
    diagnostics = [d for d in inventory.load_diagnostics if d.dag_id in (None, dag_id)]
    by_task: dict[str, list[Handler]] = defaultdict(list)
    for handler in (handler for handler in inventory.handlers if (handler.id.dag_id or "") == dag_id):
        by_task[handler.id.name].append(handler)
    if not by_task:
        known = sorted({(handler.id.dag_id or "") for handler in inventory.handlers})
        hint = did_you_mean(dag_id, known) or (f"there are handlers for {listed(known)}" if known else None)
        error = DiagnosticError(Code.UNKNOWN_DAG, f"no handler of a Dag `{dag_id}` was loaded", hint=hint)
        return replace(not_found(error, diagnostics, {"dag_id": dag_id, "source": None}), is_artefact=True)
    diagnostics = [diagnostic for diagnostic in diagnostics if _may_hide_handlers(diagnostic, config)]
    source = stub_module(dag_id, [_stub(handlers, inventory, config) for handlers in by_task.values()])
    status = int(any(diagnostic.is_error for diagnostic in diagnostics))
    return Report(status, diagnostics, {"dag_id": dag_id, "source": source}, source.rstrip("\n"), is_artefact=True)


def _stub(handlers: list[Handler], inventory: Inventory, config: Config) -> Stub:
    """`handlers` are those of one task. If several bundles have one, the Dag decides."""
    handler = handlers[0]
    loaded = inventory.dags.get(handler.id.dag_id or "")
    if loaded and handler.id.name in loaded.handlers:
        handler = loaded.handlers[handler.id.name]
    elif other := next((other for other in handlers if other.bundle != handler.bundle), None):
        message = f"`{handler.id.name}` has a handler in two bundles: {handler.location} and {other.location}"
        raise DiagnosticError(Code.DUPLICATE_HANDLER, message, other.location, "choose one with --bundle")
    folder = next(bundle.path for bundle in inventory.bundles if bundle.name == handler.bundle)
    queues = [queue for queue, route in config.routes.items() if route.bundle == handler.bundle]
    needs_queue = queues and None not in queues and not (loaded and loaded.bundle.name == handler.bundle)
    return Stub(handler, os.path.relpath(handler.location.file, folder), queues[0] if needs_queue else None)


def _may_hide_handlers(diagnostic: Diagnostic, config: Config) -> bool:
    """A Dag file cannot import the stubs that are being written, since the shell has just emptied their file."""
    if diagnostic.code is not Code.IMPORT_FAILED or not diagnostic.location:
        return True
    try:
        text = read_text(Path(diagnostic.location.file), config.limits)
    except DiagnosticError:
        return True
    return "airflow" not in text or "task_handler" in text
