"""What it takes to go back to an earlier run."""

import copy
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.masking import MASK, is_sensitive
from coordinator.model.run import RunOptions, State, TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.readers.config.load import Config, load_config
from coordinator.runner.store.run_record import RunRecord


def config_of(origin: RunOptions, directory: Path, home: Path, environment: Mapping[str, str]) -> Config:
    """A run's own configuration and bundles. `directory` is the project's, and `home` holds the run."""
    began = Path(origin.directory)
    # The default home lies in the project, so finding the run there means that this is the project, moved or not.
    if home != directory / ".coordinator" and began.is_dir():
        directory = began

    def here(path: str) -> Path:
        return Path(path).relative_to(began) if Path(path).is_relative_to(began) else Path(path)

    file, folders = here(origin.config) if origin.config else None, list(map(here, origin.folders))
    return load_config(file, folders, directory=directory, home=home, environment=environment)


def restored_conf(
    stored: dict[str, Any], given: dict[str, Any], ask_secret: Callable[[str], str | None]
) -> dict[str, Any]:
    """A run's conf with `given` laid over it. Secrets were never stored, so any still missing are asked for."""
    conf: dict[str, Any] = _merged(copy.deepcopy(stored), given)
    gaps = list(_gaps(conf, "", is_secret=False))
    for name, holder, key in gaps:
        if (secret := ask_secret(name)) is None:
            message = f"the run's conf had secrets, which are not stored: {listed(name for name, _, _ in gaps)}"
            raise DiagnosticError(Code.MISSING_SECRET, message, hint="give them again with --conf")
        holder[key] = secret
    return conf


def only_instance(record: RunRecord, task_id: str, map_index: int | None) -> TaskInstance:
    instance, *others = instances_of(record, task_id, map_index)
    if others:
        hint = "choose one with --map-index"
        if failed := [str(one.map_index) for one in (instance, *others) if one.state is State.FAILED]:
            hint += f"; these failed: {', '.join(failed[:12])}"
        raise DiagnosticError(Code.USAGE, f"`{task_id}` had {len(others) + 1:,} instances in that run", hint=hint)
    return instance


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
