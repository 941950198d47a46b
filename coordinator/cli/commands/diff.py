from pathlib import Path

import click

from coordinator.cli import options
from coordinator.cli.output import Report, project_masker, reporting
from coordinator.cli.project import TerminalProject
from coordinator.render.changes import changes_as_json, changes_as_markdown, changes_as_text, summary_of
from coordinator.render.diagnostics import Renderer


@click.command("diff", short_help="Show what a change does to the Dags.")
@click.argument("ref", required=False)
@click.option("--strict", is_flag=True, help="Fail on new warnings too.")
@options.shared("markdown")
@reporting(commit=None, changed_dags=[], removed_dags=[], changes=[])
def command(
    ref: str | None, strict: bool, folders: tuple[Path, ...], config_file: Path | None, output_format: str
) -> Report:
    """Compare the Dags of the working tree with those at a git ref, by default where this branch left the main one.

    It shows what has changed in the tasks, schedules, options, rendered commands and code, what that breaks, and the
    diagnostics that are new. The repository is left as it is.

    No task runs, but the bundles' code does, that of REF too: Python files are imported, and other hosts are built
    and started.

    \b
    Examples:
      coordinator diff
      coordinator diff origin/main --format markdown
    """
    with TerminalProject(folders, config_file) as project:
        result = project.service.diff(ref)
    status = int(any(strict or diagnostic.is_error for diagnostic in result.diagnostics))
    if output_format == "markdown":
        return Report(status, text=changes_as_markdown(result, Renderer(project_masker())))
    if output_format == "json":
        return Report(status, result.diagnostics, changes_as_json(result))
    if text := changes_as_text(result):
        click.echo(f"{text}\n")
    return Report(status, result.diagnostics, text=summary_of(result))
