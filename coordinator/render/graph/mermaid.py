"""Writes a diagram as a Mermaid flowchart."""

import re

from coordinator.model.run import State
from coordinator.render.graph.diagram import Box, Diagram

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
    nodes = {task_id: f"t{number}" for number, task_id in enumerate(diagram.boxes)}
    lines = [nodes[task_id] + _shape(box) for task_id, box in diagram.boxes.items()]
    for edge in diagram.edges:
        arrow = f'-- "{_text(edge.label)}" -->' if edge.label else "-->"
        lines.append(f"{nodes[edge.upstream]} {arrow} {nodes[edge.downstream]}")
    for task_id, box in diagram.boxes.items():
        if colour := _COLOURS.get(box.state or box.severity or ""):
            lines.append(f"style {nodes[task_id]} stroke:{colour},stroke-width:2px")
    for number, edge in enumerate(diagram.edges):
        if edge.severity:
            lines.append(f"linkStyle {number} stroke:{_COLOURS[edge.severity]}")
    return "\n    ".join(["flowchart LR", *lines])


def _shape(box: Box) -> str:
    label = f'"{_text(box.task_id)}<br>{_text(", ".join(filter(None, [box.runner, box.outcome])))}"'
    return f"[[{label}]]" if box.is_mapped else f"[{label}]"


def _text(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"#{ord(match[0])};", text)
