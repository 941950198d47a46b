"""Writes a run that has ended, as JSON or as a summary for people."""

import json
from collections import Counter
from typing import Any

import click

from coordinator.model import payload
from coordinator.model.dag import Dag
from coordinator.model.masking import Masker
from coordinator.model.run import State, explain
from coordinator.model.wording import clipped
from coordinator.render.diagnostics import Renderer
from coordinator.render.states import COLOURS, duration
from coordinator.runner.results import RunResult, TaskResult

_MOST_SHOWN = 5
_TASK_KEYS = (
    *("task_id", "map_index", "state", "try_number", "return_value", "xcom"),
    *("error", "traceback", "started", "ended", "interrupted"),
)


def run_as_json(run: RunResult) -> dict[str, Any]:
    return {
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "state": run.state,
        "interrupted": run.interrupted,
        "tasks": [{key: getattr(task, key) for key in _TASK_KEYS} for task in run.tasks],
    }


def run_as_text(run: RunResult, dag: Dag, masker: Masker, seconds: float) -> str:
    lines = []
    failures = [task for task in run.tasks if task.state == State.FAILED and not task.interrupted]
    for task in failures[:_MOST_SHOWN]:
        heading = click.style(f"{_label(task)} failed", fg="red", bold=True)
        lines += ["", heading, Renderer.shorten(explain(task.error, task.traceback)).rstrip()]
    if len(failures) > _MOST_SHOWN:
        lines += ["", f"{len(failures) - _MOST_SHOWN:,} more failed: coordinator logs {run.run_id}"]
    consumed = {task_id for task in dag.tasks.values() for task_id in task.upstream}
    last = [task for task in run.tasks if task.task_id not in consumed and task.state == State.SUCCESS]
    if len(last) <= _MOST_SHOWN:
        for task in (task for task in last if task.return_value is not None):
            shown = json.dumps(json.loads(payload.untag(payload.dump(task.return_value))), ensure_ascii=False)
            lines += ["", f"{click.style(_label(task), bold=True)} returned {clipped(masker.mask(shown), 400)}"]
    states = Counter(task.state or "not run" for task in run.tasks)
    counts = ", ".join(f"{number:,} {state}" for state, number in states.most_common()) or "no tasks"
    verdict = "was interrupted" if run.interrupted else "succeeded" if run.state == State.SUCCESS else "failed"
    headline = click.style(f"{run.dag_id} {verdict}", fg=COLOURS[State(run.state)], bold=True)
    lines += ["", f"{headline} in {duration(seconds)}: {counts}"]
    if run.state != State.SUCCESS:
        lines.append(f"To go on from here: coordinator resume {run.run_id}")
    return "\n".join(lines)


def _label(task: TaskResult) -> str:
    return task.task_id if task.map_index < 0 else f"{task.task_id}[{task.map_index}]"
