"""Writes a comparison for a terminal, as JSON, or as the Markdown of a comment on a pull request."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import click

from coordinator.checks.changes.values import as_text
from coordinator.model.changes import Change, GraphChange
from coordinator.model.diagnostics import Code
from coordinator.model.wording import clipped, counted, inert
from coordinator.render.diagnostics import Renderer
from coordinator.render.graph.mermaid import label_text
from coordinator.runner.diffing import DiffResult

LARGEST_COMMENT = 65_000
"""In bytes. GitHub takes 65,536 characters."""
_MOST_LINES = 40
_WIDEST_LINE = 400
_WIDEST_LABEL = 32
_MOST_NAMED = 4
_MOST_DRAWN = 40
_OF_THE_GRAPH = ("Dag", "task", "edge")
_COLOURS = {"added": "#1a7f37", "removed": "#d1242f", "changed": "#bf8700"}


def changes_as_json(result: DiffResult) -> dict[str, Any]:
    def as_json(change: Change) -> dict[str, Any]:
        places = [{"dag_id": dag_id, "task_id": task_id} for dag_id, task_id in change.places]
        return asdict(change) | {"places": places}

    names = ("commit", "changed_dags", "removed_dags", "not_compared")
    return {name: getattr(result, name) for name in names} | {"changes": list(map(as_json, result.changes))}


def changes_as_text(result: DiffResult) -> str:
    sections = (
        "\n".join([click.style(_heading(ids), bold=True), *(f"  {line}" for line in _coloured(changes))])
        for ids, changes in _sections(result).items()
    )
    return "\n\n".join(sections)


def summary_of(result: DiffResult) -> str:
    breaks = sum(each.code is Code.BREAKING_CHANGE for each in result.diagnostics)
    errors = sum(each.is_error for each in result.diagnostics) - breaks
    parts = {
        "changed Dag": len(result.changed_dags),
        "removed Dag": len(result.removed_dags),
        "breaking change": breaks,
        "new error": errors,
        "new warning": len(result.diagnostics) - errors - breaks,
    }
    found = ", ".join(counted(count, noun) for noun, count in parts.items() if count) or "no Dag has changed"
    failing = result.not_compared
    left_out = f". Not compared, since {counted(len(failing), 'file')} did not load then or now: {_some(failing)}"
    return f"Compared with {result.commit[:12]}: {found}" + left_out * bool(failing)


def changes_as_markdown(result: DiffResult, renderer: Renderer) -> str:
    """What is broken comes first. The sections that do not fit are counted, and pictures give way to text."""
    summary, _, left_out = summary_of(result).partition(". Not compared")
    head = f"### What this does to the Dags\n\n{summary}\n\n" + (_fenced(f"Not compared{left_out}") if left_out else "")
    texts = [click.unstyle(text).rstrip() for text in renderer.as_texts(result.diagnostics)]
    shown = _fitting([clipped(text, 2000) + "\n\n" for text in texts], LARGEST_COMMENT // 3)
    if texts:
        head += _fenced("".join(shown) + _more(len(texts) - len(shown), "diagnostic"))
    sections = _sections(result)
    bodies = [_folded(ids, changes) for ids, changes in sections.items()]
    room = LARGEST_COMMENT - len(head.encode()) - 200
    kept = _fitting(bodies, room)
    pictures = [_picture(dag_id, graph) for dag_id, graph in result.graphs.items()]
    drawn = _fitting(pictures, room - sum(len(each.encode()) for each in kept))
    rest = _more(len(bodies) - len(kept), "section") + _more(len(pictures) - len(drawn), "picture")
    return "".join([head, *kept, *drawn, rest]).rstrip() + "\n"


def _sections(result: DiffResult) -> dict[tuple[str, ...], list[Change]]:
    """What several Dags share comes first."""
    sections: dict[tuple[str, ...], list[Change]] = {}
    for change in result.changes:
        sections.setdefault(change.dag_ids, []).append(change)
    return dict(sorted(sections.items(), key=lambda item: (-len(item[0]), item[0])))


def _heading(dag_ids: Sequence[str]) -> str:
    if len(dag_ids) > _MOST_NAMED:
        return f"{counted(len(dag_ids), 'Dag')}: {_some(dag_ids)}"
    return _some(dag_ids) or "handlers that no Dag here uses"


def _rows(changes: Sequence[Change]) -> Iterator[tuple[str, str]]:
    """Each line, after the sign that colours it."""
    cells = [_cells(change) for change in changes]
    width = min(max(len(label) for label, _, _ in cells), _WIDEST_LABEL)
    for change, (label, what, remark) in zip(changes, cells, strict=True):
        sign = {"added": "+", "removed": "-"}.get(change.kind, " ") if change.subject in _OF_THE_GRAPH else " "
        yield sign, inert("   ".join(filter(None, (label.ljust(width), what, remark and f"({remark})"))))
        for line in change.lines[:_MOST_LINES]:
            yield line[0], f"{' ' * width}   {line[0]} {inert(clipped(line[1:], _WIDEST_LINE))}"
        if (more := len(change.lines) - _MOST_LINES) > 0:
            yield " ", f"{' ' * width}   and {counted(more, 'more line')}"


def _cells(change: Change) -> tuple[str, str, str]:
    """The label, what has changed, and a remark. A change to one task has that task as its label."""
    task_ids = list(dict.fromkeys(task_id for _, task_id in change.places if task_id))
    before, after = ("none" if each is None else _one_line(each) for each in (change.before, change.after))
    if change.subject in _OF_THE_GRAPH or change.effect == "newly needed":
        named = before if change.kind == "removed" else after
        what = f"renamed from {before}" if change.kind == "renamed" else f"{change.kind} {named}".removesuffix(" none")
        return task_ids[0] if task_ids else change.subject, what, change.effect
    has_values = not change.lines and (change.before, change.after) != (None, None)
    what = f"{before} -> {after}" if has_values else "" if change.lines else "changed"
    if len(task_ids) == 1:
        return task_ids[0], f"{change.subject}  {what}".rstrip(), change.effect
    where = _some(task_ids) if len(task_ids) <= _MOST_NAMED else counted(len(change.places), "task")
    return change.subject, what, "; ".join(filter(None, (where, change.effect)))


def _coloured(changes: Sequence[Change]) -> Iterator[str]:
    for sign, line in _rows(changes):
        yield line if sign == " " else click.style(line, fg="green" if sign == "+" else "red")


def _folded(dag_ids: Sequence[str], changes: Sequence[Change]) -> str:
    lines = _fitting([f"{sign} {line}\n" for sign, line in _rows(changes)], LARGEST_COMMENT // 4)
    body = "".join(lines) + _more(sum(1 for _ in _rows(changes)) - len(lines), "line")
    return _details(_heading(dag_ids), counted(len(changes), "change"), _fenced(body, "diff"))


def _picture(dag_id: str, graph: GraphChange) -> str:
    """Of a large graph, only what has changed and its neighbours."""
    marked = [task_id for task_id, mark in graph.tasks.items() if mark in ("added", "removed")]
    near = (each for edge, mark in graph.edges.items() if mark or not set(edge).isdisjoint(marked) for each in edge)
    drawn = (
        list(graph.tasks) if len(graph.tasks) <= _MOST_DRAWN else list(dict.fromkeys([*marked, *near]))[:_MOST_DRAWN]
    )
    nodes = {task_id: f"t{number}" for number, task_id in enumerate(drawn)}
    lines = ["flowchart LR"]
    for task_id, node in nodes.items():
        mark = graph.tasks[task_id]
        lines.append(f'{node}["{label_text(task_id)}{f"<br>{mark}" * bool(mark)}"]' + f":::{mark}" * bool(mark))
    arrows = {"": "-->", "added": "==>", "removed": "-.->"}
    lines += (
        f"{nodes[a]} {arrows[mark]} {nodes[b]}" for (a, b), mark in graph.edges.items() if a in nodes and b in nodes
    )
    lines += (f"classDef {mark} stroke:{colour},stroke-width:3px" for mark, colour in _COLOURS.items())
    part = "its graph" if len(nodes) == len(graph.tasks) else f"{len(nodes)} of its {len(graph.tasks):,} tasks"
    return _details(dag_id, part, _fenced("\n    ".join(lines), "mermaid"))


def _details(name: str, remark: str, body: str) -> str:
    return f"<details><summary><code>{html.escape(_one_line(name))}</code>: {remark}</summary>\n\n{body}</details>\n\n"


def _fenced(text: str, language: str = "text") -> str:
    """Nothing in it can end the block."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}\n\n"


def _fitting(parts: Sequence[str], room: int) -> list[str]:
    kept = []
    for part in parts:
        if (room := room - len(part.encode(errors="replace"))) < 0:
            break
        kept.append(part)
    return kept


def _more(count: int, noun: str) -> str:
    return f"Left out for size: {counted(count, noun)}.\n" * (count > 0)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return _one_line(", ".join(names[:_MOST_NAMED])) + more if names else ""


def _one_line(value: Any) -> str:
    return clipped(inert(as_text(value)).replace("\n", " "), _WIDEST_LINE) or '""'
