from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import click

from coordinator.cli import completions, options
from coordinator.cli.commands import run_options
from coordinator.cli.debugger import debuggable
from coordinator.cli.output import Report, announce, reporting
from coordinator.cli.project import NOT_RUN, TerminalProject
from coordinator.cli.watch import follow
from coordinator.model.diagnostics import Code
from coordinator.workspace.dependencies import Ownership, ownership
from coordinator.workspace.watch import Round


@click.command("run", short_help="Check a Dag and run it.")
@click.argument("dag_id", shell_complete=completions.dag_ids)
@options.conf
@options.logical_date
@run_options.follow_assets
@run_options.answers
@run_options.fakes
@click.option("--no-retries", is_flag=True, help="Let a task fail at its first try, whatever its `retries`.")
@options.isolation
@options.capacity
@click.option("--watch", is_flag=True, help="Run it again after each edit to the Dag or its handlers.")
@debuggable
@options.shared()
@reporting(**NOT_RUN)
def command(
    dag_id: str,
    conf: dict[str, Any] | None,
    logical_date: datetime | None,
    follow_assets: bool,
    answers: tuple[tuple[str, Any], ...],
    fakes: tuple[tuple[str, Any], ...],
    no_retries: bool,
    isolation: str | None,
    parallelism: int | None,
    pools: tuple[tuple[str, int], ...],
    watch: bool,
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report | int:
    """Check a Dag and, if it has no errors, run it on this machine, with the Dags that it triggers.

    States, results and logs are kept in $COORDINATOR_HOME, by default ./.coordinator. Ctrl-C cancels the run.

    \b
    Examples:
      coordinator run sales --conf '{"region": "eu"}' --logical-date 2026-03-01
      coordinator run sales --follow-assets
      coordinator run sales --watch
    """
    with TerminalProject(folders, config_file, isolation, watches=watch) as project:
        start = partial(
            project.api.run,
            dag_id,
            conf=conf,
            logical_date=logical_date,
            parallelism=parallelism,
            pools=dict(pools),
            follow_assets=follow_assets,
            answers=dict(answers),
            fake=dict(fakes),
            retries=not no_retries,
        )
        if not watch:
            return project.report_on(start, output_format)
        reruns = _Reruns(dag_id, lambda: project.report_on(start, output_format))
        return follow(project, dag_id, reruns.answer, output_format, NOT_RUN | {"dag_id": dag_id})


class _Reruns:
    """Runs the Dag in those rounds in which something that it depends on has changed."""

    def __init__(self, dag_id: str, run: Callable[[], Report]) -> None:
        self._dag_id = dag_id
        self._run = run
        self._ownership = Ownership()
        self._circumstances: object = None

    def answer(self, round_: Round) -> Report | None:
        loaded = round_.project.dags.get(self._dag_id)
        before, self._ownership = self._ownership, ownership(round_.project, loaded) if loaded else Ownership()
        either = before.joined(self._ownership)
        circumstances = self._circumstances_in(round_)
        is_touched = circumstances != self._circumstances or not all(map(either.is_unrelated, round_.edited))
        self._circumstances = circumstances
        if is_touched:
            return self._run()
        if round_.has_edited_code:
            announce(f"That edit does not touch `{self._dag_id}`.")
        return None

    def _circumstances_in(self, round_: Round) -> object:
        """What else decides the run. While the Dag or a handler is missing, any file's error may be the cause."""
        diagnostics, loaded = round_.project.diagnostics, round_.project.dags.get(self._dag_id)
        is_whole = loaded and not any(
            (d.code, d.dag_id) == (Code.UNRESOLVED_HANDLER, self._dag_id) for d in diagnostics
        )
        suspects = [] if is_whole else [d for d in diagnostics if d.is_error and d.dag_id in (None, self._dag_id)]
        return (
            round_.project.config,
            suspects,
            loaded and (loaded.errors, loaded.doubts, {i: handler.location for i, handler in loaded.handlers.items()}),
        )
