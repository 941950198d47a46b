"""Finds the strings of a task that Airflow will render, and the templates that it will not."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from airflow.sdk import BaseOperator

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags.regions import Region
from coordinator.airflow.dags.task_view import TaskView
from coordinator.airflow.dags.templates import Text, strings_in
from coordinator.model.facts import Function, Mention

_AIRFLOW_TEMPLATE = re.compile(rf"\{{\{{-?\s*(?:{'|'.join(inspection.KNOWN_CONTEXT_KEYS)})\b(?!\()")
"""Other tools write `{{ ... }}` too, such as dbt with `var("name")`, so it must start with a name of Airflow's."""
_NOT_FOR_RENDERING = re.compile(r"doc(_\w+)?|description|default_args|.*template.*")
"""Documentation may quote a template, and a field such as `map_index_template` is rendered in a way of its own."""


def rendered_texts(view: TaskView, included: Mapping[str, str]) -> Iterator[Text]:
    """`included` has the files that a YAML Dag read with `$f`, by their text."""
    fields = view.task.template_fields
    values = [(name, view.option(name)) for name in fields]
    for row in view.expansions():
        values += ((name, value) for name, value in (row or {}).items() if view.is_decorated or name in fields)
    for name, value in values:
        for text in strings_in(value):
            yield Text.of_file(text, included[text]) if text in included else Text(text, view.region_of(name))


def returned_commands(view: TaskView, function: Function | None) -> list[Text]:
    """A `@task.bash` renders what its function returns."""
    if not function or view.task.operator_name != "@task.bash" or function.is_wrapped:
        return []
    commands = (r.words[0] for r in function.body.returns if r.type == "string" and r.words)
    return [Text(c.name, Region(c.location, (c.location.line or 0) + c.name.count("\n"))) for c in commands]


def unrendered_fields(view: TaskView, rendered: list[Text]) -> Iterator[Mention]:
    if view.call:
        yield from _unmarked_fields(view)
    elif not view.is_mapped and not inspection.renders_by_hand(view.operator):
        for name, value in inspection.constructor_arguments(view.task).items():
            if name not in view.task.template_fields and not _NOT_FOR_RENDERING.fullmatch(name):
                yield from _unrendered(view, name, value, rendered)


def _unrendered(view: TaskView, name: str, value: Any, rendered: list[Text]) -> Iterator[Mention]:
    # An object such as a notifier renders its own fields.
    for text in strings_in(inspection.plain_params(value) if name == "params" else value, enters_objects=False):
        if (match := _AIRFLOW_TEMPLATE.search(text)) and not _is_passed_on(view, name, text, match[0], rendered):
            line = text[match.start() :].partition("\n")[0]
            end = match.start() + len(line.partition("}}")[0]) + 2 * ("}}" in line)
            yield Mention(name, Text(text, view.region).place(match.start(), end, (match.start(), end)))
            return


def _is_passed_on(view: TaskView, name: str, text: str, opening: str, rendered: list[Text]) -> bool:
    """A constructor may store an argument in a templated field of another name, whole or in pieces."""
    if name in inspection.parameters_of(BaseOperator):
        return False
    is_kept = text in strings_in(getattr(view.task, name, None))
    return any((text if is_kept else opening) in other.value for other in rendered)


def _unmarked_fields(view: TaskView) -> Iterator[Mention]:
    """In YAML only `$t` is rendered. `$const` says that the braces are meant."""
    assert view.call
    for name, value in view.call.arguments.items():
        region = view.region_of(name)
        if _NOT_FOR_RENDERING.fullmatch(name) or "$const" in region.text:
            continue
        for text in strings_in(value):
            if match := _AIRFLOW_TEMPLATE.search(text):
                found = region.inside(re.escape(match[0]), len(match[0]))
                yield Mention(name, found or region.location)
                break
