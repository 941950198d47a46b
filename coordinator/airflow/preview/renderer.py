"""Has an operator render its own fields, on a copy of the task, and notes what that took."""

import contextlib
import copy
import functools
import json
import os
import re
import signal
import socket
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

import jinja2
from airflow.sdk import DAG, XComArg

from coordinator.airflow.compat import definitions, inspection, rendering
from coordinator.airflow.preview.context import Situation, context_of, params_of
from coordinator.airflow.preview.sandbox import Sandbox, TemplateFailure, TooMuch
from coordinator.airflow.preview.stand_ins import NeedsRun, PartlyKnown, StandIn, called
from coordinator.airflow.preview.values import name_of_output
from coordinator.model.preview import Template, digest_of
from coordinator.model.schedule import ScheduledRun
from coordinator.readers.config.environment import find_variable
from handler_sdk._extension import summarise

MOST_SECONDS = 10
"""Of the processor's time, for one task. It stops the loops of Python code, which the sandbox does not count."""
_USES_DATES = re.compile(r"\b(?:[dt]s(?:_nodash\w*)?|logical_date|data_interval_\w+|run_after)\b")
_ODD_DATE = datetime(2027, 12, 31, 23, 45, tzinfo=UTC)
_PLAIN = (type(None), bool, int, float, list, tuple, dict, set)


@dataclass
class Rendering:
    """What came of rendering one task."""

    fields: dict[str, Any] = field(default_factory=dict)
    """Airflow's own objects, which may hold secrets."""
    templates: dict[str, list[Template]] = field(default_factory=dict)
    written: dict[str, None] = field(default_factory=dict)
    """Each template or file name that was rendered with the Dag's own syntax."""
    failures: list[tuple[str, TemplateFailure]] = field(default_factory=list)
    """Each with its field."""
    added_names: set[str] = field(default_factory=set)
    """The names, params, filters and tests that the operator gave its templates itself."""
    used: set[tuple[str, str]] = field(default_factory=set)
    """The kind and the name of each variable and connection that was looked up."""
    stopped: str = ""
    """Why some of it was not rendered."""
    met_limit: str = ""
    """The field that met a limit."""


class Renderer:
    """Renders the tasks of one Dag. It is a context manager, within which no task may be rendered for real."""

    def __init__(self, dag: DAG, *, calls_users_code: bool = False) -> None:
        self._dag = dag
        self._calls_users_code = calls_users_code
        self._exits = contextlib.ExitStack()
        self._task: _TaskRendering
        self._seconds: int | None = None
        """How long the present task has taken, or None between tasks."""

    def __enter__(self) -> "Renderer":
        self._exits.enter_context(
            rendering.intercepting(
                lambda *args, **kwargs: self._task.render_value(*args, **kwargs),
                lambda *args, **kwargs: self._task.render_fields(*args, **kwargs),
                self.sandbox,
            )
        )
        self._exits.callback(signal.signal, signal.SIGVTALRM, signal.signal(signal.SIGVTALRM, self._tick))
        signal.setitimer(signal.ITIMER_VIRTUAL, 1, 1)
        self._exits.callback(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
        return self

    def __exit__(self, *exception: object) -> None:
        StandIn.guess = True
        self._exits.close()

    @functools.cached_property
    def env(self) -> Sandbox:
        return self.sandbox(self._dag.get_template_env(force_sandboxed=False))

    def sandbox(self, env: jinja2.Environment) -> Sandbox:
        return Sandbox.like(env, calls_users_code=self._calls_users_code)

    def render(
        self,
        task: Any,
        situation: Situation,
        row: Mapping[str, Any] | None = None,
        map_index: int | None = None,
        more: Mapping[str, Any] | None = None,
    ) -> Rendering:
        """`row` is what mapping gives this instance. `more` are values to render as if they were fields too."""
        self._task = work = _TaskRendering(self, task, situation)
        StandIn.guess = situation.guess
        runs_other_code = work.has_own_rendering or self._calls_users_code
        self._seconds = 0
        try:
            with _isolated(situation) if runs_other_code else contextlib.nullcontext():
                work.render(row, map_index, more or {})
        except (TooMuch, MemoryError) as error:
            work.found.stopped = f"a template {error if isinstance(error, TooMuch) else 'needs too much memory'}"
            work.found.met_limit = work.field or "its fields"
        except NeedsRun as wanted:
            work.found.stopped = f"its operator renders it with {wanted}, which only a run has"
        except (Exception, SystemExit) as error:
            work.found.stopped = f"its operator could not render it outside a run: {summarise(error)}"
        self._seconds = None
        work.read_fields()
        return work.found

    def _tick(self, *_: object) -> None:
        if self._seconds is not None:
            self._seconds += 1
            if self._seconds > MOST_SECONDS:
                self._seconds = None
                raise TooMuch(f"takes more than {MOST_SECONDS} s")


class _TaskRendering:
    def __init__(self, renderer: Renderer, task: Any, situation: Situation) -> None:
        self.found = Rendering()
        self._renderer = renderer
        self._task = task
        self._situation = situation
        self._operator = inspection.operator_class(task)
        self.has_own_rendering = rendering.has_own_rendering(self._operator)
        self._copy: Any = None
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._context: dict[str, Any] = {}
        self.field = ""
        self._names = list(task.template_fields)

    def render(self, row: Mapping[str, Any] | None, map_index: int | None, more: Mapping[str, Any]) -> None:
        task, is_mapped = self._task, isinstance(self._task, definitions.MappedOperator)
        if is_mapped:
            arguments = _unmapped(task, row or {})
            self._names = [name for name in self._names if name in arguments]
            self._copy = rendering.instance_of_mapped(task, self._own(arguments))
        else:
            self._copy = rendering.instance_of(self._operator, self._own(vars(task)))
        if not self.has_own_rendering and not more and not any(map(self._has_value, self._names)):
            return
        if map_index is None and not is_mapped and not task.get_closest_mapped_task_group():
            map_index = -1
        context = context_of(task if is_mapped else self._copy, self._situation, map_index, self.found.used)
        if is_mapped:
            context["task"] = PartlyKnown("task", {**arguments, "task_id": task.task_id, "dag_id": task.dag_id})
            context["params"] = params_of(task, self._situation, (row or {}).get("params"))
        self._context = context | {"params": copy.copy(context["params"])} if self.has_own_rendering else context
        has_own_env = self.has_own_rendering or getattr(task, "render_template_as_native_obj", None) is not None
        env = (task if is_mapped else self._copy).get_template_env() if has_own_env else self._renderer.env
        if is_mapped:
            self.render_fields(self._copy, self._copy, self._names, context, env, set())
        else:
            if rendering.prepares_templates(self._operator) and not self._situation.is_asked:
                self._copy.resolve_template_files()
            self._copy.render_template_fields(context, env)
        for self.field, value in more.items():
            self.found.fields[self.field] = self._copy.render_template(value, context, env)

    def read_fields(self) -> None:
        owner = self._copy or self._task
        own = {name: getattr(owner, name, None) for name in self._names}
        self.found.fields = own | self.found.fields

    def render_fields(
        self,
        operator: Any,
        parent: Any,
        template_fields: Iterable[str],
        context: Any,
        jinja_env: jinja2.Environment,
        seen_oids: set[int],
    ) -> None:
        """In place of Airflow's step that renders the fields of a task, or of an object in one of them."""
        for name in template_fields:
            self.field = name if parent is self._copy else self.field
            value = getattr(parent, name, "")
            if isinstance(value, StandIn) or value is None:
                continue
            if callable(value):
                setattr(parent, name, self._call(value, context, jinja_env))
            else:
                rendering.render_fields(operator, parent, [name], context, jinja_env, seen_oids)

    def render_value(
        self,
        operator: Any,
        content: Any,
        context: Any,
        jinja_env: jinja2.Environment | None = None,
        seen_oids: set[int] | None = None,
    ) -> Any:
        """In place of Airflow's step that renders one value. It changes no object of the real task's."""
        if isinstance(content, StandIn):
            return content
        if isinstance(content, str):
            return self._render_text(operator, content, context, jinja_env or operator.get_template_env())
        if not isinstance(content, _PLAIN):
            if isinstance(content, definitions.PlainXComArg):
                return self._situation.xcom(content.operator.task_id, content.key)
            if isinstance(content, XComArg):
                return StandIn(name_of_output(content))
            if isinstance(content, definitions.MappedArgument):
                return StandIn(f"each {rendering.name_of_item(content)}")
            if isinstance(content, definitions.DagParam):
                return context["params"][rendering.name_of_param(content)]
            if hasattr(type(content), "resolve") and not isinstance(content, definitions.LiteralValue | os.PathLike):
                return StandIn(type(content).__name__)
            if id(content) in self._copies:
                return self._copies[id(content)][1]
            if hasattr(content, "template_fields") or rendering.renders_other_objects(self._operator):
                _, content = self._copies[id(content)] = content, copy.copy(content)
        return rendering.render_value(operator, content, context, jinja_env, seen_oids)

    def _render_text(self, operator: Any, written: str, context: Any, given_env: jinja2.Environment) -> Any:
        env = self._renderer.env
        env = env if given_env is env else self._renderer.sandbox(given_env)
        source, file = written, None
        if self.has_own_rendering:
            self._note_additions(written, context, env)
        try:
            if written.endswith(tuple(operator.template_ext or ())) and env.loader:
                source, file, _ = env.loader.get_source(env, written)
                file = file and os.path.abspath(file)  # noqa: PTH100
            result = env.render(source, file, context)
        except TemplateFailure as failure:
            self.found.failures.append((self.field, failure))
            result = source
        except (jinja2.TemplateNotFound, OSError, UnicodeError) as error:
            self.found.failures.append((self.field, TemplateFailure(error, written, None, 1)))
            return written
        except NeedsRun as wanted:
            self.found.stopped = f"a template uses {wanted}, which only a run has"
            result = source
        if file or env.has_tags(source):
            template = Template(source, file, self._elsewhen(source, context, env))
            self.found.templates.setdefault(self.field, []).append(template)
        return result

    def _elsewhen(self, source: str, context: Any, env: Sandbox) -> str:
        """Two templates may give the same on the day of the preview, and not at the end of a month or a day."""
        run = self._situation.run
        if not run or self._situation.is_asked or not _USES_DATES.search(source):
            return ""
        other = _odd_situation(run.run_after - run.logical_date)
        try:
            return digest_of(str(env.render(source, None, {**context, **other.dates, "dag_run": other.dag_run("")})))
        except (TemplateFailure, NeedsRun):
            return "fails"

    def _note_additions(self, written: str, context: Any, env: Sandbox) -> None:
        usual = self._renderer.env
        if env.syntax == usual.syntax:
            self.found.written[written] = None
        for theirs, ours in ((context, self._context), (env.globals, usual.globals), (env.filters, usual.filters)):
            self.found.added_names |= theirs.keys() - ours.keys()
        self.found.added_names |= env.tests.keys() - usual.tests.keys()
        if isinstance(params := context.get("params"), dict):
            self.found.added_names |= params.keys()

    def _call(self, function: Any, context: Any, env: jinja2.Environment) -> Any:
        """A field that is a function is called to give its value."""
        unknown = called(getattr(function, "__name__", type(function).__name__), (), {})
        if not self._situation.is_asked:
            return unknown
        try:
            return function(context=context, jinja_env=env)
        except (Exception, NeedsRun):  # It was given stand-ins, which may be the cause.
            return unknown

    def _has_value(self, name: str) -> bool:
        value = getattr(self._copy, name, None)
        return bool(value) if type(value) in (str, *_PLAIN) else True

    def _own(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """An operator's own rendering may change anything of the task's, and this host may yet run the task."""
        if not self.has_own_rendering:
            return attributes
        dag = self._task.dag
        shared = {id(each): each for each in (dag, *dag.task_dict.values(), *dag.task_group_dict.values())}
        shared[id(dag.task_group)] = dag.task_group
        kept = {name: value for name, value in attributes.items() if name not in ("_log", "log")}
        return copy.deepcopy(kept, shared)


@functools.cache
def _odd_situation(interval: timedelta) -> Situation:
    return Situation(ScheduledRun.over(_ODD_DATE, _ODD_DATE + interval))


def _unmapped(task: Any, row: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of one instance of a mapped task."""
    if issubclass(task.operator_class, inspection.DecoratedOperator):
        return {**task.partial_kwargs, "op_kwargs": {**task.partial_kwargs.get("op_kwargs", {}), **row}}
    return {**task.partial_kwargs, **row}


@contextlib.contextmanager
def _isolated(situation: Situation) -> Iterator[None]:
    """Stops code of the user's where it would reach a backend, the network or another program."""

    def variable(key: str, deserialize_json: bool = False) -> Any:
        text = find_variable(key, os.environ) if situation.is_asked else None
        if text is None:
            raise NeedsRun(f"the variable `{key}`")
        return json.loads(text) if deserialize_json else text

    def connection(conn_id: str) -> NoReturn:
        raise NeedsRun(f"the connection `{conn_id}`")

    def refusing(what: str) -> Any:
        def refuse(*args: object, **kwargs: object) -> NoReturn:
            raise NeedsRun(what)

        return refuse

    with (
        rendering.looking_up_with(variable, connection),
        definitions.replacing(socket, "getaddrinfo", refusing("the network")),
        definitions.replacing(socket.socket, "connect", refusing("the network")),
        definitions.replacing(subprocess.Popen, "__init__", refusing("another program")),
        definitions.replacing(os, "system", refusing("another program")),
    ):
        yield
