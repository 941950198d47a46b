"""Finds Dags that share an id."""

from collections.abc import Iterable, Iterator

from coordinator.diagnostics import Code, Diagnostic
from coordinator.graph import Dag


def find_duplicates(dags: Iterable[Dag]) -> Iterator[Diagnostic]:
    firsts: dict[str, Dag] = {}
    for dag in dags:
        if (first := firsts.setdefault(dag.dag_id, dag)) is not dag:
            message = f"two Dags have the id `{dag.dag_id}`: {first.location} and {dag.location}"
            yield Diagnostic(Code.DUPLICATE_DAG, message, dag.location, "rename one", dag.dag_id)
