"""Places a diagram's boxes and edges with Graphviz. It is given sizes and never text, so it needs no fonts."""

from collections.abc import Sequence
from dataclasses import dataclass

import pygraphviz
from rich.cells import cell_len

from coordinator.diagnostics import clipped
from coordinator.views.diagram import Box, Diagram, Edge

Point = tuple[float, float]

BOX_HEIGHT = 54
_LONGEST_TITLE = 40
_POINTS_PER_INCH = 72
# The widths of a character in page.css: a title and a label are monospaced, and a caption is narrower than this.
_TITLE_CELL, _LABEL_CELL, _CAPTION_CELL = 7.9, 6.7, 6.4
_MANY_EDGES = 300
_LESS_EFFORT = {"nslimit": 1, "nslimit1": 1, "mclimit": 0.2}


@dataclass(frozen=True)
class Place:
    x: float
    y: float
    width: float
    title: str


@dataclass(frozen=True)
class Route:
    curve: list[Point]
    """A start, and then three points for each cubic Bézier segment."""
    label_at: Point | None


@dataclass(frozen=True)
class Layout:
    """In pixels from the top left. The places are the boxes' centres, and both lists are in the diagram's order."""

    width: float
    height: float
    places: list[Place]
    routes: list[Route]


def lay_out(diagram: Diagram) -> Layout:
    numbers = {task_id: number for number, task_id in enumerate(diagram.boxes)}
    ends = [(numbers[edge.upstream], numbers[edge.downstream]) for edge in diagram.edges]
    effort = _LESS_EFFORT if len(ends) > _MANY_EDGES else {}
    with pygraphviz.AGraph(directed=True, rankdir="LR", ranksep=0.45, nodesep=0.28, **effort) as graph:
        graph.node_attr.update(shape="box", fixedsize="true", height=BOX_HEIGHT / _POINTS_PER_INCH)
        graph.edge_attr.update(arrowhead="none")
        for number, box in enumerate(diagram.boxes.values()):
            graph.add_node(number, label="", width=_width(box) / _POINTS_PER_INCH)
        for pair, edge in zip(ends, diagram.edges, strict=True):
            graph.add_edge(*pair, label=_room_for_label(edge))
        graph.layout("dot")
        _, _, width, height = map(float, (graph.graph_attr["bb"] or "0,0,0,0").split(","))

        def point(text: str) -> Point:
            x, y = map(float, text.split(","))
            return round(x, 1), round(height - y, 1)

        places = [
            Place(*point(graph.get_node(number).attr["pos"]), _width(box), _title(box))
            for number, box in enumerate(diagram.boxes.values())
        ]
        routes = []
        for pair, edge in zip(ends, diagram.edges, strict=True):
            found = graph.get_edge(*pair).attr
            curve: Sequence[str] = (found["pos"] or "").split()
            routes.append(Route(list(map(point, curve)), point(found["lp"]) if edge.label and found["lp"] else None))
    return Layout(width, height, places, routes)


def _title(box: Box) -> str:
    """The end of a long id is what tells it from the others of its group."""
    return clipped(box.task_id[::-1], _LONGEST_TITLE)[::-1]


def _width(box: Box) -> int:
    caption = cell_len(box.runner + box.outcome) * _CAPTION_CELL + 30
    return round(max(cell_len(_title(box)) * _TITLE_CELL, caption, 90)) + 28


def _room_for_label(edge: Edge) -> str:
    width = round(cell_len(edge.label) * _LABEL_CELL) + 8
    table = f'<<TABLE BORDER="0" FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="20"><TR><TD></TD></TR></TABLE>>'
    return table if edge.label else ""
