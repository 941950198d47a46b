"""Makes the stored preview of a Dag, and the facts that come from rendering its tasks."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import jinja2
import msgspec
from airflow.sdk import DAG

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags.regions import Region
from coordinator.airflow.dags.task_view import TaskView
from coordinator.airflow.dags.templates import Text
from coordinator.airflow.preview import bash
from coordinator.airflow.preview.context import Situation
from coordinator.airflow.preview.needs import needs_of_task
from coordinator.airflow.preview.problems import Problem, commands_of, interval_window, place_of, problems_of
from coordinator.airflow.preview.renderer import Renderer, Rendering
from coordinator.airflow.preview.schedules import schedule_of
from coordinator.airflow.preview.tasks import (
    RETURNED,
    default_of,
    expansion_to_render,
    preview_of_task,
    row_of_stand_ins,
)
from coordinator.airflow.preview.values import begin_dag, digests, masker, plain
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.facts import DATE_KEYS, Mention, Need, RenderFacts, TemplateFacts
from coordinator.model.preview import FOR_PEOPLE, SAMPLE_DATE, Preview, TaskPreview
from coordinator.model.schedule import ScheduledRun
from coordinator.model.wording import clipped

_TOLD_ELSEWHERE = {
    *("self", "dag_id", "schedule", "timetable", "start_date", "end_date", "catchup", "default_args", "tags"),
    *("template_searchpath", "auto_register", "user_defined_macros", "user_defined_filters", "task_group"),
}
_MARKED_RUNS = 24
_FOUND_BY_READING = (jinja2.TemplateSyntaxError, jinja2.TemplateNotFound, OSError, UnicodeError)


@dataclass
class Rendered:
    """One task, rendered for the sample run."""

    view: TaskView
    rendering: Rendering
    problems: list[Problem]
    """Those that it has in any run."""
    for_want_of_dates: list[Problem]
    """Those that it has only in a run that assets start."""


class DagPreviewer:
    """A context manager. Give it each task with `render` and `add`, and then take the `preview`."""

    def __init__(self, dag: DAG, region: Region, report: Callable[[Diagnostic], None]) -> None:
        begin_dag()
        self._dag = dag
        self._report = report
        self._schedule = schedule = schedule_of(dag, region)
        self._renderer = Renderer(dag)
        self._tasks: dict[str, TaskPreview] = {}
        self._sample = _sample_situation(
            schedule.waits_for_interval or bool(schedule.interval) or schedule.kind == "custom"
        )

    def __enter__(self) -> "DagPreviewer":
        self._renderer.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._renderer.__exit__()

    def render(self, view: TaskView, commands: list[str]) -> Rendered:
        """`commands` are those that its function returns, which are rendered in turn."""
        more: dict[str, Any] = {RETURNED: commands} if commands else {}
        row = row_of_stand_ins(view.task) if view.is_mapped else None
        if view.is_mapped:
            more["expand"] = expansion_to_render(view)

        def attempt(situation: Situation) -> tuple[Rendering, list[Problem]]:
            rendering = self._renderer.render(view.task, situation, row, None, more)
            return rendering, list(problems_of(view, rendering))

        shown, problems = attempt(self._sample)
        own = {problem.identity for problem in problems}
        for situation in self._other_situations(view, problems) if problems else ():
            other, persisting = attempt(situation)
            identities = {problem.identity for problem in persisting}
            problems = [problem for problem in problems if problem.identity in identities]
            if shown.failures and not other.failures and situation.run == self._sample.run and situation.guess:
                shown = other
        undated: list[Problem] = []
        if self._schedule.is_only_by_assets and shown.templates:
            for guess in (True, False):
                found = attempt(replace(self._sample, run=None, guess=guess, open_params=frozenset()))[1]
                still = {problem.identity for problem in found} - own
                undated = [problem for problem in (found if guess else undated) if problem.identity in still]
        return Rendered(view, shown, problems, undated)

    def add(
        self, rendered: Rendered, texts: list[Text], read: TemplateFacts | None
    ) -> tuple[RenderFacts | None, tuple[Need, ...]]:
        """`texts` are the task's templates as they are written, and `read` is what reading them has found."""
        view, rendering = rendered.view, rendered.rendering
        by_value = {text.value: text for text in reversed(texts)}

        def text_of(source: str, file: str | None) -> Text:
            return Text.of_file(source, file) if file else by_value.get(source) or Text(source, view.region)

        def mention(problem: Problem) -> Mention:
            place = place_of(problem, view, text_of, rendering.templates.get(problem.field, ()))
            return Mention(clipped(masker().mask(problem.detail), 200), place)

        sources = [text_of(each.source, each.file) for found in rendering.templates.values() for each in found]
        if rendering.met_limit:
            ids = {"dag_id": self._dag.dag_id, "task_id": view.task.task_id}
            message = f"the task `{view.task.task_id}` was checked only in part, since {rendering.stopped}"
            self._report(Diagnostic(Code.INCOMPLETE_CHECK, message, view.region.location, **ids))
        preview = preview_of_task(view, rendering)
        self._tasks[view.task.task_id] = msgspec.structs.replace(preview, unchecked=_unchecked(rendered, read))
        new = [problem for problem in rendered.problems if not _is_found_by_reading(problem, read)]
        facts = RenderFacts(
            tuple(mention(problem) for problem in new if problem.kind == "failure"),
            tuple(mention(problem) for problem in new if problem.kind == "bash"),
            tuple((mention(problem), problem.given) for problem in new if problem.kind == "env"),
            (*map(mention, rendered.for_want_of_dates), *self._date_parameters(view)),
            interval_window(view, sources) if self._schedule.has_empty_intervals else None,
        )
        return None if facts == RenderFacts() else facts, needs_of_task(view, rendering, sources)

    def add_stub(self, view: TaskView) -> None:
        """Nothing of a stub is rendered."""
        self._tasks[view.task.task_id] = preview_of_task(view, Rendering())

    def marked_dates(self, view: TaskView) -> tuple[tuple[datetime, datetime], ...]:
        """For some of the Dag's runs, the logical date and the one that an `ExternalTaskMarker` names."""
        pairs = []
        for run in islice(self._schedule.runs(self._first_date), _MARKED_RUNS):
            try:
                named = self._renderer.render(view.task, Situation(run)).fields.get("logical_date")
                date = datetime.fromisoformat(str(named)) if named else run.logical_date
            except ValueError:
                return ()
            pairs.append((run.logical_date, date if date.tzinfo else date.replace(tzinfo=SAMPLE_DATE.tzinfo)))
        return tuple(pairs)

    def preview(self) -> Preview:
        dag = self._dag
        settings = {name: plain(getattr(dag, name), name) for name in _settings_of_a_dag() if hasattr(dag, name)}
        code = {**(dag.user_defined_macros or {}), **(dag.user_defined_filters or {})}
        settings["macros"] = plain({name: value for name, value in code.items() if callable(value)})
        owners = {owner.strip() for task in dag.tasks for owner in str(task.owner).split(",")}
        return Preview(
            self._schedule,
            tuple(sorted(owners)),
            tuple(sorted(map(str, dag.tags or ()))),
            {name: value for name, value in settings.items() if value not in (None, [], {})},
            self._tasks,
            {name: default_of(name) for task in self._tasks.values() for name in task.options},
            {name: "".join(sorted(found)) for name, found in digests().definitions.items()},
        )

    @property
    def _first_date(self) -> datetime:
        """A date at which the schedule is in force, and that does not move with the clock."""
        end = self._schedule.end_date
        return self._schedule.start_date or SAMPLE_DATE if end and end < SAMPLE_DATE else SAMPLE_DATE

    def _other_situations(self, view: TaskView, problems: list[Problem]) -> Iterator[Situation]:
        """A mistake counts only if it is there in each of these too."""
        params = inspection.plain_params(self._dag.params) | inspection.plain_params(view.task.params)
        is_about_a_value = any(
            isinstance(p.failure and p.failure.error, ValueError) or p.kind == "bash" for p in problems
        )
        # Whoever triggers a Dag is meant to replace such defaults.
        to_be_given = (
            name
            for name, value in params.items()
            if name in self._dag.params
            and (value is None or (isinstance(value, str | list | dict) and (is_about_a_value or not value)))
        )
        is_triggered = self._schedule.kind == "none" and not self._schedule.assets
        yield replace(self._sample, open_params=frozenset(to_be_given if is_triggered else ()))
        yield replace(self._sample, guess=False)
        if run := next(self._schedule.runs(self._first_date), None):
            yield replace(self._sample, run=run)

    def _date_parameters(self, view: TaskView) -> Iterator[Mention]:
        """Those of its function that only a run with dates can fill, and that have no default."""
        function = view.option("python_callable")
        if (
            self._schedule.is_only_by_assets
            and inspect.isfunction(function)
            and view.is_standard
            and not view.is_mapped
        ):
            given, named = view.option("op_args") or (), view.option("op_kwargs") or {}
            if isinstance(given, list | tuple) and isinstance(named, Mapping):
                for each in list(inspect.signature(function).parameters.values())[len(given) :]:
                    if each.name in DATE_KEYS and each.default is each.empty and each.name not in named:
                        yield Mention(f"'{each.name}' is not given to its function", view.region.location)


@functools.cache
def _sample_situation(has_interval: bool) -> Situation:
    return Situation(ScheduledRun.over(SAMPLE_DATE, SAMPLE_DATE + timedelta(days=has_interval)))


@functools.cache
def _settings_of_a_dag() -> list[str]:
    return [name for name in inspect.signature(DAG.__init__).parameters if name not in _TOLD_ELSEWHERE | FOR_PEOPLE]


def _is_found_by_reading(problem: Problem, read: TemplateFacts | None) -> bool:
    """Reading a template finds the names that it lacks, with a suggestion, and in every branch."""
    if not problem.failure:
        return False
    if isinstance(problem.failure.error, _FOUND_BY_READING):
        return True
    reads = read or TemplateFacts()
    lacking = (
        *reads.reads.names,
        *reads.reads.params,
        *(each for _, each in reads.reads.members),
        *reads.filters,
        *reads.tests,
    )
    return any(f"'{each.name}'" in problem.detail for each in lacking)


def _unchecked(rendered: Rendered, read: TemplateFacts | None) -> str:
    rendering = rendered.rendering
    if rendering.stopped:
        return clipped(masker().mask(rendering.stopped), 200)
    missing = (f.error for _, f in rendering.failures if isinstance(f.error, jinja2.TemplateNotFound))
    if (error := next(missing, None)) and not (read and read.missing_files):
        return f"the template file `{clipped(str(error.name).split()[-1])}` is not on this machine"
    if (
        any(not bash.is_simple(command) for _, command in commands_of(rendered.view, rendering))
        and not bash.can_check()
    ):
        return "its command's syntax needs Bash 4 or later to be checked"
    return ""
