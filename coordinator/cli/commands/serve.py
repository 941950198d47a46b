import contextlib
import importlib.util
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import click
import msgspec

from coordinator.cli.output import Report, reporting
from coordinator.hosts.daemon.client import Unreachable, ask_status
from coordinator.hosts.daemon.framing import BundleRef, Status, short, socket_path
from coordinator.hosts.daemon.server import serve
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.config.bundle_list import BundleSource, read_sources
from coordinator.readers.config.queues import read_routes
from coordinator.readers.files import absolute

_FOLLOWER = "coordinator.airflow.plugin.follower"


@click.command("serve", short_help="Keep hosts warm for Airflow's parses and tasks on this node.")
@click.option(
    "--idle",
    "idle_seconds",
    type=click.IntRange(1),
    default=3600,
    metavar="SECONDS",
    help="Stop the hosts of a bundle that has not been used for this long. Default: 3600.",
)
@click.option(
    "--status",
    "asks_status",
    is_flag=True,
    help="List the hosts of the server that is running, and exit with 1 if tasks cannot use it.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    help="How --status is written. Default: text.",
)
@reporting()
def command(idle_seconds: int, asks_status: bool, output_format: str) -> Report | int:
    """Keep hosts warm for Airflow's parses and tasks on this node.

    Run it as Airflow's user, from the same installation and with the same environment. It reads the configuration
    that Airflow reads: $AIRFLOW_CONFIG, or else airflow.cfg in $AIRFLOW_HOME.
    """
    home = absolute(os.environ.get("AIRFLOW_HOME") or "~/airflow")
    file = absolute(os.environ.get("AIRFLOW_CONFIG") or home / "airflow.cfg")
    settings = Settings(file if file.is_file() else None, os.environ)
    socket = socket_path(settings, home)
    if asks_status:
        return _status(socket)
    folder = settings.get("core", "dags_folder")
    sources = read_sources(settings) or [
        BundleSource("dags-folder", absolute(folder.text if folder else home / "dags"))
    ]
    read_routes(settings, [source.name for source in sources])
    folders = {source.name: source.origin for source in sources if isinstance(source.origin, Path)}
    local = [BundleRef.of(name, path, settings, home) for name, path in folders.items() if path.is_dir()]
    needs_follower = len(folders) < len(sources) and importlib.util.find_spec("airflow")
    serve(socket, local, idle_seconds, _log, _follower() if needs_follower else contextlib.nullcontext())
    return 0


def _log(message: str) -> None:
    click.echo(f"{datetime.now(UTC).isoformat(timespec='milliseconds')} {message}", err=True)


@contextlib.contextmanager
def _follower() -> Iterator[None]:
    """Airflow's own classes fetch the bundles that are not local, in a program that ends with its standard input."""
    ours, theirs = os.pipe()
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", _FOLLOWER, str(theirs)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=[theirs],
        env=os.environ | {"AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR"},
        start_new_session=True,
    )
    os.close(theirs)

    def relay() -> None:
        with os.fdopen(ours, errors="replace") as lines:
            for line in lines:
                _log(line.rstrip())

    threading.Thread(target=relay, daemon=True).start()
    with process:
        yield


def _status(socket: Path) -> Report:
    try:
        status = ask_status(socket)
    except Unreachable as problem:
        error = Diagnostic(Code.HOST_FAILED, f"no `coordinator serve` can be used: the socket `{socket}` {problem}")
        return Report(1, [error], {"socket": str(socket), "process_id": None, "bundles": []})
    data = {"socket": str(socket), "process_id": status.process_id, "bundles": msgspec.to_builtins(status.bundles)}
    return Report(0, data=data, text="\n".join(_status_lines(status, socket)))


def _status_lines(status: Status, socket: Path) -> Iterator[str]:
    yield f"serving on {socket} as process {status.process_id}"
    for bundle in status.bundles:
        commit = f" at commit {short(bundle.version)}" if bundle.version else ""
        yield f"{bundle.name}{commit} (in use by {bundle.users})"
        for host in bundle.hosts:
            name = os.path.relpath(host.files[0] if len(host.files) == 1 else host.name, bundle.path)
            processes = ", ".join(map(str, host.process_ids)) or "none"
            yield f"  {name}: handlers: {host.handlers}, errors: {host.errors}, processes: {processes}"
