"""The arguments that Airflow takes for a Dag and for any task, and how each is read from YAML."""

import contextlib
import re
from collections.abc import Callable, Collection
from datetime import date, datetime, time, timedelta
from typing import Any

from coordinator.model.dag import TRIGGER_RULES
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.wording import did_you_mean, listed
from coordinator.model.yaml_nodes import Mapping, Node, Scalar, Sequence, is_empty, plain
from coordinator.readers.yaml_dags.durations import parse_duration
from coordinator.readers.yaml_dags.findings import quoting, wrong

Reader = Callable[[Node, str], Any]
"""Takes the value and its name as messages show it."""

_ID = re.compile(r"[\w.-]{1,250}")


def text(node: Node, name: str) -> str:
    if isinstance(node, Scalar) and isinstance(node.value, str):
        return node.value
    raise wrong(name, "text", node, quoting(node))


def identifier(node: Node, name: str) -> str:
    if not _ID.fullmatch(word := text(node, name)):
        raise wrong(name, "1 to 250 letters, digits, dots, dashes and underscores", node)
    return word


def names(node: Node, name: str) -> list[Scalar]:
    if not isinstance(node, Sequence):
        hint = f"write [{node.value}]" if isinstance(node, Scalar) and isinstance(node.value, str) else None
        raise wrong(name, "a list", node, hint)
    return [Scalar(text(item, f"each item of {name}"), item.location) for item in node.items]


def _anything(node: Node, name: str) -> Any:
    return plain(node)


def _flag(node: Node, name: str) -> bool:
    if isinstance(node, Scalar) and isinstance(node.value, bool):
        return node.value
    raise wrong(name, "true or false", node)


def _mapping(node: Node, name: str) -> Any:
    if not isinstance(node, Mapping):
        raise wrong(name, "a mapping", node)
    return plain(node)


def _tags(node: Node, name: str) -> list[str]:
    tags = names(node, name) if isinstance(node, Sequence) else [Scalar(text(node, name), node.location)]
    for tag in tags:
        if len(tag.value) > 100:
            raise wrong("a tag", "at most 100 characters", tag)
    return [tag.value for tag in tags if tag.value or isinstance(node, Sequence)]


def _texts(node: Node, name: str) -> list[str]:
    return [item.value for item in names(node, name)]


def _addresses(node: Node, name: str) -> str | list[str]:
    return _texts(node, name) if isinstance(node, Sequence) else text(node, name)


def _weight_rule(node: Node, name: str) -> str:
    """One with a dot is the path of a class."""
    return (
        rule if "." in (rule := text(node, name)) else str(_one_of(("downstream", "upstream", "absolute"))(node, name))
    )


def _whole(least: int | None) -> Reader:
    def read(node: Node, name: str) -> int:
        value = node.value if isinstance(node, Scalar) else None
        if type(value) is not int or abs(value) >= 2**31 or (least is not None and value < least):
            raise wrong(name, "a whole number" + ("" if least is None else f", {least} or more"), node)
        return value

    return read


def _retries(node: Node, name: str) -> int:
    """Airflow takes this one as text too, except for a stub."""
    is_digits = isinstance(node, Scalar) and isinstance(node.value, str) and re.fullmatch(r"\d{1,9}", node.value)
    return int(plain(node)) if is_digits else int(_whole(0)(node, name))


def _factor(node: Node, name: str) -> Any:
    if isinstance(node, Scalar) and isinstance(node.value, int | float) and 0 <= node.value < 1e9:
        return node.value
    raise wrong(name, "a number, such as 2", node)


def _duration(node: Node, name: str) -> timedelta:
    value = node.value if isinstance(node, Scalar) else None
    if isinstance(value, str) and (duration := parse_duration(value)) is not None:
        return duration
    hint = f"write {value}s for seconds" if type(value) is int else None
    raise wrong(name, "a duration such as 90s, 1h30m or PT90M", node, hint)


def _delay(node: Node, name: str) -> timedelta:
    if isinstance(node, Scalar) and type(node.value) in (int, float) and 0 <= node.value < 1e12:
        return timedelta(seconds=node.value)
    return _duration(node, name)


def _moment(node: Node, name: str) -> datetime:
    value = node.value if isinstance(node, Scalar) else None
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time.min)
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(str(value) if isinstance(value, str) else "")
    raise wrong(name, "a date such as 2026-03-01 or 2026-03-01T06:00:00Z", node)


def _one_of(choices: Collection[str]) -> Reader:
    def read(node: Node, name: str) -> str:
        if (word := text(node, name)) not in choices:
            hint = did_you_mean(word, choices) or f"the choices are {listed(choices)}"
            raise DiagnosticError(Code.INVALID_DAG, f"{name} cannot be `{word}`", node.location, hint)
        return word

    return read


def _or_nothing(reader: Reader) -> Reader:
    return lambda node, name: None if is_empty(node) else reader(node, name)


def _table(*rows: tuple[Reader, str]) -> dict[str, Reader]:
    return {key: reader for reader, keys in rows for key in keys.split()}


TASK_OPTIONS = _table(
    (_or_nothing(text), "queue owner pool executor run_as_user logger_name map_index_template task_display_name"),
    (_or_nothing(text), "doc doc_md doc_json doc_yaml doc_rst"),
    (_or_nothing(_flag), "depends_on_past ignore_first_depends_on_past wait_for_past_depends_before_skipping"),
    (_or_nothing(_flag), "wait_for_downstream do_xcom_push multiple_outputs email_on_retry email_on_failure"),
    (_or_nothing(_flag), "allow_nested_operators render_template_as_native_obj"),
    (_or_nothing(_retries), "retries"),
    (_or_nothing(_whole(0)), "max_active_tis_per_dag max_active_tis_per_dagrun"),
    (_whole(None), "priority_weight"),
    (_whole(1), "pool_slots"),
    (_or_nothing(_factor), "retry_exponential_backoff"),
    (_or_nothing(_delay), "retry_delay max_retry_delay"),
    (_or_nothing(_duration), "execution_timeout sla"),
    (_or_nothing(_moment), "start_date end_date"),
    (_one_of(TRIGGER_RULES), "trigger_rule"),
    (_weight_rule, "weight_rule"),
    (_or_nothing(_addresses), "email"),
    (_or_nothing(_mapping), "params executor_config resources"),
)

DAG_OPTIONS = _table(
    (text, "dag_display_name"),
    (_or_nothing(text), "description doc_md"),
    (_or_nothing(_flag), "catchup render_template_as_native_obj auto_register fail_fast disable_bundle_versioning"),
    (_or_nothing(_flag), "is_paused_upon_creation rerun_with_latest_version"),
    (_whole(0), "max_active_tasks max_active_runs max_consecutive_failed_dag_runs"),
    (_or_nothing(_duration), "dagrun_timeout"),
    (_or_nothing(_moment), "start_date end_date"),
    (_or_nothing(_tags), "tags"),
    (_or_nothing(_texts), "allowed_run_types"),
    (_mapping, "owner_links"),
    (_or_nothing(_mapping), "params access_control user_defined_macros user_defined_filters jinja_environment_kwargs"),
    (_anything, "template_searchpath template_undefined"),
)

_NOT_IN_YAML = "a YAML Dag cannot have it; write this Dag in Python"
REFUSED = {
    "default_args": "put shared arguments under `templates`, and give each task `extends`",
    "task_id": "write `id`",
    "depends_on": "write `needs`",
    "dependencies": "write `needs`",
    "operator": "write `uses`",
    "schedule_interval": "write `schedule`",
    **dict.fromkeys(("inlets", "outlets", "task_group", "sla_miss_callback"), _NOT_IN_YAML),
    **dict.fromkeys(("deadline", "retry_policy", "pre_execute", "post_execute"), _NOT_IN_YAML),
    **{f"on_{event}_callback": _NOT_IN_YAML for event in ("execute", "failure", "retry", "skipped", "success")},
}
"""Keys that people reach for and Airflow refuses, with what to do instead."""
