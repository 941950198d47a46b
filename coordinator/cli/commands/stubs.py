import os
from collections import defaultdict
from pathlib import Path

import click

from coordinator.cli import completions, options
from coordinator.cli.output import Report, reporting
from coordinator.cli.project import TerminalProject
from coordinator.model.contract import Handler
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.load import Config
from coordinator.readers.files import read_text
from coordinator.render.stubs.module import Stub, stub_module
from coordinator.workspace.checked import CheckedDag, CheckedProject


@click.command("stubs", short_help="Print typed Python stubs for a Dag's handlers.")
@click.argument("dag_id", required=False, shell_complete=completions.dag_ids)
@options.shared()
@reporting(dag_id=None, source=None)
def command(dag_id: str | None, folders: tuple[Path, ...], config_file: Path | None, output_format: str) -> Report:
    """Print a Python module with a typed @task.stub for each named handler, and each handler of DAG_ID.

    Records become TypedDicts. The Dag need not exist yet: save the module beside it, and import the stubs.

    \b
    Example:
      coordinator stubs sales > dags/sales_stubs.py
    """
    with TerminalProject(folders, config_file) as project:
        checked = project.load()
    dag = checked.dags.get(dag_id or "")
    diagnostics = [d for d in checked.load_diagnostics if d.dag_id in (None, dag_id)]
    by_name = _candidates(dag_id, dag, checked)
    if not by_name:
        known = sorted({handler.id.dag_id for handler in checked.handlers if handler.id.dag_id})
        hint = did_you_mean(dag_id or "", known) or (f"there are handlers for {listed(known)}" if known else None)
        wanted = "named handler" if dag_id is None else f"handler of a Dag `{dag_id}`"
        error = Diagnostic(Code.UNKNOWN_DAG, f"no {wanted} was loaded", hint=hint)
        return Report.of_errors([*diagnostics, error], {"dag_id": dag_id, "source": None})
    diagnostics = [diagnostic for diagnostic in diagnostics if _may_hide_handlers(diagnostic, checked.config)]
    source = stub_module(dag_id, [_stub(each, dag, checked) for each in by_name.values()])
    status = int(any(diagnostic.is_error for diagnostic in diagnostics))
    return Report(status, diagnostics, {"dag_id": dag_id, "source": source}, source.rstrip("\n"), is_artefact=True)


def _candidates(dag_id: str | None, dag: CheckedDag | None, project: CheckedProject) -> dict[str, list[Handler]]:
    """The handlers that a stub of each name could mean. The Dag's own win over named ones."""
    own: dict[str, list[Handler]] = defaultdict(list)
    named: dict[str, list[Handler]] = defaultdict(list)
    routed = {route.bundle for route in project.config.routes.values()}
    for handler in project.handlers:
        is_in_reach = dag is None or handler.bundle == dag.bundle.name or handler.bundle in routed
        if handler.id.dag_id is None and is_in_reach:
            named[handler.id.name].append(handler)
        elif dag_id is not None and handler.id.dag_id == dag_id:
            own[handler.id.name].append(handler)
    return named | own


def _stub(handlers: list[Handler], dag: CheckedDag | None, project: CheckedProject) -> Stub:
    """`handlers` have one id. If several bundles have one, the Dag decides."""
    used = [handler for handler in handlers if dag and handler in dag.handlers.values()]
    used = used or [handler for handler in handlers if dag and handler.bundle == dag.bundle.name]
    handler = (used or handlers)[0]
    if not used and (other := next((other for other in handlers if other.bundle != handler.bundle), None)):
        message = f"`{handler.id.name}` has a handler in two bundles: {handler.location} and {other.location}"
        raise DiagnosticError(Code.DUPLICATE_HANDLER, message, other.location, "choose one with --bundle")
    folder = next(bundle.path for bundle in project.bundles if bundle.name == handler.bundle)
    queues = [queue for queue, route in project.config.routes.items() if route.bundle == handler.bundle]
    needs_queue = queues and None not in queues and not (dag and dag.bundle.name == handler.bundle)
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
