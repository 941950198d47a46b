"""What `coordinator releases` asks of Airflow, and what it is told."""

from typing import Literal

import msgspec

from coordinator.model.diagnostics import Diagnostic


class ReleaseRequest(msgspec.Struct, frozen=True):
    bundle: str | None = None
    pin: str | None = None
    unpin: bool = False


class HeldBack(msgspec.Struct, frozen=True):
    """Why the newest commit is not the release. It is `waiting` if no node has built it and said so."""

    cause: Literal["pinned", "waiting", "building", "broken", "unfetched"]
    details: str = ""


class DagBehind(msgspec.Struct, frozen=True):
    """A Dag that does not fit the release, and the commit that it stays on."""

    dag_id: str
    commit: str
    details: str


class BundleRelease(msgspec.Struct, frozen=True):
    name: str
    release: str | None
    loaded_at: float | None
    is_pinned: bool
    earlier: list[str]
    newest: str | None
    commits_behind: int | None
    held_back: HeldBack | None
    dags_behind: list[DagBehind]


class ReleaseReport(msgspec.Struct, frozen=True):
    bundles: list[BundleRelease]
    error: Diagnostic | None = None
