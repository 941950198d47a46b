"""Reads FlatBuffers in place. Damaged data raises `ValueError`, `IndexError` or `struct.error`."""

import mmap
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

Bytes = bytes | mmap.mmap


class Table(NamedTuple):
    """A FlatBuffers table. Its fields are asked for by number."""

    data: Bytes
    start: int

    @classmethod
    def at(cls, data: Bytes, pointer: int) -> "Table":
        return cls(data, pointer + struct.unpack_from("<I", data, pointer)[0])

    def has(self, field: int) -> bool:
        return bool(self._place(field))

    def number(self, field: int, form: str, default: int = 0) -> int:
        place = self._place(field)
        return int(struct.unpack_from(form, self.data, place)[0]) if place else default

    def table(self, field: int) -> "Table":
        if not self.has(field):
            raise ValueError
        return Table.at(self.data, self._place(field))

    def text(self, field: int) -> str:
        start, end = self._vector(field, 1)
        return self.data[start:end].decode()

    def tables(self, field: int) -> list["Table"]:
        return [Table.at(self.data, pointer) for pointer in range(*self._vector(field, 4), 4)]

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
