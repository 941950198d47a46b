"""Turns a pandas frame into an Arrow table and back, with its index, its labels and its types.

What Arrow cannot say is in the schema's metadata, as a `_Layout`. Another library may reorder, drop or add rows and
columns and leave the metadata as it was. So all of it goes by a column's name, and an index is stored as columns.
"""

import contextlib
import json
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa

from handler_sdk._codec import pandas_columns
from handler_sdk._codec.pandas_columns import Note, as_index

_LAYOUT_KEY = b"task_coordinator.pandas"
_VERSION = 1
_JSON_SCALARS = (str, int, float, bool, type(None))
_TEXT = pd.Index([""]).dtype
_FAULTS = (pa.ArrowException, ValueError, TypeError, OverflowError)


class _Labels(TypedDict):
    """One level of the columns' labels: as JSON, or as a packed column."""

    name: Any
    values: list[Any] | str
    note: Note


class _Layout(TypedDict):
    version: int
    notes: dict[str, Note]
    index: dict[str, Any]
    """The name of each level, by that of its column."""
    freqs: NotRequired[list[str | None]]
    """Those of the index and of the labels."""
    labelled: NotRequired[list[str]]
    """The columns that `labels` are for. Both are left out if each label is its column's name."""
    labels: NotRequired[list[_Labels]]
    attrs: NotRequired[dict[str, Any]]


def to_arrow(frame: Any) -> Any:
    """Raises `ValueError`, with the column's name, for a frame that would not be read back equal."""
    table = _converted(frame)
    names, width = table.column_names, len(frame.columns)
    _require_distinct(names)
    layout = _Layout(version=_VERSION, notes={}, index={})
    special = {n: frame.iloc[:, n] for n, kind in enumerate(frame.dtypes.tolist()) if not pandas_columns.is_plain(kind)}
    for position, level in enumerate(_levels(frame.index) if len(names) > width else (), width):
        layout["index"][names[position]] = _name_as_json(level.name)
        special[position] = level
    for position, values in special.items():
        with _blaming(_title(values)):
            column, note = pandas_columns.to_arrow(values, table.column(position))
        table = table.set_column(position, names[position], column) if values.dtype.name == "category" else table
        layout["notes"] |= {names[position]: note} if note else {}
    if any(freqs := [getattr(axis, "freqstr", None) for axis in frame.axes]):
        layout["freqs"] = freqs
    if frame.columns.dtype != _TEXT or frame.columns.names != [None] or frame.columns.tolist() != names[:width]:
        with _blaming("the columns' names"):
            layout["labelled"], layout["labels"] = names[:width], list(map(_packed, _levels(frame.columns)))
    with contextlib.suppress(TypeError, ValueError):
        layout["attrs"] = json.loads(json.dumps(frame.attrs)) if frame.attrs else {}
    return table.replace_schema_metadata(table.schema.metadata | {_LAYOUT_KEY: json.dumps(layout)})


def from_arrow(table: Any) -> Any:
    metadata = table.schema.metadata or {}
    if b"pandas" in metadata and _LAYOUT_KEY not in metadata:
        return _as_pyarrow_describes(table)
    layout: _Layout = json.loads(metadata.get(_LAYOUT_KEY, "null")) or _Layout(version=_VERSION, notes={}, index={})
    if layout["version"] > _VERSION:
        raise ValueError("a later release of the SDK wrote it; upgrade this one")
    names, notes = table.column_names, layout["notes"]
    levels = [name for name in layout["index"] if names.count(name) == 1]
    data = table.drop_columns(levels) if levels else table
    frame = _values(data, notes) if data.num_columns else pd.DataFrame(index=range(len(table)), columns=[])
    if levels:
        values = [as_index(pandas_columns.from_arrow(table[name], notes.get(name, {}))) for name in levels]
        frame.index = _joined(values, [layout["index"][name] for name in levels])
    if "labels" in layout:
        frame.columns = _labels_of(data.column_names, layout["labelled"], layout["labels"])
    for axis, freq in zip(frame.axes, layout.get("freqs", ()), strict=False):
        if freq and isinstance(axis, pd.DatetimeIndex | pd.TimedeltaIndex):
            with contextlib.suppress(ValueError):  # Some have been moved or dropped.
                axis.freq = freq
    frame.attrs = layout.get("attrs", {})
    return frame


def _converted(frame: Any) -> Any:
    """Pyarrow's own conversion. Its metadata serves those who call `to_pandas` themselves."""
    index = frame.index
    only_counts = isinstance(index, pd.RangeIndex) and index.name is None and index.equals(pd.RangeIndex(len(index)))
    only_counts &= len(frame.columns) > 0 or len(index) == 0  # With no column, the rows would be lost.
    # Pyarrow looks each column up by its label, which goes wrong for any but the simplest.
    if not frame.columns.is_unique or not all(map(_is_simple, _levels(frame.columns))):
        names = list(map(_as_text, frame.columns))
        _require_distinct(names)
        frame = frame.set_axis(names, axis=1)
    with warnings.catch_warnings(action="ignore"):
        try:
            return pa.Table.from_pandas(frame, preserve_index=None if only_counts else True)
        except _FAULTS:
            for values in (*(column for _, column in frame.items()), *_levels(index)):
                with _blaming(_title(values)):
                    pandas_columns.to_arrow(values)
            raise


def _as_text(label: Any) -> str:
    if isinstance(label, tuple):
        return str(tuple(map(_as_text, label)))
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)


def _is_simple(labels: Any) -> bool:
    is_text = labels.dtype == _TEXT and labels.inferred_type == "string" and not labels.hasnans
    return (is_text or labels.dtype.name == "int64") and isinstance(labels.name, str | None)


def _require_distinct(names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"two columns have the name `{Counter(names).most_common(1)[0][0]}`; rename one")


def _values(table: Any, notes: dict[str, Note]) -> Any:
    """The columns under their Arrow names. Pyarrow converts most of them, all at once."""
    special = {}
    for position, (name, arrow_type) in enumerate(zip(table.column_names, table.schema.types, strict=True)):
        if name in notes or pandas_columns.needs_care(arrow_type):
            special[position] = pandas_columns.from_arrow(table.column(position), notes.get(name, {}))
            table = table.set_column(position, name, pa.nulls(len(table), pa.bool_()).is_null())
    frame = table.replace_schema_metadata().to_pandas(integer_object_nulls=True)
    for position, values in special.items():
        frame.isetitem(position, values)
    return frame


def _as_pyarrow_describes(table: Any) -> Any:
    """Reads a table from `Table.from_pandas`, without a range for an index: its rows may have moved since."""
    described = table.schema.pandas_metadata
    described["index_columns"] = [level for level in described["index_columns"] if isinstance(level, str)]
    return table.replace_schema_metadata({"pandas": json.dumps(described)}).to_pandas(integer_object_nulls=True)


def _levels(index: Any) -> list[Any]:
    if not isinstance(index, pd.MultiIndex):
        return [index]
    # An integer would first be taken for a level's name.
    unnamed = index.set_names([None] * index.nlevels)
    return [unnamed.get_level_values(n).set_names([name]) for n, name in enumerate(index.names)]


def _joined(levels: list[Any], names: list[Any]) -> Any:
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    return index.set_names(list(map(_name_from_json, names)))


def _name_as_json(name: Any) -> Any:
    if isinstance(name, tuple):
        return list(map(_name_as_json, name))
    if isinstance(name, np.number | np.bool_):
        return name.item()
    if not isinstance(name, _JSON_SCALARS):
        raise ValueError(f"an index has the name `{name}`, which is a `{type(name).__name__}`; name it with text")
    return name


def _name_from_json(name: Any) -> Any:
    return tuple(map(_name_from_json, name)) if isinstance(name, list) else name


def _packed(level: Any) -> _Labels:
    name = _name_as_json(level.name)
    # Unlike a column, these may be of several types.
    if level.dtype == object and all(isinstance(label, (*_JSON_SCALARS, tuple, np.number)) for label in level):
        return _Labels(name=name, values=list(map(_name_as_json, level)), note={})
    column, note = pandas_columns.to_arrow(level)
    return _Labels(name=name, values=pandas_columns.packed(column), note=note)


def _unpacked(level: _Labels) -> Any:
    if isinstance(level["values"], list):
        return pd.Index(list(map(_name_from_json, level["values"])), dtype=object, tupleize_cols=False)
    return pandas_columns.unpacked(level["values"], level["note"])


def _labels_of(names: list[str], labelled: list[str], levels: list[_Labels]) -> Any:
    labels = _joined(list(map(_unpacked, levels)), [level["name"] for level in levels])
    positions = {name: position for position, name in enumerate(labelled)}
    for name in names:
        if name not in positions:  # Another library added it.
            positions[name] = len(labels)
            labels = (labels if labels.nlevels > 1 else labels.astype(object)).insert(len(labels), name)
    return labels if names == labelled else labels.take([positions[name] for name in names])


def _title(values: Any) -> str:
    if not isinstance(values, pd.Index):
        return f"the column `{values.name}`"
    return "the index" if values.name is None else f"the index `{values.name}`"


@contextlib.contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise ValueError(f"{what} cannot be sent: {error}") from None
