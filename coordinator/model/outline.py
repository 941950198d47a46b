"""The outline of a Dag: all that is needed to draw it, with no code and no secrets.

A run keeps the outline of its Dag, so it can be drawn after the Dag has been edited, broken or deleted.
"""

import msgspec

from coordinator.model.diagnostics import Severity

VERSION = 1
"""Raised only for a change that an earlier reader would misread. A new field with a default needs none."""


class _Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """Fields at their defaults are not stored."""


class TaskOutline(_Part, frozen=True):
    task_id: str
    runner: str
    """For people: a handler's language, an operator's name, or why there is neither."""
    language: str | None = None
    is_mapped: bool = False
    group: str | None = None
    mapped_group: str | None = None
    signature: str | None = None
    arguments: tuple[str, ...] = ()
    """The names of those that the Dag gives it, starting with the ones given by position."""
    literals: dict[str, str] = {}
    """The JSON text of each argument that is written in the Dag. A long one is cut short."""
    outputs: dict[str, tuple[str, str]] = {}
    """The task id and the key of each argument that is a whole XCom."""
    declared_at: str | None = None
    handled_at: str | None = None
    loop: str | None = None
    display_name: str | None = None
    """Set only if it is not the id."""


class EdgeOutline(_Part, frozen=True):
    upstream: str
    downstream: str
    arguments: dict[str, str] = {}
    """The type of each argument that it carries. An edge with none only orders its tasks."""
    severity: Severity | None = None


class GroupOutline(_Part, frozen=True):
    group_id: str
    label: str
    parent: str | None = None
    is_mapped: bool = False


class Finding(_Part, frozen=True):
    """A diagnostic as text, which stays readable whatever becomes of its code."""

    severity: Severity
    code: str
    message: str
    hint: str | None = None
    place: str | None = None
    task_id: str | None = None


class Outline(_Part, frozen=True):
    dag_id: str
    file: str = ""
    tasks: tuple[TaskOutline, ...] = ()
    edges: tuple[EdgeOutline, ...] = ()
    groups: tuple[GroupOutline, ...] = ()
    findings: tuple[Finding, ...] = ()

    def encode(self) -> bytes:
        return msgspec.json.encode(_Stored(VERSION, msgspec.Raw(msgspec.json.encode(self))))

    @classmethod
    def decode(cls, data: bytes) -> "Outline":
        """Raises `ValueError` if the data is damaged, or if a later release wrote it."""
        try:
            stored = msgspec.json.decode(data, type=_Stored)
            if stored.version > VERSION:
                raise ValueError(f"it has format {stored.version}, and this release reads up to {VERSION}")
            return msgspec.json.decode(stored.outline, type=cls)
        except msgspec.DecodeError as error:
            raise ValueError(f"it is damaged: {error}") from None


class _Stored(msgspec.Struct):
    version: int
    outline: msgspec.Raw
