"""The `coordinator` command."""

import gc
import importlib
import os
import signal
import sys
from typing import NoReturn

import click

from coordinator.cli.output import Report, emit, requested_format
from coordinator.model.diagnostics import Code, Diagnostic

_COMMANDS = (
    "init",
    "check",
    "explain",
    "dags",
    "render",
    "diff",
    "run",
    "call",
    "runs",
    "logs",
    "resume",
    "backfill",
    "handlers",
    "stubs",
    "contract",
    "build",
    "graph",
    "serve",
    "releases",
    "lsp",
    "completion",
)


class _Commands(click.Group):
    """Imports only the command that is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"coordinator.cli.commands.{cmd_name}").command
        return command


@click.group("coordinator", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="task-coordinator")
def group() -> None:
    """Check the stubs of Airflow Dags against their handlers, and run them."""


def main() -> NoReturn:
    # Loading makes many objects and little garbage, and by default each collection would scan them all again.
    gc.set_threshold(100_000)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    output_format = requested_format(sys.argv[1:])
    try:
        status = group.main(prog_name="coordinator", standalone_mode=False) or 0
    except click.ClickException as error:
        status = 2
        if output_format == "json":
            emit(Report(status, [Diagnostic(Code.USAGE, error.format_message())]), output_format)
        else:
            error.show()
    except click.Abort:
        status = emit(Report(1, [Diagnostic(Code.INTERRUPTED, "the command was interrupted")]), output_format)
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    sys.exit(status)
