"""Writes rendered tasks and Dags' schedules for a terminal, and rendered fields as files."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

import click

from coordinator.model.preview import OPENING, RenderedTask, with_plain_words
from coordinator.model.wording import counted, inert
from coordinator.runner.dag_summaries import MOST_COUNTED, DagDetails, DagSummary
from coordinator.runner.rendering import RenderResult

_SUFFIXES = {"bash": "sh", "sql": "sql", "python": "py", "json": "json", "yaml": "yaml", "html": "html"}
_STAND_IN = re.compile(f"({OPENING}.*?\u203a)")
_LONGEST_BESIDE = 80


def rendered_as_text(result: RenderResult, *, is_coloured: bool) -> str:
    run = f"{result.dag_id}, for the {result.run_type.replace('_', '-')} run"
    heading = [f"{run} with the logical date {result.logical_date}" if result.logical_date else f"{run} with no date"]
    if result.data_interval and len(set(result.data_interval)) > 1:
        heading.append(f"and the data interval {' to '.join(result.data_interval)}")
    lines = [click.style(line, dim=True) for line in heading]
    for task in result.tasks:
        if task.fields or len(result.tasks) == 1:
            lines += ["", f"{click.style(_label(task), bold=True)}  {click.style(inert(task.operator), dim=True)}"]
            lines += (f"  {line}" for name in task.fields for line in _field(task, name, is_coloured))
    if bare := sum(not task.fields for task in result.tasks if len(result.tasks) > 1):
        lines += ["", click.style(f"Nothing to render in {counted(bare, 'other task')}", dim=True)]
    return "\n".join(lines)


def rendered_as_files(result: RenderResult) -> Iterator[tuple[str, str]]:
    """The path and the text of each. Code gets a file of its own, and a task's other fields share one."""
    for task in result.tasks:
        stem = f"{_file_name(result.dag_id)}/{_file_name(task.task_id)}" + f".{task.map_index}" * (task.map_index >= 0)
        others = {}
        for name, value in ((name, value) for name, value in task.fields.items() if name not in task.errors):
            suffix, parts = _SUFFIXES.get(task.languages.get(name, "")), value if isinstance(value, list) else [value]
            if not suffix or not all(isinstance(part, str) for part in parts):
                others[name] = value
                continue
            for number, part in enumerate(parts, 1):
                text = with_plain_words(part).rstrip("\n") + "\n"
                text = text if suffix != "sh" or text.startswith("#!") else f"#!/bin/bash\n{text}"
                yield f"{stem}.{_file_name(name)}{f'.{number}' * (len(parts) > 1)}.{suffix}", text
        if others:
            yield f"{stem}.json", json.dumps(others, indent=2, ensure_ascii=False) + "\n"


def dags_as_text(dags: Sequence[DagSummary]) -> str:
    rows = [
        [
            dag.dag_id,
            dag.schedule,
            _moment(dag.next_run) if dag.next_run else "",
            ", ".join(dag.owners),
            ", ".join(dag.tags),
        ]
        for dag in dags
    ]
    return "\n".join(
        [*(_table(["Dag", "Schedule", "Next run", "Owner", "Tags"], rows) if rows else ()), counted(len(dags), "Dag")]
    )


def details_as_text(dag: DagDetails) -> str:
    count = (
        f"more than {MOST_COUNTED - 1:,} runs"
        if dag.catch_up_runs >= MOST_COUNTED
        else counted(dag.catch_up_runs, "run")
    )
    start = "moves with the clock" if dag.start_date_moves else dag.start_date and _moment(dag.start_date)
    assets = (f"{name} (from {', '.join(ids)})" if ids else name for name, ids in dag.awaited_assets.items())
    facts = {
        "schedule": dag.schedule + " (counted from when it is switched on)" * dag.counts_from_last_run,
        "zone": dag.timezone,
        "start": start,
        "end": dag.end_date and _moment(dag.end_date),
        "catch-up": dag.catch_up_runs
        and (f"on: makes {count} if it has never run" if dag.catchup else f"off: would make {count}"),
        "owner": ", ".join(dag.owners),
        "tags": ", ".join(dag.tags),
        "connections": ", ".join(dag.connections),
        "variables": ", ".join(dag.variables),
        "pools": ", ".join(dag.pools),
        "queues": ", ".join(dag.queues),
        "waits for assets": ", ".join(assets),
        "waits for Dags": ", ".join(dag.awaited_dags),
        "triggered by": ", ".join(dag.triggered_by),
        "triggers": ", ".join(dag.triggered_dags),
        "updates": ", ".join(dag.updated_assets),
    }
    lines = [f"{click.style(dag.dag_id, bold=True)}  {click.style(inert(dag.file), dim=True)}"]
    lines += (f"  {line}" for line in _table(None, [[name, str(text)] for name, text in facts.items() if text]))
    rows = [[_moment(run.run_after), run.ds, _interval(*run.data_interval)] for run in dag.runs]
    return "\n".join(
        [*lines, "", *(_table(["Starts", "ds", "Data interval"], rows) if rows else ["No run is scheduled by time"])]
    )


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _field(task: RenderedTask, name: str, is_coloured: bool) -> Iterator[str]:
    value, language = task.fields[name], task.languages.get(name)
    is_code = bool(language) and isinstance(value, list) and all(isinstance(part, str) for part in value)
    short = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = (
        "\n\n".join(value)
        if is_code and language != "json"
        else short
        if len(short) <= _LONGEST_BESIDE
        else text_of(value)
    )
    is_json = not isinstance(value, str) and not (is_code and language != "json")
    text = inert(text).strip("\n")
    lines = (_highlighted(text, "json" if is_json else language) if is_coloured else text).split("\n")
    label = click.style(f"{inert(name)}:", fg="cyan")
    yield from [f"{label} {lines[0]}"] if len(lines) == 1 else [label, *(f"  {line}" for line in lines)]


def _highlighted(text: str, language: str | None) -> str:
    from rich.console import Console
    from rich.syntax import Syntax

    styled = Syntax(text, language or "text", theme="ansi_dark").highlight(text)
    styled.rstrip()
    styled.highlight_regex(_STAND_IN.pattern, "not bold italic magenta")
    console = Console(force_terminal=True, color_system="standard")
    with console.capture() as captured:
        console.print(styled, end="", soft_wrap=True)
    return captured.get()


def _label(task: RenderedTask) -> str:
    return task.task_id + f"[{task.map_index}]" * (task.map_index >= 0)


def _file_name(name: str) -> str:
    """An id may be `..`, and an argument's name anything."""
    return re.sub(r"^\.", "%2E", quote(name, safe="", errors="replace"))[:100]


def _moment(text: str) -> str:
    moment = datetime.fromisoformat(text)
    return f"{moment:%a %Y-%m-%d %H:%M}" + (f" {moment.isoformat()[-6:]}" if moment.utcoffset() else "")


def _interval(start: str, end: str) -> str:
    return (
        "empty"
        if start == end
        else " to ".join(f"{datetime.fromisoformat(each):%Y-%m-%d %H:%M}" for each in (start, end))
    )


def _table(heading: list[str] | None, rows: list[list[str]]) -> Iterator[str]:
    cells = [[inert(cell).replace("\n", " ") for cell in row] for row in ([heading, *rows] if heading else rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        yield click.style(line, bold=True) if heading and row is cells[0] else line
