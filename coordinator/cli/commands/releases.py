import importlib.util
import os
import subprocess
import sys
import tempfile

import click
import msgspec

from coordinator.cli.output import Report, reporting
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.releases import BundleRelease, ReleaseReport, ReleaseRequest
from coordinator.render.releases import releases_as_text

_PROGRAM = "coordinator.airflow.plugin.releases.command"
_ENVIRONMENT = {"AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR", "_AIRFLOW_PROCESS_CONTEXT": "server"}
"""The second lets a git bundle read its connection from the database."""


@click.command("releases", short_help="Show which commit of each handler bundle Airflow uses, or pin one.")
@click.argument("bundle", required=False)
@click.option("--pin", metavar="COMMIT", help="Have new runs use this commit, whatever is pushed. This rolls back.")
@click.option("--unpin", is_flag=True, help="Follow the newest commit again.")
@click.option("--strict", is_flag=True, help="Exit with 1 if a commit is broken or unreachable, or a Dag stays behind.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text", help="Default: text.")
@reporting(bundles=[])
def command(bundle: str | None, pin: str | None, unpin: bool, strict: bool, output_format: str) -> Report:
    """Show each handler bundle's release, its newest commit, and why that is held back.

    Run it where Airflow's own commands work, such as on the scheduler. It reads Airflow's configuration and database.

    \b
    Examples:
      coordinator releases
      coordinator releases finance --pin 3f2a9c1
      coordinator releases finance --unpin
    """
    if pin is not None and (unpin or not pin):
        raise click.UsageError("--pin needs a commit, and does not go with --unpin")
    if (pin or unpin) and not bundle:
        raise click.UsageError("name the bundle to pin or unpin")
    report = _ask_airflow(ReleaseRequest(bundle, pin, unpin))
    if report.error:
        return Report.of_errors([report.error], {"bundles": []})
    status = int(strict and any(map(_needs_attention, report.bundles)))
    return Report(status, data={"bundles": msgspec.to_builtins(report.bundles)}, text=releases_as_text(report.bundles))


def _needs_attention(bundle: BundleRelease) -> bool:
    return bool(bundle.dags_behind or (bundle.held_back and bundle.held_back.cause in ("broken", "unfetched")))


def _ask_airflow(request: ReleaseRequest) -> ReleaseReport:
    if not importlib.util.find_spec("airflow"):
        hint = "run this from the installation that Airflow uses"
        raise DiagnosticError(Code.USAGE, "releases are kept in Airflow, which is not installed here", hint=hint)
    with tempfile.TemporaryFile() as answer:
        done = subprocess.run(
            [sys.executable, "-P", "-m", _PROGRAM, str(answer.fileno())],
            input=msgspec.json.encode(request),
            capture_output=True,
            pass_fds=[answer.fileno()],
            env=os.environ | _ENVIRONMENT,
            check=False,
        )
        answer.seek(0)
        if done.returncode == 0:
            return msgspec.json.decode(answer.read(), type=ReleaseReport)
    cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise DiagnosticError(Code.INVALID_CONFIG, f"Airflow could not be asked for the releases: {cause}")
