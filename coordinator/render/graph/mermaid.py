"""Writes a diagram as a Mermaid flowchart."""

import re
from collections.abc import Iterator

from coordinator.model.outline import TaskOutline
from coordinator.model.run import State
from coordinator.render.graph.diagram import Diagram, Status, label_of

_COLOURS = {
    "error": "#d1242f",
    "warning": "#bf8700",
    State.SUCCESS: "#1a7f37",
    State.FAILED: "#d1242f",
    State.SKIPPED: "#a05ccc",
    State.UPSTREAM_FAILED: "#bf8700",
    State.UP_FOR_RETRY: "#bf8700",
    State.RUNNING: "#0969da",
}
_UNSAFE = re.compile(r"[^\w .,|\[\]{}@-]|(?<![^\W_])_|_(?![^\W_])|(?<=^\d)\.|^-")
"""All but what is plain to Mermaid, to HTML and to Markdown, in which an underscore within a word is no emphasis."""


def flowchart(diagram: Diagram) -> str:
    """Nodes are numbered, so that an id is only ever part of a label."""
    nodes = {task_id: f"t{number}" for number, task_id in enumerate(diagram.tasks)}
    lines = [nodes[task_id] + _shape(task, diagram.task_status[task_id]) for task_id, task in diagram.tasks.items()]
    lines += _subgraphs(diagram, nodes, None)
    for edge in diagram.outline.edges:
        arrow = f'-- "{label_text(label_of(edge))}" -->' if edge.arguments else "-->"
        lines.append(f"{nodes[edge.upstream]} {arrow} {nodes[edge.downstream]}")
    for task_id, status in diagram.task_status.items():
        if colour := _COLOURS.get(status.state or status.severity or ""):
            lines.append(f"style {nodes[task_id]} stroke:{colour},stroke-width:2px")
    for number, edge in enumerate(diagram.outline.edges):
        if edge.severity:
            lines.append(f"linkStyle {number} stroke:{_COLOURS[edge.severity]}")
    return "\n    ".join(["flowchart LR", *lines])


def _subgraphs(diagram: Diagram, nodes: dict[str, str], parent: str | None) -> Iterator[str]:
    """The groups directly inside `parent`. An empty one is left out, since Mermaid would draw it as a task."""
    for number, group in enumerate(diagram.groups.values()):
        if group.parent != parent:
            continue
        members = [nodes[task_id] for task_id, task in diagram.tasks.items() if task.group == group.group_id]
        members += _subgraphs(diagram, nodes, group.group_id)
        if members:
            yield f'subgraph g{number}["{label_text(group.label)}"]'
            yield from (f"    {member}" for member in members)
            yield "end"


def _shape(task: TaskOutline, status: Status) -> str:
    label = f'"{label_text(task.task_id)}<br>{label_text(", ".join(filter(None, [task.runner, status.outcome])))}"'
    return f"[[{label}]]" if task.is_mapped else f"[{label}]"


def label_text(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"#{ord(match[0])};", text)
