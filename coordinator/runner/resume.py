"""What `resume`, `call` and `logs` need to go back to an earlier run."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.masking import MASK, is_sensitive
from coordinator.model.run import RunOptions, TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.load import Config, load_config
from coordinator.runner.store.run_record import RunRecord


def config_of(origin: RunOptions, config_file: Path | None, folders: Sequence[Path]) -> Config:
    """The run's own configuration and bundles, unless the user names others. May change the working directory."""
    if config_file or folders:
        return load_config(config_file, folders)
    began = Path(origin.directory)
    # The default home lies in the project, so finding the run there means that this is the project, moved or not.
    if Path(os.environ.get("COORDINATOR_HOME", "")).is_absolute() and began.is_dir():
        os.chdir(began)

    def here(path: str) -> Path:
        return Path(path).relative_to(began) if Path(path).is_relative_to(began) else Path(path)

    return load_config(here(origin.config) if origin.config else None, list(map(here, origin.folders)))


def restored_conf(stored: dict[str, Any], given: dict[str, Any] | None) -> dict[str, Any]:
    """A run's conf with `given` laid over it. Secrets were never stored, so any still missing are asked for."""
    conf: dict[str, Any] = _merged(stored, given or {})
    gaps = list(_gaps(conf, "", is_secret=False))
    if gaps and not (sys.stdin and sys.stdin.isatty()):
        message = f"the run's conf had secrets, which are not stored: {listed(name for name, _, _ in gaps)}"
        raise DiagnosticError(Code.MISSING_SECRET, message, hint="give them again with --conf")
    for name, holder, key in gaps:
        holder[key] = click.prompt(f"The secret `{name}` of the run's conf", hide_input=True, err=True)
    return conf


def instances_of(record: RunRecord, task_id: str, map_index: int | None) -> list[TaskInstance]:
    """All of a mapped task's, unless one is asked for."""
    everything = record.instances()
    if not (instances := [instance for instance in everything if instance.task_id == task_id]):
        known = sorted({instance.task_id for instance in everything})
        hint = did_you_mean(task_id, known) or (f"its tasks are {listed(known)}" if known else None)
        if task_id in (instance.label for instance in everything):
            hint = "give the task's id, and the number with --map-index"
        raise DiagnosticError(Code.UNKNOWN_TASK, f"the run `{record.run.run_id}` has no task `{task_id}`", hint=hint)
    if not (wanted := [instance for instance in instances if map_index in (None, instance.map_index)]):
        last = instances[-1].map_index
        hint = f"its indexes are 0 to {last}" if last >= 0 else "it was not mapped"
        raise DiagnosticError(Code.UNKNOWN_TASK, f"`{task_id}` has no instance {map_index} in that run", hint=hint)
    return wanted


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merged(under.get(key), value) for key, value in over.items()}
    return over


def _gaps(holder: Any, path: str, *, is_secret: bool) -> Iterator[tuple[str, Any, str | int]]:
    """The name of each redacted value, with the container and key at which it lies."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        name = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}" if path else key
        is_hidden = is_secret or is_sensitive(str(key))
        if isinstance(value, dict | list):
            yield from _gaps(value, name, is_secret=is_hidden)
        elif is_hidden and value == MASK:
            yield name, holder, key
