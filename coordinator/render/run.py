"""Writes a run or a backfill that has ended, as JSON or as a summary for people."""

import json
from collections import Counter
from dataclasses import asdict
from typing import Any

import click

from coordinator.model import payload
from coordinator.model.dag import Dag
from coordinator.model.masking import Masker
from coordinator.model.payload import FileReference
from coordinator.model.run import InstanceKey, State, explain
from coordinator.model.wording import clipped, counted, inert, listed
from coordinator.render.diagnostics import Renderer
from coordinator.render.states import COLOURS, duration
from coordinator.render.tables import draw_table, draw_tables, tables_in
from coordinator.runner.results import BackfillResult, RunResult, TaskResult

_MOST_SHOWN = 5
_TASK_KEYS = (
    *("task_id", "map_index", "iteration", "state", "try_number", "return_value", "xcom"),
    *("error", "traceback", "started", "ended", "interrupted"),
)
_SUMMARY_KEYS = ("dag_id", "run_id", "state", "interrupted", "logical_date", "run_type", "triggered_by", "fakes")
_SUMMARY_TASK_KEYS = ("task_id", "map_index", "iteration", "state", "try_number", "error")


def run_as_json(run: RunResult) -> dict[str, Any]:
    return {
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "state": run.state,
        "interrupted": run.interrupted,
        "fakes": run.fakes,
        "tasks": [{key: getattr(task, key) for key in _TASK_KEYS} for task in run.tasks],
        "runs": [_summary(each) for each in run.runs],
    }


def backfill_as_json(backfill: BackfillResult) -> dict[str, Any]:
    return {
        "dag_id": backfill.dag_id,
        "state": backfill.state,
        "interrupted": backfill.interrupted,
        "dates": list(map(asdict, backfill.dates)),
        "runs": list(map(_summary, backfill.runs)),
    }


def _summary(run: RunResult) -> dict[str, Any]:
    """Without the tasks' values, which a thousand runs could not all hold."""
    tasks = [{key: getattr(task, key) for key in _SUMMARY_TASK_KEYS} for task in run.tasks]
    return {key: getattr(run, key) for key in _SUMMARY_KEYS} | {"tasks": tasks}


def run_as_text(run: RunResult, dag: Dag, masker: Masker, seconds: float) -> str:
    lines = _failures(run.runs, run)
    consumed = {task_id for task in dag.tasks.values() for task_id in task.upstream}
    last = [task for task in run.tasks if task.task_id not in consumed and task.state == State.SUCCESS]
    if len(last) <= _MOST_SHOWN:
        for task in (task for task in last if task.return_value is not None):
            lines += ["", f"{click.style(_label(task), bold=True)} returned {_result(task.return_value, masker)}"]
    states = Counter(task.state or "not run" for task in run.tasks)
    counts = ", ".join(f"{number:,} {state}" for state, number in states.most_common()) or "no tasks"
    verdict = "was interrupted" if run.interrupted else "succeeded" if run.state == State.SUCCESS else "failed"
    headline = click.style(f"{run.dag_id} {verdict}", fg=COLOURS[State(run.state)], bold=True)
    lines += ["", f"{headline} in {duration(seconds)}: {counts}"]
    if run.fakes:
        lines.append(f"It faked {listed(run.fakes)}")
    if run.triggered:
        lines.append(f"It led to {counted(len(run.triggered), 'run')}: {_tally(run.triggered)}")
    if any(each.state != State.SUCCESS for each in run.runs):
        lines.append(f"To go on from here: coordinator resume {_reference(run)}")
    return "\n".join(lines)


def backfill_as_text(backfill: BackfillResult, seconds: float) -> str:
    skipped = sum(date.action == "skip" for date in backfill.dates)
    if not backfill.runs and not backfill.interrupted:
        return f"Nothing to do: `{backfill.dag_id}` has succeeded on {counted(skipped, 'date')} already"
    verdict = "was interrupted" if backfill.interrupted else "succeeded" if backfill.state == "success" else "failed"
    headline = click.style(f"The backfill of {backfill.dag_id} {verdict}", fg=COLOURS[State(backfill.state)], bold=True)
    lines = [*_failures(backfill.runs, None), ""]
    lines.append(f"{headline} in {duration(seconds)}. {counted(len(backfill.runs), 'run')}: {_tally(backfill.runs)}")
    if skipped:
        lines.append(f"{counted(skipped, 'date')} had succeeded before")
    if backfill.state != State.SUCCESS:
        lines.append("To go on from here, give the same command again")
    return "\n".join(lines)


def plan_as_text(backfill: BackfillResult) -> str:
    lines = [f"{date.action:>6}  {date.logical_date}" for date in backfill.dates]
    due = sum(date.action != "skip" for date in backfill.dates)
    return "\n".join([*lines, f"{due:,} of {counted(len(backfill.dates), 'date')} would run"])


def _result(result: Any, masker: Masker) -> str:
    value, tables = tables_in(result, masker)
    if table := tables.get(""):
        file = FileReference.read(value)
        where = f", in {inert(Renderer.shorten(file.location))}" if file else ""
        return f"a {table.title}{where}\n{draw_table(table)}"
    text = masker.mask_json("", payload.untag(payload.dump(value)))
    shown = inert(clipped(json.dumps(json.loads(text), ensure_ascii=False), 400))
    return f"{shown}\n{draw_tables(tables)}" if tables else shown


def _failures(runs: list[RunResult], first: RunResult | None) -> list[str]:
    lines = []
    failures = [
        (run, task) for run in runs for task in run.tasks if task.state == State.FAILED and not task.interrupted
    ]
    for run, task in failures[:_MOST_SHOWN]:
        where = "" if run is first else f" in {_reference(run)}"
        heading = click.style(f"{_label(task)} failed{where}", fg="red", bold=True)
        lines += ["", heading, inert(Renderer.shorten(explain(task.error, task.traceback))).rstrip()]
    if len(failures) > _MOST_SHOWN:
        next_run = failures[_MOST_SHOWN][0]
        lines += ["", f"{len(failures) - _MOST_SHOWN:,} more failed: coordinator logs {_reference(next_run)}"]
    if not failures:
        # Such as a timeout of the run, which fails no task.
        reasons = {task.error: None for run in runs for task in run.tasks if task.state == State.SKIPPED}
        lines += [f"\n{inert(reason)}" for reason in reasons if reason]
    return lines


def _tally(runs: list[RunResult]) -> str:
    states = Counter("interrupted" if run.interrupted else run.state for run in runs)
    return ", ".join(f"{number:,} {state}" for state, number in states.most_common())


def _reference(run: RunResult) -> str:
    return run.run_id if run.run_type == "manual" else f"{run.dag_id}/{run.run_id}"


def _label(task: TaskResult) -> str:
    return InstanceKey(task.task_id, task.map_index, task.iteration or 0).label
