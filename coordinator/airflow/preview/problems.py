"""Finds what is wrong with a task's rendered fields, whatever the values that only a run knows."""

import dis
import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import jinja2

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags.task_view import TaskView
from coordinator.airflow.dags.templates import Text
from coordinator.airflow.preview import bash
from coordinator.airflow.preview.renderer import Rendering
from coordinator.airflow.preview.sandbox import TemplateFailure
from coordinator.airflow.preview.tasks import RETURNED
from coordinator.model.diagnostics import Location
from coordinator.model.preview import with_plain_words
from handler_sdk._extension import summarise

_ENDS = ("data_interval_start", "data_interval_end")
_TAG = re.compile(r"\{[{%]-?(?:\s*set\s+\w+\s*=)?(.*?)(?:-?[%}]\}|\Z)", re.DOTALL)
_SHIFTING_SQL = re.compile(
    r"\binterval\s+['\d]|(?:date|time|timestamp|datetime)_?(?:add|sub)|\bdate\s+-d", re.IGNORECASE
)
_SHIFTING = {"add", "subtract", "start_of", "end_of", "replace", "timedelta", "relativedelta", "duration"}


@dataclass(frozen=True)
class Problem:
    kind: Literal["failure", "bash", "env"]
    field: str
    detail: str
    """The error, or the name of the environment variable."""
    failure: TemplateFailure | None = None
    given: str = ""
    """The type that the variable is given."""

    @property
    def identity(self) -> tuple[object, ...]:
        """The same for the same mistake on another day."""
        if self.failure:
            return self.failure.source, self.failure.line, self.failure.span, type(self.failure.error)
        return self.kind, self.field, self.detail


def problems_of(view: TaskView, rendered: Rendering) -> Iterator[Problem]:
    failed = {field for field, _ in rendered.failures}
    for field, failure in rendered.failures:
        yield Problem("failure", field, message_of(failure), failure)
    if rendered.stopped:
        return
    for field, command in commands_of(view, rendered):
        needs_bash = field not in failed and not bash.is_simple(command) and bash.can_check()
        if needs_bash and (refusal := bash.syntax_error(command)):
            yield Problem("bash", field, refusal)
    if _runs_as(view, "BashOperator") and (kind := type(view.option("bash_command"))) in (list, tuple):
        yield Problem("bash", "bash_command", f"it is a {kind.__name__}, and must be text")
    for field, name, value in _environment(view, rendered):
        if not isinstance(value, str | bytes | os.PathLike):
            yield Problem("env", field, name, given=type(value).__name__)


def message_of(failure: TemplateFailure) -> str:
    return str(failure.error.message) if isinstance(failure.error, jinja2.UndefinedError) else summarise(failure.error)


def commands_of(view: TaskView, rendered: Rendering) -> Iterator[tuple[str, str]]:
    """What the task hands to Bash, with a word for each stand-in."""
    if not _runs_as(view, "BashOperator"):
        return
    mapped = rendered.fields.get("expand")
    each = mapped.get("bash_command") if isinstance(mapped, dict) else None
    found = {
        "bash_command": [rendered.fields.get("bash_command")],
        "expand": each,
        RETURNED: rendered.fields.get(RETURNED),
    }
    for field, commands in found.items():
        for command in commands if isinstance(commands, list) else ():
            if type(command) is str:
                yield field, with_plain_words(command)


def _environment(view: TaskView, rendered: Rendering) -> Iterator[tuple[str, str, Any]]:
    if _runs_as(view, "BashOperator") and type(env := rendered.fields.get("env")) is dict:
        yield from (("env", str(name), value) for name, value in env.items())
    elif _runs_as(view, "KubernetesPodOperator") and type(variables := rendered.fields.get("env_vars")) is list:
        pairs = ((getattr(each, "name", ""), getattr(each, "value", None)) for each in variables)
        yield from (("env_vars", str(name), value) for name, value in pairs if isinstance(value, int | float))


def _runs_as(view: TaskView, class_name: str) -> bool:
    """False if code of the user's may change what it was given before it runs."""
    return view.is_a(class_name) and not view.own_methods and not inspection.pre_execute_hook(view.task)


def place_of(
    problem: Problem, view: TaskView, text_of: Callable[[str, str | None], Text], sources: Iterable[Any]
) -> Location:
    """`sources` are the templates of the problem's field."""
    if failure := problem.failure:
        text = text_of(failure.source, failure.file)
        if failure.span and text.value == failure.source:
            return text.place(*failure.span, failure.span)
        start, line = text.line(failure.line)
        first = start + max(line.find("{"), 0), start + len(line.rstrip())
        return text.place(*first, first) if line.strip() else text.region.location
    region = view.region_of(problem.field)
    if problem.kind == "env":
        return region.quoted(problem.detail).location
    return next((Location(each.file, 1) for each in sources if each.file), region.start or region.location)


def interval_window(view: TaskView, texts: list[Text]) -> Location | None:
    """Where the task takes both ends of its data interval as they are, or changes both in the same way."""
    forms: dict[str, set[str]] = {end: set() for end in _ENDS}
    place = None
    for text in (text for text in texts if "data_interval_" in text.value):
        for tag in _TAG.finditer(text.value):
            used = [end for end in _ENDS if re.search(rf"\b{end}\b", tag[1])]
            if used and (len(used) == len(_ENDS) or _SHIFTING_SQL.search(text.value)):
                return None
            for end in used:
                forms[end].add(re.sub(rf"\s|\b{end}\b", "", tag[1]).replace('"', "'"))
                place = place or text.place(*tag.span(), tag.span())
    if place:
        return place if forms[_ENDS[0]] == forms[_ENDS[1]] else None
    return _window_in_function(view.option("python_callable"), view)


def _window_in_function(function: Any, view: TaskView) -> Location | None:
    """Only where it reads both from the context, and moves no date."""
    code = getattr(inspect.unwrap(function), "__code__", None) if inspect.isfunction(function) else None
    if code is None or not {*code.co_varnames, *code.co_consts}.issuperset(_ENDS):
        return None
    steps = list(dis.get_instructions(code))
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    loaded = {name for step in steps for name in (step.argval if type(step.argval) is tuple else [step.argval])}
    is_read = all(end in loaded and (end in parameters or end in code.co_consts) for end in _ENDS)
    is_given = view.option("op_args") or not set(view.option("op_kwargs") or ()).isdisjoint(_ENDS)
    moves = not _SHIFTING.isdisjoint(code.co_names) or any(
        s.opname == "COMPARE_OP" or s.argrepr in ("-", "-=") for s in steps
    )
    return Location(code.co_filename, code.co_firstlineno) if is_read and not is_given and not moves else None
