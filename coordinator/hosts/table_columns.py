"""Holds the tables in a try's values to the columns that its handler declares, whatever its language."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coordinator.model.columns import Column, disagreements
from coordinator.model.contract import Schema
from coordinator.model.payload import FileReference, may_hold_files
from coordinator.model.schema import ANY, SchemaView, Variant
from coordinator.readers.arrow_file import read_table


def require_columns(text: bytes, schema: Schema, handler_name: str) -> None:
    """`text` has local paths. A ValueError completes the sentence "the value ..."."""
    if not may_hold_files(text) or "x-columns" not in json.dumps(schema):
        return
    for path, file, choices in _tables(json.loads(text), SchemaView.of(schema).branches(), ""):
        # What is wrong with a path itself is said when the file is passed on.
        if Path(file.location).is_file() and (problem := _problem(Path(file.location), choices)):
            where = f"at `{path.removeprefix('.')}`, " if path else ""
            raise ValueError(f"does not have the columns that `{handler_name}` declares: {where}{problem}")


def _tables(
    value: Any, readers: list[Variant], path: str
) -> Iterator[tuple[str, FileReference, list[tuple[Column, ...]]]]:
    """Each file that must be a table with certain columns. In a union, it has a choice of them."""
    if not isinstance(value, list | dict) or not readers or any(reader.type == ANY for reader in readers):
        return
    readers = [reader for reader in readers if reader.type == ("array" if isinstance(value, list) else "object")]
    if file := FileReference.read(value):
        choices = [reader.columns for reader in readers if reader.is_file]
        if choices and None not in choices:
            yield path, file, [columns for columns in choices if columns is not None]
        return
    for step, part in enumerate(value) if isinstance(value, list) else value.items():
        if isinstance(part, list | dict):
            inner = [branch for reader in readers if not reader.is_file for branch in _readers_of(step, reader)]
            yield from _tables(part, inner, path + (f"[{step}]" if isinstance(step, int) else f".{step}"))


def _readers_of(step: int | str, reader: Variant) -> list[Variant]:
    if isinstance(step, int):
        positions = reader.positions
        return (positions[step] if step < len(positions) else reader.part("items")).branches()
    if field := reader.field_names.get(step):
        return reader.fields[field].branches()
    return [] if reader.fields else reader.part("additionalProperties").branches()


def _problem(path: Path, choices: list[tuple[Column, ...]]) -> str | None:
    try:
        table = read_table(path)
    except ValueError as error:
        return str(error)
    # With no value to go by, libraries give a column whatever type they like.
    has = [Column(name, kind if nulls < table.rows else "any", nulls > 0) for name, kind, nulls in table.columns]
    found = min((list(disagreements(has, wanted, is_stored=True)) for wanted in choices), key=len)
    return "; ".join(f"{one.problem} ({one.hint})" if one.hint else one.problem for one in found) or None
