"""The core schema of a table, and the opening of files and tables where no type names them."""

import functools
from typing import Any

from handler_sdk import _files
from handler_sdk._codec import nodes, tables
from handler_sdk._codec.nodes import Node


def table_node(cls: type) -> Node:
    return nodes.reference(functools.partial(_read_table, cls), cls, tables.MEDIA_TYPE)


def open_references(value: Any) -> Any:
    """A JSON value with a `File` for each reference in it, or a table of the library that wrote it."""
    if _files.is_reference(value):
        file = _files.receive(value)
        cls = tables.class_that_wrote(file)
        return tables.read(file, cls) if cls else file
    if type(value) is dict:
        return {key: open_references(item) for key, item in value.items()}
    return list(map(open_references, value)) if type(value) is list else value


def _read_table(cls: type, value: Any) -> Any:
    if isinstance(value, cls):
        return value
    if not _files.is_reference(value):
        raise ValueError("input should be a table")
    return tables.read(_files.receive(value, tables.MEDIA_TYPE), cls)
