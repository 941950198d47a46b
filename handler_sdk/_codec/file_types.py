"""The core schema of a table, and the opening of files and tables where no type names them."""

import functools
from typing import Any

from handler_sdk import _files
from handler_sdk._codec import nodes, tables
from handler_sdk._codec.nodes import Node


def table_node(cls: type) -> Node:
    """`cls` may be a subclass of a library's table. A result need not be of it, and an argument is made one."""
    base = tables.table_class_of(cls)
    assert base
    return nodes.reference(functools.partial(_read_table, cls, base), base, tables.MEDIA_TYPE)


def open_references(value: Any) -> Any:
    """A JSON value with a `File` for each reference in it, or a table of the library that wrote it."""
    if _files.is_reference(value):
        file = _files.receive(value)
        cls = tables.class_that_wrote(file)
        return tables.read(file, cls) if cls else file
    if type(value) is dict:
        return {key: open_references(item) for key, item in value.items()}
    return list(map(open_references, value)) if type(value) is list else value


def _read_table(cls: Any, base: type, value: Any) -> Any:
    if isinstance(value, base):
        return value
    if not _files.is_reference(value):
        raise ValueError("input should be a table")
    table = tables.read(_files.receive(value, tables.MEDIA_TYPE), base)
    if cls is base or base.__module__.startswith("pyarrow"):  # Pyarrow makes no instance of a subclass.
        return table
    try:
        return cls(table.collect() if base.__name__ == "LazyFrame" else table)
    except Exception as error:
        raise ValueError(f"a `{cls.__name__}` cannot be made of the table: {error}") from None
