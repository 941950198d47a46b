"""Which tasks the keys of `fake` stand for: ids, patterns, operators' classes and `DAG/TASK`."""

from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from re import sub
from typing import Any, NamedTuple

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.wording import did_you_mean, listed

_Rank = tuple[int, int, int]
"""How specific a match is: its sort, how closely it fits the task, and how closely it fits the Dag."""
_ANYTHING, _CLASS, _PATTERN, _ID = range(4)


class _Key(NamedTuple):
    written: str
    dag: str
    """An id or a pattern, or empty if it names none."""
    task: str
    cls: type | None = None

    @classmethod
    def of(cls, key: str | type) -> "_Key":
        if isinstance(key, type):
            return cls(key.__name__, "", "", key)
        dag, _, task = key.rpartition("/")
        return cls(key, dag, task)

    def rank(self, dag: Dag, task_id: str, is_asked_for: bool) -> _Rank | None:
        """A class holds in every Dag. An id or a pattern holds in the Dag that was asked for, unless it names one."""
        if self.dag and not fnmatchcase(dag.dag_id, self.dag):
            return None
        of_dag = _literal_length(self.dag) + (self.dag == dag.dag_id) if self.dag else int(is_asked_for)
        if self.task and (self.dag or is_asked_for) and fnmatchcase(task_id, self.task):
            length = _literal_length(self.task)
            return _ID if self.task == task_id else _PATTERN if length else _ANYTHING, length, of_dag
        for distance, name in enumerate(dag.facts.operator_classes.get(task_id, ())):
            if self._names_class(name):
                return _CLASS, -distance, of_dag
        return None

    def _names_class(self, name: str) -> bool:
        """A test may import the class's module from another folder than the Dag does."""
        if self.cls is None:
            return f".{name}".endswith(f".{self.task}")
        shorter, longer = sorted((f".{name}", f".{self.cls.__module__}.{self.cls.__qualname__}"), key=len)
        return longer.endswith(shorter)


class FakeKeys:
    """The `fake` argument of a command for the Dag `dag_id`."""

    def __init__(self, dag_id: str, given: Mapping[str | type, Any]) -> None:
        self._dag_id = dag_id
        self._given = {_Key.of(key): value for key, value in given.items()}

    def for_dag(self, dag: Dag) -> tuple[dict[str, Any], list[Diagnostic]]:
        """The most specific fake of each task that has one, and an error for each task that has two as specific."""
        fakes, errors = {}, []
        for task_id in dag.tasks if self._given else ():
            ranks = {key: rank for key in self._given if (rank := key.rank(dag, task_id, dag.dag_id == self._dag_id))}
            best = [key for key, rank in ranks.items() if rank == max(ranks.values())]
            if best:
                fakes[task_id] = self._given[best[0]]
            if any(not _is_same(self._given[key], fakes[task_id]) for key in best):
                message = f"the fakes for {listed(key.written for key in best)} fit `{task_id}` equally well"
                errors.append(Diagnostic(Code.USAGE, message, None, "give it a fake by its id", dag.dag_id, task_id))
        return fakes, errors

    def unmatched(self, dag: Dag, everything: Callable[[], list[Dag]], follows_assets: bool) -> Iterator[Diagnostic]:
        """An error for each key that stands for no task. `dag` is the one that was asked for."""
        for key in self._given:
            if self._matches(key, [dag]):
                continue
            if key.dag:
                dags = [each for each in everything() if fnmatchcase(each.dag_id, key.dag)]
            else:
                dags = _led_to(dag, everything, follows_assets)
            if not self._matches(key, dags):
                yield _no_match(key, dags if key.dag else [dag], everything)

    def _matches(self, key: _Key, dags: list[Dag]) -> bool:
        return any(key.rank(dag, task_id, dag.dag_id == self._dag_id) for dag in dags for task_id in dag.tasks)


def triggered_ids(dag: Dag) -> list[str]:
    return [link.dag_id.name for facts in dag.facts.tasks.values() for link in facts.links if link.is_trigger]


def _led_to(dag: Dag, everything: Callable[[], list[Dag]], follows_assets: bool) -> list[Dag]:
    """The Dags that a run may lead to. Any may be one, if the run follows assets or a trigger's Dag is a template."""
    found = {dag.dag_id: dag}
    for each in (waiting := [dag]):
        triggers = [i for i, names in each.facts.operator_classes.items() if any(map(_is_trigger, names))]
        if follows_assets or len(triggers) > len(triggered_ids(each)):
            return everything()
        if wanted := set(triggered_ids(each)) - found.keys():
            waiting += (new := [other for other in everything() if other.dag_id in wanted])
            found |= {other.dag_id: other for other in new}
    return list(found.values())


def _is_trigger(name: str) -> bool:
    return name.endswith(".TriggerDagRunOperator")


def _no_match(key: _Key, dags: list[Dag], everything: Callable[[], list[Dag]]) -> Diagnostic:
    start = f"there is a fake for `{key.written}`, but"
    if not dags:
        hint = did_you_mean(key.dag, [dag.dag_id for dag in everything()])
        return Diagnostic(Code.UNKNOWN_DAG, f"{start} no such Dag was loaded", hint=hint)
    tasks = [task_id for dag in dags for task_id in dag.tasks]
    classes = sorted({names[0].rpartition(".")[2] for dag in dags for names in dag.facts.operator_classes.values()})
    if key.cls:
        hint = f"its operators are {listed(classes)}" if classes else None
    else:
        hint = did_you_mean(key.task, [*tasks, *classes]) or f"its tasks are {listed(tasks)}"
    message = f"{start} Dag {listed(dag.dag_id for dag in dags)} has no such task"
    return Diagnostic(Code.UNKNOWN_TASK, message, hint=hint, dag_id=dags[0].dag_id)


def _literal_length(pattern: str) -> int:
    return len(sub(r"\[[^]]*\]|[*?]", "", pattern))


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) in (str, int, float, list, dict) and one == other)
