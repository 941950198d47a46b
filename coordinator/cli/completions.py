"""What the shell offers for ids. A key press never runs a bundle's code, so Python Dags are known from their runs."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import DiagnosticError
from coordinator.readers.config.load import default_home, load_config
from coordinator.runner.store.runs import LATEST, RunStore

_RECENT_RUNS = 50

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _completer(candidates: Callable[[click.Context, RunStore], Iterable[str]]) -> Completer:
    def complete(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
        found: list[str] = []
        with contextlib.suppress(DiagnosticError), RunStore(default_home()) as history:
            found.extend(candidates(context, history))
        return [word for word in dict.fromkeys(found) if word.startswith(begun) and word.isprintable()]

    return complete


@_completer
def run_ids(context: click.Context, history: RunStore) -> Iterable[str]:
    return [LATEST, *(run.run_id for run in history.runs(limit=_RECENT_RUNS))]


@_completer
def dag_ids(context: click.Context, history: RunStore) -> Iterable[str]:
    yield from (run.dag_id for run in history.runs(limit=_RECENT_RUNS))
    yield from (dag.dag_id for dag in _yaml_dags(context))


@_completer
def task_ids(context: click.Context, history: RunStore) -> Iterable[str]:
    if run_id := context.params.get("run_id"):
        yield from history.find(run_id).fingerprints
    elif dag_id := context.params.get("dag_id"):
        yield from (task_id for run in history.runs(dag_id, 1) for task_id in run.fingerprints)
        yield from (task_id for dag in _yaml_dags(context) if dag.dag_id == dag_id for task_id in dag.tasks)


def _yaml_dags(context: click.Context) -> Iterator[Dag]:
    # Imported here, because they would slow the start of `runs` and `logs`.
    from coordinator.readers.bundles.scan import scan
    from coordinator.readers.yaml_dags.file import read_dag_file

    config = load_config(context.params.get("config_file"), context.params.get("folders") or ())
    for folder in (source.origin for source in config.sources if isinstance(source.origin, Path)):
        for path in scan(folder, config.ignore_syntax, config.limits).yaml:
            if file := read_dag_file(path, config.limits):
                yield from file.dags
