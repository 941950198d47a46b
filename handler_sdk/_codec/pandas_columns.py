"""Turns one column of a pandas frame into an Arrow column and back, with its type.

An index level and a column's categories are columns too. What Arrow's type does not say about one is in its `Note`.
"""

import base64
import contextlib
import zlib
from datetime import datetime, timezone
from decimal import Decimal
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pandas.core.arrays.arrow.extension_types  # Without it, periods and intervals are read as bare numbers.
import pyarrow as pa

_MISSING = {"None": None, "NaN": np.nan, "NA": pd.NA, "NaT": pd.NaT, "Decimal": Decimal("NaN")}
"""The ways to mark a missing object. Their order is part of the format."""
_UNIFORM_OBJECTS = ("string", "bytes", "integer", "boolean", "decimal", "empty")
_MASKED_ARRAYS = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


class Note(TypedDict, total=False):
    """It is empty for a column that is read rightly without one."""

    arrow_type: str
    """The type that the note is about. Another library may since have put other values under the column's name."""
    dtype: str
    """The name of a pandas type, or "arrow" for any that Arrow backs."""
    missing: str
    """What stands for a missing object, if not None."""
    gaps: str
    """If there are several such marks: a byte for each row, compressed. It is 0, or counts `_MISSING` from 1."""
    categories: "Note"
    listed: str
    """The categories, `packed`, if the column is not a dictionary of them."""
    is_ordered: bool


def is_plain(dtype: Any) -> bool:
    """Whether Arrow holds every column of this type exactly, with no note."""
    if isinstance(dtype, np.dtype):
        return dtype.kind in "biufmM"
    if isinstance(dtype, pd.DatetimeTZDtype):
        return isinstance(dtype.tz, ZoneInfo | timezone)
    return bool(dtype.name == "str")


def to_arrow(values: Any, stored: Any = None) -> tuple[Any, Note]:
    """`values` is a series or an index, and `stored` what pyarrow made of it, if that is at hand.

    Raises `ValueError` if the values would not be read back as they are.
    """
    dtype = values.dtype
    note: Note = {}
    if isinstance(dtype, pd.CategoricalDtype):
        return _categories_to_arrow(values.array)
    if stored is None:
        stored = pa.array(pd.Series(values, dtype=dtype, copy=False), from_pandas=True)
    if is_plain(dtype):
        return stored, note
    note["arrow_type"] = str(stored.type)
    if isinstance(dtype, pd.ArrowDtype):
        note["dtype"] = "arrow"
    elif isinstance(dtype, pd.StringDtype):
        note["dtype"] = f"string[{dtype.storage}]"
    elif dtype == np.dtype(object):
        return stored, _note_on_objects(values.to_numpy(), stored, note)
    else:
        note |= {"dtype": str(dtype)} if hasattr(dtype, "__from_arrow__") and dtype.kind != "M" else {}
        if not isinstance(values.array, _MASKED_ARRAYS):
            _require_same(values.array, pd.array(from_arrow(stored, note)))
    return stored, note


def needs_care(arrow_type: Any) -> bool:
    """Whether `Table.to_pandas` might read a column otherwise than `from_arrow` does, even if it has no note."""
    return isinstance(arrow_type, (pa.DictionaryType, pa.BaseExtensionType)) or bool(arrow_type.num_fields)


def from_arrow(column: Any, note: Note) -> Any:
    """The values, as a series with a plain index. Unless Arrow backs them, they are a copy."""
    if note.get("arrow_type") != str(column.type):
        note = {}
    dtype = note.get("dtype")
    if dtype == "arrow":
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    if dtype == "object":
        return _objects(column, note)
    if "listed" in note:
        return _in_listed_categories(column, note)
    is_of_intervals = getattr(column.type, "extension_name", None) == "pandas.interval"
    if is_of_intervals and not len(column):
        return pd.Series([], dtype=column.type.to_pandas_dtype())
    if is_of_intervals and column.null_count:
        # pandas would put arbitrary integers in the gaps.
        present = from_arrow(column.drop_null(), note).set_axis(np.flatnonzero(column.is_valid()))
        return present.reindex(pd.RangeIndex(len(column)))
    if dtype:
        # The type may be from a library that only the producer has.
        with contextlib.suppress(TypeError):
            return pd.Series(pd.api.types.pandas_dtype(dtype).__from_arrow__(column), copy=True)
    if pa.types.is_dictionary(column.type):
        return _categorical(_whole(column), note.get("categories", {}))
    if pa.types.is_nested(column.type) and not _fits_numpy(column):
        return _objects(column, note)
    if "missing" in note or "gaps" in note:
        return _with_marks(from_arrow(column, {}).to_numpy(copy=True), column, note)
    if pa.types.is_integer(column.type) and not column.null_count:
        return pd.Series(column.to_numpy(), copy=True)
    # Without the option, integers with a gap become floats, and large ones are rounded.
    return pa.table({"values": column}).to_pandas(integer_object_nulls=True, use_threads=False).iloc[:, 0]


def as_index(values: Any) -> Any:
    """An index of a series' values, of the same type."""
    return pd.Index(values, dtype=values.dtype, copy=False, tupleize_cols=False).rename(None)


def packed(column: Any) -> str:
    """A short Arrow column as text, for a schema's metadata."""
    table, sink = pa.table({"values": column}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    return base64.b64encode(sink.getvalue()).decode()


def unpacked(text: str, note: Note) -> Any:
    """As an index."""
    return as_index(from_arrow(pa.ipc.open_stream(base64.b64decode(text)).read_all()["values"], note))


def _categories_to_arrow(values: Any) -> tuple[Any, Note]:
    """Pyarrow's own conversion drops the zone of times, and leaves codes under its nulls that polars refuses."""
    categories, inner = to_arrow(values.categories)
    is_missing, is_ordered = values.codes < 0, bool(values.ordered)
    codes = pa.array(values.codes.clip(0), mask=is_missing) if is_missing.any() else pa.array(values.codes)
    if isinstance(categories.type, pa.BaseExtensionType) or pa.types.is_null(categories.type):
        # A dictionary of periods or intervals can be written, but not read.
        note = Note(arrow_type=str(categories.type), categories=inner, listed=packed(categories), is_ordered=is_ordered)
        return categories.take(codes), note
    stored = pa.DictionaryArray.from_arrays(codes, _whole(categories), ordered=is_ordered, safe=False)
    return stored, Note(arrow_type=str(stored.type), categories=inner) if inner else {}


def _in_listed_categories(column: Any, note: Note) -> Any:
    present, categories = (
        from_arrow(column.drop_null(), note["categories"]),
        unpacked(note["listed"], note["categories"]),
    )
    # An index of intervals that overlap cannot be searched, and one of objects can.
    found = (categories.astype(object) if getattr(categories, "is_overlapping", 0) else categories).get_indexer(present)
    if (found < 0).any():  # Another library has added values.
        return from_arrow(column, note["categories"])
    codes = np.full(len(column), -1)
    codes[np.asarray(column.is_valid())] = found
    return pd.Series(pd.Categorical.from_codes(codes, categories, ordered=note["is_ordered"]))


def _whole(column: Any) -> Any:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.combine_chunks() if column.num_chunks else pa.nulls(0, column.type)


def _categorical(column: Any, note: Note) -> Any:
    categories = as_index(from_arrow(column.dictionary, note))
    if categories.hasnans or pa.types.is_nested(column.type.value_type) or not categories.is_unique:
        return from_arrow(column.dictionary_decode(), note)  # Arrow allows such categories, and pandas does not.
    codes = column.indices if pa.types.is_signed_integer(column.indices.type) else column.indices.cast("int64")
    codes = codes.fill_null(-1).to_numpy().copy()
    return pd.Series(pd.Categorical.from_codes(codes, categories, ordered=column.type.ordered), copy=False)


def _fits_numpy(column: Any) -> bool:
    """Whether a nested column has lists that arrays hold exactly. An array has no zone, and no missing integer."""
    if not isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return False
    items = _whole(column).flatten()
    if pa.types.is_nested(items.type):
        return _fits_numpy(items)
    return not getattr(items.type, "tz", None) and not (pa.types.is_integer(items.type) and items.null_count)


def _objects(column: Any, note: Note) -> Any:
    is_text = pa.types.is_string(column.type)
    values = column.to_numpy(False).copy() if is_text else np.fromiter(column.to_pylist(), object, len(column))
    return _with_marks(values, column, note)


def _with_marks(values: Any, column: Any, note: Note) -> Any:
    """A series of these objects, in which each None has become the mark that was sent."""
    if "missing" in note:
        values[np.asarray(column.is_null())] = _MISSING.get(note["missing"])
    elif "gaps" in note:
        gaps = np.frombuffer(zlib.decompress(base64.b64decode(note["gaps"])), np.uint8)
        # If another library has moved the gaps, nothing says which is which.
        if np.array_equal(gaps > 0, np.asarray(column.is_null())):
            for code, mark in enumerate(_MISSING.values(), 1):
                values[gaps == code] = mark
    return pd.Series(values, dtype=object, copy=False)


def _note_on_marks(values: Any, is_missing: Any) -> Note:
    marks, names = values[is_missing], list(_MISSING)
    codes = {kind: _code_of_mark(kind) for kind in set(map(type, marks))}
    if len(used := set(codes.values())) <= 1:
        return Note(missing=names[used.pop() - 1]) if used - {1} else {}
    gaps = np.zeros(len(values), np.uint8)
    gaps[is_missing] = np.fromiter(map(codes.__getitem__, map(type, marks)), np.uint8, len(marks))
    return Note(gaps=base64.b64encode(zlib.compress(gaps.tobytes(), 1)).decode())


def _code_of_mark(kind: type) -> int:
    """Numpy's own NaN and NaT count as those of pandas."""
    kind = type(pd.NaT) if issubclass(kind, np.datetime64 | np.timedelta64) else kind
    kind = float if issubclass(kind, np.floating) else kind
    return next((code for code, mark in enumerate(_MISSING.values(), 1) if issubclass(kind, type(mark))), 1)


def _note_on_objects(values: Any, stored: Any, note: Note) -> Note:
    is_missing = np.asarray(stored.is_null())
    if is_missing.all() or not isinstance(values[is_missing.argmin()], np.ndarray):
        note["dtype"] = "object"
    note |= _note_on_marks(values, is_missing)
    if pd.api.types.infer_dtype(values) not in _UNIFORM_OBJECTS:
        read = from_arrow(stored, note).to_numpy()
        for row in np.flatnonzero(~is_missing).tolist():
            if not _is_same(values[row], read[row]):
                raise ValueError(
                    f"row {row} would change, since Arrow gives a column one type and one time zone; "
                    "use values of one shape, or JSON text"
                )
    return note


def _is_same(value: Any, read: Any) -> bool:
    if isinstance(value, np.ndarray):
        if not isinstance(read, np.ndarray) or value.shape != read.shape:
            return False
        return (value.dtype == read.dtype and value.tobytes() == read.tobytes()) or _is_same([*value], [*read])
    if isinstance(value, list):
        return isinstance(read, list) and len(value) == len(read) and all(map(_is_same, value, read))
    if isinstance(value, dict):
        return (
            isinstance(read, dict) and value.keys() == read.keys() and all(_is_same(value[k], read[k]) for k in value)
        )
    if isinstance(read, np.ndarray) or value is pd.NA:
        return False
    if isinstance(value, datetime) and isinstance(read, datetime):
        # Two zones' times are never equal in the hour that a clock repeats.
        return datetime.isoformat(value) == datetime.isoformat(read) and not getattr(value, "nanosecond", 0)
    return bool(value == read)


def _require_same(values: Any, read: Any) -> None:
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        # Several libraries have a class for the same zone.
        values, read = values.tz_localize(None), read.tz_localize(None)
    if values.dtype != read.dtype or not values.equals(read):
        raise ValueError(f"Arrow does not keep values of the type `{values.dtype}`; convert them")
