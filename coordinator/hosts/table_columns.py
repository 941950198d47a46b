"""Holds the tables in a try's values to the columns that its function declares, whatever its language."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coordinator.model.columns import Column, disagreements
from coordinator.model.contract import Schema
from coordinator.model.payload import FileReference, may_hold_files
from coordinator.model.schema import ANY, SchemaView, Variant
from coordinator.readers import airflow_frames
from coordinator.readers.arrow_file import read_table, table_in

_FRAME_MARK = f'"{airflow_frames.START}'.encode()
_ROWS_OF_A_FRAME = 100


def declares_columns(schema: Schema) -> bool:
    return "x-columns" in json.dumps(schema)


def require_columns(text: bytes, schema: Schema, handler_name: str, *, with_frames: bool = False) -> None:
    """`text` has local paths. A ValueError completes the sentence "the value ...".

    `with_frames` also looks at the frames that Airflow has written into the value, as it does between plain tasks.
    """
    if not (may_hold_files(text) or (with_frames and _FRAME_MARK in text)) or not declares_columns(schema):
        return
    for path, table, choices in _tables(json.loads(text), SchemaView.of(schema).branches(), ""):
        if problem := _problem(table, choices):
            where = f"at `{path.removeprefix('.')}`, " if path else ""
            raise ValueError(f"does not have the columns that `{handler_name}` declares: {where}{problem}")


def _tables(
    value: Any, readers: list[Variant], path: str
) -> Iterator[tuple[str, Path | str, list[tuple[Column, ...]]]]:
    """Each file or frame that must be a table with certain columns. In a union, it has a choice of them."""
    if not _may_hold_table(value) or not readers or any(reader.type == ANY for reader in readers):
        return
    readers = [reader for reader in readers if reader.type == ("array" if isinstance(value, list) else "object")]
    if (file := FileReference.read(value)) or isinstance(value, str):
        choices = [reader.columns for reader in readers if reader.is_file]
        if choices and None not in choices:
            yield path, Path(file.location) if file else value, [columns for columns in choices if columns is not None]
        return
    for step, part in enumerate(value) if isinstance(value, list) else value.items():
        if _may_hold_table(part):
            inner = [branch for reader in readers if not reader.is_file for branch in _readers_of(step, reader)]
            yield from _tables(part, inner, path + (f"[{step}]" if isinstance(step, int) else f".{step}"))


def _may_hold_table(value: Any) -> bool:
    return isinstance(value, list | dict) or (isinstance(value, str) and value.startswith(airflow_frames.START))


def _readers_of(step: int | str, reader: Variant) -> list[Variant]:
    if isinstance(step, int):
        positions = reader.positions
        return (positions[step] if step < len(positions) else reader.part("items")).branches()
    if field := reader.field_names.get(step):
        return reader.fields[field].branches()
    return [] if reader.fields else reader.part("additionalProperties").branches()


def _problem(source: Path | str, choices: list[tuple[Column, ...]]) -> str | None:
    # What is wrong with a path itself is said when the file is passed on.
    if isinstance(source, Path) and not source.is_file():
        return None
    try:
        if isinstance(source, Path):
            table = read_table(source)
        else:
            table = table_in(airflow_frames.start_of_frame(source.encode(), _ROWS_OF_A_FRAME)[0])
    except ValueError as error:
        return str(error) if isinstance(source, Path) else None
    # With no value to go by, libraries give a column whatever type they like.
    has = [Column(name, kind if nulls < table.rows else "any", nulls > 0) for name, kind, nulls in table.columns]
    found = min((list(disagreements(has, wanted, is_stored=True)) for wanted in choices), key=len)
    return "; ".join(f"{one.problem} ({one.hint})" if one.hint else one.problem for one in found) or None
