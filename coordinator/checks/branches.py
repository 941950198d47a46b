"""Works out what a branch may choose, and which tasks each choice skips."""

from collections.abc import Collection
from functools import cached_property

from coordinator.checks.graph import Graph
from coordinator.checks.names import task_meant
from coordinator.model.dag import Dag, Task
from coordinator.model.facts import Mention, Returned

SKIPPED_BY_ANY = ("all_success", "none_skipped")
"""The trigger rules under which one skipped upstream task skips a task."""
_SKIPPED_BY_ALL = ("none_failed_min_one_success", "one_success", "one_done", "one_failed")
_MOST_CHOICES = 50


class Branch:
    def __init__(self, dag: Dag, graph: Graph, task: Task, choices: tuple[Returned, ...]) -> None:
        self.task = task
        self.children = graph.children[task.task_id]
        self._dag = dag
        self._graph = graph
        self._choices = choices

    @cached_property
    def known_ids(self) -> list[str]:
        """Those of the Dag's tasks and groups."""
        return [*self._dag.tasks, *self._dag.facts.group_roots]

    @cached_property
    def invalid_choices(self) -> list[Mention]:
        """The ids that it may return, and that are not tasks or cannot be made to run."""
        choices = (choice.words or () for choice in self._choices)
        return [word for words in choices for word in words if self._is_invalid(word, words)]

    @cached_property
    def literal_alternatives(self) -> list[tuple[str, ...]]:
        """The sets of ids that are written in its source."""
        written = (choice.words for choice in self._choices if choice.words is not None)
        return list(dict.fromkeys(tuple(word.name for word in words) for words in written))[:_MOST_CHOICES]

    @cached_property
    def alternatives(self) -> list[tuple[str, ...]]:
        """Each set of ids that it may choose, or none at all if that is not known."""
        found = set(self.literal_alternatives)
        for choice in (choice for choice in self._choices if choice.words is None):
            if choice.type == "string":
                found |= {(id_,) for id_ in (*self.children, *self._dag.facts.group_roots)}
            elif choice.type != "null":
                return []
        return sorted(found) if len(found) < _MOST_CHOICES else []

    def skipped_by(self, chosen: Collection[str]) -> set[str]:
        """The tasks that are sure not to run after this choice. As in Airflow, what follows a chosen task is spared."""
        spared = self._graph.at_or_after(self._tasks_of(chosen))
        tasks, children = self._dag.tasks, self._graph.children
        skipped = {child for child in self.children if child not in spared and not tasks[child].is_teardown}
        pending = list(skipped)
        while pending:
            for task in (tasks[child] for child in children[pending.pop()] if child not in skipped):
                is_starved = task.trigger_rule in _SKIPPED_BY_ALL and skipped.issuperset(task.upstream)
                if task.trigger_rule in SKIPPED_BY_ANY or is_starved:
                    skipped.add(task.task_id)
                    pending.append(task.task_id)
        return skipped

    def _is_invalid(self, word: Mention, choice: Collection[Mention]) -> bool:
        if word.name in self.children:
            return False
        if word.name not in self.known_ids:
            return not self._serves_other_tasks(word) or bool(task_meant(word.name, self.children))
        return self._is_out_of_reach(word.name, choice) and not self._serves_other_tasks(word)

    def _serves_other_tasks(self, word: Mention) -> bool:
        """A function that several branches share may choose one id for one of them, and another for the next."""
        others = (facts for task_id, facts in self._dag.facts.tasks.items() if task_id != self.task.task_id)
        return any(word in (choice.words or ()) for facts in others for choice in facts.choices or ())

    def _is_out_of_reach(self, chosen: str, choice: Collection[Mention]) -> bool:
        """A task further down can be chosen to skip all that is between, if its trigger rule allows for that."""
        starts = self._tasks_of([chosen])
        if self._graph.at_or_after(starts).intersection(self.children):
            return False
        skipped = self.skipped_by([word.name for word in choice])
        after = self._graph.at_or_after([self.task.task_id])
        return all(task_id in skipped or task_id not in after for task_id in starts)

    def _tasks_of(self, ids: Collection[str]) -> list[str]:
        return [task_id for id_ in ids for task_id in self._dag.facts.group_roots.get(id_, (id_,))]
