import time
from datetime import datetime
from typing import Any

import click

from coordinator.cli import completions, options
from coordinator.cli.output import Report, reporting
from coordinator.model.run import Run
from coordinator.model.wording import clipped, counted
from coordinator.readers.config.load import default_home
from coordinator.render.states import COLOURS, duration
from coordinator.runner.store.runs import RunStore

_SHOWN = 20
_DAY = 86_400


@click.command("runs", short_help="List runs, or prune old ones.")
@click.argument("dag_id", required=False, shell_complete=completions.dag_ids)
@click.option("--limit", type=click.IntRange(1), metavar="N", help=f"List N runs. Default: {_SHOWN}, or all in JSON.")
@click.option("--prune", is_flag=True, help="Delete runs, with their results and logs. Needs --keep or --older-than.")
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Pruning spares the newest N runs of each Dag.")
@click.option("--older-than", type=click.IntRange(0), metavar="DAYS", help="Pruning spares runs that began since.")
@options.for_history
@reporting(runs=[], pruned=[])
def command(
    dag_id: str | None, limit: int | None, prune: bool, keep: int | None, older_than: int | None, output_format: str
) -> Report:
    """List the runs of every Dag, or of DAG_ID, newest first.

    A run that is still going is never pruned.

    \b
    Examples:
      coordinator runs sales --limit 5
      coordinator runs --prune --keep 10 --older-than 30
    """
    if prune and keep is None and older_than is None:
        raise click.UsageError("--prune needs --keep, --older-than or both. To delete every run, use --keep 0.")
    if not prune and (keep is not None or older_than is not None):
        raise click.UsageError("--keep and --older-than go with --prune.")
    with RunStore(default_home()) as history:
        pruned = history.prune(dag_id, keep or 0, time.time() - min(older_than or 0, 10**6) * _DAY) if prune else []
        runs = history.runs(dag_id)
    shown = runs[: limit or (None if output_format == "json" else _SHOWN)]
    data = {"runs": list(map(_as_json, shown)), "pruned": [run.run_id for run in pruned]}
    if prune:
        return Report(0, data=data, text=f"Pruned {counted(len(pruned), 'run')}, and kept {len(runs):,}")
    if not runs:
        return Report(0, data=data, text=f"No runs of `{dag_id}`" if dag_id else "No runs yet")
    more = [f"{len(runs) - len(shown):,} older: raise --limit to see them"] * (len(runs) > len(shown))
    return Report(0, data=data, text="\n".join([*_table(shown), *more]))


def _as_json(run: Run) -> dict[str, Any]:
    return {
        "run_id": run.run_id,
        "dag_id": run.dag_id,
        "state": run.state,
        "interrupted": run.interrupted,
        "logical_date": run.logical_date or None,
        "run_type": run.run_type,
        "triggered_by": f"{run.cause.dag_id}/{run.cause.run_id}" if run.cause else None,
        "fakes": sorted(run.fakes),
        "started": run.started,
        "ended": run.ended,
    }


def _table(runs: list[Run]) -> list[str]:
    rows = [["RUN", "DAG", "STATE", "STARTED", "TOOK", ""]]
    for run in runs:
        started = f"{datetime.fromtimestamp(run.started):%Y-%m-%d %H:%M:%S}"
        took = duration(run.ended - run.started) if run.ended else ""
        state, fakes = "interrupted" if run.interrupted else run.state, clipped(", ".join(sorted(run.fakes)), 40)
        rows.append([run.run_id, run.dag_id, state, started, took, fakes and f"faked: {fakes}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    heading, *cells = ([cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows)
    for row, run in zip(cells, runs, strict=True):
        row[2] = click.style(row[2], fg=COLOURS.get(run.state))
    return [click.style("  ".join(heading).rstrip(), bold=True), *("  ".join(row).rstrip() for row in cells)]
