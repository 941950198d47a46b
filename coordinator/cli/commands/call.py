import contextlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from coordinator.cli import completions, options
from coordinator.cli.output import Report, announce, reporting
from coordinator.cli.running import interruptible, not_found
from coordinator.hosts.interrupts import result_of
from coordinator.model.dag import RETURN_VALUE
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.masking import Masker
from coordinator.model.run import RunOptions, State, TaskInstance, explain
from coordinator.readers.config.load import home, load_config
from coordinator.render.diagnostics import Renderer
from coordinator.runner.dag_run import new_run
from coordinator.runner.resume import config_of, instances_of, restored_conf
from coordinator.runner.single_task import HandlerCall
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.store.runs import RunStore
from coordinator.runner.task_try import Result
from coordinator.workspace.workspace import Workspace

_NOT_CALLED: dict[str, Any] = {"state": "failed", "return_value": None, "xcom": {}, "error": None, "traceback": None}


@click.command("call", short_help="Run one handler and print its result.")
@click.argument("dag_id", shell_complete=completions.dag_ids)
@click.argument("task_id", shell_complete=completions.task_ids)
@click.option("--args", "arguments", type=options.JsonObject(), help="A JSON object of arguments, by name.")
@click.option(
    "--from-run",
    metavar="RUN_ID",
    shell_complete=completions.run_ids,
    help="Use the arguments, conf, dates and XComs that the task had in this run, or in the Dag's `last`. "
    "--args overrides single arguments.",
)
@options.map_index
@options.conf
@options.logical_date
@options.isolation
@options.shared()
@reporting(dag_id=None, task_id=None, **_NOT_CALLED)
def command(
    dag_id: str,
    task_id: str,
    arguments: dict[str, Any] | None,
    from_run: str | None,
    map_index: int | None,
    conf: dict[str, Any] | None,
    logical_date: datetime | None,
    isolation: str | None,
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report:
    """Run one handler, once, and print its result as JSON. What it prints goes to standard error.

    With neither --args nor --from-run, it gets the literal arguments that are written in the Dag. The history is
    left as it is, and the handler need not have a stub yet.

    \b
    Examples:
      coordinator call hello greet --args '{"name": "Ada"}'
      coordinator call hello shout --from-run last
    """
    not_called = {"dag_id": dag_id, "task_id": task_id, **_NOT_CALLED}
    with contextlib.ExitStack() as stack:
        earlier, instance = None, TaskInstance(task_id, -1 if map_index is None else map_index)
        if from_run is not None:
            history = stack.enter_context(RunStore(home()))
            earlier = history.record(history.find(from_run, dag_id))
            instance = _only_instance(earlier, task_id, map_index)
            conf = restored_conf(earlier.run.conf, conf)
        config = config_of(earlier.run.origin, config_file, folders) if earlier else load_config(config_file, folders)
        inventory = stack.enter_context(Workspace(config, isolation=isolation, announce=announce)).load()
        try:
            callee = HandlerCall.find(inventory, dag_id, task_id)
        except DiagnosticError as error:
            suspects = [d for d in inventory.load_diagnostics if d.is_error and d.dag_id in (None, dag_id)]
            return replace(not_found(error, suspects, not_called), is_artefact=True)
        if earlier:
            arguments = callee.recall(earlier, instance, config.limits) | (arguments or {})
        callee = callee.given(callee.literals() if arguments is None else arguments)
        diagnostics = [_with_remedy(diagnostic) for diagnostic in callee.check()]
        if any(diagnostic.is_error for diagnostic in diagnostics):
            return Report(1, diagnostics, not_called, is_artefact=True)
        run = new_run(callee.loaded.dag, conf or {}, logical_date, RunOptions(str(Path.cwd())))
        if earlier:
            dated = run if logical_date else earlier.run
            run = replace(earlier.run, logical_date=dated.logical_date, data_interval=dated.data_interval)
        masker, echo = Masker(), _Echo(diagnostics)
        task_try, record = stack.enter_context(
            callee.prepared(run, conf or {}, instance.map_index, earlier, config.limits, masker, echo)
        )
        # In a thread, because cancelling takes a lock that the try may hold when the signal comes.
        with interruptible(lambda: task_try.stop("the call was interrupted")), ThreadPoolExecutor(1) as thread:
            result = result_of(thread.submit(task_try.run))
        xcoms = {k: json.loads(v) for k, v in (record.xcoms_of(task_id, instance.map_index) | result.xcoms).items()}
    value = xcoms.pop(RETURN_VALUE, None)
    outcome = {"state": result.state, "return_value": value, "xcom": xcoms}
    data = not_called | outcome | {"error": result.error, "traceback": result.traceback}
    text = "" if output_format == "json" else masker.mask(_tell(task_id, result, value))
    return Report(int(result.state is State.FAILED), diagnostics, data, text, is_artefact=True)


class _Echo:
    """Observes the try."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        self._diagnostics = diagnostics

    def changed(self, instance: TaskInstance) -> None: ...

    def printed(self, instance: TaskInstance, lines: bytes) -> None:
        with contextlib.suppress(OSError):
            sys.stderr.buffer.write(lines)
            sys.stderr.buffer.flush()

    def warned(self, diagnostic: Diagnostic) -> None:
        self._diagnostics.append(diagnostic)


def _only_instance(earlier: RunRecord, task_id: str, map_index: int | None) -> TaskInstance:
    instance, *others = instances_of(earlier, task_id, map_index)
    if others:
        failed = [str(one.map_index) for one in (instance, *others) if one.state is State.FAILED]
        hint = "choose one with --map-index" + f"; these failed: {', '.join(failed[:12])}" * bool(failed)
        raise DiagnosticError(Code.USAGE, f"`{task_id}` had {len(others) + 1:,} instances in that run", hint=hint)
    return instance


def _with_remedy(diagnostic: Diagnostic) -> Diagnostic:
    is_missing = diagnostic.code is Code.MISSING_ARGUMENT
    return replace(diagnostic, hint="give it with --args, or use --from-run") if is_missing else diagnostic


def _tell(task_id: str, result: Result, value: Any) -> str:
    """Explains anything but a success on standard error, and returns what belongs on standard output."""
    if result.state is State.SUCCESS:
        return json.dumps(value, ensure_ascii=False, indent=2)
    if result.state is State.FAILED:
        click.secho(f"{task_id} failed", fg="red", bold=True, err=True)
        click.echo(Renderer.shorten(explain(result.error, result.traceback)), nl=False, err=True)
    else:
        announce(f"`{task_id}` skipped itself")
    return ""
