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

from coordinator.cli.output import Report
from coordinator.cli.progress import COLOURS, Progress, duration
from coordinator.model import payload
from coordinator.model.dag import RETURN_VALUE, Dag
from coordinator.model.diagnostics import Diagnostic, DiagnosticError, in_order
from coordinator.model.limits import Limits
from coordinator.model.masking import Masker
from coordinator.model.run import RunOptions, State, TaskInstance, explain
from coordinator.model.wording import clipped, counted
from coordinator.readers.config.bundle_list import absolute
from coordinator.readers.config.load import Config, home
from coordinator.render.diagnostics import Renderer
from coordinator.runner.dag_run import DagRun, new_run, preflight
from coordinator.runner.loop import INTERRUPTION
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.store.runs import RunStore
from coordinator.workspace.workspace import Inventory

REFUSED: dict[str, Any] = {"run_id": None, "state": "failed", "tasks": []}
"""The JSON of a run that did not start."""
_MOST_SHOWN = 5


@dataclass(frozen=True)
class Request:
    dag_id: str
    conf: dict[str, Any]
    logical_date: datetime | None
    origin: RunOptions
    output_format: str


def origin_of(
    config: Config,
    inventory: Inventory,
    folders: Sequence[Path],
    pools: dict[str, int],
    parallelism: int | None,
    isolation: str | None,
) -> RunOptions:
    versions = {bundle.name: bundle.version for bundle in inventory.bundles if bundle.version}
    file, paths = str(config.file) if config.file else None, [str(absolute(folder)) for folder in folders]
    return RunOptions(str(Path.cwd()), file, paths, versions, pools, parallelism, isolation)


def not_found(error: DiagnosticError, suspects: list[Diagnostic], data: dict[str, Any]) -> Report:
    """An unknown id is bad usage, unless one of `suspects` may be why it is unknown."""
    report = Report.of_error(error, data)
    return Report(1 if any(d.is_error for d in suspects) else report.status, [*suspects, error.diagnostic], data)


def run_dag(inventory: Inventory, limits: Limits, request: Request, resumed: RunRecord | None = None) -> Report:
    """`resumed` is the claimed ledger of an earlier run to go on with."""
    refused = {"dag_id": request.dag_id, **REFUSED, "run_id": resumed and resumed.run.run_id}
    try:
        loaded = inventory.find(request.dag_id)
    except DiagnosticError as error:
        # A file that did not load may be the one that holds it.
        suspects = [d for d in inventory.diagnostics if d.dag_id not in inventory.dags]
        return not_found(error, suspects, refused)
    errors = loaded.errors or list(preflight(loaded, request.conf, request.origin))
    diagnostics = in_order([*(d for d in inventory.diagnostics if d.dag_id in (None, request.dag_id)), *errors])
    if errors:
        return Report(
            1, diagnostics, refused, f"`{request.dag_id}` was not run: it has {counted(len(errors), 'error')}"
        )
    masker = Masker()
    with contextlib.ExitStack() as stack:
        record = resumed or stack.enter_context(RunStore(home())).create(
            new_run(loaded.dag, request.conf, request.logical_date, request.origin)
        )
        with Progress(record.run, masker) as progress:
            for diagnostic in diagnostics:
                progress.warned(diagnostic)
            runner = DagRun(loaded, record, request.conf, limits, masker, progress)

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
        status = int(record.run.state is not State.SUCCESS)
        report = Report(status, diagnostics, shown=diagnostics, was_interrupted=runner.was_interrupted)
        if request.output_format == "json":
            report.data = run_as_json(record, instances)
        else:
            report.text = _as_text(record, instances, loaded.dag, masker, progress.elapsed)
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


def run_as_json(record: RunRecord, instances: list[TaskInstance]) -> dict[str, Any]:
    run, tasks = record.run, []
    for instance in instances:
        xcoms = {key: json.loads(value) for key, value in record.xcoms_of(instance.task_id, instance.map_index).items()}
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


def _as_text(record: RunRecord, instances: list[TaskInstance], dag: Dag, masker: Masker, seconds: float) -> str:
    run, lines = record.run, []
    failures = [instance for instance in instances if instance.state is State.FAILED and instance.error != INTERRUPTION]
    for instance in failures[:_MOST_SHOWN]:
        heading = click.style(f"{instance.label} failed", fg="red", bold=True)
        lines += ["", heading, Renderer.shorten(explain(instance.error, instance.traceback)).rstrip()]
    if len(failures) > _MOST_SHOWN:
        lines += ["", f"{len(failures) - _MOST_SHOWN:,} more failed: coordinator logs {run.run_id}"]
    consumed = {task_id for task in dag.tasks.values() for task_id in task.upstream}
    last = [instance for instance in instances if instance.task_id not in consumed and instance.state is State.SUCCESS]
    for instance in last if len(last) <= _MOST_SHOWN else ():
        if value := record.xcom(instance.task_id, instance.map_index, RETURN_VALUE):
            shown = json.dumps(json.loads(payload.untag(value)), ensure_ascii=False)
            lines += ["", f"{click.style(instance.label, bold=True)} returned {clipped(masker.mask(shown), 400)}"]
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
