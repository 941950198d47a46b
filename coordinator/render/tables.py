"""Draws the previews of tables for a terminal."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from coordinator.model import payload
from coordinator.model.masking import Masker
from coordinator.model.table_preview import TablePreview, take_previews
from coordinator.model.wording import inert
from coordinator.runner.table_previews import with_previews

_WIDEST_COLUMN = 40
_MOST_TABLES = 5
_NUMBERS = ("integer", "float", "decimal")
_MARGIN = "  "


def tables_in(result: Any, masker: Masker) -> tuple[Any, dict[str, TablePreview]]:
    """What `take_previews` gives for a result of the API, which has no previews and names its files by their paths."""
    text = payload.dump(result)
    previewed = with_previews(text, Path, masker)
    return (result, {}) if previewed is text else take_previews(json.loads(previewed))


def draw_tables(previews: Mapping[str, TablePreview]) -> str:
    """Each under a heading that gives its place in the value, and its size."""
    parts = [
        "\n".join(filter(None, [f"{_escaped(place)}: {preview.title}".removeprefix(": "), draw_table(preview)]))
        for place, preview in list(previews.items())[:_MOST_TABLES]
    ]
    if len(previews) > _MOST_TABLES:
        parts.append(f"Only the first {_MOST_TABLES} tables are shown.")
    return "\n\n".join(parts)


def draw_table(preview: TablePreview) -> str:
    """The columns that the terminal has room for, and then the names and types of the others."""
    # Importing rich takes time, and most commands show no table.
    from rich.cells import cell_len, set_cell_size

    def fitted(text: str, width: int, kind: str) -> str:
        if cell_len(text) > width:
            return set_cell_size(text, width - 1) + "…"
        padding = " " * (width - cell_len(text))
        return padding + text if kind in _NUMBERS else text + padding

    room = shutil.get_terminal_size((120, 0)).columns
    drawn: list[list[str]] = []
    for index, (name, kind) in enumerate(preview.columns):
        cells = ["null" if (cell := row[index]) is None else _escaped(cell) for row in preview.rows]
        width = max(cell_len(_escaped(name)), min(max(map(cell_len, [kind, *cells])), _WIDEST_COLUMN))
        room -= width + len(_MARGIN)
        if room < 0 and drawn:
            break
        drawn.append([fitted(text, width, kind) for text in (_escaped(name), kind, *cells)])
    lines = [inert(_MARGIN + _MARGIN.join(cells).rstrip()) for cells in zip(*drawn, strict=True)]
    if lines:
        lines[:2] = click.style(lines[0], bold=True), click.style(lines[1], dim=True)
    others = [f"{_escaped(name)} ({kind})" for name, kind in preview.columns[len(drawn) :]]
    if unlisted := preview.column_count - len(preview.columns):
        others.append(f"and {unlisted:,} more")
    notes = [
        preview.rows and len(preview.rows) < (preview.row_count or 0) and "...",
        others and f"Other columns: {', '.join(others)}",
        preview.note,
    ]
    return "\n".join([*lines, *(inert(f"{_MARGIN}{note}") for note in notes if note)])


def _escaped(text: str) -> str:
    """On one line, and with nothing in it that a terminal would obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
