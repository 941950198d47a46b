"""Runs a Dag for `run` and `resume`, and reports on it."""

import contextlib
import json
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from coordinator import values
from coordinator.cli.progress import COLOURS, Progress, duration
from coordinator.cli.reports import Report, counted, in_order
from coordinator.config.load import Config, home
from coordinator.config.sources import absolute
from coordinator.diagnostics import Diagnostic, DiagnosticError, clipped
from coordinator.graph import RETURN_VALUE, Dag
from coordinator.limits import Limits
from coordinator.rendering import Renderer
from coordinator.runner.loop import INTERRUPTION
from coordinator.runner.runs import Runner, new_run, refusals
from coordinator.secrets import Secrets
from coordinator.store.history import History
from coordinator.store.ledger import Ledger
from coordinator.store.records import Instance, Origin, State, explain
from coordinator.workspace import Inventory

REFUSED: dict[str, Any] = {"run_id": None, "state": "failed", "tasks": []}
"""The JSON of a run that did not start."""
_MOST_SHOWN = 5


@dataclass(frozen=True)
class Request:
    dag_id: str
    conf: dict[str, Any]
    logical_date: datetime | None
    origin: Origin
    output_format: str


def origin_of(
    config: Config,
    inventory: Inventory,
    folders: Sequence[Path],
    pools: dict[str, int],
    parallelism: int | None,
    isolation: str | None,
) -> Origin:
    versions = {bundle.name: bundle.version for bundle in inventory.bundles if bundle.version}
    file, paths = str(config.file) if config.file else None, [str(absolute(folder)) for folder in folders]
    return Origin(str(Path.cwd()), file, paths, versions, pools, parallelism, isolation)


def not_found(error: DiagnosticError, suspects: list[Diagnostic], data: dict[str, Any]) -> Report:
    """An unknown id is bad usage, unless one of `suspects` may be why it is unknown."""
    report = Report.of_error(error, data)
    return Report(1 if any(d.is_error for d in suspects) else report.status, [*suspects, error.diagnostic], data)


def run_dag(inventory: Inventory, limits: Limits, request: Request, resumed: Ledger | None = None) -> Report:
    """`resumed` is the claimed ledger of an earlier run to go on with."""
    refused = {"dag_id": request.dag_id, **REFUSED, "run_id": resumed and resumed.run.run_id}
    try:
        loaded = inventory.find(request.dag_id)
    except DiagnosticError as error:
        # A file that did not load may be the one that holds it.
        suspects = [d for d in inventory.diagnostics if d.dag_id not in inventory.dags]
        return not_found(error, suspects, refused)
    errors = loaded.errors or list(refusals(loaded, request.conf, request.origin))
    diagnostics = in_order([*(d for d in inventory.diagnostics if d.dag_id in (None, request.dag_id)), *errors])
    if errors:
        return Report(
            1, diagnostics, refused, f"`{request.dag_id}` was not run: it has {counted(len(errors), 'error')}"
        )
    secrets = Secrets()
    with contextlib.ExitStack() as stack:
        ledger = resumed or stack.enter_context(History(home())).create(
            new_run(loaded.dag, request.conf, request.logical_date, request.origin)
        )
        with Progress(ledger.run, secrets) as progress:
            for diagnostic in diagnostics:
                progress.warned(diagnostic)
            runner = Runner(loaded, ledger, request.conf, limits, secrets, progress)

            def interrupt() -> None:
                progress.is_stopping = True
                runner.interrupt()

            try:
                with interruptible(interrupt):
                    runner.run()
            except DiagnosticError as error:
                progress.warned(error.diagnostic)
        instances = runner.instances()
        diagnostics = list(progress.diagnostics)
        status = int(ledger.run.state is not State.SUCCESS)
        report = Report(status, diagnostics, shown=diagnostics, was_interrupted=runner.was_interrupted)
        if request.output_format == "json":
            report.data = run_as_json(ledger, instances)
        else:
            report.text = _as_text(ledger, instances, loaded.dag, secrets, progress.elapsed)
        return report


@contextlib.contextmanager
def interruptible(interrupt: Callable[[], None]) -> Iterator[None]:
    """In this block a signal cancels the tasks in good order, which takes a few seconds at most."""
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [signal.SIGINT, signal.SIGTERM] + [signal.SIGHUP] * (not under_nohup)
    before = {number: signal.signal(number, lambda number, frame: interrupt()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def run_as_json(ledger: Ledger, instances: list[Instance]) -> dict[str, Any]:
    run, tasks = ledger.run, []
    for instance in instances:
        xcoms = {key: json.loads(value) for key, value in ledger.xcoms_of(instance.task_id, instance.map_index).items()}
        tasks.append(
            {
                "task_id": instance.task_id,
                "map_index": instance.map_index,
                "state": instance.state,
                "try_number": instance.try_number,
                "return_value": xcoms.pop(RETURN_VALUE, None),
                "xcom": xcoms,
                "error": instance.error,
                "traceback": instance.traceback,
                "started": instance.started,
                "ended": instance.ended,
            }
        )
    return {
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "state": run.state,
        "interrupted": run.interrupted,
        "tasks": tasks,
    }


def _as_text(ledger: Ledger, instances: list[Instance], dag: Dag, secrets: Secrets, seconds: float) -> str:
    run, lines = ledger.run, []
    failures = [instance for instance in instances if instance.state is State.FAILED and instance.error != INTERRUPTION]
    for instance in failures[:_MOST_SHOWN]:
        heading = click.style(f"{instance.label} failed", fg="red", bold=True)
        lines += ["", heading, Renderer.shorten(explain(instance.error, instance.traceback)).rstrip()]
    if len(failures) > _MOST_SHOWN:
        lines += ["", f"{len(failures) - _MOST_SHOWN:,} more failed: coordinator logs {run.run_id}"]
    consumed = {task_id for task in dag.tasks.values() for task_id in task.upstream}
    last = [instance for instance in instances if instance.task_id not in consumed and instance.state is State.SUCCESS]
    for instance in last if len(last) <= _MOST_SHOWN else ():
        if value := ledger.xcom(instance.task_id, instance.map_index, RETURN_VALUE):
            shown = json.dumps(json.loads(values.untag(value)), ensure_ascii=False)
            lines += ["", f"{click.style(instance.label, bold=True)} returned {clipped(secrets.mask(shown), 400)}"]
    states = Counter(instance.state or "not run" for instance in instances)
    counts = ", ".join(f"{number:,} {state}" for state, number in states.most_common()) or "no tasks"
    verdict = "was interrupted" if run.interrupted else "succeeded" if run.state is State.SUCCESS else "failed"
    lines += [
        "",
        f"{click.style(f'{run.dag_id} {verdict}', fg=COLOURS[run.state], bold=True)} in {duration(seconds)}: {counts}",
    ]
    if run.state is not State.SUCCESS:
        lines.append(f"To go on from here: coordinator resume {run.run_id}")
    return "\n".join(lines)
