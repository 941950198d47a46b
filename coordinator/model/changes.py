"""A project's Dags at one time, and what differs between two such snapshots."""

from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.preview import Preview


class DagSnapshot(Struct, frozen=True):
    """All of a Dag that is compared. Each stub's preview has its handler's code and contract."""

    preview: Preview
    upstream: dict[str, tuple[str, ...]]


class Snapshot(Struct, frozen=True):
    """Its paths are those of the working tree, wherever it was loaded from."""

    dags: dict[str, DagSnapshot]
    """Those that Airflow would load."""
    graphs: dict[str, Dag]
    """The same Dags, for their links and their places."""
    files: dict[str, str]
    """By Dag id, the file whose loading makes it."""
    needs: dict[str, set[tuple[str, str]]]
    """By Dag id, the kind and the name of each connection, variable, pool and queue."""
    contracts: dict[str, str]
    """Those of the handlers that none of the Dags uses, as text, by name."""
    diagnostics: list[Diagnostic]


@dataclass(frozen=True)
class Change:
    """One difference, with every place that has it."""

    kind: Literal["added", "removed", "renamed", "changed"]
    subject: str
    """Such as "Dag", "task", "edge", "schedule", "code", "connection", or the name of an option or a field."""
    before: Any = None
    after: Any = None
    effect: str = ""
    lines: tuple[str, ...] = ()
    """For a long text, the lines that differ, each after "-" or "+", and their neighbours."""
    places: tuple[tuple[str, str | None], ...] = ()
    """The ids of each Dag and task. The values are those of the first, where several have had the same edit."""

    @property
    def dag_ids(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(dag_id for dag_id, _ in self.places))


@dataclass(frozen=True)
class GraphChange:
    """Both forms of a graph that has changed. Each task and edge is "added", "removed", "changed" or ""."""

    tasks: dict[str, str]
    edges: dict[tuple[str, str], str]


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    changed_dags: list[str]
    """The ids, as they are now, of those that were added, renamed or changed."""
    removed_dags: list[str]
    graphs: dict[str, GraphChange]
    diagnostics: list[Diagnostic]
    """What the change breaks, and the diagnostics that it brings."""
    not_compared: list[str]
    """The files that have errors now and had before, so that their Dags could not be compared."""
