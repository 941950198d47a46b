"""Checks what a branch may choose, and whether the tasks after it can ever run."""

from collections.abc import Collection, Iterator

from coordinator.checks.graph import Graph
from coordinator.checks.names import task_meant
from coordinator.model.dag import Dag, Task
from coordinator.model.diagnostics import Code, Diagnostic, Related
from coordinator.model.facts import Mention, Returned
from coordinator.model.wording import listed

_SKIPPED_BY_ANY = ("all_success", "none_skipped")
_SKIPPED_BY_ALL = ("none_failed_min_one_success", "one_success", "one_done", "one_failed")
_MOST_CHOICES = 50


class BranchChecker:
    def __init__(self, dag: Dag, graph: Graph) -> None:
        self._dag = dag
        self._graph = graph

    def check(self, branch: Task, choices: tuple[Returned, ...]) -> list[Diagnostic]:
        mistakes = [found for choice in choices for found in self._check_choice(branch, choice)]
        # Within a mapped group, what a branch skips differs between releases of Airflow.
        return mistakes if mistakes or branch.is_mapped else list(self._skipped_joins(branch, choices))

    def _check_choice(self, branch: Task, choice: Returned) -> Iterator[Diagnostic]:
        words = choice.words or ()
        children = self._graph.children[branch.task_id]
        for word in (word for word in words if word.name not in children):
            ids = [*self._dag.tasks, *self._dag.facts.group_roots]
            if word.name not in ids:
                if self._serves_other_tasks(branch, word) and not task_meant(word.name, children):
                    continue
                message = f"`{branch.task_id}` chooses `{word.name}`, which is not a task of the Dag"
                hint = task_meant(word.name, children) or task_meant(word.name, ids)
                yield Diagnostic(Code.INVALID_BRANCH, message, word.location, hint or _follow(children))
            elif self._is_out_of_reach(branch, word.name, words) and not self._serves_other_tasks(branch, word):
                message = f"`{branch.task_id}` chooses `{word.name}`, but that task does not directly follow it"
                yield Diagnostic(Code.INVALID_BRANCH, message, word.location, _follow(children))

    def _serves_other_tasks(self, branch: Task, word: Mention) -> bool:
        """A function that several branches share may choose one id for one of them, and another for the next."""
        others = (facts for task_id, facts in self._dag.facts.tasks.items() if task_id != branch.task_id)
        return any(word in (choice.words or ()) for facts in others for choice in facts.choices or ())

    def _is_out_of_reach(self, branch: Task, chosen: str, choice: Collection[Mention]) -> bool:
        """A task further down can be chosen to skip all that is between, if its trigger rule allows for that."""
        starts = self._tasks_of([chosen])
        if self._graph.at_or_after(starts).intersection(self._graph.children[branch.task_id]):
            return False
        skipped = self._skipped(branch, [word.name for word in choice])
        after = self._graph.at_or_after([branch.task_id])
        return all(task_id in skipped or task_id not in after for task_id in starts)

    def _skipped_joins(self, branch: Task, choices: tuple[Returned, ...]) -> Iterator[Diagnostic]:
        outcomes = [self._skipped(branch, ids) for ids in self._alternatives(branch, choices)]
        always = set.intersection(*outcomes) if outcomes else set()
        for task in (task for task_id, task in self._dag.tasks.items() if task_id in always):
            sides = [task_id for task_id in task.upstream if any(task_id in skipped for skipped in outcomes)]
            if len(sides) > 1 and always.isdisjoint(sides) and task.trigger_rule in _SKIPPED_BY_ANY:
                message = f"`{task.task_id}` never runs: `{branch.task_id}` always skips one of {listed(sides)}"
                hint = "set its `trigger_rule` to `none_failed_min_one_success`"
                related = (Related("branch", branch.location, branch.task_id),)
                yield Diagnostic(Code.SKIPPED_JOIN, message, task.location, hint, task_id=task.task_id, related=related)

    def _alternatives(self, branch: Task, choices: tuple[Returned, ...]) -> list[tuple[str, ...]]:
        """Each set of ids that it may choose, or none at all if that is not known."""
        found: set[tuple[str, ...]] = set()
        for choice in choices:
            if choice.words is not None:
                found.add(tuple(word.name for word in choice.words))
            elif choice.type == "string":
                found |= {(id_,) for id_ in (*self._graph.children[branch.task_id], *self._dag.facts.group_roots)}
            elif choice.type != "null":
                return []
        return list(found) if len(found) <= _MOST_CHOICES else []

    def _tasks_of(self, ids: Collection[str]) -> list[str]:
        return [task_id for id_ in ids for task_id in self._dag.facts.group_roots.get(id_, (id_,))]

    def _skipped(self, branch: Task, chosen: Collection[str]) -> set[str]:
        """The tasks that are sure not to run after this choice. As in Airflow, what follows a chosen task is spared."""
        spared = self._graph.at_or_after(self._tasks_of(chosen))
        children = self._graph.children
        skipped = {child for child in children[branch.task_id] if child not in spared}
        skipped -= {task_id for task_id in skipped if self._dag.tasks[task_id].is_teardown}
        pending = list(skipped)
        while pending:
            for task in (self._dag.tasks[child] for child in children[pending.pop()] if child not in skipped):
                is_starved = task.trigger_rule in _SKIPPED_BY_ALL and skipped.issuperset(task.upstream)
                if task.trigger_rule in _SKIPPED_BY_ANY or is_starved:
                    skipped.add(task.task_id)
                    pending.append(task.task_id)
        return skipped


def _follow(children: Collection[str]) -> str:
    return f"it can choose {listed(children)}" if children else "no task follows it"
