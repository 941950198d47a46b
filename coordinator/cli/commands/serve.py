import os
from pathlib import Path

import click

from coordinator.cli.output import Report, announce, emit
from coordinator.hosts.daemon.framing import BundleRef, socket_path
from coordinator.hosts.daemon.server import serve
from coordinator.model.diagnostics import DiagnosticError
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.config.bundle_list import BundleSource, read_sources
from coordinator.readers.config.load import read_ignore_syntax, read_limits
from coordinator.readers.config.queues import read_routes
from coordinator.readers.files import absolute


@click.command("serve", short_help="Keep hosts warm for Airflow's parses and tasks on this node.")
@click.option(
    "--idle",
    "idle_seconds",
    type=click.IntRange(1),
    default=3600,
    metavar="SECONDS",
    help="Stop the hosts of a bundle that has not been used for this long. Default: 3600.",
)
def command(idle_seconds: int) -> int:
    """Keep hosts warm for Airflow's parses and tasks on this node.

    Run it as Airflow's user, from the same installation and with the same environment. It reads the configuration
    that Airflow reads: $AIRFLOW_CONFIG, or else airflow.cfg in $AIRFLOW_HOME.
    """
    home = absolute(os.environ.get("AIRFLOW_HOME") or "~/airflow")
    file = absolute(os.environ.get("AIRFLOW_CONFIG") or home / "airflow.cfg")
    try:
        settings = Settings(file if file.is_file() else None, os.environ)
        serve(socket_path(settings, home), _local_bundles(settings, home), idle_seconds, announce)
    except DiagnosticError as error:
        return emit(Report(2, [error.diagnostic], is_artefact=True), "text")
    return 0


def _local_bundles(settings: Settings, home: Path) -> list[BundleRef]:
    """Airflow fetches the others, and they are loaded when it first asks about them."""
    folder = settings.get("core", "dags_folder")
    sources = read_sources(settings) or [
        BundleSource("dags-folder", absolute(folder.text if folder else home / "dags"))
    ]
    read_routes(settings, [source.name for source in sources])
    syntax, limits = read_ignore_syntax(settings), read_limits(settings)
    return [
        BundleRef(s.name, str(s.origin), syntax, limits)
        for s in sources
        if isinstance(s.origin, Path) and s.origin.is_dir()
    ]
