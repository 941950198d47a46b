from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from coordinator.cli import completions, options
from coordinator.cli.output import Report, announce, reporting
from coordinator.cli.project import TerminalProject
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location, in_order
from coordinator.model.run import State, TaskInstance
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import default_home
from coordinator.render.graph.diagram import Diagram, diagram_of
from coordinator.render.graph.mermaid import flowchart
from coordinator.runner.dag_run import learn_secrets
from coordinator.runner.engine import find_dag
from coordinator.runner.fingerprints import describe_change, fingerprints
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.store.runs import RunStore
from coordinator.workspace.checked import CheckedDag
from coordinator.workspace.workspace import Workspace

_NOTHING: dict[str, Any] = {"dag_id": None, "run_id": None, "mermaid": None, "output": None, "tasks": [], "edges": []}


@click.command("graph", short_help="Draw a Dag, or one of its runs.")
@click.argument("dag_id", shell_complete=completions.dag_ids)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.html",
    help="Write a web page instead of printing Mermaid.",
)
@click.option(
    "--run",
    "run_id",
    metavar="RUN_ID",
    shell_complete=completions.run_ids,
    help="Show this run. `last` is the Dag's newest.",
)
@options.shared()
@reporting(**_NOTHING)
def command(
    dag_id: str,
    output: Path | None,
    run_id: str | None,
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report:
    """Print a Dag as a Mermaid flowchart, with each task's language and the types on its edges.

    The page that --output writes is one file that needs no network. It adds signatures and diagnostics and, with
    --run, a timeline, results and logs. A Dag that has errors is drawn too.

    \b
    Examples:
      coordinator graph sales
      coordinator graph sales --run last --output sales.html
    """
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("its name must end in .html; for Mermaid, redirect the output", param_hint="--output")
    with RunStore(default_home()) as store, TerminalProject(folders, config_file) as project:
        record = None if run_id is None else store.record(store.find(run_id, dag_id))
        config = project.configure(record.run if record else None)
        with Workspace(config, announce=announce, versions=record.run.origin.versions if record else None) as workspace:
            inventory = workspace.load(dag_id)
        loaded = find_dag(inventory, dag_id)
        own = [d for d in inventory.diagnostics if d.dag_id in (None, dag_id)]
        diagnostics = in_order([*own, *loaded.errors, *_changes(loaded, record)])
        instances = _instances(record) if record else None
        diagram = diagram_of(loaded, diagnostics, instances)
        if output:
            _write(output, _page(loaded, diagram, diagnostics, record, instances or []))
    mermaid = flowchart(diagram)
    data = {
        "dag_id": dag_id,
        "run_id": record and record.run.run_id,
        "mermaid": mermaid,
        "output": output and str(output),
        **_as_json(diagram),
    }
    return Report(0, diagnostics, data, f"Wrote {output}" if output else mermaid, is_artefact=True)


def _changes(loaded: CheckedDag, record: RunRecord | None) -> list[Diagnostic]:
    change = record and describe_change(record.run.fingerprints, fingerprints(loaded.dag), loaded.dag)
    return [replace(change, hint="the graph shows it as it is now")] if change else []


def _instances(record: RunRecord) -> list[TaskInstance]:
    """A run that was killed left some tries stored as running."""
    is_over = record.run.state is not State.RUNNING
    return [
        replace(i, state=State.FAILED, error="the run was killed") if is_over and i.state is State.RUNNING else i
        for i in record.instances()
    ]


def _page(
    loaded: CheckedDag,
    diagram: Diagram,
    diagnostics: list[Diagnostic],
    record: RunRecord | None,
    instances: list[TaskInstance],
) -> str:
    # Only the page needs Graphviz.
    from coordinator.render.graph.html import Page

    masker = masker_for()
    learn_secrets(loaded, {}, masker)
    try:
        return Page(loaded, diagram, diagnostics, masker, record, instances).html()
    except OSError as error:
        message = f"cannot read a log: {error.strerror}"
        raise DiagnosticError(Code.STORE_FAILED, message, Location(str(error.filename))) from None


def _write(path: Path, html: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(html, encoding="utf-8")
    except OSError as error:
        raise DiagnosticError(Code.USAGE, f"cannot write `{path}`: {error.strerror}") from None


def _as_json(diagram: Diagram) -> dict[str, Any]:
    return {
        "tasks": [
            {"task_id": box.task_id, "language": box.language, "mapped": box.is_mapped}
            for box in diagram.boxes.values()
        ],
        "edges": [
            {"upstream": edge.upstream, "downstream": edge.downstream, "arguments": edge.arguments}
            for edge in diagram.edges
        ],
    }
