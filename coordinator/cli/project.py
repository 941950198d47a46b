"""The public API as the commands use it: shown on a terminal, and stopped by signals."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from coordinator.cli.debugger import making_way
from coordinator.cli.output import Report, announce
from coordinator.cli.progress import Progress
from coordinator.hosts.interrupts import interruptible
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.masking import Masker
from coordinator.model.run import Run, State, TaskInstance
from coordinator.model.wording import counted
from coordinator.readers.config.load import Config
from coordinator.render.run import run_as_json, run_as_text
from coordinator.runner.observer import Observer
from coordinator.runner.project import Project
from coordinator.runner.results import Refusal, RunResult
from coordinator.workspace.checked import CheckedProject

NOT_RUN: dict[str, Any] = {"dag_id": None, "run_id": None, "state": "failed", "tasks": []}
"""The JSON of a run that did not start."""


class Terminal(Observer):
    """Shows a run with `Progress`. What a single task prints goes to standard error as it is."""

    def __init__(self) -> None:
        self.masker = Masker()
        self.dag: Dag | None = None
        self.progress: Progress | None = None
        self.warnings: list[Diagnostic] = []
        """Those of a single task, which have not been shown."""

    def announce(self, message: str) -> None:
        announce(message)

    @contextlib.contextmanager
    def running(self, run: Run | None, dag: Dag, masker: Masker, interrupt: Callable[[], None]) -> Iterator[None]:
        self.dag, self.masker = dag, masker
        progress = self.progress = Progress(run, masker) if run else None

        def on_signal() -> None:
            if progress:
                progress.is_stopping = True
            interrupt()

        pause = progress.paused if progress else contextlib.nullcontext
        with progress or contextlib.nullcontext(), interruptible(on_signal), making_way(pause):
            yield

    def changed(self, instance: TaskInstance) -> None:
        if self.progress:
            self.progress.changed(instance)

    def printed(self, instance: TaskInstance, lines: bytes) -> None:
        if self.progress:
            self.progress.printed(instance, lines)
            return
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


class TerminalProject(Project):
    """A `Project` for one command. Only one that watches needs to notice edits."""

    def __init__(
        self, folders: Sequence[Path], config_file: Path | None, isolation: Any = None, *, watches: bool = False
    ) -> None:
        self._follows_edits = watches
        super().__init__(bundles=folders, config=config_file, isolation=isolation)
        self._observer = self.terminal = Terminal()

    def configure(self, earlier: Run | None = None) -> Config:
        return self._configure(earlier)

    def load(self, dag_id: str | None = None) -> CheckedProject:
        """For the commands that show more of a project than its diagnostics."""
        return self._load(dag_id)

    def report_on(self, start: Callable[[], RunResult], output_format: str) -> Report:
        """Start or resume a run, and say how it went."""
        terminal = self.terminal
        terminal.progress = None
        try:
            run = start()
        except Refusal as refusal:
            data = NOT_RUN | {"dag_id": refusal.dag_id, "run_id": refusal.run_id}
            if not refusal.errors:
                return Report.of_errors(refusal.diagnostics, data, is_artefact=False)
            text = f"`{refusal.dag_id}` was not run: it has {counted(refusal.errors, 'error')}"
            return Report(1, refusal.diagnostics, data, text)
        report = Report(int(run.state != State.SUCCESS), run.diagnostics, shown=run.diagnostics)
        if progress := terminal.progress:
            report.was_interrupted = progress.is_stopping
        if output_format == "json":
            report.data = run_as_json(run)
        elif progress and terminal.dag:
            report.text = run_as_text(run, terminal.dag, terminal.masker, progress.elapsed)
        else:
            report.text = f"Nothing to resume: the run {run.run_id} of `{run.dag_id}` succeeded"
        return report
