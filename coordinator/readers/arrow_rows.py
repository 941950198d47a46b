"""Reads the first rows of an Arrow IPC file, and touches only the bytes that hold them.

Arrow's own libraries are large, or copy a whole batch to give one row, and a frame is often one batch. The layouts are
those of Arrow's columnar format.
"""

import bisect
import contextlib
import itertools
import struct
import uuid
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from enum import IntEnum
from typing import Any
from zoneinfo import ZoneInfo

from coordinator.readers.arrow_file import BATCHES, DICTIONARIES, blocks_of, extension_of, footer_of
from coordinator.readers.flatbuffers import Bytes, Table

_Kind = IntEnum(
    "_Kind",
    "NULL INT FLOAT BINARY TEXT BOOL DECIMAL DATE TIME TIMESTAMP INTERVAL LIST STRUCT UNION FIXED_BINARY FIXED_LIST MAP"
    " DURATION LARGE_BINARY LARGE_TEXT LARGE_LIST RUNS BINARY_VIEW TEXT_VIEW LIST_VIEW LARGE_LIST_VIEW",
)
_TEXTS = {_Kind.TEXT, _Kind.LARGE_TEXT, _Kind.TEXT_VIEW}
_VIEWS = {_Kind.BINARY_VIEW, _Kind.TEXT_VIEW}
_LIST_VIEWS = {_Kind.LIST_VIEW, _Kind.LARGE_LIST_VIEW}
_LISTS = {_Kind.LIST, _Kind.LARGE_LIST, _Kind.FIXED_LIST, _Kind.MAP, *_LIST_VIEWS}
_WITH_OFFSETS = {_Kind.BINARY, _Kind.TEXT, _Kind.LARGE_BINARY, _Kind.LARGE_TEXT}
_LARGE = {_Kind.LARGE_BINARY, _Kind.LARGE_TEXT, _Kind.LARGE_LIST, _Kind.LARGE_LIST_VIEW}
_BUFFER_COUNTS = {_Kind.NULL: 0, _Kind.RUNS: 0, _Kind.STRUCT: 1, _Kind.FIXED_LIST: 1} | dict.fromkeys(
    _WITH_OFFSETS | _LIST_VIEWS, 3
)
_MOST_ITEMS = 60
_EPOCH = datetime(1970, 1, 1)


class Compressed(Exception):
    """No row can be read without unpacking its whole batch."""


def first_rows(data: Bytes, count: int, width: int, most_bytes: int) -> list[list[Any]]:
    """The first `width` cells of the first `count` rows, as JSON values. A time is text, and a decimal a `Decimal`.

    A text is cut after `most_bytes`, and the lists in a cell after some dozens of items.
    """
    footer = footer_of(data)
    fields = footer.table(1).tables(1)[:width]
    dictionaries: dict[int, list[tuple[Table, int]]] = defaultdict(list)
    for header, body in blocks_of(footer, DICTIONARIES):
        dictionaries[header.number(0, "<q")].append((header.table(1), body))

    def rows() -> Iterator[list[Any]]:
        for header, body in blocks_of(footer, BATCHES):
            batch = _Batch(header, body, dictionaries, most_bytes)
            columns = [_Array(field, batch) for field in fields]
            for row in range(header.number(0, "<q")):
                yield [column.value(row, iter(range(_MOST_ITEMS))) for column in columns]

    return list(itertools.islice(rows(), count))


class _Batch:
    """Hands out the parts of a record batch, which are listed in the order of its fields and their descendants."""

    def __init__(
        self, header: Table, body: int, dictionaries: dict[int, list[tuple[Table, int]]], most_bytes: int
    ) -> None:
        if header.has(3):
            raise Compressed
        self.data = header.data
        self.nodes = list(header.structs(1, "<qq"))[::-1]
        self.buffers = [body + offset for offset, _ in header.structs(2, "<qq")][::-1]
        self.view_counts = [count for (count,) in header.structs(4, "<q")][::-1]
        self.dictionaries = dictionaries
        self.most_bytes = most_bytes


class _Array:
    """One field of one batch. With `is_dictionary`, it is the values to which the field's indexes refer."""

    def __init__(self, field: Table, batch: _Batch, *, is_dictionary: bool = False) -> None:
        self.name = field.text(0)
        self.length, self._nulls = batch.nodes.pop()
        self._field, self._batch = field, batch
        self._has_indexes = field.has(4) and not is_dictionary
        self._kind = kind = _Kind.INT if self._has_indexes else _Kind(field.number(2, "B"))
        self._type = field.table(4).table(1) if self._has_indexes else field.table(3)
        count = 1 + self._type.number(0, "<h") if kind is _Kind.UNION else _BUFFER_COUNTS.get(kind, 2)
        self._buffers = [batch.buffers.pop() for _ in range(count + (batch.view_counts.pop() if kind in _VIEWS else 0))]
        self._children = [] if self._has_indexes else [_Array(child, batch) for child in field.tables(5)]

    def value(self, row: int, items: Iterator[int]) -> Any:
        """Each item of a list uses up one of `items`."""
        kind = self._kind
        if kind is _Kind.UNION:
            return "<union>"
        if kind is _Kind.RUNS:
            ends, values = self._children
            return values.value(bisect.bisect(range(ends.length), row, key=lambda run: ends.value(run, items)), items)
        if kind is _Kind.NULL or (self._nulls and not self._bit(0, row)):
            return None
        if self._has_indexes:
            return self._looked_up(self._scalar(row), items)
        if kind is _Kind.STRUCT:
            return {child.name: child.value(row, items) for child in self._children}
        if kind not in _LISTS:
            return self._scalar(row)
        places = self._span(row)
        found = [self._children[0].value(place, items) for place, _ in zip(places, items, strict=False)]
        more = ["..."] * (len(found) < len(places))
        if kind is _Kind.MAP:
            return {str(key): item for key, item in map(dict.values, found)} | dict.fromkeys(more)
        return found + more

    def _scalar(self, row: int) -> Any:
        details = self._type
        match self._kind:
            case _Kind.INTERVAL:
                return "<interval>"
            case _Kind.BOOL:
                return self._bit(1, row)
            case _Kind.INT:
                return self._integer(1, row, details.number(0, "<i"), is_signed=bool(details.number(1, "B")))
            case _Kind.FLOAT:
                form = "<" + "efd"[details.number(0, "<h")]
                return _float(self._batch.data, self._buffers[1] + row * struct.calcsize(form), form)
            case _Kind.DECIMAL:
                return Decimal(f"{self._integer(1, row, details.number(2, '<i', 128))}e{-details.number(1, '<i')}")
            case _Kind.DATE | _Kind.TIME | _Kind.TIMESTAMP | _Kind.DURATION:
                return self._time(row)
        start, size = self._bytes_at(row)
        content = bytes(self._batch.data[start : start + min(size, self._batch.most_bytes)])
        if extension_of(self._field) == "arrow.uuid":
            return str(uuid.UUID(bytes=content))
        return content.decode(errors="replace") if self._kind in _TEXTS else repr(content)

    def _time(self, row: int) -> str:
        kind, details = self._kind, self._type
        unit = details.number(0, "<h", 0 if kind is _Kind.TIMESTAMP else 1)
        bits = {_Kind.DATE: 32 << unit, _Kind.TIME: 32 if unit < 2 else 64}.get(kind, 64)
        count = self._integer(1, row, bits)
        seconds, part = divmod(abs(count) if kind is _Kind.DURATION else count, 1000**unit)
        fraction = f".{part:0{3 * unit}}".rstrip("0") if part else ""
        try:
            if kind is _Kind.DATE:
                return str(date(1970, 1, 1) + (timedelta(seconds=seconds) if unit else timedelta(days=count)))
            if kind is _Kind.DURATION:
                return f"{'-' * (count < 0)}{timedelta(seconds=seconds)}{fraction}"
            moment = _EPOCH + timedelta(seconds=seconds)
            if kind is _Kind.TIME:
                return f"{moment.time()}{fraction}"
            text = str(moment.replace(tzinfo=UTC).astimezone(_zone(zone)) if (zone := details.text(1)) else moment)
            return text[:19] + fraction + text[19:]
        except OverflowError:
            return f"<out of range: {count}>"

    def _bytes_at(self, row: int) -> tuple[int, int]:
        """The place in the file, and the size."""
        if self._kind is _Kind.FIXED_BINARY:
            size = self._type.number(0, "<i")
            return self._buffers[1] + row * size, size
        if self._kind in _VIEWS:
            view = self._buffers[1] + 16 * row
            size, buffer, offset = struct.unpack_from("<i4xii", self._batch.data, view)
            return (view + 4 if size <= 12 else self._buffers[2 + buffer] + offset), size
        span = self._span(row)
        return self._buffers[2] + span.start, len(span)

    def _span(self, row: int) -> range:
        if self._kind is _Kind.FIXED_LIST:
            size = self._type.number(0, "<i")
            return range(row * size, (row + 1) * size)
        bits = 64 if self._kind in _LARGE else 32
        start = self._integer(1, row, bits)
        is_view = self._kind in _LIST_VIEWS
        return range(start, start + self._integer(2, row, bits) if is_view else self._integer(1, row + 1, bits))

    def _looked_up(self, index: int, items: Iterator[int]) -> Any:
        """A dictionary may come in several batches, each of which adds to it."""
        batch = self._batch
        for header, body in batch.dictionaries[self._field.table(4).number(0, "<q")]:
            if index < (length := header.number(0, "<q")):
                values = _Batch(header, body, batch.dictionaries, batch.most_bytes)
                return _Array(self._field, values, is_dictionary=True).value(index, items)
            index -= length
        raise ValueError

    def _integer(self, buffer: int, row: int, bits: int, *, is_signed: bool = True) -> int:
        if not 0 < bits <= 256:
            raise ValueError
        start = self._buffers[buffer] + row * bits // 8
        return int.from_bytes(self._batch.data[start : start + bits // 8], "little", signed=is_signed)

    def _bit(self, buffer: int, row: int) -> bool:
        return bool(self._batch.data[self._buffers[buffer] + row // 8] >> row % 8 & 1)


def _float(data: Bytes, place: int, form: str) -> float:
    """With no more digits than tell it from its neighbours, so that a 32-bit 0.1 is not 0.10000000149011612."""
    (number,) = struct.unpack_from(form, data, place)
    for digits in range(1, 10) if form != "<d" else ():
        with contextlib.suppress(OverflowError):
            if struct.pack(form, short := float(f"{number:.{digits}g}")) == struct.pack(form, number):
                return short
    return float(number)


def _zone(name: str) -> tzinfo | None:
    """A zone that this machine lacks is shown as UTC, which is the same instant."""
    try:
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        return UTC
