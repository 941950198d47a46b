"""What there is to draw: the outline of a Dag, with the state that each task and group reached in a run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from coordinator.model.diagnostics import Severity
from coordinator.model.outline import EdgeOutline, GroupOutline, Outline, TaskOutline
from coordinator.model.run import State, TaskInstance
from coordinator.model.wording import clipped

NOT_RUN = "not run"
REMOVED = "removed"
MOST_TELLING_FIRST = (
    *(State.FAILED, State.RUNNING, State.UP_FOR_RETRY, State.UP_FOR_RESCHEDULE, State.QUEUED),
    *(State.UPSTREAM_FAILED, NOT_RUN, State.SUCCESS, State.SKIPPED),
)
_LONGEST_LABEL = 32


@dataclass
class Status:
    """How a task, or all the tasks of a group, fared in the checks and in a run."""

    is_mapped: bool = False
    severity: Severity | None = None
    states: Counter[str] = field(default_factory=Counter)
    """How many instances are in each state, if a run is shown."""

    @property
    def state(self) -> str | None:
        return min(self.states, key=MOST_TELLING_FIRST.index, default=None)

    @property
    def outcome(self) -> str:
        """Such as "success", "1 of 12 failed" or, with no run, "mapped"."""
        if not self.state:
            return "mapped" if self.is_mapped else ""
        words = self.state.replace("_", " ")
        if self.states.total() == 1:
            return words
        return f"{self.states[self.state]} of {self.states.total()} {words}"


class Diagram:
    """`instances` are those of a run. It may have had tasks that the outline lacks, if the Dag changed meanwhile.

    Those that a resume has `dropped` count for no state.
    """

    def __init__(
        self, outline: Outline, instances: Sequence[TaskInstance] | None = None, dropped: Sequence[TaskInstance] = ()
    ) -> None:
        self.outline = outline
        self.tasks = {task.task_id: task for task in outline.tasks}
        self.groups = {group.group_id: group for group in outline.groups}
        states: dict[str, Counter[str]] = defaultdict(Counter)
        for instance in [*(instances or ()), *dropped]:
            self.tasks.setdefault(instance.task_id, TaskOutline(instance.task_id, REMOVED))
        for instance in instances or ():
            states[instance.task_id][instance.state or NOT_RUN] += 1
        severities: dict[str | None, Severity] = {}
        for finding in sorted(outline.findings, key=lambda finding: finding.severity == "error"):
            severities[finding.task_id] = finding.severity

        self.task_status: dict[str, Status] = {}
        self.group_status = {group.group_id: Status(group.is_mapped) for group in outline.groups}
        for task_id, task in self.tasks.items():
            status = self.task_status[task_id] = Status(task.is_mapped, severities.get(task_id))
            if instances is not None:
                status.states = states[task_id] or Counter([NOT_RUN])
            for group in self.groups_around(task):
                whole = self.group_status[group.group_id]
                whole.states += status.states
                if whole.severity != "error":
                    whole.severity = status.severity or whole.severity

    def groups_around(self, task: TaskOutline) -> list[GroupOutline]:
        """Outermost first."""
        around: list[GroupOutline] = []
        group_id = task.group
        while group_id is not None:
            around.insert(0, self.groups[group_id])
            group_id = around[0].parent
        return around


def label_of(edge: EdgeOutline) -> str:
    """The types that an edge carries. An argument whose type is not known is shown by its name."""
    types = (name if kind == "Any" else kind for name, kind in edge.arguments.items())
    return clipped(", ".join(dict.fromkeys(types)), _LONGEST_LABEL)
