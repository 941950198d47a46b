"""Finds the instances of a stored run that a person means by a task's id and an index."""

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.run import State, TaskInstance
from coordinator.model.wording import did_you_mean, listed
from coordinator.runner.results import no_such_iteration
from coordinator.runner.store.run_record import RunRecord


def only_instance(record: RunRecord, task_id: str, map_index: int | None, iteration: int | None) -> TaskInstance:
    """In a loop, by default one of the last iteration."""
    found = instances_of(record, task_id, map_index, iteration)
    instance, *others = (each for each in found if each.iteration == found[-1].iteration)
    if others:
        hint = "choose one with --map-index"
        if failed := [str(one.map_index) for one in (instance, *others) if one.state is State.FAILED]:
            hint += f"; these failed: {', '.join(failed[:12])}"
        raise DiagnosticError(Code.USAGE, f"`{task_id}` had {len(others) + 1:,} instances in that run", hint=hint)
    return instance


def instances_of(
    record: RunRecord, task_id: str, map_index: int | None, iteration: int | None = None
) -> list[TaskInstance]:
    """All of a mapped task's, and of all its iterations, unless one is asked for."""
    everything = record.instances()
    if not (instances := [instance for instance in everything if instance.task_id == task_id]):
        known = sorted({instance.task_id for instance in everything})
        hint = did_you_mean(task_id, known) or (f"its tasks are {listed(known)}" if known else None)
        if task_id in (instance.label for instance in everything):
            hint = "give the task's id, and the numbers with --map-index and --iteration"
        raise DiagnosticError(Code.UNKNOWN_TASK, f"the run `{record.run.run_id}` has no task `{task_id}`", hint=hint)
    last_iteration = instances[-1].iteration
    if not (instances := [instance for instance in instances if iteration in (None, instance.iteration)]):
        missing = no_such_iteration(task_id, iteration, last_iteration)
        raise DiagnosticError(missing.code, missing.message, hint=missing.hint)
    if not (wanted := [instance for instance in instances if map_index in (None, instance.map_index)]):
        last = instances[-1].map_index
        hint = f"its indexes are 0 to {last}" if last >= 0 else "it was not mapped"
        raise DiagnosticError(Code.UNKNOWN_TASK, f"`{task_id}` has no instance {map_index} in that run", hint=hint)
    return wanted
