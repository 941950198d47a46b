"""Writes and reads the tables of pandas, polars and pyarrow as Arrow IPC files.

None of these libraries is imported until a handler has one of its tables to write or to read.
"""

import contextlib
import filecmp
import importlib
import re
import sys
import tempfile
from typing import Any

from handler_sdk import _files
from handler_sdk._columns import TABLE_MEDIA_TYPE
from handler_sdk._files import File

MEDIA_TYPE = TABLE_MEDIA_TYPE
_CLASSES = {"pandas": ("DataFrame",), "polars": ("DataFrame", "LazyFrame"), "pyarrow": ("Table", "RecordBatch")}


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
        table = _pandas_frames().to_arrow(table)
    try:
        _write_arrow(table, arrow.OSFile(str(file), "wb"))
    except arrow.ArrowException:
        _name_unwritable_column(table)
        raise
    return file


def read(file: File, cls: type) -> Any:
    """Pyarrow maps the file into memory. A pandas frame is a copy of that, since it can be changed in place."""
    library = _import(_library(cls))
    panics = (library.exceptions.PanicException,) if _library(cls) == "polars" else ()
    faults: tuple[type[BaseException], ...] = (Exception, *panics)
    try:
        if _library(cls) == "polars":
            with file.path.open("rb") as source:  # Given a path, polars would expand `*` and `[` in it.
                frame = library.read_ipc(source)
            return frame.lazy() if cls.__name__ == "LazyFrame" else frame
        arrow = _import("pyarrow")
        frames = _pandas_frames() if _library(cls) == "pandas" else None
        table = arrow.ipc.open_file(arrow.memory_map(str(file))).read_all()
        from handler_sdk._codec import first_release_tables

        if first_release_tables.is_one(file.path.name, table):
            if frames:
                return first_release_tables.as_frame(table)
            table = first_release_tables.with_index_column(table)
        if cls.__name__ == "RecordBatch":
            return _as_batch(table)
        return frames.from_arrow(table) if frames else table
    except faults as error:
        raise ValueError(f"`{file.path.name}` cannot be read as a table: {_why_unread(file, error)}") from None


def have_same_values(table: Any, read: Any) -> bool:
    """Whether `read` is as `table` would be after a trip to its library. Writes the table once more."""
    cls = table_class_of(type(read))
    if cls is None or cls.__name__ == "LazyFrame":
        return True
    if type(table) is type(read) and table.equals(read):
        return True
    # Arrow's own comparison takes a NaN for a difference, so it is the files that are compared.
    with tempfile.TemporaryDirectory() as folder, _files.writing_to(folder):
        return filecmp.cmp(write(convert(table, cls)), write(read), shallow=False)


def convert(table: Any, cls: type) -> Any:
    """The table as a handler that declares `cls` would get it."""
    # What is mapped into memory outlives its file.
    with tempfile.TemporaryDirectory() as folder, _files.writing_to(folder):
        return read(write(table), cls)


def warm_up(classes: set[type]) -> None:
    """Do the imports that would come late, and that each forked try would therefore repeat."""
    uses_pandas = any(_library(cls) == "pandas" for cls in classes)
    if uses_pandas or "pyarrow" in sys.modules:
        arrow = _import("pyarrow")
        # The first time that pyarrow converts a Python value, it imports pandas to see if the value is from there.
        arrow.array([0])
        importlib.import_module("handler_sdk._codec.first_release_tables")
        if "pandas" in sys.modules:
            importlib.import_module("pyarrow.pandas_compat")
    if uses_pandas:
        _pandas_frames()


def _why_unread(file: File, error: BaseException) -> str:
    """Polars panics at a zone that has no name, such as +05:30, and does not say in which column."""
    if not (zone := re.search(r"unable to parse time zone: '([^']+)'", str(error))):
        return str(error)
    column = "a column"
    with contextlib.suppress(ValueError, OSError, StopIteration):  # Polars does not need pyarrow.
        schema = _import("pyarrow").ipc.open_file(str(file)).schema
        column = next(f"the column `{field.name}`" for field in schema if f"tz={zone[1]}]" in str(field.type))
    return (
        f"{column} has the time zone `{zone[1]}`, which polars lacks; have its producer convert it to UTC or to a "
        "named zone, or take the table with pandas or pyarrow"
    )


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


def _write_arrow(table: Any, sink: Any) -> None:
    arrow = _import("pyarrow")
    # A file has one dictionary for each column, where a table may have one for each chunk.
    options = arrow.ipc.IpcWriteOptions(unify_dictionaries=True)
    with sink, arrow.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write(table)
        if isinstance(table, arrow.Table) and not len(table):
            # Nothing has been written, and so no categories either.
            writer.write(_as_batch(table))


def _as_batch(table: Any) -> Any:
    arrow = _import("pyarrow")
    columns = [one.combine_chunks() if one.num_chunks else arrow.nulls(0, one.type) for one in table.columns]
    return arrow.RecordBatch.from_arrays(columns, schema=table.schema)


def _name_unwritable_column(table: Any) -> None:
    arrow = _import("pyarrow")
    for position, name in enumerate(table.column_names):
        try:
            _write_arrow(table.select([position]), arrow.MockOutputStream())
        except arrow.ArrowException as error:
            raise ValueError(f"the column `{name}` cannot be sent: {error}") from None


def _pandas_frames() -> Any:
    for library in ("pandas", "pyarrow"):
        _import(library)
    from handler_sdk._codec import pandas_frames

    return pandas_frames
