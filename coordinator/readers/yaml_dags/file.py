"""Reads a YAML file of a bundle, if it is a Dag file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from pathlib import Path
from typing import Any

import msgspec

from coordinator.model.dag import ClassCall, Dag, Task, scheduling
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.model.facts import DagFacts
from coordinator.model.limits import Limits
from coordinator.model.masking import SensitiveNames
from coordinator.model.preview import Preview
from coordinator.model.whole_preview import yaml_schedule
from coordinator.model.yaml_nodes import Mapping
from coordinator.readers.config.environment import sensitive_names
from coordinator.readers.files import DISK, Files, decode_text, read_bytes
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
    texts: dict[str, str] = field(default_factory=dict, repr=False)
    """If it needs Airflow: the text of this file and of those that it includes, as they were read, by path."""

    def with_task_defaults(self, defaults: dict[str, Any]) -> "DagFile":
        """`defaults` are base operator arguments, for each task that does not give its own."""

        def completed(task: Task) -> Task:
            return msgspec.structs.replace(task, **scheduling((defaults | task.options).get))

        dags = [
            msgspec.structs.replace(dag, tasks={name: completed(task) for name, task in dag.tasks.items()})
            for dag in self.dags
        ]
        return replace(self, dags=dags)

    def with_schedules(self, default_zone: tzinfo | None, *, has_intervals: bool) -> "DagFile":
        """For a project whose settings change what a `schedule` means."""

        def completed(dag: Dag) -> Dag:
            preview = Preview(yaml_schedule(dag, default_zone, has_intervals=has_intervals))
            return dag if dag.timetable else msgspec.structs.replace(dag, facts=DagFacts(preview=preview))

        return replace(self, dags=list(map(completed, self.dags)))

    def class_calls(self) -> Iterator[tuple[str, str | None, ClassCall]]:
        """The operators and timetables that it names, each with its Dag id and task id."""
        for dag in self.dags:
            if dag.timetable:
                yield dag.dag_id, None, dag.timetable
            yield from ((dag.dag_id, task.task_id, task.call) for task in dag.tasks.values() if task.call)


def read_dag_file(
    path: Path,
    limits: Limits,
    files: Files = DISK,
    *,
    is_for_airflow: bool = False,
    names: SensitiveNames | None = None,
) -> DagFile | None:
    """None for any other YAML file, which is never parsed and so may be a template or hold anything.

    With `is_for_airflow`, its `texts` are kept even if it names no operator.
    """
    try:
        data = read_bytes(path, limits, files)
    except DiagnosticError as error:
        return DagFile(diagnostics=[error.diagnostic])
    # Without its NULs, a UTF-16 file is recognised, and is then refused by name rather than skipped.
    head = data.replace(b"\0", b"")
    if b"$schema" in head and SCHEMA_PREFIX.encode() in head:
        return _read(path, data, limits, files, is_for_airflow, names or sensitive_names())
    return _lookalike(path, head.lstrip(b"\xef\xbb\xbf\xff\xfe"))


def _read(
    path: Path, data: bytes, limits: Limits, files: Files, is_for_airflow: bool, names: SensitiveNames
) -> DagFile | None:
    findings, budget = Findings(), Budget(limits)
    markers = Markers(path.parent, budget, findings, files)
    reader = TaskReader(markers, findings, names)
    dags = []
    try:
        with findings.catching():
            text = decode_text(path, data, limits)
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
    file = DagFile(dags, findings.diagnostics, tuple(markers.files))
    if (is_for_airflow and dags) or any(file.class_calls()):
        file.texts[str(path)] = text
        file.texts.update((str(name), str(content)) for name, content in markers.files.items() if content is not None)
    return file


def _lookalike(path: Path, head: bytes) -> DagFile | None:
    if not (dag_id := _DAG_ID.search(head)) or not _TASKS.search(head):
        return None
    line = head.count(b"\n", 0, (_SCHEMA_KEY.search(head) or dag_id).start()) + 1
    message = f"`{path.name}` has `dag_id` and `tasks`, but is skipped because it lacks the Dag `$schema`"
    hint = f"write `$schema: {SCHEMA}`, or list the file in `.airflowignore`"
    return DagFile(diagnostics=[Diagnostic(Code.UNRECOGNISED_SCHEMA, message, Location(str(path), line), hint)])
