"""Shows the rounds of `--watch`."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

import click

from coordinator.cli.output import Report, announce, emit
from coordinator.cli.project import TerminalProject
from coordinator.workspace.cache import WorkspaceCache
from coordinator.workspace.checked import CheckedProject
from coordinator.workspace.watch import Round, Watch

Answer = Callable[[Round], Report | None]
"""Gives None if there is nothing new to say."""


def follow(
    project: TerminalProject, dag_id: str | None, answer: Answer, output_format: str, on_error: dict[str, object]
) -> int:
    """Until Ctrl-C. Returns the last round's status. `on_error` are the JSON keys of a round that cannot load."""
    status = 1
    with _watching(project, dag_id) as watch, contextlib.suppress(KeyboardInterrupt):
        for round_ in watch.rounds():
            report = answer(round_) if isinstance(round_, Round) else Report.of_errors([round_], on_error)
            watch.pass_over_output()
            if report is None:
                continue
            status = report.status
            emit(report, output_format)
            sys.stdout.flush()
            if report.was_interrupted:
                break
            click.secho(f"\n{time.strftime('%H:%M:%S')} Watching for edits. Ctrl-C stops.\n", dim=True, err=True)
    return status


@contextlib.contextmanager
def _watching(project: TerminalProject, dag_id: str | None) -> Iterator[Watch]:
    if dag_id is not None:
        yield Watch(project.configure, lambda: project.load(dag_id))
        return
    with contextlib.closing(WorkspaceCache(announce, follows_edits=True)) as workspaces:

        def load() -> CheckedProject:
            with workspaces.using(project.configure(), None, {}) as workspace:
                return workspace.load_for_editing()

        yield Watch(project.configure, load)
