"""Reads the columns of an Arrow IPC file from its metadata alone, with no Arrow library.

The metadata is FlatBuffers. The numbers of fields and types here are those of Arrow's File.fbs, Schema.fbs and
Message.fbs.
"""

import contextlib
import itertools
import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from coordinator.readers.flatbuffers import Bytes, Table

DICTIONARIES, BATCHES = 2, 3
_MAGIC = b"ARROW1"
_CONTINUATION = 0xFFFFFFFF
_NULL, _RUN_END_ENCODED = 1, 22
_TYPES = {
    2: "integer",
    3: "float",
    6: "boolean",
    7: "decimal",
    8: "date",
    9: "time",
    10: "timestamp",
    13: "struct",
    18: "duration",
    **dict.fromkeys((5, 20, 24), "string"),
    **dict.fromkeys((4, 15, 19, 23), "binary"),
    **dict.fromkeys((12, 16, 17, 21, 25, 26), "list"),
}


class StoredColumn(NamedTuple):
    name: str
    type: str
    """One of `COLUMN_TYPES`."""
    nulls: int


class StoredTable(NamedTuple):
    columns: list[StoredColumn]
    rows: int


def read_table(path: Path) -> StoredTable:
    """Raises `ValueError` for any other kind of file. The cost grows with columns and batches, and not with rows."""
    with opened(path) as data:
        return table_in(data)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Bytes]:
    """The file, mapped into memory. Whatever its damage causes within the block becomes one `ValueError`."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
    except (ValueError, IndexError, OverflowError, struct.error, RecursionError):
        raise ValueError(f"`{path.name}` is not a table in Arrow's IPC file format") from None


def footer_of(data: Bytes) -> Table:
    if not data[:6] == data[-6:] == _MAGIC:
        raise ValueError
    (footer_size,) = struct.unpack_from("<i", data, len(data) - 10)
    return Table.at(data, len(data) - 10 - footer_size)


def blocks_of(footer: Table, field: int) -> Iterator[tuple[Table, int]]:
    """The header of each of the `DICTIONARIES` or `BATCHES`, and the place at which its body starts."""
    for start, header_size, _ in footer.structs(field, "<qi4xq"):
        has_marker = struct.unpack_from("<I", footer.data, start)[0] == _CONTINUATION
        yield Table.at(footer.data, start + (8 if has_marker else 4)).table(2), start + header_size


def extension_of(field: Table) -> str | None:
    return next((pair.text(1) for pair in field.tables(6) if pair.text(0) == "ARROW:extension:name"), None)


def table_in(data: Bytes) -> StoredTable:
    footer = footer_of(data)
    fields = footer.table(1).tables(1)
    # A batch has a node for each field and each of its descendants. Only the field's own counts its nulls.
    budget = iter(range(len(data)))
    firsts = [0, *itertools.accumulate(_node_count(field, budget) for field in fields)]
    rows, nulls = 0, [0] * len(fields)
    for batch, _ in blocks_of(footer, BATCHES):
        nodes = list(batch.structs(1, "<qq"))
        rows += batch.number(0, "<q")
        nulls = [count + nodes[first][1] for count, first in zip(nulls, firsts, strict=False)]
    columns = [
        StoredColumn(field.text(0), _type_of(field), rows if field.number(2, "B") == _NULL else count)
        for field, count in zip(fields, nulls, strict=True)
    ]
    return StoredTable(columns, rows)


def _node_count(field: Table, budget: Iterator[int]) -> int:
    """`budget` ends the count in a damaged file whose fields share their children."""
    if next(budget, None) is None:
        raise ValueError
    is_dictionary = field.has(4)
    return 1 if is_dictionary else 1 + sum(_node_count(child, budget) for child in field.tables(5))


def _type_of(field: Table) -> str:
    if extension_of(field) is not None:
        return "any"
    kind = field.number(2, "B")
    return _type_of(field.tables(5)[1]) if kind == _RUN_END_ENCODED else _TYPES.get(kind, "any")
