from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from coordinator.cli import completions, options
from coordinator.cli.output import Report, announce, reporting
from coordinator.cli.project import TerminalProject
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location, in_order
from coordinator.model.masking import Masker
from coordinator.model.outline import Outline, TaskOutline
from coordinator.model.run import Run
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import default_home
from coordinator.render.graph.diagram import Diagram
from coordinator.render.graph.history import History
from coordinator.render.graph.html import page
from coordinator.render.graph.mermaid import flowchart
from coordinator.runner.command import find_dag, learn_secrets
from coordinator.runner.fingerprints import describe_change, fingerprints
from coordinator.runner.results import Refusal
from coordinator.runner.store.runs import RunStore
from coordinator.workspace.outline import finding_of, outline_of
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
    --run, a timeline and each try's arguments, error and log. A Dag that has errors is drawn too, and a run is drawn
    as it ran, whatever has become of its Dag.

    \b
    Examples:
      coordinator graph sales
      coordinator graph sales --run last --output sales.html
    """
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("its name must end in .html; for Mermaid, redirect the output", param_hint="--output")
    with RunStore(default_home()) as store, TerminalProject(folders, config_file) as project:
        run = None if run_id is None else store.find(run_id, dag_id)
        masker = _masker(project, run)
        history = History(store, run, masker) if run else None
        diagnostics: list[Diagnostic] = []
        if history is None:
            outline, diagnostics = _present_outline(project, dag_id, None, masker)
        elif history.outline:
            outline = history.outline
        else:
            outline, diagnostics = _stand_in_outline(project, history, masker)
        diagram = Diagram(outline, history.instances, history.dropped) if history else Diagram(outline)
        if output:
            _write(output, _page(diagram, masker, history))
    mermaid = flowchart(diagram)
    data = {
        "dag_id": outline.dag_id,
        "run_id": history and history.run.run_id,
        "mermaid": mermaid,
        "output": output and str(output),
        **_as_json(diagram),
    }
    return Report(0, diagnostics, data, f"Wrote {output}" if output else mermaid, is_artefact=True)


def _masker(project: TerminalProject, run: Run | None) -> Masker:
    """Knows the secrets in the project's environment. A stored run is drawn even if its configuration is broken."""
    try:
        return masker_for(project.configure(run).variables)
    except DiagnosticError:
        return masker_for()


def _present_outline(
    project: TerminalProject, dag_id: str, run: Run | None, masker: Masker
) -> tuple[Outline, list[Diagnostic]]:
    """Loads the Dag as it is now. With a run, it comes from that run's bundles."""
    with Workspace(project.configure(run), announce=announce, versions=run.options.versions if run else None) as space:
        checked_project = space.load(dag_id)
    checked = find_dag(checked_project, dag_id)
    diagnostics = [*(d for d in checked_project.diagnostics if d.dag_id in (None, dag_id)), *checked.errors]
    if run and (change := describe_change(run.fingerprints, fingerprints(checked.dag), checked.dag)):
        diagnostics.append(replace(change, hint="the graph shows it as it is now"))
    diagnostics = in_order(diagnostics)
    learn_secrets(checked, masker)
    return outline_of(checked.dag, checked.handlers, diagnostics, masker), diagnostics


def _stand_in_outline(project: TerminalProject, history: History, masker: Masker) -> tuple[Outline, list[Diagnostic]]:
    """For a run of an earlier release, which kept no outline: the Dag as it is now, or else the run's bare tasks."""
    run = history.run
    try:
        return _present_outline(project, run.dag_id, run, masker)
    except (Refusal, DiagnosticError):
        message = f"Dag `{run.dag_id}` no longer loads, and this run kept no outline of it, so no edges are drawn"
        change = Diagnostic(Code.DAG_CHANGED, message, hint="`coordinator check` says why", dag_id=run.dag_id)
        tasks = tuple(TaskOutline(task_id, "unknown") for task_id in run.fingerprints)
        return Outline(run.dag_id, tasks=tasks, findings=(finding_of(change, masker),)), [change]


def _page(diagram: Diagram, masker: Masker, history: History | None) -> str:
    try:
        return page(diagram, masker, history)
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
            {"task_id": task.task_id, "language": task.language, "mapped": task.is_mapped}
            for task in diagram.tasks.values()
        ],
        "edges": [
            {"upstream": edge.upstream, "downstream": edge.downstream, "arguments": edge.arguments}
            for edge in diagram.outline.edges
        ],
    }
