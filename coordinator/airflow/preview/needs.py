"""Finds the connections and variables that a task or a Dag's file needs."""

import functools
import inspect
import re
from collections.abc import Iterable, Iterator

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags.call_sites import is_library
from coordinator.airflow.dags.functions import sources
from coordinator.airflow.dags.task_view import TaskView
from coordinator.airflow.dags.templates import Text
from coordinator.airflow.preview.renderer import Rendering
from coordinator.airflow.preview.stand_ins import is_unknown
from coordinator.airflow.preview.values import digests
from coordinator.model.facts import Mention, Need
from coordinator.readers.python.needs import needs_in

_TAG = re.compile(r"\{[{%].*?(?:[%}]\}|\Z)", re.DOTALL)
_LOOK_UP = re.compile(
    r"""(?<![\w.'"])(?P<store>var\.value|var\.json|conn)"""
    r"""(?:(?:\.get\(|\[)\s*['"](?P<quoted>[^'"]+)['"]\s*(?P<after>[,)\]])|\.(?!get\()(?P<bare>\w+))"""
)


def needs_of_task(view: TaskView, rendered: Rendering, texts: Iterable[Text]) -> tuple[Need, ...]:
    """`texts` are its templates."""
    found: dict[tuple[str, str], Need] = {}
    for need in (*_in_arguments(view, rendered), *_in_function(view)):
        found.setdefault((need.kind, need.name.name), need)
    for text in texts:
        if "var." in text.value or "conn" in text.value:
            _add_from_template(text, found)
    for kind, name in sorted(rendered.used - found.keys()):
        found[kind, name] = Need(kind, Mention(name, view.region.location))
    return tuple(found.values())


def needs_of_file(file: str, first_line: int) -> tuple[Need, ...]:
    """Those that importing it has: outside any function, or in the `@dag` function that starts at that line."""
    if "Variable" not in sources.text(file) and "get_connection" not in sources.text(file):
        return ()
    roots = (sources.tree(file), *sources.functions_at(file, first_line))
    return tuple(need for root in roots for need in needs_in(root, file, enters_functions=False))


def _in_arguments(view: TaskView, rendered: Rendering) -> Iterator[Need]:
    """An operator can often do without the connection that is its default."""
    for name in _connection_parameters(view.operator):
        value = rendered.fields.get(name) or view.option(name)
        if type(value) is str and value and not is_unknown(value) and "{{" not in value:
            is_given = name in inspection.constructor_arguments(view.task)
            yield Need("connection", view.region_of(name).quoted(value), is_optional=not is_given)


@functools.cache
def _connection_parameters(operator: type) -> list[str]:
    return [name for name in inspection.parameters_of(operator) if name.endswith("conn_id")]


def _in_function(view: TaskView) -> Iterator[Need]:
    function = view.option("python_callable")
    code = getattr(inspect.unwrap(function), "__code__", None) if inspect.isfunction(function) else None
    if code and not is_library(code.co_filename):
        yield from _reached_needs(code.co_filename, code.co_firstlineno)


@functools.cache
def _reached_needs(file: str, line: int) -> list[Need]:
    reached = (part for root in sources.functions_at(file, line) for part in digests().reached_from(file, root))
    mentioning = ((f, node) for f, node in reached if "Variable" in sources.text(f) or "conn" in sources.text(f))
    return [need for its_file, node in mentioning for need in needs_in(node, its_file, enters_functions=True)]


def _add_from_template(text: Text, found: dict[tuple[str, str], Need]) -> None:
    for tag in _TAG.finditer(text.value):
        for match in _LOOK_UP.finditer(text.value, *tag.span()):
            kind, group = (
                "connection" if match["store"] == "conn" else "variable",
                "quoted" if match["quoted"] else "bare",
            )
            is_own_name = kind == "connection" and re.search(r"\b(?:for|set)\s+conn\b", text.value)
            if (kind, match[group]) not in found and not is_own_name:
                name = Mention(match[group], text.place(*match.span(group), tag.span()))
                found[kind, name.name] = Need(kind, name, is_optional=match["after"] == ",")
