import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import msgspec

from coordinator.cli import completions, options
from coordinator.cli.commands import run_options
from coordinator.cli.output import Report, announce, reporting
from coordinator.model import payload
from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.run import InstanceKey, State, TaskInstance, explain
from coordinator.model.table_preview import TablePreview, take_previews
from coordinator.model.wording import listed
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import default_home
from coordinator.render.states import COLOURS
from coordinator.render.tables import draw_tables
from coordinator.runner.instance_lookup import instances_of
from coordinator.runner.results import with_local_paths
from coordinator.runner.store.run_record import RunRecord
from coordinator.runner.store.runs import LATEST, RunStore
from coordinator.runner.table_previews import with_previews


@dataclass(frozen=True)
class _Log:
    instance: TaskInstance
    try_number: int
    state: State | None
    """Known only for an instance's latest try."""
    path: Path

    @property
    def stand_in(self) -> str:
        """For when there is no file: an instance may fail before any try, as when it cannot be mapped."""
        return explain(self.instance.error, self.instance.traceback) if self.state else ""


@click.command("logs", short_help="Print the logs of a run, or of one task.")
@click.argument("run_id", default=LATEST, shell_complete=completions.run_ids)
@click.argument("task_id", required=False, shell_complete=completions.task_ids)
@options.map_index
@run_options.iteration
@click.option("--try", "try_number", type=click.IntRange(1), metavar="N", help="Which try. Default: the latest.")
@click.option("--xcom", metavar="KEY", help="Print this XCom, such as return_value, in place of the log.")
@options.for_history
@reporting(dag_id=None, run_id=None, logs=[])
def command(
    run_id: str,
    task_id: str | None,
    map_index: int | None,
    iteration: int | None,
    try_number: int | None,
    xcom: str | None,
    output_format: str,
) -> Report:
    """Print what a task printed, and why it failed. RUN_ID may be `last`, which is the default.

    Without TASK_ID, print the state and the log of every task, in the order in which they started.

    \b
    Examples:
      coordinator logs
      coordinator logs last load --try 1
      coordinator logs last load --xcom return_value
    """
    if task_id is None and (map_index is not None or iteration or try_number or xcom):
        raise click.UsageError("--map-index, --iteration, --try and --xcom need a TASK_ID.")
    if xcom and try_number:
        raise click.UsageError("Only the latest try has XComs, so --xcom does not go with --try.")
    with RunStore(default_home()) as history:
        run = history.find(run_id)
        if task_id and xcom:
            value, tables = _xcom(history.record(run), task_id, map_index, iteration, xcom)
            if tables and output_format != "json":
                click.echo(draw_tables(tables), err=True)
            data = {"dag_id": run.dag_id, "run_id": run.run_id, "value": value, "tables": msgspec.to_builtins(tables)}
            return Report(0, data=data, text=json.dumps(value, ensure_ascii=False, indent=2))
        logs = _select(history.record(run), task_id, map_index, iteration, try_number)
    try:
        if output_format == "json":
            return Report(0, data={"dag_id": run.dag_id, "run_id": run.run_id, "logs": list(map(_as_json, logs))})
        if task_id is None:
            click.echo(f"{click.style(run.dag_id, bold=True)} {click.style(run.run_id, dim=True)}")
        for log in logs:
            _print(log, is_alone=task_id is not None and len(logs) == 1)
    except (PermissionError, IsADirectoryError) as error:
        raise DiagnosticError(
            Code.STORE_FAILED, f"cannot read a log: {error.strerror}", Location(error.filename)
        ) from None
    return Report(0)


def _xcom(
    record: RunRecord, task_id: str, map_index: int | None, iteration: int | None, key: str
) -> tuple[Any, dict[str, TablePreview]]:
    """Masked, and with its tables' previews. Several instances give a list, unless one is asked for."""
    instances = instances_of(record, task_id, map_index, iteration)
    pushed = [record.shown_xcoms(instance.key) for instance in instances]
    if not (texts := [xcoms[key] for xcoms in pushed if key in xcoms]):
        keys = sorted({name for xcoms in pushed for name in xcoms})
        hint = f"it pushed {listed(keys)}" if keys else "it pushed none"
        raise DiagnosticError(Code.USAGE, f"`{task_id}` has no XCom `{key}` in that run", hint=hint)
    first = instances[0]
    is_list = (map_index is None and first.map_index >= 0) or (iteration is None and first.iteration > 0)
    masker = masker_for()
    for secret in record.secrets():
        masker.add_found(secret)
    texts = [with_previews(text, record.file_path, masker) for text in texts]
    values = [json.loads(masker.mask_json(key, payload.untag(text))) for text in texts]
    value, tables = take_previews(values if is_list else values[0])
    return json.loads(with_local_paths(payload.dump(value), record.home)), tables


def _select(
    record: RunRecord, task_id: str | None, map_index: int | None, iteration: int | None, try_number: int | None
) -> list[_Log]:
    if task_id is None:
        instances = sorted(record.instances(), key=lambda instance: instance.started or float("inf"))
        # The Dag's own callbacks are logged as a task with no id.
        instances += [TaskInstance("", try_number=1)] * record.log_path(InstanceKey(""), 1).exists()
    else:
        instances = instances_of(record, task_id, map_index, iteration)
    if try_number and try_number > (most := max(instance.try_number for instance in instances)):
        hint = f"its latest is try {most}" if most else "it did not start"
        raise DiagnosticError(Code.USAGE, f"`{task_id}` has no try {try_number}", hint=hint)
    logs = []
    for instance in (instance for instance in instances if instance.try_number >= (try_number or 0)):
        number = try_number or instance.try_number
        was_killed = instance.state is State.RUNNING and record.run.state is not State.RUNNING
        state = None if number < instance.try_number else State.FAILED if was_killed else instance.state
        logs.append(_Log(instance, number, state, record.log_path(instance.key, number)))
    return logs


def _as_json(log: _Log) -> dict[str, Any]:
    return {
        "task_id": log.instance.task_id or None,
        "map_index": log.instance.map_index,
        "iteration": log.instance.iteration or None,
        "try_number": log.try_number,
        "state": log.state,
        "text": log.path.read_bytes().decode(errors="replace") if log.path.exists() else log.stand_in,
    }


def _print(log: _Log, *, is_alone: bool) -> None:
    """A log that is alone is all of standard output, so that it can be piped."""
    instance, has_file = log.instance, log.path.exists()
    state = log.state or ("" if log.try_number else "not run")
    tries = f"try {log.try_number} of {instance.try_number}" * (instance.try_number > 1)
    if not is_alone:
        name = click.style(instance.label or "the Dag's callbacks", bold=True)
        coloured = state and click.style(state, fg=log.state and COLOURS.get(log.state))
        click.echo("  ".join(filter(None, [f"==> {name}", coloured, tries])))
    elif not has_file and not log.stand_in:
        announce(f"`{instance.label}` printed nothing" + f" ({state})" * bool(state))
    elif tries:
        announce(f"This is {tries}; --try shows another.")
    if has_file:
        with log.path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
    else:
        click.echo(log.stand_in, nl=False)
