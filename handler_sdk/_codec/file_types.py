"""The core schemas of files and tables."""

import functools
from typing import Any

from handler_sdk import _files
from handler_sdk._codec import nodes, tables
from handler_sdk._codec.nodes import Node
from handler_sdk._files import File


def file_node(media_type: str | None) -> Node:
    serializer = {"type": "function-plain", "function": functools.partial(_write, media_type), "when_used": "json"}
    return _node(functools.partial(_read, media_type), File, media_type) | {"serialization": serializer}


def table_node(cls: type) -> Node:
    return _node(functools.partial(_read_table, cls), cls, tables.MEDIA_TYPE)


def open_references(value: Any) -> Any:
    """A JSON value with a `File` for each reference in it, or a table of the library that wrote it."""
    if _files.is_reference(value):
        file = _files.receive(value)
        cls = tables.class_that_wrote(file)
        return tables.read(file, cls) if cls else file
    if type(value) is dict:
        return {key: open_references(item) for key, item in value.items()}
    return list(map(open_references, value)) if type(value) is list else value


def _node(read: Any, cls: type, media_type: str | None) -> Node:
    schema = {"type": "object", "format": "file"} | ({"contentMediaType": media_type} if media_type else {})
    metadata = {"pydantic_js_functions": [lambda node, handler: dict(schema)]}
    return nodes.plain(read) | {"python_class": cls, "media_type": media_type, "metadata": metadata}


def _read(media_type: str | None, value: Any) -> File:
    if isinstance(value, File):
        return value
    if not _files.is_reference(value):
        raise ValueError("input should be a file")
    return _files.receive(value, media_type)


def _write(media_type: str | None, file: Any) -> dict[str, str]:
    if not isinstance(file, File):
        raise TypeError(f"a `{type(file).__name__}` is not a `File`")
    return _files.send(file, media_type)


def _read_table(cls: type, value: Any) -> Any:
    if isinstance(value, cls):
        return value
    if not _files.is_reference(value):
        raise ValueError("input should be a table")
    return tables.read(_files.receive(value, tables.MEDIA_TYPE), cls)
