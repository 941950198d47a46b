import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click
import msgspec

from coordinator.cli import completions, options
from coordinator.cli.output import Report, reporting
from coordinator.cli.project import TerminalProject
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.wording import counted
from coordinator.render.previews import rendered_as_files, rendered_as_text
from coordinator.runner.rendering import RenderRequest, RenderResult


@click.command("render", short_help="Show each task's command, SQL or arguments, rendered.")
@click.argument("dag_id", required=False, shell_complete=completions.dag_ids)
@click.argument("task_id", required=False, shell_complete=completions.task_ids)
@click.option(
    "--logical-date",
    type=options.Moment(),
    help="Render the manual run that `run` makes for this date. In UTC unless it has an offset.",
)
@click.option("--scheduled", is_flag=True, help="With --logical-date, render the schedule's own run of that date.")
@options.conf
@click.option(
    "--from-run",
    metavar="RUN_ID",
    shell_complete=completions.run_ids,
    help="Use the dates, conf and XComs of this run, or of the Dag's `last`.",
)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write the fields as files, for every Dag if none is named.",
)
@options.shared()
@reporting(dag_id=None, tasks=[], files=[])
def command(
    dag_id: str | None,
    task_id: str | None,
    logical_date: datetime | None,
    scheduled: bool,
    conf: dict[str, Any] | None,
    from_run: str | None,
    output: Path | None,
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report:
    """Show what each task of a Dag would be given, with its templates rendered for the next run.

    No task runs, but the Dag's own macros and filters do. The variables and connections that are set are used, with
    their secrets masked. What only a run can know is shown by its name, between angle quotes.

    \b
    Examples:
      coordinator render sales load --logical-date 2026-03-01
      coordinator render --output rendered && sqlfluff lint rendered
    """
    if dag_id is None and (output is None or from_run):
        raise click.UsageError("name a Dag" if from_run else "name a Dag, or pass --output to write them all")
    request = RenderRequest(task_id, logical_date, conf, scheduled=scheduled)
    with TerminalProject(folders, config_file) as project:
        results, errors = project.service.render(dag_id, request, from_run)
    diagnostics = [*errors, *(each for result in results for each in result.diagnostics)]
    files = _write(results, output) if output else []
    data = (_as_json(results[0]) if dag_id else {"dags": list(map(_as_json, results))}) | {"files": files}
    if output:
        text = f"Wrote {counted(len(files), 'file')} for {counted(len(results), 'Dag')} to {output}"
    else:
        text = rendered_as_text(results[0], is_coloured=sys.stdout.isatty()) if output_format == "text" else ""
    has_failed = bool(errors) or any(task.errors for result in results for task in result.tasks)
    return Report(int(has_failed), diagnostics, data, text, is_artefact=True)


def _as_json(result: RenderResult) -> dict[str, Any]:
    return {name: msgspec.to_builtins(value) for name, value in vars(result).items() if name != "diagnostics"}


def _write(results: list[RenderResult], folder: Path) -> list[str]:
    written = []
    try:
        for name, text in (file for result in results for file in rendered_as_files(result)):
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", errors="replace")
            written.append(str(path))
    except OSError as error:
        raise DiagnosticError(Code.USAGE, f"cannot write to `{folder}`: {error.strerror}") from None
    return written
