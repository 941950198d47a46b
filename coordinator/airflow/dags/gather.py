"""Gathers the facts about one Dag. Call it before Airflow replaces the names of template files with their text."""

import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from airflow.sdk import DAG, BaseOperator

from coordinator.airflow.compat import definitions, inspection
from coordinator.airflow.compat.rendering import has_own_rendering
from coordinator.airflow.compat.stubs import is_stub
from coordinator.airflow.dags import call_sites
from coordinator.airflow.dags.data_files import DataFiles
from coordinator.airflow.dags.early_uses import early_uses
from coordinator.airflow.dags.fields import rendered_texts, returned_commands, unrendered_fields
from coordinator.airflow.dags.functions import calls_of, does_something, function_of, sources
from coordinator.airflow.dags.hooks import keys_read_by_callbacks, reads_of_operator
from coordinator.airflow.dags.links import assets_among, links_of
from coordinator.airflow.dags.lookups import decorated_function
from coordinator.airflow.dags.regions import Region
from coordinator.airflow.dags.serialization import serialization_error
from coordinator.airflow.dags.settings import unapplied_dag_arguments, undrawn_group_edges, unused_default_args
from coordinator.airflow.dags.task_view import TaskView
from coordinator.airflow.dags.templates import TemplateReader, Text
from coordinator.airflow.preview.dag import DagPreviewer
from coordinator.airflow.preview.needs import needs_of_file
from coordinator.airflow.preview.renderer import Rendering
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.model.facts import DagFacts, Function, Mention, Returned, TaskFacts, TemplateFacts
from coordinator.model.schema import ANY
from handler_sdk._extension import data_files_read, summarise

Report = Callable[[Diagnostic], None]
_first_dags: dict[str, DAG] = {}


def gather_facts(dag: DAG, report: Report) -> DagFacts:
    """For a Python Dag that was made while `call_sites` was recording."""
    data = DataFiles(data_files_read(), dag.dag_id)
    region = replace(_region_of_arguments(dag), elsewhere=data.starts())
    written_at = {"": data.start} if data.start and dag.dag_id not in region.text else {}
    views = []
    for task in dag.tasks:
        own, at = call_sites.region_of(task) or region, data.task(task.task_id)
        if at and task.task_id.rpartition(".")[2] not in own.text:
            written_at[task.task_id] = at
        # A helper in another file may be given its text by the Dag's.
        caller = () if own.location.file == dag.fileloc else (Location(dag.fileloc),)
        elsewhere = (*data.starts(at), *caller)
        views.append(TaskView(task, replace(own, elsewhere=elsewhere) if elsewhere else own))
    return msgspec.structs.replace(_gather(dag, region, views, {}, report), written_at=written_at)


def gather_yaml_facts(dag: DAG, neutral: Dag, included: Iterable[Path], report: Report) -> DagFacts:
    """For a Dag that `build_dag` made of `neutral`. `included` are the files that its `$f` markers name."""
    location = neutral.timetable.location if neutral.timetable else neutral.location
    tasks = (task for task in neutral.tasks.values() if task.call)
    views = (TaskView(dag.task_dict[t.task_id], Region.of_yaml(t.location), t.call) for t in tasks)
    files = {path.read_bytes().decode(errors="replace"): str(path) for path in included if path.is_file()}
    return _gather(dag, Region.of_yaml(location), views, files, report)


def _gather(
    dag: DAG, region: Region, views: Iterable[TaskView], included: Mapping[str, str], report: Report
) -> DagFacts:
    """The user's own classes and settings run here. If they raise, that is reported, and the Dag still runs."""
    tasks = {}
    classes = {task.task_id: _lineage(inspection.operator_class(task)) for task in dag.tasks}
    with _reporting(report, dag, region.location):
        reader = TemplateReader(dag)
        with DagPreviewer(dag, region, report) as previewer:
            for view in views:
                with _reporting(report, dag, view.region.location, view.task.task_id):
                    tasks[view.task.task_id] = _task_facts(view, reader, previewer, included)
        preview = previewer.preview()
        templates = [facts.templates for facts in tasks.values() if facts.templates]
        unused, usable = unused_default_args(dag)
        return DagFacts(
            {task_id: facts for task_id, facts in tasks.items() if facts != TaskFacts()},
            reader.vocabulary(owner for found in templates for owner, _ in found.reads.members),
            {str(i): tuple(root.task_id for root in group.roots) for i, group in dag.task_group_dict.items()},
            tuple(map(region.quoted, unused)),
            usable,
            tuple(assets_among(inspection.awaited_assets(dag), region)),
            type(dag.timetable).__name__ != "NullTimetable",
            serialization_error(dag, region),
            unapplied_dag_arguments=unapplied_dag_arguments(dag, unused, region),
            undrawn_group_edges=tuple(undrawn_group_edges(dag)),
            callback_keys=keys_read_by_callbacks(dag),
            missing_commas=sources.missing_commas(dag.fileloc) if _is_first_of_its_file(dag) else (),
            needs=needs_of_file(region.location.file, region.location.line or 0),
            early_uses=tuple(early_uses(dag.fileloc)) if _is_first_of_its_file(dag) else (),
            start_date_place=region.quoted("start_date").location if preview.schedule.moving_start else None,
            operator_classes=classes,
            texts={name: str(text) for name in ("description", "doc_md") if (text := getattr(dag, name))},
            preview=preview,
        )
    return DagFacts(operator_classes=classes)


def _lineage(operator: type) -> tuple[str, ...]:
    return tuple(f"{cls.__module__}.{cls.__qualname__}" for cls in operator.__mro__ if issubclass(cls, BaseOperator))


@contextlib.contextmanager
def _reporting(report: Report, dag: DAG, location: Location, task_id: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        what = f"the task `{task_id}`" if task_id else f"the Dag `{dag.dag_id}`"
        message = f"{what} was checked only in part, since looking at it raised {summarise(error)}"
        report(Diagnostic(Code.INCOMPLETE_CHECK, message, location, dag_id=dag.dag_id, task_id=task_id))


def _task_facts(
    view: TaskView, reader: TemplateReader, previewer: DagPreviewer, included: Mapping[str, str]
) -> TaskFacts:
    if is_stub(view.task):
        previewer.add_stub(view)
        return TaskFacts(outlets=tuple(assets_among(view.task.outlets, view.region)))
    function = function_of(view)
    commands = returned_commands(view, function)
    texts = [*rendered_texts(view, included), *commands]
    rendered = previewer.render(view, [command.value for command in commands])
    templates = _templates(view, texts, rendered.rendering, reader)
    render_facts, needs = previewer.add(rendered, texts, templates)
    renders_objects = view.option("render_template_as_native_obj")
    return TaskFacts(
        templates,
        function,
        tuple(calls_of(view)),
        _choices(view, function),
        tuple(links_of(view, rendered.rendering.fields, previewer.marked_dates)),
        tuple(assets_among(view.task.outlets, view.region)),
        inspection.is_sensor(view.task),
        _may_have_more_params(view),
        bool(view.task.dag.render_template_as_native_obj if renders_objects is None else renders_objects),
        decorated_callable=_decorated_callable(view),
        own_execute=_own_execute(view),
        has_opaque_callable=not function and callable(view.option("python_callable")),
        operator_reads=reads_of_operator(view.operator),
        skips_all_after=view.is_a("ShortCircuitOperator") and view.option("ignore_downstream_trigger_rules") is True,
        rendered=render_facts,
        needs=needs,
    )


def _may_have_more_params(view: TaskView) -> bool:
    own = inspection.plain_params(view.task.params)
    if any(value is definitions.NOTSET and name not in view.task.dag.params for name, value in own.items()):
        return True
    return not view.is_decorated and any(row is None or "params" in row for row in view.expansions())


def _templates(view: TaskView, texts: list[Text], rendering: Rendering, reader: TemplateReader) -> TemplateFacts | None:
    """Of an operator that takes a part in rendering, only what it was seen to render is read."""
    if has_own_rendering(view.operator):
        by_value = {text.value: text for text in texts}
        texts = [by_value.get(value) or Text(value, view.region) for value in rendering.written]
    params = {*view.task.dag.params, *(view.task.params or ())}
    unrendered = unrendered_fields(view, texts)
    facts = reader.read(texts, tuple(view.task.template_ext), params, unrendered, rendering.added_names)
    return None if facts == TemplateFacts() else facts


def _choices(view: TaskView, function: Function | None) -> tuple[Returned, ...] | None:
    if view.is_mapped:
        return None
    if view.is_a("BranchDayOfWeekOperator", "BranchDateTimeOperator", "BranchSQLOperator"):
        if view.operator.__module__.startswith("airflow."):
            return tuple(_choice(view, f"follow_task_ids_if_{side}") for side in ("true", "false"))
    elif view.is_a("BranchMixIn") and view.is_standard and function and not function.is_wrapped:
        is_text = view.option("python_callable").__annotations__.get("return") in (str, "str")
        return tuple(Returned("string") if is_text and r.type == ANY else r for r in function.body.returns)
    return None


def _choice(view: TaskView, name: str) -> Returned:
    value = view.option(name)
    ids = [value] if isinstance(value, str) else value
    if isinstance(ids, list | tuple | set) and all(isinstance(id_, str) for id_ in ids):
        return Returned("array", tuple(map(view.region_of(name).quoted, ids)))
    return Returned(ANY)


def _decorated_callable(view: TaskView) -> Mention | None:
    function = decorated_function(view.option("python_callable"))
    if not function or not view.is_standard:
        return None
    name, region = function.__name__, view.region_of("python_callable")
    return Mention(name, region.inside(rf"(?<![\w'\"]){name}\b", len(name)) or region.location)


def _own_execute(view: TaskView) -> Mention | None:
    if not view.task.inherits_from_empty_operator:
        return None
    code = getattr(inspect.unwrap(view.operator.execute), "__code__", None)  # type: ignore[attr-defined]
    if not code or call_sites.is_library(code.co_filename) or not does_something(code):
        return None
    return Mention(view.operator.__name__, Location(code.co_filename, code.co_firstlineno))


def _is_first_of_its_file(dag: DAG) -> bool:
    return dag.fileloc.endswith(".py") and _first_dags.setdefault(dag.fileloc, dag) is dag


def _region_of_arguments(dag: DAG) -> Region:
    """The call of `DAG`, or else the `@dag` decorator, which is not where the Dag was made."""
    created = call_sites.created.get(id(dag))
    code: Any = getattr(created and created.function, "__code__", None)
    if code and not call_sites.is_library(code.co_filename):
        return Region.of_decorators(code.co_filename, code.co_firstlineno)
    return call_sites.region_of(dag) or Region(Location(dag.fileloc), 0)
