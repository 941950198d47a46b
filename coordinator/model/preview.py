"""What a Dag will do, as far as that is known without running it: its settings, its schedule and each task's fields.

A preview is plain data that is the same on every day and in every process. It holds no secret, no address and no
line number, so two of them can be compared. What only a run can know is a stand-in, which is its own name in marks.
"""

import hashlib
import json
import re
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from coordinator.model.schedule import Schedule

OPENING, CLOSING = "\u2039", "\u203a"
"""The single angle quotes around a stand-in's name."""
SAMPLE_DATE = datetime(2026, 7, 15, tzinfo=UTC)
"""The logical date of every stored preview, whatever the schedule, so that a new schedule changes no field."""
FOR_PEOPLE = frozenset(
    {"doc", "doc_md", "doc_json", "doc_yaml", "doc_rst", "description", "task_display_name", "dag_display_name"}
)
"""The arguments that change nothing of what runs, and so are left out."""
GROUP_EXPANSION = "group.expand"
"""Among a task's arguments, what its task group is mapped over."""
_STAND_IN = re.compile(f"{OPENING}([^{OPENING}{CLOSING}]*){CLOSING}")


class Template(Struct, frozen=True, omit_defaults=True):
    """What a field was rendered from."""

    source: str
    file: str | None = None
    elsewhen: str = ""
    """A digest of what it gives at another date and hour, if it uses the run's dates."""


class TaskPreview(Struct, frozen=True, omit_defaults=True):
    operator: str = ""
    fields: dict[str, Any] = {}
    """Its templated fields as they are rendered, or the arguments of its function. Empty fields are left out."""
    templates: dict[str, tuple[Template, ...]] = {}
    """For each field that has any."""
    languages: dict[str, str] = {}
    """For each field that the operator says is code, such as "sql" or "bash"."""
    arguments: dict[str, Any] = {}
    """The operator's other arguments."""
    options: dict[str, Any] = {}
    """What any task has, such as `retries`, where that is not the default."""
    code: str = ""
    """A digest of its function and of its class, where those are the project's own."""
    unchecked: str = ""
    """Why its templates were not all checked, if they were not."""

    @property
    def digest(self) -> str:
        """It changes when the task's work does, and not with its options."""
        return digest_of([self.operator, self.fields, self.arguments, self.code])


class Preview(Struct, frozen=True, omit_defaults=True):
    schedule: Schedule = Schedule()
    owners: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    settings: dict[str, Any] = {}
    """The Dag's other arguments."""
    tasks: dict[str, TaskPreview] = {}
    defaults: dict[str, Any] = {}
    """The default of each option that some task sets."""
    definitions: dict[str, str] = {}
    """A digest of each function, class and constant that its tasks' code uses, by name."""


class RenderedTask(Struct, frozen=True):
    """One task instance, rendered for a run that was asked for."""

    task_id: str
    map_index: int
    """It is -1 unless the task is mapped over values that are known."""
    operator: str
    fields: dict[str, Any]
    languages: dict[str, str] = {}
    errors: dict[str, str] = {}
    """By field, why it could not be rendered. Such a field keeps its template."""
    unrendered: str = ""
    """Why some of it was left as it is written, if that is no mistake of the Dag's."""


def stand_in(name: str) -> str:
    return f"{OPENING}{name.replace(OPENING, '').replace(CLOSING, '')}{CLOSING}"


def is_stand_in(text: str) -> bool:
    return _STAND_IN.fullmatch(text) is not None


def with_plain_words(text: str) -> str:
    """With each stand-in as one word, which is valid as SQL and in a shell."""
    return _STAND_IN.sub(lambda match: "_".join(re.findall("[A-Za-z0-9]+", match[1])) or "secret", text)


def digest_of(value: Any) -> str:
    """Of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
