"""The file that a Dag was written in, which for a YAML Dag may not be the one that Airflow imported."""

import contextlib
import hashlib
from pathlib import Path
from typing import NamedTuple

from airflow.sdk import DAG

from coordinator.model.dag import Dag


class Source(NamedTuple):
    """What the YAML loader built one of Airflow's Dags from."""

    dag: Dag
    loader: Path


_built: dict[str, tuple[DAG, Source]] = {}


def note_source(dag: DAG, source: Source) -> None:
    _built[dag.dag_id] = dag, source


def source_of(dag: DAG) -> Source | None:
    """None unless the YAML loader built the Dag."""
    built, source = _built.get(dag.dag_id, (None, None))
    return source if built is dag else None


def changed_at(dag: DAG) -> float:
    """When the file reached this node. The Dag may need handlers that were pushed just before it."""
    with contextlib.suppress(OSError):
        return _file(dag).stat().st_mtime
    return 0.0


def source_digest(dag: DAG) -> str:
    """Tells whether a task has the Dag that a parse checked. It is empty if the file cannot be read."""
    with contextlib.suppress(OSError):
        return hashlib.sha256(_file(dag).read_bytes()).hexdigest()[:32]
    return ""


def _file(dag: DAG) -> Path:
    """For a Dag in a zip file, it is that."""
    source = source_of(dag)
    path = Path(source.dag.location.file if source else dag.fileloc)
    return next(filter(Path.is_file, (path, *path.parents)), path)
