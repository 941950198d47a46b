"""Checks how Dags are put together: their ids, cycles and `default_args`, and whether Airflow can store them."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from graphlib import CycleError, TopologicalSorter

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, Related
from coordinator.model.wording import Suggestion, clipped, did_you_mean


def find_cycle(dag: Dag) -> Diagnostic | None:
    try:
        TopologicalSorter({task_id: task.upstream for task_id, task in dag.tasks.items()}).prepare()
    except CycleError as error:
        loop: list[str] = error.args[1]
        message = f"tasks depend on each other in a cycle: {clipped(' -> '.join(loop), 1000)}"
        return Diagnostic(Code.DEPENDENCY_CYCLE, message, dag.tasks[loop[0]].location, None, dag.dag_id, loop[0])
    return None


def find_duplicates(dags: Iterable[Dag]) -> Iterator[Diagnostic]:
    firsts: dict[str, Dag] = {}
    for dag in dags:
        if (first := firsts.setdefault(dag.dag_id, dag)) is not dag:
            message = f"two Dags have the id `{dag.dag_id}`: {first.location} and {dag.location}"
            yield Diagnostic(
                Code.DUPLICATE_DAG,
                message,
                dag.location,
                "rename one",
                dag.dag_id,
                related=(Related("first", first.location),),
            )


def check_settings(dag: Dag) -> Iterator[Diagnostic]:
    """`default_args` is often shared by Dags with other operators, so a key that nothing takes must also be close."""
    for key in dag.facts.unused_default_args:
        hint = did_you_mean(key.name, dag.facts.usable_default_args)
        if isinstance(hint, Suggestion) and (hint.is_certain or _is_close(key.name, hint.new)):
            message = f"no task takes `{key.name}`, so it has no effect in `default_args`"
            yield Diagnostic(Code.MISSPELT_DEFAULT_ARG, message, key.location, hint, dag.dag_id)
    if error := dag.facts.serialization_error:
        message = f"Airflow cannot store the Dag `{dag.dag_id}`, and will show an import error: {error.name}"
        yield Diagnostic(Code.UNSERIALIZABLE_DAG, message, error.location, None, dag.dag_id)


def _is_close(key: str, meant: str) -> bool:
    """Providers name their connections alike, so `gcp_conn_id` is not taken for another."""
    return not key.endswith("conn_id") and SequenceMatcher(None, key, meant).ratio() >= 0.88
