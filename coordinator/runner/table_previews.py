"""Makes a preview of each table in a value."""

import json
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
from coordinator.readers import arrow_file
from coordinator.readers.arrow_rows import Compressed, first_rows
from coordinator.readers.flatbuffers import Bytes

_MOST_TABLES = 20
_MOST_ROWS = 10
_MOST_COLUMNS = 100
_LONGEST_CELL = 100
_FRAME_CLASSES = ("pandas.DataFrame", "pandas.core.frame.DataFrame")
_MARKS = (TABLE.encode(), b'DataFrame"')
_FIRST_SAFE_PYARROW = 15
"""An earlier one may unpickle a column's type as it reads it."""


def with_previews(text: bytes, locate: Callable[[str], Path], masker: Masker) -> bytes:
    """JSON text in which each table has its preview. It is the same text if there is none to add.

    `locate` gives the path of a file that the value names.
    """
    if not any(mark in text for mark in _MARKS):
        return text
    made: list[TablePreview] = []
    seen = 0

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
            made.append(_of_file(locate(file.location), masker) if file else _of_frame(record["__data__"], masker))
        return (record if file else {}) | {PREVIEW_KEY: msgspec.to_builtins(made[-1])}

    try:
        value = replace_records(msgspec.json.Decoder(float_hook=msgspec.Raw).decode(text), add)
    except msgspec.DecodeError:
        return text
    return msgspec.json.encode(value) if made else text


def _of_file(path: Path, masker: Masker) -> TablePreview:
    try:
        with arrow_file.opened(path) as data:
            return _preview(data, masker)
    except OSError as error:
        return TablePreview(note=f"Its file cannot be read: {error.strerror}.")
    except ValueError:
        return TablePreview(note="Its file is not in Arrow's IPC file format.")


def _of_frame(hexadecimal: str, masker: Masker) -> TablePreview:
    """Between plain tasks, Airflow passes a frame as Parquet, which it wrote with this environment's pyarrow."""
    try:
        import pyarrow.parquet

        if int(pyarrow.__version__.partition(".")[0]) < _FIRST_SAFE_PYARROW:
            raise ImportError
    except ImportError:
        return TablePreview(note=f"To see what it holds, install pyarrow {_FIRST_SAFE_PYARROW} or later.")
    try:
        frame = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(bytes.fromhex(hexadecimal)))
        start = pyarrow.BufferOutputStream()
        with pyarrow.ipc.new_file(start, frame.schema_arrow) as writer:
            if frame.metadata.num_rows and (batch := next(frame.iter_batches(_MOST_ROWS, use_threads=False), None)):
                writer.write(batch)
        preview = _preview(start.getvalue().to_pybytes(), masker)
    except (ValueError, OSError, pyarrow.ArrowException):
        return TablePreview(note="It is not the Parquet that Airflow makes of a frame.")
    return msgspec.structs.replace(preview, row_count=frame.metadata.num_rows)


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
