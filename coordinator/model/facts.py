"""What a Dag's templates and functions refer to, and what Airflow makes of it.

Facts are gathered where Airflow and the source are at hand, and say nothing about right or wrong. `checks` judges them.
Every command imports these classes, and a `Struct` takes a fraction of the time to define that a dataclass does.
"""

from datetime import datetime
from typing import Any

from msgspec import Struct, field

from coordinator.model.diagnostics import Location
from coordinator.model.preview import Preview

DATE_KEYS = frozenset(
    {"logical_date", "ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz", "data_interval_start"}
    | {"data_interval_end", "prev_data_interval_start_success", "prev_data_interval_end_success"}
)
"""The keys that the context has only in a run with a logical date."""


class Mention(Struct, frozen=True):
    """A name that a user wrote. The location is the name's own if it was found there, or else its task's."""

    name: str
    location: Location
    is_conditional: bool = False
    """True if only some runs may reach it."""


class Pull(Struct, frozen=True):
    """An `xcom_pull` within the same run, from a task whose id is a literal."""

    task_id: Mention
    key: Mention | None = None


class LoosePull(Struct, frozen=True):
    """An `xcom_pull` within the same run that names no task, or that is given `key=None`."""

    location: Location
    key: str | None
    """Empty if it is computed."""


class Reads(Struct, frozen=True):
    """What a template or a function takes from the context. A read that allows for absence is left out."""

    names: tuple[Mention, ...] = ()
    members: tuple[tuple[str, Mention], ...] = ()
    """Such as `ds_add` of `macros`."""
    params: tuple[Mention, ...] = ()
    pulls: tuple[Pull, ...] = ()
    loose_pulls: tuple[LoosePull, ...] = ()


class Returned(Struct, frozen=True):
    """One value that a function may return."""

    type: str
    """A type of JSON Schema, or "any"."""
    words: tuple[Mention, ...] | None = None
    """The text itself, a list's items or a dict's keys, if they are all literal text."""


class Body(Struct, frozen=True):
    """What can be read from the source of a plain task's function or a Python handler."""

    reads: Reads = Reads()
    returns: tuple[Returned, ...] = ()
    pushes: tuple[str, ...] = ()
    """The literal keys of its calls of `xcom_push`."""
    may_push_more: bool = False
    attributes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The attributes that it always reads from each parameter."""
    optional_parameters: tuple[Mention, ...] = ()
    """Those that default to None, as one that Airflow fills from the context does."""
    own_defaults: tuple[tuple[Mention, bool], ...] = ()
    """Those with another default, each with whether that changes with a loop in which the function is defined."""
    keywords: tuple[str, ...] = ()
    """The names by which it passes anything to other functions."""
    loop_variables: tuple[Mention, ...] = ()
    """The names that it reads, and that change with each turn of a loop in which it is defined."""


class InnerTask(Struct, frozen=True):
    """An operator that a task's function builds, or a `@task` that it calls."""

    written: Mention
    is_decorated: bool
    is_executed: bool = False
    templated: tuple[str, ...] = ()
    """The fields that are given a template, or the name of a template file."""


class Missing(Struct, frozen=True):
    """A name or an attribute that a task's function uses, and that is not there."""

    written: Mention
    owner: str = ""
    """What lacks the attribute, in words."""
    similar: tuple[str, ...] = ()


class Uses(Struct, frozen=True, omit_defaults=True):
    """What is known of a function's uses of names from outside it, from the objects that they stand for."""

    inner_tasks: tuple[InnerTask, ...] = ()
    undefined_names: tuple[Missing, ...] = ()
    missing_attributes: tuple[Missing, ...] = ()
    refused_calls: tuple[tuple[Mention, str], ...] = ()
    """Its calls that cannot work, each with the reason."""


class Function(Struct, frozen=True):
    """The function of a plain task."""

    body: Body
    given: tuple[str, ...]
    """The names that the Dag passes to it."""
    may_be_given_more: bool
    """True if something may add to its arguments or its context while the task runs."""
    is_wrapped: bool
    """True if another decorator stands between it and Airflow, and may change its arguments and its result."""
    gives_the_result: bool
    """True if what it returns is the task's result as it stands."""
    classes: dict[str, str] = field(default_factory=dict)
    """For each parameter whose annotation needs a class that JSON lacks, the name of that class."""
    uses: Uses = Uses()
    is_copied: bool = False
    """True if its source is run in a Python of its own, without its module."""
    overwritten_defaults: tuple[Mention, ...] = ()
    """The parameters whose default was meant to be used, and that Airflow fills from the context."""


class Call(Struct, frozen=True):
    """A call of a function or of an operator's class that Airflow makes only when the task runs."""

    callee: str
    parameters: tuple[str, ...]
    """Those that can be given by name, and are not given by position."""
    required: tuple[str, ...]
    """Those of them that have no default, and that Airflow does not fill."""
    keywords: tuple[Mention, ...]
    has_all_keywords: bool
    takes_any_keyword: bool
    drops_unknown_keywords: bool
    surplus_positionals: int = 0


class TemplateFacts(Struct, frozen=True):
    """What the templates of one task hold. Names, params, filters and tests that exist may be left out."""

    reads: Reads = Reads()
    filters: tuple[Mention, ...] = ()
    tests: tuple[Mention, ...] = ()
    syntax_errors: tuple[Mention, ...] = ()
    """Each with Jinja's message as its name."""
    missing_files: tuple[tuple[Mention, tuple[str, ...]], ...] = ()
    """Each with the files that are near where it was looked for."""
    unrendered: tuple[Mention, ...] = ()
    """The names of fields that hold a template and are not rendered."""


class RenderFacts(Struct, frozen=True):
    """What rendering a task has shown, whatever the values that only a run knows. Each name is an error's message."""

    failures: tuple[Mention, ...] = ()
    """Apart from those that `TemplateFacts` explain."""
    bash_errors: tuple[Mention, ...] = ()
    env_not_text: tuple[tuple[Mention, str], ...] = ()
    """Each environment variable, with the type that it is given."""
    undated_failures: tuple[Mention, ...] = ()
    """Those of a run with no dates, if only assets start the Dag."""
    interval_window: Location | None = None
    """Where it takes both ends of the data interval, if that is empty."""


class Need(Struct, frozen=True):
    """A connection or a variable that is named with literal text."""

    kind: str
    """Either "connection" or "variable"."""
    name: Mention
    is_optional: bool = False
    """True if it is read with a default, or is itself an operator's default."""


class Vocabulary(Struct, frozen=True):
    """What the installed Airflow, its plug-ins and the Dag's own settings offer to a template."""

    context_keys: tuple[str, ...] = ()
    globals: tuple[str, ...] = ()
    members: dict[str, tuple[str, ...]] = field(default_factory=dict)
    filters: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    is_strict: bool = True
    """False if the Dag lets an undefined name render as nothing."""


class DagLink(Struct, frozen=True):
    """Another Dag that a task triggers or waits for."""

    dag_id: Mention
    task_ids: tuple[Mention, ...] = ()
    group_ids: tuple[Mention, ...] = ()
    conf: tuple[tuple[Mention, Any], ...] | None = None
    """What a trigger passes, if its keys are known. A value that is not known before the run is None."""
    is_trigger: bool = False
    offset: float | None = None
    """The seconds by which the date that a sensor waits for is before its own, if that is fixed."""
    offset_place: Location | None = None
    marked_dates: tuple[tuple[datetime, datetime], ...] = ()
    """For some runs, the logical date and the one that a marker names."""


class AssetMention(Struct, frozen=True):
    written: Mention
    identifiers: tuple[str, ...]
    """Its name and its URI. Either finds it."""
    is_alias: bool = False


class TaskFacts(Struct, frozen=True):
    templates: TemplateFacts | None = None
    function: Function | None = None
    calls: tuple[Call, ...] = ()
    choices: tuple[Returned, ...] | None = None
    """What it may choose, if it is a branch."""
    links: tuple[DagLink, ...] = ()
    outlets: tuple[AssetMention, ...] = ()
    is_sensor: bool = False
    may_have_more_params: bool = False
    """True if its params are mapped over, or if it has one of its own with no default."""
    renders_objects: bool = False
    """True if a template may give any value, and not only text."""
    decorated_callable: Mention | None = None
    """Its `python_callable`, if that is a `@task` itself."""
    own_execute: Mention | None = None
    """Its class, at an `execute` that the user wrote for a subclass of `EmptyOperator`."""
    has_opaque_callable: bool = False
    """True if its `python_callable` is a partial, a method or another object, whose code is not read."""
    operator_reads: Reads | None = None
    """Those of its operator's `execute` or `poke`, if the user wrote that."""
    skips_all_after: bool = False
    """True for a short circuit that pays no heed to trigger rules."""
    rendered: RenderFacts | None = None
    needs: tuple[Need, ...] = ()


class GroupEdge(Struct, frozen=True):
    """An edge between two tasks that an edge of a group stands for."""

    group_id: str
    upstream: str
    downstream: str


class DagFacts(Struct, frozen=True):
    tasks: dict[str, TaskFacts] = field(default_factory=dict)
    vocabulary: Vocabulary = Vocabulary()
    group_roots: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The first tasks of each task group."""
    unused_default_args: tuple[Mention, ...] = ()
    usable_default_args: tuple[str, ...] = ()
    """What its tasks take and `default_args` does not set. Empty unless some key is unused."""
    awaited_assets: tuple[AssetMention, ...] = ()
    is_scheduled: bool = False
    serialization_error: Mention | None = None
    """With Airflow's message as its name."""
    unapplied_dag_arguments: dict[str, str] = field(default_factory=dict)
    """The unused keys of `default_args` that would change the Dag if it were given them, with its name for each."""
    undrawn_group_edges: tuple[GroupEdge, ...] = ()
    """Those that the tasks themselves lack."""
    written_at: dict[str, Location] = field(default_factory=dict)
    """Where a data file names each generated task, by id, and under "" the Dag itself."""
    callback_keys: tuple[Mention, ...] = ()
    """What its callbacks and those of its tasks read from their context."""
    missing_commas: tuple[Location, ...] = ()
    """The items of lists in its file that Python joins to the next, though both look whole."""
    needs: tuple[Need, ...] = ()
    """Those that importing its file has."""
    early_uses: tuple[Mention, ...] = ()
    """What its file does to templates before they are rendered. Only the file's first Dag has them."""
    start_date_place: Location | None = None
    """Set if its start date moves with the clock."""
    operator_classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By task id, the full names of its operator's class and of that one's bases, nearest first."""
    texts: dict[str, str] = field(default_factory=dict)
    """Its `description` and its `doc_md`, if it has them."""
    preview: Preview = Preview()
    """`whole_preview.preview_of` completes it."""

    def of(self, task_id: str) -> TaskFacts:
        return self.tasks.get(task_id, _NO_FACTS)


_NO_FACTS = TaskFacts()
