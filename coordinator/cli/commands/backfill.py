from datetime import datetime
from pathlib import Path
from typing import Any

import click

from coordinator.cli import completions, options
from coordinator.cli.commands import run_options
from coordinator.cli.debugger import debuggable
from coordinator.cli.output import Report, reporting
from coordinator.cli.project import TerminalProject, report_refusal
from coordinator.model.run import State
from coordinator.render.run import backfill_as_json, backfill_as_text, plan_as_text
from coordinator.runner.results import Refusal

_NOT_RUN: dict[str, Any] = {"dag_id": None, "state": "failed", "interrupted": False, "dates": [], "runs": []}


@click.command("backfill", short_help="Run a Dag for a range of dates.")
@click.argument("dag_id", shell_complete=completions.dag_ids)
@click.option("--from-date", type=options.Moment(), required=True, help="In UTC unless it has an offset.")
@click.option("--to-date", type=options.Moment(), required=True, help="Included too. A bare date is its midnight.")
@click.option(
    "--max-active-runs", type=click.IntRange(1, 256), metavar="N", help="Dates at a time. Default: the Dag's own limit."
)
@click.option("--dry-run", is_flag=True, help="List the dates and what would be done about each, and run nothing.")
@options.conf
@run_options.follow_assets
@options.isolation
@options.capacity
@debuggable
@options.shared()
@reporting(**_NOT_RUN)
def command(
    dag_id: str,
    from_date: datetime,
    to_date: datetime,
    max_active_runs: int | None,
    dry_run: bool,
    conf: dict[str, Any] | None,
    follow_assets: bool,
    isolation: str | None,
    parallelism: int | None,
    pools: tuple[tuple[str, int], ...],
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report:
    """Make the runs that the Dag's timetable has between two dates, oldest first.

    Given again, it skips the dates that succeeded and resumes the others. All the runs share --parallelism and the
    pools.

    \b
    Examples:
      coordinator backfill sales --from-date 2026-03-01 --to-date 2026-03-31 --dry-run
      coordinator backfill sales --from-date 2026-03-01 --to-date 2026-03-31 --pool warehouse=2
    """
    with TerminalProject(folders, config_file, isolation) as project:
        try:
            result = project.api.backfill(
                dag_id,
                from_date,
                to_date,
                max_active_runs=max_active_runs,
                dry_run=dry_run,
                conf=conf,
                parallelism=parallelism,
                pools=dict(pools),
                follow_assets=follow_assets,
            )
        except Refusal as refusal:
            return report_refusal(refusal, _NOT_RUN | {"dag_id": dag_id})
    progress = project.terminal.progress
    text = plan_as_text(result) if dry_run else backfill_as_text(result, progress.elapsed if progress else 0)
    shown = result.diagnostics if progress else ()
    return Report(int(result.state != State.SUCCESS), result.diagnostics, backfill_as_json(result), text, shown)
