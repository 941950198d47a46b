"""Makes a preview of each table in a value."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from coordinator.model.masking import Masker
from coordinator.model.payload import FileReference
from coordinator.model.schema import TABLE
from coordinator.model.table_preview import PREVIEW_KEY, TablePreview, replace_records
from coordinator.model.wording import clipped
from coordinator.readers import airflow_frames, arrow_file
from coordinator.readers.arrow_rows import Compressed, first_rows
from coordinator.readers.flatbuffers import Bytes

_MOST_TABLES = 20
_MOST_ROWS = 10
_MOST_COLUMNS = 100
_LONGEST_CELL = 100
_FRAME_CLASSES = ("pandas.DataFrame", "pandas.core.frame.DataFrame")
_MARKS = (b'DataFrame"', TABLE.encode())
_FRAME_START = re.compile(
    rb'"__classname__": ?"pandas\.(?:core\.frame\.)?DataFrame", ?"__version__": ?\d+, ?"__data__": ?"(?=%s)'
    % airflow_frames.START.encode()
)


def with_previews(text: bytes, locate: Callable[[str], Path], masker: Masker) -> bytes:
    """JSON text in which each table has its preview. It is the same text if there is none to add.

    `locate` gives the path of a file that the value names.
    """
    if not any(mark in text for mark in _MARKS):
        return text
    made: list[TablePreview] = []
    seen = 0
    rest, frames = _without_frames(text)

    def digits_of(frame: dict[str, Any]) -> bytes | memoryview:
        return frames.get(frame["__data__"]) or frame["__data__"].encode(errors="replace")

    def add(record: dict[str, Any], place: str) -> Any:
        nonlocal seen
        file = FileReference.read(record)
        is_frame = record.get("__classname__") in _FRAME_CLASSES and isinstance(record.get("__data__"), str)
        if not is_frame and not (file and file.media_type == TABLE):
            return record
        seen += 1
        if PREVIEW_KEY in record or (file and seen > _MOST_TABLES):
            return record
        if masker.names.is_sensitive(place):
            made.append(TablePreview(note="It is under a sensitive name."))
        elif seen > _MOST_TABLES:
            made.append(TablePreview(note=f"Only the first {_MOST_TABLES} tables of a value are read."))
        else:
            made.append(_of_file(locate(file.location), masker) if file else _of_frame(digits_of(record), masker))
        return (record if file else {}) | {PREVIEW_KEY: msgspec.to_builtins(made[-1])}

    try:
        value = replace_records(msgspec.json.Decoder(float_hook=msgspec.Raw).decode(rest), add)
    except msgspec.DecodeError:
        return text
    return msgspec.json.encode(value) if made else text


def _without_frames(text: bytes) -> tuple[bytes, dict[str, memoryview]]:
    """The text with a short name in place of each frame's digits, which are thus neither parsed nor copied."""
    frames: dict[str, memoryview] = {}
    parts, position = [], 0
    while (start := _FRAME_START.search(text, position)) and (end := text.find(b'"', start.end())) > 0:
        name = f"frame {len(frames)}"
        frames[name] = memoryview(text)[start.end() : end]
        parts += [text[position : start.end()], name.encode()]
        position = end
    return b"".join([*parts, text[position:]]), frames


def _of_file(path: Path, masker: Masker) -> TablePreview:
    try:
        with arrow_file.opened(path) as data:
            return _preview(data, masker)
    except OSError as error:
        return TablePreview(note=f"Its file cannot be read: {error.strerror}.")
    except ValueError:
        return TablePreview(note="Its file is not in Arrow's IPC file format.")


def _of_frame(digits: bytes | memoryview, masker: Masker) -> TablePreview:
    try:
        start, row_count = airflow_frames.start_of_frame(digits, _MOST_ROWS)
        return msgspec.structs.replace(_preview(start, masker), row_count=row_count)
    except ValueError as error:
        return TablePreview(note=str(error))


def _preview(data: Bytes, masker: Masker) -> TablePreview:
    table = arrow_file.table_in(data)
    columns = table.columns[:_MOST_COLUMNS]
    note = None
    try:
        # A cell is cut only once it is masked, or the start of a secret would be left.
        rows = first_rows(data, _MOST_ROWS, len(columns), masker.longest + 40 * _LONGEST_CELL)
    except Compressed:
        rows, note = [], "Its file is compressed, so its rows are not read."
    # What one column names as a secret is one in the others too.
    own = Masker(masker.names)
    for row in rows:
        for column, value in zip(columns, row, strict=True):
            own.add_named(column.name, value)

    def shown(text: str) -> str:
        masked = own.mask_bytes(masker.mask_printed(text.encode(errors="replace")))
        return clipped(masked.decode(errors="replace"), _LONGEST_CELL)

    def cell(name: str, value: Any) -> str | None:
        value = masker.names.redact(value, is_secret=masker.names.is_sensitive(name))
        return None if value is None else shown(_as_text(value))

    cells = [[cell(column.name, value) for column, value in zip(columns, row, strict=True)] for row in rows]
    return TablePreview(table.rows, len(table.columns), [(shown(c.name), c.type) for c in columns], cells, note)


def _as_text(value: Any) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}" if abs(value.adjusted()) < _LONGEST_CELL else str(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
