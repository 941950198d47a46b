"""Reads a YAML file of a bundle, if it is a Dag file."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.dags.budget import Budget, TooLarge
from coordinator.dags.documents import SCHEMA, SCHEMA_PREFIX, read_dag
from coordinator.dags.faults import Faults
from coordinator.dags.markers import Markers
from coordinator.dags.tasks import TaskReader
from coordinator.diagnostics import Code, Diagnostic, Location
from coordinator.graph import Dag
from coordinator.limits import Limits
from coordinator.nodes import Mapping
from coordinator.text import read_text
from coordinator.yaml_reader import airflow_objection, read_documents

_DAG_ID = re.compile(rb"""^["']?dag_id["']? *:""", re.MULTILINE)
_TASKS = re.compile(rb"""^["']?tasks["']? *:""", re.MULTILINE)
_SCHEMA_KEY = re.compile(rb"""^["']?\$?schema["']? *:""", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class DagFile:
    """Its Dags are as much as could be read: they may be run only if no diagnostic is an error."""

    dags: list[Dag] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    included: tuple[Path, ...] = ()
    """The files that its `$f` markers name."""


def read_dag_file(path: Path, limits: Limits) -> DagFile | None:
    """None for any other YAML file, which is never parsed and so may be a template or hold anything."""
    try:
        with path.open("rb") as file:
            # Without its NULs, a UTF-16 file is recognised, and is then refused by name rather than skipped.
            head = file.read(limits.max_file_bytes).replace(b"\0", b"")
    except OSError as error:
        message = f"cannot read `{path.name}`: {error.strerror}"
        return DagFile(diagnostics=[Diagnostic(Code.UNREADABLE_FILE, message, Location(str(path)))])
    if b"$schema" in head and SCHEMA_PREFIX.encode() in head:
        return _read(path, limits)
    return _lookalike(path, head.lstrip(b"\xef\xbb\xbf\xff\xfe"))


def _read(path: Path, limits: Limits) -> DagFile | None:
    faults, budget = Faults(), Budget(limits)
    markers = Markers(path.parent, budget, faults)
    reader = TaskReader(markers, faults)
    dags = []
    try:
        with faults.catching():
            text = read_text(path, limits)
            documents = read_documents(text, str(path), limits)
            # The URL may be in a comment, say, of a file that is no Dag.
            if not any(isinstance(d, Mapping) and d.entries.keys() & {"$schema", "dag_id", "tasks"} for d in documents):
                return None
            faults.add(airflow_objection(text, str(path)))
            for document in documents:
                faults.dag_id = None
                with faults.catching():
                    dags.append(read_dag(document, reader, budget, faults))
    except TooLarge as error:
        faults.add(error.diagnostic)
    return DagFile(dags, faults.diagnostics, tuple(markers.files))


def _lookalike(path: Path, head: bytes) -> DagFile | None:
    if not (dag_id := _DAG_ID.search(head)) or not _TASKS.search(head):
        return None
    line = head.count(b"\n", 0, (_SCHEMA_KEY.search(head) or dag_id).start()) + 1
    message = f"`{path.name}` has `dag_id` and `tasks`, but is skipped because it lacks the Dag `$schema`"
    hint = f"write `$schema: {SCHEMA}`, or list the file in `.airflowignore`"
    return DagFile(diagnostics=[Diagnostic(Code.UNRECOGNISED_SCHEMA, message, Location(str(path), line), hint)])
