"""What a cursor in a YAML Dag is on, and what may be typed there."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from coordinator.checks.binding import HandlerIndex
from coordinator.cli.lsp.answers import AtCursor, Choice, allowed_values, parameter_choices
from coordinator.cli.lsp.documents import Document
from coordinator.cli.lsp.yaml_cursor import Steps, YamlCursor, yaml_cursor
from coordinator.model.contract import Handler, Route
from coordinator.model.dag import HANDLER_PARAM, TRIGGER_RULES, handler_name
from coordinator.model.diagnostics import Location
from coordinator.model.schema import SchemaView, show_signature
from coordinator.readers.yaml_dags.dag import SCHEMA, SCHEMA_PREFIX
from coordinator.readers.yaml_dags.options import DAG_OPTIONS, TASK_OPTIONS
from coordinator.workspace.checked import CheckedProject

_DAG_KEYS = ("$schema", "dag_id", "schedule", "templates", "tasks", *DAG_OPTIONS)
_TASK_KEYS = ("id", "run", "needs", "extends", "uses", "with", *TASK_OPTIONS)
_SCHEDULES = ("@once", "@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly")
_XCOM = ("$x", "$xcom")
_MOST_TEMPLATES = 100


def at_yaml_cursor(project: CheckedProject, document: Document, line: int, column: int) -> AtCursor:
    """Nothing is offered in a YAML file that is not a Dag's, unless it has hardly been begun."""
    bundles = [bundle for bundle in project.bundles if document.path.is_relative_to(bundle.path)]
    written = [text for text in document.lines if text.strip()]
    is_dag = len(written) <= 1 or any(SCHEMA_PREFIX in text for text in written)
    if not bundles or not is_dag or not (cursor := yaml_cursor(document.lines, line, column)):
        return AtCursor()
    bundle = max(bundles, key=lambda bundle: len(bundle.path.parts))
    return _Answerer(project, bundle.name, document, cursor).answer()


class _Answerer:
    def __init__(self, project: CheckedProject, bundle: str, document: Document, cursor: YamlCursor) -> None:
        self._project = project
        self._bundle = bundle
        self._document = document
        self._cursor = cursor
        self._index = HandlerIndex(project.handlers, project.config.routes)
        self._dag_id = str(cursor.value_at("dag_id"))
        self._tasks = [task for task in _list(cursor.value_at("tasks")) if isinstance(task, dict)]

    def answer(self) -> AtCursor:
        cursor = self._cursor
        match cursor.steps, cursor.is_key:
            case (), True:
                return self._offering(self._keys(_DAG_KEYS))
            case ("$schema",), False:
                return self._offering([Choice(SCHEMA, "Value")])
            case ("schedule",), False:
                return self._offering(map(_value, _SCHEDULES))
            case ("dag_id",), False:
                ids = {handler.id.dag_id for handler in self._project.handlers if handler.id.dag_id}
                return self._offering(map(_value, sorted(ids)))
            case ("tasks" | "templates", _, *rest), _:
                return self._in_task(_mapping(cursor.value_at(*cursor.steps[:2])), tuple(rest))
        return AtCursor()

    def _in_task(self, task: dict[str, Any], steps: Steps) -> AtCursor:
        word = self._cursor.word
        match steps, self._cursor.is_key:
            case (), True:
                handlers = self._handlers_of(task) if word in ("id", "run") else []
                return self._offering(self._keys(_TASK_KEYS), handlers)
            case ("id",), False:
                return self._offering(self._handler_names(task, exact_too=True), self._handlers_of(task | {"id": word}))
            case ("params",), True:
                return self._offering(self._keys([HANDLER_PARAM]))
            case ("params", str(key)), False if key == HANDLER_PARAM:
                handlers = self._handlers_of(task | {"params": {HANDLER_PARAM: word}})
                return self._offering(self._handler_names(task, exact_too=False), handlers)
            case ("needs",) | ("needs", int()), _:
                return self._on_task_id(task)
            case ("extends",) | ("extends", int()), _:
                return self._offering(map(_value, _mapping(self._cursor.value_at("templates"))))
            case ("trigger_rule",), False:
                return self._offering(map(_value, TRIGGER_RULES))
            case ("queue",), False:
                return self._offering(_value(queue) for queue in self._project.config.routes if queue)
            case ("run" | "with", *_, marker), False if marker in _XCOM:
                return self._on_task_id(task)
            case ("run" | "with", *_, marker, "task"), False if marker in _XCOM:
                return self._on_task_id(task)
            case ("run", *rest), _:
                return self._in_arguments(task, tuple(rest))
        return AtCursor()

    def _in_arguments(self, task: dict[str, Any], steps: Steps) -> AtCursor:
        cursor, handlers = self._cursor, self._handlers_of(task)
        if not steps:
            given = _mapping(self._extended(task).get("run"))
            choices = [choice for handler in handlers for choice in parameter_choices(handler, given, self._colon)]
            return AtCursor(handlers, cursor.word, None, choices if cursor.is_key else [], cursor.start)
        if cursor.is_key and cursor.word in _XCOM and cursor.has_colon:
            target = cursor.value_of_key
            return self._task_named(str(target.get("task") if isinstance(target, dict) else target), [])
        parameter = handlers[0].signature.parameters.get(str(steps[0])) if handlers else None
        schemas = _schemas_at(SchemaView.of(parameter.schema), steps[1:]) if parameter else []
        if not cursor.is_key:
            return self._offering(_value(value) for schema in schemas for value in allowed_values(schema))
        fields = [name for schema in schemas for variant in schema.branches() for name in variant.fields]
        return self._offering(self._keys([*fields, "$x"] if len(steps) == 1 else fields))

    def _on_task_id(self, task: dict[str, Any]) -> AtCursor:
        others = [other for other in self._tasks if other is not task and isinstance(other.get("id"), str)]
        choices = [_value(other["id"], "Reference", self._result_of(other)) for other in others]
        return self._task_named(self._cursor.word, choices)

    def _task_named(self, task_id: str, choices: list[Choice]) -> AtCursor:
        target = next((task for task in self._tasks if task.get("id") == task_id), None)
        if target is None:
            return self._offering(choices)
        line, column = self._cursor.places[id(target), "id"]
        location = Location(str(self._document.path), line + 1, column + 1, len(task_id))
        return AtCursor(self._handlers_of(target), None, location, choices, self._cursor.start)

    def _result_of(self, task: dict[str, Any]) -> str:
        return "".join(SchemaView.of(handler.signature.returns).name() for handler in self._handlers_of(task))

    def _handlers_of(self, task: dict[str, Any]) -> list[Handler]:
        task = self._extended(task)
        if "uses" in task:
            return []
        task_id = str(task.get("id"))
        params = _mapping(self._cursor.value_at("params")) | _mapping(task.get("params"))
        match = self._index.match(self._bundle_of(task), self._dag_id, task_id, handler_name(params, task_id))
        return [match.handler] if match.handler else []

    def _handler_names(self, task: dict[str, Any], *, exact_too: bool) -> Iterator[Choice]:
        bundle, taken = self._bundle_of(self._extended(task)), [other.get("id") for other in self._tasks]
        for handler in self._project.handlers:
            is_free = handler.id.dag_id in (None, self._dag_id) and handler.id.name not in taken
            if handler.bundle == bundle and (is_free if exact_too else handler.id.dag_id is None):
                yield _value(handler.id.name, "Function", show_signature(handler.signature))

    def _bundle_of(self, task: dict[str, Any]) -> str:
        queue = task.get("queue")
        route = self._project.config.routes.get(queue if isinstance(queue, str) else None, Route())
        return route.bundle or self._bundle

    def _extended(self, task: dict[str, Any]) -> dict[str, Any]:
        """The task with the keys of its templates. A ring of templates ends at a limit."""
        layers = [task]
        for layer in layers:
            if len(layers) < _MOST_TEMPLATES:
                names = reversed(_list(layer.get("extends")))
                layers += (_mapping(self._cursor.value_at("templates", str(name))) for name in names)
        merged: dict[str, Any] = {}
        for layer in reversed(layers):
            merged = merged | layer | {"run": _mapping(merged.get("run")) | _mapping(layer.get("run"))}
        return merged

    @property
    def _colon(self) -> str:
        return "" if self._cursor.has_colon else ": "

    def _keys(self, names: Iterable[str]) -> Iterator[Choice]:
        present = _mapping(self._cursor.value_at(*self._cursor.steps))
        return (Choice(name, "Property", text=name + self._colon) for name in names if name not in present)

    def _offering(self, choices: Iterable[Choice], handlers: list[Handler] | None = None) -> AtCursor:
        return AtCursor(handlers or [], choices=list(dict.fromkeys(choices)), start=self._cursor.start)


def _schemas_at(schema: SchemaView, steps: Steps) -> list[SchemaView]:
    schemas = [schema]
    for step in steps:
        variants = [variant for each in schemas for variant in each.branches()]
        if isinstance(step, int):
            schemas = [variant.part("items") for variant in variants if variant.type == "array"]
        else:
            objects = (variant for variant in variants if variant.type == "object")
            schemas = [variant.fields.get(step) or variant.part("additionalProperties") for variant in objects]
    return schemas


def _value(value: Any, kind: str = "EnumMember", detail: str = "") -> Choice:
    """Text that YAML would read as something else, such as `NO`, is put in quotes."""
    as_json = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return Choice(as_json, kind, detail)
    is_plain = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True).strip() == f"[{value}]"
    return Choice(value, kind, detail, value if is_plain else as_json)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    """One name may stand for a list of one."""
    if isinstance(value, list):
        return value
    return [value] if value else []
