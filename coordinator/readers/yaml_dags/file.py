"""Reads a YAML file of a bundle, if it is a Dag file."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.model.limits import Limits
from coordinator.model.yaml_nodes import Mapping
from coordinator.readers.files import read_text
from coordinator.readers.yaml import airflow_objection, read_documents
from coordinator.readers.yaml_dags.budget import Budget, TooLarge
from coordinator.readers.yaml_dags.dag import SCHEMA, SCHEMA_PREFIX, read_dag
from coordinator.readers.yaml_dags.findings import Findings
from coordinator.readers.yaml_dags.markers import Markers
from coordinator.readers.yaml_dags.task import TaskReader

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
    findings, budget = Findings(), Budget(limits)
    markers = Markers(path.parent, budget, findings)
    reader = TaskReader(markers, findings)
    dags = []
    try:
        with findings.catching():
            text = read_text(path, limits)
            documents = read_documents(text, str(path), limits)
            # The URL may be in a comment, say, of a file that is no Dag.
            if not any(isinstance(d, Mapping) and d.entries.keys() & {"$schema", "dag_id", "tasks"} for d in documents):
                return None
            findings.add(airflow_objection(text, str(path)))
            for document in documents:
                findings.dag_id = None
                with findings.catching():
                    dags.append(read_dag(document, reader, budget, findings))
    except TooLarge as error:
        findings.add(error.diagnostic)
    return DagFile(dags, findings.diagnostics, tuple(markers.files))


def _lookalike(path: Path, head: bytes) -> DagFile | None:
    if not (dag_id := _DAG_ID.search(head)) or not _TASKS.search(head):
        return None
    line = head.count(b"\n", 0, (_SCHEMA_KEY.search(head) or dag_id).start()) + 1
    message = f"`{path.name}` has `dag_id` and `tasks`, but is skipped because it lacks the Dag `$schema`"
    hint = f"write `$schema: {SCHEMA}`, or list the file in `.airflowignore`"
    return DagFile(diagnostics=[Diagnostic(Code.UNRECOGNISED_SCHEMA, message, Location(str(path), line), hint)])
