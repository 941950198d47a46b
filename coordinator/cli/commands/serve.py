import contextlib
import importlib.util
import os
import subprocess
import sys
import textwrap
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import click
import msgspec

from coordinator.cli.output import Report, reporting
from coordinator.hosts.daemon.client import Unreachable, ask_status
from coordinator.hosts.daemon.framing import BundleRef, Following, Released, Status, short, socket_path
from coordinator.hosts.daemon.server import serve
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.config.bundle_list import BundleSource, read_sources
from coordinator.readers.config.queues import read_routes
from coordinator.readers.files import absolute
from coordinator.render.states import duration

_FOLLOWER = "coordinator.airflow.plugin.releases.follower"
_SILENCE_SECONDS = 180.0
"""Longer than a fetch may take, and the pause after it."""
_LONG_BUILD_SECONDS = 600.0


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
@click.option("--strict", is_flag=True, help="With --status, also exit with 1 if a bundle is held or stuck.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    help="How --status is written. Default: text.",
)
@reporting()
def command(idle_seconds: int, asks_status: bool, strict: bool, output_format: str) -> Report | int:
    """Keep hosts warm for Airflow's parses and tasks on this node.

    Run it as Airflow's user, from the same installation and with the same environment. It reads the configuration
    that Airflow reads: $AIRFLOW_CONFIG, or else airflow.cfg in $AIRFLOW_HOME.
    """
    if strict and not asks_status:
        raise click.UsageError("--strict goes with --status")
    home = absolute(os.environ.get("AIRFLOW_HOME") or "~/airflow")
    file = absolute(os.environ.get("AIRFLOW_CONFIG") or home / "airflow.cfg")
    settings = Settings(file if file.is_file() else None, os.environ)
    socket = socket_path(settings, home)
    if asks_status:
        return _status(socket, strict=strict)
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


class _Progress(msgspec.Struct, frozen=True):
    """How a bundle with commits is keeping up on this node."""

    name: str
    release: str | None
    """As the node's last task or parse found it."""
    is_pinned: bool
    newest: str | None
    state: Literal["ready", "building", "held", "stuck"]
    seconds: float
    """How long it has been in that state."""
    reason: str | None


def _progress(following: Following, released: Released | None) -> _Progress:
    state: Literal["ready", "building", "held", "stuck"]
    reason, since = following.reason, following.since
    if time.time() - following.reported_at > _SILENCE_SECONDS:
        state, reason, since = "stuck", "the program that follows it has gone silent", following.reported_at
    elif following.state == "unfetched":
        state = "stuck"
    elif following.state == "building" and time.time() - since > max(_LONG_BUILD_SECONDS, 3 * following.build_seconds):
        state, reason = "stuck", "its build is taking far longer than the last one did"
    elif following.state == "broken":
        state = "held"
    elif released and released.broken == following.newest:
        state, reason = "held", "it is unfit to replace the release; `coordinator releases` says why"
    else:
        state = following.state
    release, is_pinned = (released.commit, released.is_pinned) if released else (None, False)
    return _Progress(following.name, release, is_pinned, following.newest, state, round(time.time() - since), reason)


def _status(socket: Path, *, strict: bool) -> Report:
    try:
        status = ask_status(socket)
    except Unreachable as problem:
        error = Diagnostic(Code.HOST_FAILED, f"no `coordinator serve` can be used: the socket `{socket}` {problem}")
        return Report(1, [error], {"socket": str(socket), "process_id": None, "bundles": [], "releases": []})
    data = {"socket": str(socket), "process_id": status.process_id, "bundles": msgspec.to_builtins(status.bundles)}
    progress = [_progress(each, status.released.get(name)) for name, each in sorted(status.following.items())]
    has_failed = strict and any(each.state in ("held", "stuck") for each in progress)
    text = "\n".join([*_status_lines(status, socket), *map(_progress_text, progress)])
    return Report(int(has_failed), data=data | {"releases": msgspec.to_builtins(progress)}, text=text)


def _progress_text(progress: _Progress) -> str:
    newest = f"newest commit {short(progress.newest)}" if progress.newest else "no commit"
    release = (
        f"{'pinned to' if progress.is_pinned else 'release'} {short(progress.release)}, " if progress.release else ""
    )
    lasting = "" if progress.state == "ready" else f" for {duration(max(progress.seconds, 1))}"
    line = f"{progress.name}: {release}{newest}: {progress.state}{lasting}"
    return f"{line}\n{textwrap.indent(progress.reason, '  ')}" if progress.reason else line


def _status_lines(status: Status, socket: Path) -> Iterator[str]:
    yield f"serving on {socket} as process {status.process_id}"
    for bundle in status.bundles:
        commit = f" at commit {short(bundle.version)}" if bundle.version else ""
        yield f"{bundle.name}{commit} (in use by {bundle.users})"
        for host in bundle.hosts:
            name = os.path.relpath(host.files[0] if len(host.files) == 1 else host.name, bundle.path)
            processes = ", ".join(map(str, host.process_ids)) or "none"
            yield f"  {name}: handlers: {host.handlers}, errors: {host.errors}, processes: {processes}"
