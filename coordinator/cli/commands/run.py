from datetime import datetime
from pathlib import Path
from typing import Any

import click

from coordinator.cli import options
from coordinator.cli.reports import Report, announce, reporting
from coordinator.cli.running import REFUSED, Request, run_dag
from coordinator.config.load import load_config
from coordinator.config.sources import absolute
from coordinator.store.records import Origin
from coordinator.workspace import Workspace


@click.command("run", short_help="Check a Dag and run it.")
@click.argument("dag_id")
@options.conf
@options.logical_date
@options.isolation
@options.capacity
@options.shared()
@reporting(dag_id=None, **REFUSED)
def command(
    dag_id: str,
    conf: dict[str, Any] | None,
    logical_date: datetime | None,
    isolation: str | None,
    parallelism: int | None,
    pools: tuple[tuple[str, int], ...],
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report:
    """Check a Dag and, if it has no errors, run it on this machine.

    States, results and logs are kept in $COORDINATOR_HOME, by default ./.coordinator. Ctrl-C cancels the run.
    """
    config = load_config(config_file, folders)
    with Workspace(config, isolation=isolation, announce=announce) as workspace:
        origin = Origin(
            str(Path.cwd()),
            config.file and str(config.file),
            [str(absolute(folder)) for folder in folders],
            {bundle.name: bundle.version for bundle in workspace.bundles if bundle.version},
            dict(pools),
            parallelism,
            isolation,
        )
        request = Request(dag_id, conf or {}, logical_date, origin, output_format)
        return run_dag(workspace.load(), config.limits, request)
