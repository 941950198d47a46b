"""Keeps `check --fix` from a word that fails one task, and that may be right for another which shares its line."""

from collections.abc import Iterable, Iterator, Sequence

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic


def without_risky_fixes(diagnostics: Sequence[Diagnostic], dags: Iterable[Dag]) -> list[Diagnostic]:
    """A function, a template file or a constant may serve many tasks. If any of them knows the word, it stays."""
    failing = {(d.fix.old, d.dag_id, d.task_id) for d in diagnostics if d.always_fails and d.fix and d.fix.is_certain}
    words = {word for word, _, _ in failing}
    known = {
        word
        for dag in (dags if failing else ())
        for word, task_id in _words_known(dag)
        if word in words and (word, dag.dag_id, task_id) not in failing
    }
    return [d.with_uncertain_fix() if d.always_fails and d.fix and d.fix.old in known else d for d in diagnostics]


def _words_known(dag: Dag) -> Iterator[tuple[str, str | None]]:
    """Each with the task that it is given to, if it is not the whole Dag's."""
    vocabulary = dag.facts.vocabulary
    for word in (*vocabulary.globals, *vocabulary.filters, *vocabulary.tests, *dag.tasks, *dag.facts.group_roots):
        yield word, None
    for task_id, facts in dag.facts.tasks.items():
        yield from ((keyword.name, task_id) for call in facts.calls for keyword in call.keywords)
        if facts.function:
            yield from ((word, task_id) for word in (*facts.function.given, *facts.function.body.keywords))
