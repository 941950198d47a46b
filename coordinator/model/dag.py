"""The neutral form of a Dag. YAML and Python Dags both become this, and nothing downstream tells them apart."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from enum import Enum
from typing import Any, Literal

import msgspec

from coordinator.model.contract import Schema, Signature
from coordinator.model.diagnostics import Location
from coordinator.model.facts import DagFacts
from coordinator.model.run_rules import RunRules

RETURN_VALUE = "return_value"
HANDLER_PARAM = "task_handler"
"""The param with which a stub names its handler."""
DEFAULT_RETRY_DELAY = 300.0

TRIGGER_RULES = (
    "all_success",
    "all_failed",
    "all_done",
    "all_done_min_one_success",
    "all_done_setup_success",
    "all_skipped",
    "one_success",
    "one_failed",
    "one_done",
    "none_failed",
    "none_failed_min_one_success",
    "none_skipped",
    "always",
)


class _Tagged(msgspec.Struct, frozen=True, tag=True):
    """A member of a union. In JSON it carries its class's name, so a Dag can be sent from a host."""


class Constant(_Tagged, frozen=True, eq=False):
    """A JSON value written in the Dag."""

    value: Any
    node: Any = None
    """The `Node` that it was read from, in a YAML Dag."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self.value == other.value

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return f"Constant({self.value!r})"


class Output(_Tagged, frozen=True):
    """An XCom of another task."""

    task_id: str
    key: str = RETURN_VALUE


class Template(_Tagged, frozen=True):
    """Jinja text, which only an operator can render."""

    text: str


class GroupItem(_Tagged, frozen=True):
    """What a mapped task group was expanded with, for one of its instances."""

    group_id: str
    name: str


class Derived(_Tagged, frozen=True):
    """`.map()`, `.zip()` or `.concat()` of other tasks' results. Only its length is known outside Airflow."""

    operation: Literal["map", "zip", "zip_longest", "concat"]
    sources: tuple["Value", ...]


class Items(_Tagged, frozen=True):
    """A list written in a call to `.expand()` or `.expand_kwargs()`."""

    items: tuple["Value", ...]


class Row(_Tagged, frozen=True):
    """One instance's arguments, written in a call to `.expand_kwargs()`."""

    arguments: dict[str, "Value"]


class Unsendable(_Tagged, frozen=True):
    """A value that cannot cross to a handler. `what` completes "the argument is", or is empty if already reported."""

    what: str


Value = Constant | Output | Template | GroupItem | Derived | Items | Row | Unsendable


class MappedOver(msgspec.Struct, frozen=True):
    """One list that a task or a group is mapped over. Several give their cross product, the last fastest."""

    name: str | None
    """The argument that takes each item, or None if each item is a mapping of arguments."""
    source: Value


class Argument(msgspec.Struct, frozen=True):
    source: Value
    name_location: Location
    value_location: Location


class ClassCall(msgspec.Struct, frozen=True):
    """A YAML `uses:` with its `with:`, whose values may hold an `Output` or a `Template` at any depth."""

    classpath: str
    arguments: dict[str, Any]
    location: Location
    argument_locations: dict[str, Location]
    marked: frozenset[str] = frozenset()
    """The arguments written with `$x`, `$t` or `$f`."""


class Retries(msgspec.Struct, frozen=True):
    count: int = 0
    delay: float = DEFAULT_RETRY_DELAY
    backoff: float = 0.0
    max_delay: float | None = None


class Kind(Enum):
    STUB = "stub"
    OPERATOR = "operator"
    """A plain `@task` or any other operator: Airflow's task runner runs it."""
    EMPTY = "empty"


GroupView = Literal["own index", "all at first", "all", "outside at first"]
"""Which instances upstream of a task in a mapped group its trigger rule counts. Airflow's releases differ.

Until it is expanded, some rules judge the task as a whole: by all the group's instances, or by those outside the group.
"""


class Task(msgspec.Struct, frozen=True):
    task_id: str
    kind: Kind
    location: Location
    upstream: tuple[str, ...] = ()
    arguments: dict[str, Argument] = msgspec.field(default_factory=dict)
    declared: Signature | None = None
    """The annotations and defaults of a Python stub or plain task."""
    keyed_reads: tuple[tuple[Output, Location], ...] = ()
    """Each `output["key"]` that the task reads."""
    axes: tuple[MappedOver, ...] = ()
    mapped_group: str | None = None
    multiple_outputs: bool = False
    callbacks: frozenset[str] = frozenset()
    """The events, such as "failure", for which it has a callback."""

    queue: str | None = None
    trigger_rule: str = "all_success"
    retries: Retries = Retries()
    execution_timeout: float | None = None
    pool: str = "default_pool"
    pool_slots: int = 1
    priority: int = 1
    max_active: int | None = None
    params: dict[str, Any] = msgspec.field(default_factory=dict)
    pushes_result: bool = True

    is_setup: bool = False
    is_teardown: bool = False
    counts_for_run: bool = True
    """False for a teardown whose failure should not fail the run."""
    indirect_setups: tuple[str, ...] = ()
    teardown_scope: tuple[str, ...] = ()
    """The tasks, other than those directly upstream, that a teardown waits for."""

    operator: str | None = None
    """The operator's name, for people to read."""
    display_name: str | None = None
    call: ClassCall | None = None
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    """A YAML task's base operator arguments, as Airflow takes them."""
    loop: str | None = None
    """The id of the group that repeats it."""
    group_view: GroupView = "own index"

    @property
    def is_mapped(self) -> bool:
        return bool(self.axes) or self.mapped_group is not None


class TaskGroup(msgspec.Struct, frozen=True):
    group_id: str
    label: str
    parent: str | None
    task_ids: tuple[str, ...]
    """Its own tasks, without those of the groups inside it."""


class TaskLoop(msgspec.Struct, frozen=True):
    """A task group that repeats."""

    max_iterations: int
    gate: str
    """The last task of each iteration, which decides whether there is another. Tasks after the loop wait for it."""


class Dag(msgspec.Struct, frozen=True):
    dag_id: str
    location: Location
    tasks: dict[str, Task]
    groups: dict[str, tuple[MappedOver, ...]] = msgspec.field(default_factory=dict)
    """The mapped task groups."""
    task_groups: tuple[TaskGroup, ...] = ()
    """Every task group, mapped or not."""
    params: dict[str, Any] = msgspec.field(default_factory=dict)
    param_schemas: dict[str, Schema] = msgspec.field(default_factory=dict)
    max_active_tasks: int | None = None
    timeout: float | None = None
    fail_fast: bool = False
    callbacks: frozenset[str] = frozenset()
    has_intervals: bool = False
    """True if the timetable may give a data interval other than the logical date alone."""

    timetable: ClassCall | None = None
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    """A YAML Dag's arguments, as Airflow takes them."""
    facts: DagFacts = msgspec.field(default_factory=DagFacts)
    """Empty unless a host has held it as Airflow objects."""
    run_rules: RunRules | None = None
    """None for a YAML Dag, whose rules are in its options."""
    loops: dict[str, TaskLoop] = msgspec.field(default_factory=dict)
    """By group id."""

    def handler_name(self, stub: Task) -> str:
        """The name by which a stub finds a named handler."""
        return handler_name(self.params | stub.params, stub.declared.name if stub.declared else stub.task_id)

    def axes_of(self, task: Task) -> tuple[MappedOver, ...]:
        """Airflow does not allow a mapped task inside a mapped group, so a task has one or the other."""
        return task.axes or (self.groups[task.mapped_group] if task.mapped_group else ())

    def mapped_over(self, task: Task) -> tuple[str, ...]:
        """The tasks whose results decide how many instances `task` has."""
        sources = [axis.source for axis in self.axes_of(task)]
        found: dict[str, None] = {}
        while sources:
            match source := sources.pop():
                case Output():
                    found[source.task_id] = None
                case Derived():
                    sources += source.sources
        return tuple(found)


def handler_name(params: Mapping[str, Any], otherwise: str) -> str:
    """`otherwise` is the name of a Python stub's function, or the id of a YAML stub."""
    name = params.get(HANDLER_PARAM)
    return name if name and isinstance(name, str) else otherwise


def scheduling(option: Callable[[str], Any]) -> dict[str, Any]:
    """The fields of `Task` that come from base operator arguments. `option` gives None for one that is not set."""

    def seconds(name: str) -> float | None:
        value = option(name)
        return value.total_seconds() if isinstance(value, timedelta) else value

    rule, delay, backoff = option("trigger_rule"), seconds("retry_delay"), option("retry_exponential_backoff")
    caps = [option("max_active_tis_per_dag"), option("max_active_tis_per_dagrun")]
    return {
        "display_name": option("task_display_name"),
        "queue": option("queue"),
        "trigger_rule": getattr(rule, "value", rule) or "all_success",
        "retries": Retries(
            option("retries") or 0,
            DEFAULT_RETRY_DELAY if delay is None else delay,
            2.0 if backoff is True else float(backoff or 0),
            seconds("max_retry_delay"),
        ),
        "execution_timeout": seconds("execution_timeout"),
        "pool": option("pool") or "default_pool",
        "pool_slots": option("pool_slots") or 1,
        "priority": 1 if option("priority_weight") is None else option("priority_weight"),
        "max_active": min((cap for cap in caps if cap), default=None),
        "multiple_outputs": option("multiple_outputs") is True,
        "pushes_result": option("do_xcom_push") is not False,
    }
