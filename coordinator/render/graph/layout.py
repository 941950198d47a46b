"""Places a diagram's boxes and edges with Graphviz. It is given sizes and never text, so it needs no fonts."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, pairwise

import pygraphviz
from rich.cells import cell_len

from coordinator.model.wording import clipped
from coordinator.render.graph.diagram import Box, Diagram, Edge

Point = tuple[float, float]
Ends = tuple[int, int]
"""The numbers of an edge's two boxes."""

BOX_HEIGHT = 54
_LONGEST_TITLE = 40
_POINTS_PER_INCH = 72
# The widths of a character in page.css: a title and a label are monospaced, and a caption is narrower than this.
_TITLE_CELL, _LABEL_CELL, _CAPTION_CELL = 7.9, 6.7, 6.4
_HIGHEST_ARC = 240
_ROUTING_BUDGET = 10_000
_MANY_EDGES = 300
_LESS_EFFORT = {"nslimit": 1, "nslimit1": 1, "mclimit": 0.2}


@dataclass(frozen=True)
class Position:
    x: float
    y: float
    width: float
    title: str


@dataclass(frozen=True)
class EdgePath:
    curve: list[Point]
    """A start, and then three points for each cubic Bézier segment."""
    label_at: Point | None


@dataclass(frozen=True)
class Layout:
    """In pixels from the top left. The places are the boxes' centres, and both lists are in the diagram's order."""

    width: float
    height: float
    places: list[Position]
    routes: list[EdgePath]


def lay_out(diagram: Diagram) -> Layout:
    numbers = {task_id: number for number, task_id in enumerate(diagram.boxes)}
    edges = {(numbers[edge.upstream], numbers[edge.downstream]): edge for edge in diagram.edges}
    columns = _columns(len(numbers), edges)
    arcs = _too_long(edges, columns)
    effort = _LESS_EFFORT if len(edges) > _MANY_EDGES else {}
    with pygraphviz.AGraph(directed=True, rankdir="LR", ranksep=0.45, nodesep=0.28, **effort) as graph:
        graph.node_attr.update(shape="box", fixedsize="true", height=BOX_HEIGHT / _POINTS_PER_INCH)
        graph.edge_attr.update(arrowhead="none")
        for number, box in enumerate(diagram.boxes.values()):
            graph.add_node(number, label="", width=_width(box) / _POINTS_PER_INCH)
        for ends in (ends for ends in edges if ends not in arcs):
            graph.add_edge(*ends, label=_room_for_label(edges[ends]))
        if arcs:
            _hold_in_columns(graph, columns)
        graph.layout("dot")
        _, _, width, height = map(float, (graph.graph_attr["bb"] or "0,0,0,0").split(","))
        height += _HIGHEST_ARC if arcs else 0

        def points(text: str | None) -> list[Point]:
            pairs = (map(float, pair.split(",")) for pair in (text or "").split())
            return [(round(x, 1), round(height - y, 1)) for x, y in pairs]

        places = [
            Position(*points(graph.get_node(number).attr["pos"])[0], _width(box), _title(box))
            for number, box in enumerate(diagram.boxes.values())
        ]

        def route(ends: Ends) -> EdgePath:
            if ends in arcs:
                return _arc(places[ends[0]], places[ends[1]])
            found = graph.get_edge(*ends).attr
            return EdgePath(points(found["pos"]), next(iter(points(found["lp"])), None))

        return Layout(width, height, places, list(map(route, edges)))


def _columns(count: int, edges: Iterable[Ends]) -> list[int]:
    """Each box is one column after its last upstream or, if it has none, one before its first downstream."""
    upstream: dict[int, list[int]] = {number: [] for number in range(count)}
    downstream = defaultdict(list)
    for start, end in edges:
        upstream[end].append(start)
        downstream[start].append(end)
    columns = [0] * count
    with contextlib.suppress(CycleError):
        for number in TopologicalSorter(upstream).static_order():
            columns[number] = max((columns[other] + 1 for other in upstream[number]), default=0)
        for number in (number for number in downstream if not upstream[number]):
            columns[number] = min(columns[other] for other in downstream[number]) - 1
    return columns


def _too_long(edges: Iterable[Ends], columns: list[int]) -> set[Ends]:
    """Graphviz takes minutes over many edges that each pass many columns, so the longest are drawn as plain arcs."""
    passed = {(start, end): max(columns[end] - columns[start] - 1, 0) for start, end in edges}
    shortest_first = sorted(passed, key=passed.__getitem__)
    costs = accumulate(passed[ends] ** 2 for ends in shortest_first)
    return {ends for ends, cost in zip(shortest_first, costs, strict=True) if cost > _ROUTING_BUDGET}


def _hold_in_columns(graph: pygraphviz.AGraph, columns: list[int]) -> None:
    """A row of pegs keeps the order that the edges left out would have kept."""
    pegs = [f"peg{column}" for column in range(max(columns) + 1)]
    members = {peg: [peg] for peg in pegs}
    for number, column in enumerate(columns):
        members[pegs[column]].append(str(number))
    graph.add_nodes_from(pegs, label="", width=0.01, height=0.01)
    graph.add_edges_from(pairwise(pegs), style="invis")
    for peg in pegs:
        graph.add_subgraph(name=peg, rank="same").add_nodes_from(members[peg])


def _arc(start: Position, end: Position) -> EdgePath:
    """From the top of one box to the top of the other."""
    first, last = (start.x, start.y - BOX_HEIGHT / 2), (end.x, end.y - BOX_HEIGHT / 2)
    top = round(min(first[1], last[1]) - min((end.x - start.x) / 20, _HIGHEST_ARC), 1)
    middle = round((start.x + end.x) / 2, 1), round((first[1] + last[1] + 6 * top) / 8, 1)
    return EdgePath([first, (start.x, top), (end.x, top), last], middle)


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
