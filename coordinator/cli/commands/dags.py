from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from coordinator.cli import completions, options
from coordinator.cli.output import Report, reporting
from coordinator.cli.project import TerminalProject
from coordinator.render.previews import dags_as_text, details_as_text


@click.command("dags", short_help="List the Dags, or show when one runs and what it needs.")
@click.argument("dag_id", required=False, shell_complete=completions.dag_ids)
@click.option(
    "--from-date", type=options.Moment(), help="Show the runs that start at this time or later. Default: now."
)
@click.option("--count", type=click.IntRange(1, 1000), metavar="N", help="How many runs to show. Default: 5.")
@options.shared()
@reporting(dags=[])
def command(
    dag_id: str | None,
    from_date: datetime | None,
    count: int | None,
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report:
    """List the Dags with their schedules, next runs, owners and tags.

    For one Dag, show when each run starts, with its `ds` and its data interval, and how many runs a catch-up would
    make. Also show the connections, variables, pools and queues that it needs, and what it depends on.

    \b
    Examples:
      coordinator dags
      coordinator dags sales --from-date 2026-03-28 --count 3
    """
    if dag_id is None and (from_date or count):
        raise click.UsageError("--from-date and --count are for one Dag, so name it")
    with TerminalProject(folders, config_file) as project:
        if dag_id is not None:
            details = project.service.dag_details(dag_id, from_date, count or 5)
            return Report(0, [], asdict(details), details_as_text(details))
        dags, errors = project.service.dag_summaries()
    return Report(int(bool(errors)), errors, {"dags": list(map(asdict, dags))}, dags_as_text(dags), is_artefact=True)
