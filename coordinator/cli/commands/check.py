from pathlib import Path

import click

from coordinator.cli import options
from coordinator.cli.output import Report, reporting
from coordinator.cli.project import TerminalProject
from coordinator.cli.watch import Answer, follow
from coordinator.model.dag import Kind
from coordinator.model.diagnostics import in_order
from coordinator.model.wording import counted
from coordinator.workspace.checked import CheckedProject
from coordinator.workspace.watch import Round


@click.command("check", short_help="Check every stub against its handler.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--watch", is_flag=True, help="Check again after each edit.")
@options.shared("github")
@reporting(dags=[])
def command(
    strict: bool, watch: bool, folders: tuple[Path, ...], config_file: Path | None, output_format: str
) -> Report | int:
    """Check every stub against its handler, and the types on every edge.

    No task runs, but the bundles' code does: Python files are imported, and other hosts are built and started.
    """
    with TerminalProject(folders, config_file, watches=watch) as project:
        if not watch:
            return _report(project.load(), strict)
        answer = _rechecking(strict, clears_screen=output_format == "text")
        return follow(project, None, answer, output_format, {"dags": []})


def _rechecking(strict: bool, *, clears_screen: bool) -> Answer:
    earlier = None

    def answer(round_: Round) -> Report | None:
        nonlocal earlier
        report = _report(round_.project, strict)
        if report == earlier and not round_.has_edited_code:
            return None
        earlier = report
        if clears_screen:
            click.clear()
        return report

    return answer


def _report(checked: CheckedProject, strict: bool) -> Report:
    diagnostics = in_order(checked.diagnostics)
    errors = sum(diagnostic.is_error for diagnostic in diagnostics)
    warnings = len(diagnostics) - errors
    stubs = sum(task.kind is Kind.STUB for loaded in checked.dags.values() for task in loaded.dag.tasks.values())
    found = [counted(errors, "error")] * bool(errors) + [counted(warnings, "warning")] * bool(warnings)
    verdict = click.style(" and ".join(found) or "no problems", fg="red" if errors else "yellow" if found else "green")
    return Report(
        int(bool(errors or (strict and warnings))),
        diagnostics,
        {"dags": sorted(dag_id for dag_id, loaded in checked.dags.items() if loaded.is_loaded)},
        f"Checked {counted(stubs, 'stub')} in {counted(len(checked.dags), 'Dag')}: {verdict}",
    )
