import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from coordinator.cli import completions, options
from coordinator.cli.commands import run_options
from coordinator.cli.debugger import debuggable
from coordinator.cli.output import Report, announce, reporting
from coordinator.cli.project import TerminalProject
from coordinator.model.masking import Masker
from coordinator.model.run import State, explain
from coordinator.model.wording import inert
from coordinator.render.diagnostics import Renderer
from coordinator.render.tables import draw_tables, tables_in
from coordinator.runner.results import Refusal, TaskResult

_NOT_CALLED: dict[str, Any] = {"state": "failed", "return_value": None, "xcom": {}, "error": None, "traceback": None}


@click.command("call", short_help="Run one task and print its result.")
@click.argument("dag_id", shell_complete=completions.dag_ids)
@click.argument("task_id", shell_complete=completions.task_ids)
@click.option("--args", "arguments", type=options.JsonObject(), help="A JSON object of arguments, by name.")
@click.option(
    "--from-run",
    metavar="RUN_ID",
    shell_complete=completions.run_ids,
    help="Use the arguments, conf, dates and XComs that the task had in this run, or in the Dag's `last`. "
    "--args overrides single arguments.",
)
@options.map_index
@run_options.iteration
@options.conf
@options.logical_date
@options.isolation
@debuggable
@options.shared()
@reporting(dag_id=None, task_id=None, **_NOT_CALLED)
def command(
    dag_id: str,
    task_id: str,
    arguments: dict[str, Any] | None,
    from_run: str | None,
    map_index: int | None,
    iteration: int | None,
    conf: dict[str, Any] | None,
    logical_date: datetime | None,
    isolation: str | None,
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report:
    """Run one task of any kind, once, and print its result as JSON. What it prints goes to standard error.

    With neither --args nor --from-run, it gets the literal arguments that are written in the Dag. The history is
    left as it is, and a handler need not have a stub yet.

    \b
    Examples:
      coordinator call hello greet --args '{"name": "Ada"}'
      coordinator call hello shout --from-run last
    """
    ids = {"dag_id": dag_id, "task_id": task_id}
    with TerminalProject(folders, config_file, isolation) as project:
        try:
            result = project.api.call(
                dag_id,
                task_id,
                arguments,
                from_run=from_run,
                map_index=map_index,
                iteration=iteration,
                conf=conf,
                logical_date=logical_date,
            )
        except Refusal as refusal:
            report = Report.of_errors(refusal.diagnostics, ids | _NOT_CALLED)
            return replace(report, status=1) if refusal.errors else report
    data = ids | {key: getattr(result, key) for key in _NOT_CALLED}
    masker = project.terminal.masker
    text = "" if output_format == "json" else masker.mask(_tell(result, masker))
    return Report(int(result.state == State.FAILED), project.terminal.warnings, data, text, is_artefact=True)


def _tell(result: TaskResult, masker: Masker) -> str:
    """Shows tables, and explains anything but a success, on standard error. Returns what belongs on standard output."""
    if result.state == State.SUCCESS:
        value, tables = tables_in(result.return_value, masker)
        if tables:
            click.echo(draw_tables(tables), err=True)
        return json.dumps(value, ensure_ascii=False, indent=2)
    if result.state == State.FAILED:
        click.secho(f"{result.task_id} failed", fg="red", bold=True, err=True)
        click.echo(inert(Renderer.shorten(explain(result.error, result.traceback))), nl=False, err=True)
    else:
        announce(f"`{result.task_id}` skipped itself")
    return ""
