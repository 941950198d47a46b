"""Writes and reads the tables of pandas, polars and pyarrow as Arrow IPC files.

None of these libraries is imported until a handler has one of its tables to write or to read.
"""

import importlib
import json
import sys
import warnings
from typing import Any

from handler_sdk._files import File

MEDIA_TYPE = "application/vnd.apache.arrow.file"
_CLASSES = {"pandas": ("DataFrame",), "polars": ("DataFrame", "LazyFrame"), "pyarrow": ("Table", "RecordBatch")}
_OBJECT_COLUMNS = b"python_object_columns"
"""In a schema's metadata: the positions of the columns in which pandas held Python's own objects."""


def is_table_class(cls: type) -> bool:
    return cls.__name__ in _CLASSES.get(_library(cls), ())


def table_class_of(cls: type) -> type | None:
    """The kind of table that instances of a class are, if they are tables."""
    return next(filter(is_table_class, cls.__mro__), None)


def class_that_wrote(file: File) -> type | None:
    """The class of the table that `write` stored in a file. It is in the name, which stays with the file."""
    match file.path.name.split("."):
        case [library, name, "arrow"] if file.media_type == MEDIA_TYPE and name in _CLASSES.get(library, ()):
            cls: type = getattr(_import(library), name)
            return cls
    return None


def write(table: Any) -> File:
    """Raises `ValueError` for a table that Arrow cannot hold as it is."""
    cls = table_class_of(type(table))
    assert cls
    file = File.new(f"{_library(cls)}.{cls.__name__}.arrow", MEDIA_TYPE)
    if _library(cls) == "polars":
        _write_polars(table, file)
        return file
    arrow = _import("pyarrow")
    if _library(cls) == "pandas":
        table = _from_pandas(table)
    # A file has one dictionary for each column, where a table may have one for each chunk.
    options = arrow.ipc.IpcWriteOptions(unify_dictionaries=True)
    with arrow.OSFile(str(file), "wb") as sink, arrow.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write(table)
    return file


def read(file: File, cls: type) -> Any:
    """Pyarrow maps the file into memory. A pandas frame is a copy of that, since it can be changed in place."""
    library = _import(_library(cls))
    try:
        if _library(cls) == "polars":
            with file.path.open("rb") as source:  # Given a path, polars would expand `*` and `[` in it.
                frame = library.read_ipc(source)
            return frame.lazy() if cls.__name__ == "LazyFrame" else frame
        arrow = _import("pyarrow")
        table = arrow.ipc.open_file(arrow.memory_map(str(file))).read_all()
        if cls.__name__ == "RecordBatch":
            columns = [column.combine_chunks() for column in table.columns]
            return arrow.RecordBatch.from_arrays(columns, schema=table.schema)
        return _to_pandas(table) if _library(cls) == "pandas" else table
    except Exception as error:
        raise ValueError(f"`{file.path.name}` cannot be read as a table: {error}") from None


def warm_up(classes: set[type]) -> None:
    """Do the imports that would come late, and that each forked try would therefore repeat."""
    uses_pandas = any(_library(cls) == "pandas" for cls in classes)
    if uses_pandas or "pyarrow" in sys.modules:
        arrow = _import("pyarrow")
        # The first time that pyarrow converts a Python value, it imports pandas to see if the value is from there.
        arrow.array([0])
        if "pandas" in sys.modules:
            importlib.import_module("pyarrow.pandas_compat")


def _library(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _import(library: str) -> Any:
    try:
        return importlib.import_module(library)
    except ImportError as error:
        raise ValueError(f"this table needs {library}, which cannot be imported ({error})") from None


def _write_polars(frame: Any, file: File) -> None:
    polars = _import("polars")
    if isinstance(frame, polars.LazyFrame):
        frame = frame.collect()
    if objects := [name for name, kind in frame.schema.items() if kind == polars.Object]:
        raise ValueError(f"the column `{objects[0]}` holds Python objects, which Arrow cannot store")
    # The newest layout has string views, which many readers in other languages lack.
    frame.write_ipc(file.path, compat_level=polars.CompatLevel.oldest())


def _from_pandas(frame: Any) -> Any:
    arrow = _import("pyarrow")
    if frame.columns.inferred_type in ("mixed", "mixed-integer") and frame.columns.nlevels == 1:
        raise ValueError("the columns' names are of several types, and would all arrive as text; rename them")
    try:
        with warnings.catch_warnings(action="ignore"):
            table = arrow.Table.from_pandas(frame)
    except (arrow.ArrowException, OverflowError) as error:
        raise ValueError(f"Arrow cannot store it: {'; '.join(map(str, reversed(error.args)))}") from None
    objects = [
        position
        for position, kind in enumerate(frame.dtypes)
        if kind.name == "object" and _holds_python_objects(frame.iloc[:, position], table.column(position))
    ]
    return table.replace_schema_metadata(table.schema.metadata | {_OBJECT_COLUMNS: json.dumps(objects)})


def _holds_python_objects(column: Any, stored: Any) -> bool:
    """False for a column of numpy's arrays. Raises `ValueError` if Arrow changed a value to fit one type."""
    if _import("pandas").api.types.infer_dtype(column) in ("string", "bytes", "integer", "boolean", "decimal", "empty"):
        return True
    pairs = zip(column.tolist(), column.isna().tolist(), stored.to_pylist(), strict=True)
    for row, (value, is_missing, kept) in enumerate(pairs):
        if _library(type(value)) == "numpy" and value.ndim:
            return False
        if not is_missing and not _is_equal(value, kept):
            raise ValueError(
                f"row {row} of the column `{column.name}` would not arrive as it is, since Arrow gives a column "
                "one type; use values of one shape, or JSON text"
            )
    return True


def _is_equal(value: Any, kept: Any) -> bool:
    try:
        return bool(value == kept)
    except ValueError:  # It holds an array, which has no single answer.
        return False


def _to_pandas(table: Any) -> Any:
    # Without the option, integers with a gap become floats, and large ones are rounded.
    frame = table.to_pandas(integer_object_nulls=True)
    for position in json.loads((table.schema.metadata or {}).get(_OBJECT_COLUMNS, "[]")):
        values = _import("pandas").Series(table.column(position).to_pylist(), index=frame.index, dtype=object)
        frame.isetitem(position, values)
    return frame
