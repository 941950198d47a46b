from pathlib import Path

import click

from coordinator.checks.policy import apply_policy
from coordinator.cli import options
from coordinator.cli.output import Report, announce, reporting
from coordinator.model.wording import counted
from coordinator.readers.config.load import load_config
from coordinator.readers.files import DISK
from coordinator.render.diagnostics import Renderer
from coordinator.workspace.contracts import check_contracts, compare_contracts, write_contracts
from coordinator.workspace.notes import without_project_secrets


@click.command("contract", short_help="Save what each host offers, or look for breaking changes.")
@click.option("--check", is_flag=True, help="Write nothing, and fail if a contract is stale or missing.")
@click.option(
    "--against",
    metavar="REF|FILE",
    help="Write nothing, and fail if the handlers break the contracts at this git ref, or the one in this file.",
)
@options.shared("github")
@reporting(contracts=[])
def command(
    check: bool, against: str | None, folders: tuple[Path, ...], config_file: Path | None, output_format: str
) -> Report:
    """Write a handler-contract.json for each host of the local bundles, to be committed.

    While a contract matches its host's sources, Dags are checked against it, and the host is neither built nor started.

    \b
    Examples:
      coordinator contract --bundle handlers
      coordinator contract --bundle handlers --check --against origin/main
    """
    config = load_config(config_file, folders)
    outcomes = []
    if against is not None:
        outcomes.append(compare_contracts(config, against, announce))
    if check:
        outcomes.append(check_contracts(config))
    if not outcomes:
        outcomes.append(write_contracts(config, announce))
    found = [*config.warnings, *(diagnostic for outcome in outcomes for diagnostic in outcome.diagnostics)]
    diagnostics = without_project_secrets(apply_policy(dict.fromkeys(found), config.codes, DISK.lines), config)
    states = {Renderer.shorten(str(path)): state for outcome in outcomes for path, state in outcome.states.items()}
    errors = sum(diagnostic.is_error for diagnostic in diagnostics)
    verdict = click.style(counted(errors, "error"), fg="red") if errors else click.style("no errors", fg="green")
    lines = [f"{state:9}{file}" for file, state in sorted(states.items())]
    return Report(
        int(bool(errors)),
        diagnostics,
        {"contracts": [{"file": file, "state": state} for file, state in sorted(states.items())]},
        "\n".join([*lines, f"{counted(len(states), 'contract')}: {verdict}"]),
    )
