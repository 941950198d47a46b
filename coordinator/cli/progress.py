"""Shows a run as it goes, on standard error: a line for each change, and on a terminal a live footer."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from coordinator.model.diagnostics import Diagnostic
from coordinator.model.masking import Masker
from coordinator.model.run import FINAL, InstanceKey, Run, State, TaskInstance
from coordinator.model.wording import inert
from coordinator.render.diagnostics import Renderer
from coordinator.render.states import COLOURS, duration

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_REFRESH_SECONDS = 0.1
_FOOTER_TASKS = 8


class Progress:
    """A context manager that shows a run and those that it leads to or, with no run, a backfill of some `dates`.

    A thread of its own writes, so a run never waits for a screen.
    """

    def __init__(self, run: Run | None, masker: Masker, dates: int = 0) -> None:
        self.is_stopping = False
        """A plain flag, since a signal handler sets it and may not take a lock."""
        self._renderer = Renderer(masker)
        self._began = time.monotonic()
        self._is_terminal = sys.stderr.isatty()
        self._lock = threading.Lock()
        self._first = run
        self._dates = dates
        self._dates_done = 0
        self._pending = [f"{self._style(run.dag_id, bold=True)} {self._style(run.run_id, dim=True)}\n"] if run else []
        self._pending_size = 0
        self._states: dict[tuple[int, InstanceKey], tuple[str, TaskInstance]] = {}
        """By run number and key, each instance with its name."""
        self._stopping = threading.Event()
        self._write = self._write_plainly
        self._writing = threading.Lock()
        self._live: Live | None = None
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """In this block the footer is gone and nothing is written, so that a debugger can use the terminal."""
        self._flush()
        with self._writing:
            if self._live:
                self._live.update("", refresh=True)
                self._live.console.show_cursor(True)
            try:
                yield
            finally:
                if self._live:
                    self._live.console.line()
                    self._live.console.show_cursor(False)

    def started(self, run: Run) -> None:
        if run.cause:
            self._add(f"{'started':>15}  {self._style(run.dag_id, bold=True)} {self._style(run.run_id, dim=True)}\n")

    def ended(self, run: Run) -> None:
        if run is self._first:
            return
        with self._lock:
            self._dates_done += run.cause is None
            if self._dates:
                self._states = {key: named for key, named in self._states.items() if key[0] != run.number}
        self._add(f"{self._state(run.state)}  {self._style(_run_name(run), bold=True)}\n")

    def changed(self, run: Run, instance: TaskInstance) -> None:
        name, state = self._name(run, instance), instance.state
        with self._lock:
            self._states[run.number, instance.key] = name, instance
            if instance.map_index == 0:
                self._states.pop((run.number, instance.key._replace(map_index=-1)), None)
        # A backfill has a line for each date, and one for a task only if something went wrong.
        is_news = bool(instance.error) if self._dates else state is not State.RUNNING or not self._is_terminal
        if state in COLOURS and is_news:
            self._add(f"{self._state(state)}  {name}{self._detail(instance)}\n")

    def printed(self, run: Run, instance: TaskInstance, lines: bytes) -> None:
        prefix = self._style(f"{self._name(run, instance):>15} |", dim=True) + " "
        text = lines.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
        self._add(prefix + text.replace("\n", "\n" + prefix) + "\n")
        # A task that prints faster than the screen takes it is slowed down, not buffered without end.
        if self._pending_size > 1 << 20:
            self._flush()

    def warned(self, diagnostic: Diagnostic) -> None:
        text = self._renderer.as_text(diagnostic) + "\n"
        self._add(text if self._is_terminal else click.unstyle(text))

    def _name(self, run: Run, instance: TaskInstance) -> str:
        label = instance.label or "callback"
        return label if run is self._first else f"{_run_name(run)} {label}"

    def _state(self, state: State) -> str:
        return self._style(f"{state:>15}", fg=COLOURS.get(state))

    def _detail(self, instance: TaskInstance) -> str:
        parts = [f"try {instance.try_number}"] * (instance.try_number > 1)
        if instance.started and instance.started < time.time() - self.elapsed and instance.state in FINAL:
            parts = ["kept"]
        elif instance.started and instance.ended:
            parts.append(duration(instance.ended - instance.started))
        if instance.state in (State.UP_FOR_RETRY, State.UP_FOR_RESCHEDULE):
            parts.append(f"again in {duration(instance.again_in)}")
        error = f"  {inert(instance.error.splitlines()[0][:200])}" if instance.error else ""
        return (self._style(f"  {', '.join(parts)}", dim=True) if parts else "") + error

    def _style(self, text: str, **styles: object) -> str:
        return click.style(text, **styles) if self._is_terminal else text  # type: ignore[arg-type]

    def _add(self, text: str) -> None:
        with self._lock:
            self._pending.append(text)
            self._pending_size += len(text)

    def _flush(self) -> None:
        with self._writing:
            with self._lock:
                text, self._pending, self._pending_size = "".join(self._pending), [], 0
            # The run matters more than whoever has stopped reading about it.
            with contextlib.suppress(OSError):
                self._write(text)

    def _show(self) -> None:
        with self._live_footer() if self._is_terminal else contextlib.nullcontext():
            self._flush()
            while not self._stopping.wait(_REFRESH_SECONDS):
                self._flush()
            self._flush()

    def _write_plainly(self, text: str) -> None:
        sys.stderr.write(text)
        sys.stderr.flush()

    @contextlib.contextmanager
    def _live_footer(self) -> Iterator[None]:
        from rich.console import Console
        from rich.live import Live
        from rich.segment import Segment, Segments

        console = Console(stderr=True)
        live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)

        def write(text: str) -> None:
            live.update(self._footer(), refresh=not text)
            if text:
                console.print(
                    Segments([Segment(click.unstyle(text) if console.no_color else text)]), crop=False, end=""
                )

        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            with self._writing:
                self._write, self._live = write, stack.enter_context(live)
            yield

    def _footer(self) -> "RenderableType":
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        with self._lock:
            instances = list(self._states.values())
        done, total, unit = sum(instance.state in FINAL for _, instance in instances), len(instances), "tasks"
        if self._dates:
            done, total, unit = self._dates_done, self._dates, "dates"
        footer = Table.grid(padding=(0, 2))
        for name, instance in [named for named in instances if named[1].state is State.RUNNING][:_FOOTER_TASKS]:
            took = duration(max(time.time() - (instance.started or 0), 0))
            footer.add_row(Text("running", "cyan", justify="right"), Text.assemble(name, (f"  {took}", "dim")))
        summary = Text(f"{done:,} of {total:,} {unit}, {duration(self.elapsed)}")
        if self.is_stopping:
            summary.append(", stopping", "yellow")
        footer.add_row(ProgressBar(total or 1, done, width=15), summary)
        return footer


def _run_name(run: Run) -> str:
    return run.dag_id if run.cause else run.logical_date.removesuffix("+00:00").removesuffix("T00:00:00")
