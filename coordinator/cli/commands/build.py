import dataclasses
from pathlib import Path

import click

from coordinator.checks.policy import apply_policy
from coordinator.cli import options
from coordinator.cli.output import Report, announce, reporting
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.wording import counted
from coordinator.readers.config.airflow_cfg import Setting
from coordinator.readers.config.builds import store_uri
from coordinator.readers.config.load import load_config
from coordinator.readers.files import DISK
from coordinator.render.diagnostics import Renderer
from coordinator.workspace.notes import without_project_secrets
from coordinator.workspace.publishing import publish_hosts


@click.command("build", short_help="Build each host once, and put the result in the build store.")
@click.option("--store", metavar="URI", help="Object storage, or a folder. Default: [coordinator] build_store.")
@options.shared("github")
@reporting(hosts=[])
def command(store: str | None, folders: tuple[Path, ...], config_file: Path | None, output_format: str) -> Report:
    """Build the hosts of the local bundles that have a `build` or `requirements`, and publish the results.

    Workers, the Dag processor and the other commands then fetch a host instead of building it. A host is published
    only if it starts without an error.

    \b
    Examples:
      coordinator build --bundle handlers --store s3://builds@my-bucket/handlers
      coordinator build --bundle handlers --store file:///mnt/shared/builds
    """
    config = load_config(config_file, folders)
    if store:
        config = dataclasses.replace(config, build_store=store_uri(Setting("`--store`", store), config.directory))
    if not config.build_store:
        hint = "pass --store, or set `[coordinator] build_store`"
        raise DiagnosticError(Code.USAGE, "there is no build store to publish to", hint=hint)
    hosts, found = publish_hosts(config, announce)
    found = apply_policy(dict.fromkeys([*config.warnings, *found]), config.codes, DISK.lines)
    diagnostics = without_project_secrets(found, config)
    rows = [{"folder": Renderer.shorten(str(host.folder)), "state": host.state, "keys": host.keys} for host in hosts]
    errors = sum(diagnostic.is_error for diagnostic in diagnostics)
    verdict = click.style(counted(errors, "error"), fg="red") if errors else click.style("no errors", fg="green")
    lines = [f"{row['state']:11}{row['folder']}" for row in rows]
    text = "\n".join([*lines, f"{counted(len(hosts), 'host')}: {verdict}"])
    return Report(int(bool(errors)), diagnostics, {"hosts": rows}, text)
