from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec

from coordinator.checks.shared_words import without_risky_fixes
from coordinator.checks.unchecked import unchecked_tasks
from coordinator.cli import options
from coordinator.cli.output import Report, reporting
from coordinator.cli.project import TerminalProject
from coordinator.cli.watch import Answer, follow
from coordinator.model.dag import Kind
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Fix, Location, in_order
from coordinator.model.wording import counted
from coordinator.readers.config.environment import masker_for
from coordinator.render.diagnostics import Renderer
from coordinator.workspace.checked import CheckedProject
from coordinator.workspace.fixes import fix_all
from coordinator.workspace.watch import Round


class _Selection(msgspec.Struct, frozen=True):
    """What to report on. No paths at all stand for every file."""

    paths: tuple[Path, ...]
    lists_unchecked: bool = False

    def has(self, file: str | Path) -> bool:
        return not self.paths or any(map(Path(file).resolve().is_relative_to, self.paths))

    def concerns(self, diagnostic: Diagnostic) -> bool:
        """A mistake in a task's function or template file also concerns the file that declares the task."""
        tasks = (related.location.file for related in diagnostic.related if related.role == "task")
        return not diagnostic.file or any(map(self.has, (diagnostic.file, *tasks)))


@click.command("check", short_help="Check the Dags, and every stub against its handler.")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--fix", is_flag=True, help="Apply the suggestions that are certain, and report what is left.")
@click.option("--unchecked", "lists_unchecked", is_flag=True, help="List the tasks that were passed over, and why.")
@click.option("--watch", is_flag=True, help="Check again after each edit.")
@options.shared("github")
@reporting(dags=[], unchecked=[])
def command(
    paths: tuple[Path, ...],
    strict: bool,
    fix: bool,
    lists_unchecked: bool,
    watch: bool,
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report | int:
    """Check the Dags' templates, tasks and edges, and every stub against its handler.

    Each PATH is a file or a folder to report on. The whole project is still loaded, since files depend on each other.

    No task runs, but the bundles' code does: Python files are imported, and other hosts are built and started.
    """
    selection = _Selection(paths, lists_unchecked)
    if fix and watch:
        raise click.UsageError("--fix cannot be used with --watch, since it would edit a file that you are editing")

    def load() -> CheckedProject:
        with TerminalProject(folders, config_file) as project:
            checked = project.load()
        _require_paths_in_bundles(selection, checked)
        return checked

    if fix:
        return _fix(load, selection, strict)
    if not watch:
        return _report(load(), selection, strict)
    with TerminalProject(folders, config_file, watches=True) as project:
        answer = _rechecking(selection, strict, clears_screen=output_format == "text")
        return follow(project, None, answer, output_format, {"dags": [], "unchecked": []})


def _require_paths_in_bundles(selection: _Selection, checked: CheckedProject) -> None:
    """To say "no problems" of files that were never read would mislead."""
    roots = [bundle.path.resolve() for bundle in checked.bundles]
    is_read = any(selection.has(root) or _Selection((root,)).has(path) for root in roots for path in selection.paths)
    if selection.paths and not is_read and not any(d.file and selection.concerns(d) for d in checked.diagnostics):
        message = f"`{selection.paths[0]}` is in none of the bundles, so it was not checked"
        raise DiagnosticError(Code.USAGE, message, hint="name its folder with --bundle")


def _fix(load: Callable[[], CheckedProject], selection: _Selection, strict: bool) -> Report:
    loads: list[CheckedProject] = []

    def check() -> list[Diagnostic]:
        loads[:] = [load()]
        return _diagnostics_of(loads[0])

    def may_edit(path: Path) -> bool:
        """The project's own files, and not a git bundle's copy."""
        config, bundles = loads[0].config, loads[0].bundles
        own = [config.directory, *(bundle.path for bundle in bundles if bundle.version is None)]
        return selection.has(path) and any(map(path.is_relative_to, own)) and not path.is_relative_to(config.home)

    fixes = sorted(fix_all(check, may_edit), key=lambda fix: (fix.location.file, fix.location.line))
    report = _report(loads[0], selection, strict, has_fixed=True)
    lines = [Renderer.shorten(f"Fixed {fix.location}: `{fix.old}` is now `{fix.new}`") for fix in fixes]
    data = {**report.data, "fixed": list(map(_fix_as_json, fixes))}
    return replace(report, data=data, text="\n".join([*lines, report.text]))


def _diagnostics_of(checked: CheckedProject) -> list[Diagnostic]:
    return without_risky_fixes(checked.diagnostics, (found.dag for found in checked.dags.values()))


def _fix_as_json(fix: Fix) -> dict[str, Any]:
    place = fix.location
    return {"file": Renderer.shorten(place.file), "line": place.line, "old": fix.old, "new": fix.new}


def _rechecking(selection: _Selection, strict: bool, *, clears_screen: bool) -> Answer:
    earlier = None

    def answer(round_: Round) -> Report | None:
        nonlocal earlier
        report = _report(round_.project, selection, strict)
        if report == earlier and not round_.has_edited_code:
            return None
        earlier = report
        if clears_screen:
            click.clear()
        return report

    return answer


def _report(checked: CheckedProject, selection: _Selection, strict: bool, *, has_fixed: bool = False) -> Report:
    everywhere = in_order(_diagnostics_of(checked))
    diagnostics = list(filter(selection.concerns, everywhere))
    errors = sum(diagnostic.is_error for diagnostic in diagnostics)
    warnings = len(diagnostics) - errors
    stubs = sum(task.kind is Kind.STUB for loaded in checked.dags.values() for task in loaded.dag.tasks.values())
    found = [counted(number, noun) for number, noun in ((errors, "error"), (warnings, "warning")) if number]
    verdict = click.style(" and ".join(found) or "no problems", fg="red" if errors else "yellow" if found else "green")
    if fixable := sum(bool(d.fix and d.fix.is_certain) for d in diagnostics if not has_fixed):
        verdict += f", of which --fix can mend {fixable:,}"
    if elsewhere := len(everywhere) - len(diagnostics):
        verdict += f" ({elsewhere:,} in other files not shown)"
    dags = counted(len(checked.dags), "Dag")
    summary = f"Checked {counted(stubs, 'stub')} in {dags}: {verdict}" if stubs else f"Checked {dags}: {verdict}"
    unchecked = _unchecked(checked, selection)
    lines = [_describe(task) for task in unchecked if selection.lists_unchecked]
    if unchecked:
        hint = "" if lines else " (--unchecked says why)"
        summary += f"; {counted(len(unchecked), 'task')} not fully checked{hint}"
    return Report(
        int(bool(errors or (strict and warnings))),
        diagnostics,
        {"dags": sorted(dag_id for dag_id, loaded in checked.dags.items() if loaded.is_loaded), "unchecked": unchecked},
        "\n".join([*lines, summary]),
    )


def _unchecked(checked: CheckedProject, selection: _Selection) -> list[dict[str, Any]]:
    """A reason may quote the user's own exception."""
    renderer = Renderer(masker_for(checked.config.variables))
    return [
        {
            "dag_id": task.dag_id,
            "task_id": task.task_id,
            "file": Renderer.shorten(task.location.file),
            "line": task.location.line,
            "reason": " ".join(renderer.clean(task.reason).split()),
        }
        for _, found in sorted(checked.dags.items())
        for task in unchecked_tasks(found.dag, found.handlers)
        if selection.has(task.location.file) or selection.has(found.dag.location.file)
    ]


def _describe(task: dict[str, Any]) -> str:
    return f"{Location(task['file'], task['line'])}: `{task['task_id']}` of `{task['dag_id']}`: {task['reason']}"
