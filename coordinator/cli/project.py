"""The public API as the commands use it: shown on a terminal, and stopped by signals."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import click

from coordinator.cli.debugger import making_way
from coordinator.cli.output import Report, announce, hide_secrets_of
from coordinator.cli.progress import Progress
from coordinator.hosts.interrupts import interruptible
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.masking import Masker
from coordinator.model.run import Run, State, TaskInstance
from coordinator.model.wording import counted
from coordinator.render.run import run_as_json, run_as_text
from coordinator.runner.observer import Observer
from coordinator.runner.project import Project
from coordinator.runner.project_service import ProjectService
from coordinator.runner.results import Refusal, RunResult

NOT_RUN: dict[str, Any] = {"dag_id": None, "run_id": None, "state": "failed", "tasks": [], "runs": []}
"""The JSON of a run that did not start."""


class Terminal(Observer):
    """Shows a run with `Progress`. What a single task prints goes to standard error as it is."""

    def __init__(self) -> None:
        self.masker = Masker()
        self.dag: Dag | None = None
        self.progress: Progress | None = None
        self.warnings: list[Diagnostic] = []
        """Those that have not been shown: of a single task, or from before a run began."""
        self._dates: int | None = None

    def announce(self, message: str) -> None:
        announce(message)

    @contextlib.contextmanager
    def running(self, run: Run | None, dag: Dag, masker: Masker, interrupt: Callable[[], None]) -> Iterator[None]:
        self.dag, self.masker = dag, masker
        progress = self.progress = Progress(run, masker, self._dates or 0) if run or self._dates is not None else None

        def on_signal() -> None:
            if progress:
                progress.is_stopping = True
            interrupt()

        pause = progress.paused if progress else contextlib.nullcontext
        with progress or contextlib.nullcontext(), interruptible(on_signal), making_way(pause):
            while progress and self.warnings:
                progress.warned(self.warnings.pop(0))
            yield

    def backfilling(self, dates: int) -> None:
        self._dates = dates

    def for_run(self, run: Run) -> Observer:
        return _RunOnTerminal(run, self.progress) if self.progress else self

    def printed(self, instance: TaskInstance, lines: bytes) -> None:
        with contextlib.suppress(OSError):
            sys.stderr.buffer.write(lines)
            sys.stderr.buffer.flush()

    def warned(self, diagnostic: Diagnostic) -> None:
        if self.progress:
            self.progress.warned(diagnostic)
        else:
            self.warnings.append(diagnostic)

    def ask_secret(self, name: str) -> str | None:
        if not sys.stdin or not sys.stdin.isatty():
            return None
        return str(click.prompt(f"The secret `{name}` of the run's conf", hide_input=True, err=True))


class _RunOnTerminal(Observer):
    def __init__(self, run: Run, progress: Progress) -> None:
        self._run = run
        self._progress = progress
        progress.started(run)

    def changed(self, instance: TaskInstance) -> None:
        self._progress.changed(self._run, instance)

    def printed(self, instance: TaskInstance, lines: bytes) -> None:
        self._progress.printed(self._run, instance, lines)

    def ended(self, run: Run) -> None:
        self._progress.ended(run)


class TerminalProject:
    """The project of one command, as a context manager. Only one that watches needs to notice edits."""

    def __init__(
        self, folders: Sequence[Path], config_file: Path | None, isolation: str | None = None, *, watches: bool = False
    ) -> None:
        self.terminal = Terminal()
        self.service = ProjectService.open(
            Path.cwd(), folders, config_file, self.terminal, isolation=isolation, follows_edits=watches
        )
        self.api = Project.from_service(self.service)
        self.configure = self.service.configure
        self.load = self.service.load
        hide_secrets_of(self.configure)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.service.close()

    def report_on(self, start: Callable[[], RunResult], output_format: str) -> Report:
        """Start or resume a run, and say how it went."""
        terminal = self.terminal
        terminal.progress = None
        try:
            run = start()
        except Refusal as refusal:
            return report_refusal(refusal, NOT_RUN | {"dag_id": refusal.dag_id, "run_id": refusal.run_id})
        has_failed = run.cut_short or any(each.state != State.SUCCESS for each in run.runs)
        report = Report(int(has_failed), run.diagnostics, shown=run.diagnostics)
        if progress := terminal.progress:
            report.was_interrupted = progress.is_stopping
        if output_format == "json":
            report.data = run_as_json(run)
        elif progress and terminal.dag:
            report.text = run_as_text(run, terminal.dag, terminal.masker, progress.elapsed)
        else:
            report.text = f"Nothing to resume: the run {run.run_id} of `{run.dag_id}` succeeded"
        return report


def report_refusal(refusal: Refusal, data: dict[str, Any]) -> Report:
    if not refusal.errors:
        return Report.of_errors(refusal.diagnostics, data, is_artefact=False)
    text = f"`{refusal.dag_id}` was not run: it has {counted(refusal.errors, 'error')}"
    return Report(1, refusal.diagnostics, data, text)
