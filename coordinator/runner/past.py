"""Holds back the instances that have `depends_on_past`, until the run before has done the same task."""

from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.run import Run, State, TaskInstance
from coordinator.runner.history import Past
from coordinator.runner.run_context import RunContext


class PastDependencies:
    """Airflow would hold an instance for ever if the past failed. Here it is left without a state, and the run ends."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._held: dict[str, list[TaskInstance]] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._held)

    def let_through(self, ready: list[TaskInstance]) -> list[TaskInstance]:
        """Those of `ready`, and of the ones that were held before, that may go on now."""
        setting, run = self._context.setting, self._context.record.run
        passed = []
        for instance in ready:
            if setting.rules.of(instance.task_id).depends_on_past:
                self._held.setdefault(instance.task_id, []).append(instance)
            else:
                passed.append(instance)
        for task_id in list(self._held):
            if not any(instance.state is State.QUEUED for instance in self._held[task_id]):
                del self._held[task_id]
                continue
            verdict, previous = self._context.history.past_of(run, setting.checked.dag, setting.rules, task_id)
            if verdict is Past.MET:
                passed += self._held.pop(task_id)
            elif verdict is Past.UNMET and previous:
                self._give_up(task_id, previous)
        return passed

    def _give_up(self, task_id: str, previous: Run) -> None:
        for instance in self._held.pop(task_id):
            instance.state = None
        setting = self._context.setting
        dag = setting.checked.dag
        message = f"`{task_id}` was not started: it depends on the past, which failed on {previous.logical_date}"
        hint = f"first `coordinator resume {previous.reference}`"
        setting.warn(Diagnostic(Code.UNMET_PAST, message, dag.tasks[task_id].location, hint, dag.dag_id, task_id))
