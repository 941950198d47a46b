"""Reads the columns of an Arrow IPC file from its metadata alone, with no Arrow library.

The metadata is FlatBuffers. The numbers of fields and types here are those of Arrow's File.fbs, Schema.fbs and
Message.fbs.
"""

import itertools
import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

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
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[:6] == data[-6:] == _MAGIC:
                return _read(data)
    except (ValueError, IndexError, struct.error, RecursionError):
        pass
    raise ValueError(f"`{path.name}` is not a table in Arrow's IPC file format")


def _read(data: mmap.mmap) -> StoredTable:
    (footer_size,) = struct.unpack_from("<i", data, len(data) - 10)
    footer = _Table.at(data, len(data) - 10 - footer_size)
    fields = footer.table(1).tables(1)
    # A batch has a node for each field and each of its descendants. Only the field's own counts its nulls.
    budget = iter(range(len(data)))
    firsts = [0, *itertools.accumulate(_node_count(field, budget) for field in fields)]
    rows, nulls = 0, [0] * len(fields)
    for start, _, _ in footer.structs(3, "<qi4xq"):
        has_marker = struct.unpack_from("<I", data, start)[0] == _CONTINUATION
        batch = _Table.at(data, start + (8 if has_marker else 4)).table(2)
        nodes = list(batch.structs(1, "<qq"))
        rows += batch.number(0, "<q")
        nulls = [count + nodes[first][1] for count, first in zip(nulls, firsts, strict=False)]
    columns = [
        StoredColumn(field.text(0), _type_of(field), rows if field.number(2, "B") == _NULL else count)
        for field, count in zip(fields, nulls, strict=True)
    ]
    return StoredTable(columns, rows)


def _node_count(field: "_Table", budget: Iterator[int]) -> int:
    """`budget` ends the count in a damaged file whose fields share their children."""
    if next(budget, None) is None:
        raise ValueError
    is_dictionary = field.has(4)
    return 1 if is_dictionary else 1 + sum(_node_count(child, budget) for child in field.tables(5))


def _type_of(field: "_Table") -> str:
    if any(pair.text(0) == "ARROW:extension:name" for pair in field.tables(6)):
        return "any"
    kind = field.number(2, "B")
    return _type_of(field.tables(5)[1]) if kind == _RUN_END_ENCODED else _TYPES.get(kind, "any")


class _Table(NamedTuple):
    """A FlatBuffers table. Its fields are asked for by number."""

    data: mmap.mmap
    start: int

    @classmethod
    def at(cls, data: mmap.mmap, pointer: int) -> "_Table":
        return cls(data, pointer + struct.unpack_from("<I", data, pointer)[0])

    def has(self, field: int) -> bool:
        return bool(self._place(field))

    def number(self, field: int, form: str) -> int:
        place = self._place(field)
        return int(struct.unpack_from(form, self.data, place)[0]) if place else 0

    def table(self, field: int) -> "_Table":
        if not self.has(field):
            raise ValueError
        return _Table.at(self.data, self._place(field))

    def text(self, field: int) -> str:
        start, end = self._vector(field, 1)
        return self.data[start:end].decode()

    def tables(self, field: int) -> list["_Table"]:
        return [_Table.at(self.data, pointer) for pointer in range(*self._vector(field, 4), 4)]

    def structs(self, field: int, form: str) -> Iterator[tuple[Any, ...]]:
        start, end = self._vector(field, struct.calcsize(form))
        return struct.iter_unpack(form, self.data[start:end])

    def _vector(self, field: int, item_size: int) -> tuple[int, int]:
        if not self.has(field):
            return 0, 0
        start = self.table(field).start + 4
        end = start + item_size * struct.unpack_from("<I", self.data, start - 4)[0]
        if end > len(self.data):
            raise ValueError
        return start, end

    def _place(self, field: int) -> int:
        """Zero for a field that is left out."""
        offsets = self.start - struct.unpack_from("<i", self.data, self.start)[0]
        entry = 4 + 2 * field
        is_listed = entry < struct.unpack_from("<H", self.data, offsets)[0]
        offset = struct.unpack_from("<H", self.data, offsets + entry)[0] if is_listed else 0
        return int(offset and self.start + offset)
