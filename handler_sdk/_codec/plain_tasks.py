"""Passes files and tables to and from Airflow's own tasks, which have their other values serialised by Airflow."""

import contextlib
import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from handler_sdk import _files
from handler_sdk._codec import attrs_classes, tables
from handler_sdk._codec.file_types import open_references
from handler_sdk._codec.functions import TypedFunction
from handler_sdk._codec.names import Names
from handler_sdk._codec.values import Codec, codec_for
from handler_sdk._files import File


def store_files(value: Any, folder: str | None = None) -> Any:
    """The value, with a reference in place of each table and `File`. They are stored in `folder`, or else the try's.

    Raises `ValueRefused` for a record that a handler would misread, or change by reading it.
    """

    def store(part: Any) -> Any:
        if codec := _codec_of_record(part.__class__):
            codec.refuse_misreading(part, _as_airflow_writes)
            codec.refuse_changes(part)
        if tables.table_class_of(type(part)):
            part = tables.write(part)
        return _files.send(part) if isinstance(part, File) else part

    with _files.writing_to(folder) if folder else contextlib.nullcontext():
        return _replace(value, store)


def open_files(value: Any) -> Any:
    """The value, with a `File` in place of each reference, or a table of the library that wrote it."""
    return _replace(value, lambda part: open_references(part) if _files.is_reference(part) else part)


def replace_references(value: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """The value, with each reference in it changed. It is the same object if it has none."""
    return _replace(value, lambda part: change(part) if _files.is_reference(part) else part)


def taking_files(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a task's function, so that the files and tables in its arguments are what their annotations ask for."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = tuple(map(_fetched, args)), {name: _fetched(value) for name, value in kwargs.items()}
        # Reading the annotations takes time, and most tasks are given no file.
        if not _holds_files([args, kwargs]):
            return function(*args, **kwargs)
        typed = TypedFunction(function)
        bound = typed.signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            classes = typed.parameters[name].codec.classes if name in typed.parameters else frozenset()
            bound.arguments[name] = _replace(value, functools.partial(_as_one_of, classes))
        return function(*bound.args, **bound.kwargs)

    @functools.wraps(function)
    async def call_and_wait(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    @functools.wraps(function)
    def call_and_yield(*args: Any, **kwargs: Any) -> Any:
        return (yield from call(*args, **kwargs))

    if inspect.isgeneratorfunction(function):
        return call_and_yield
    return call_and_wait if inspect.iscoroutinefunction(function) else call


@functools.cache
def _codec_of_record(cls: Any) -> Codec | None:
    if not any(hasattr(cls, mark) for mark in ("__dataclass_fields__", "__attrs_attrs__", "__pydantic_fields__")):
        return None
    names = Names(may_import=False)
    return codec_for(names.resolve(cls, {}), names)


def _as_airflow_writes(value: Any) -> Any:
    """A model dumps itself, and any other record is taken apart by its fields' names."""

    def taken_apart(part: Any) -> Any:
        cls: Any = type(part)
        if hasattr(cls, "model_dump"):
            return part.model_dump(mode="json")
        if dataclasses.is_dataclass(cls) or attrs_classes.is_attrs(cls):
            fields = getattr(cls, "__attrs_attrs__", None) or dataclasses.fields(cls)
            return {field.name: _as_airflow_writes(getattr(part, field.name)) for field in fields}
        return part

    return _replace(value, taken_apart)


def _as_one_of(classes: frozenset[type], part: Any) -> Any:
    wanted = sorted(filter(tables.is_table_class, classes), key=str)
    if _files.is_reference(part):
        part = _files.receive(part) if wanted or File in classes else open_references(part)
    if not wanted or isinstance(part, tuple(classes)):
        return part
    if isinstance(part, File):
        return tables.read(part, wanted[0]) if part.media_type == tables.MEDIA_TYPE else part
    if not tables.table_class_of(type(part)):
        return part
    return tables.convert(part, wanted[0])


def _fetched(value: Any) -> Any:
    """Airflow gives the results of a mapped task as a lazy sequence. If they start with a file, they become a list."""
    is_lazy = isinstance(value, Sequence) and not isinstance(value, list | tuple | str | bytes)
    return list(value) if is_lazy and len(value) and _holds_files(value[0]) else value


def _holds_files(value: Any) -> bool:
    def mark(part: Any) -> Any:
        is_file = _files.is_reference(part) or isinstance(part, File) or tables.table_class_of(type(part))
        return None if is_file else part

    return _replace(value, mark) is not value


def _replace(value: Any, change: Callable[[Any], Any]) -> Any:
    """Changes the parts of lists, tuples, dicts and dataclasses. Whatever holds no change stays the same object."""
    if type(value) in (str, int, float, bool, type(None)):
        return value
    if (changed := change(value)) is not value:
        return changed
    if isinstance(value, dict):
        parts = dict(value)
    elif isinstance(value, list | tuple):
        parts = dict(enumerate(value))
    elif dataclasses.is_dataclass(type(value)):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    else:
        return value
    changes = {key: new for key, old in parts.items() if (new := _replace(old, change)) is not old}
    if not changes:
        return value
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)((parts | changes).values())
    if isinstance(value, dict):
        return parts | changes
    record = copy.copy(value)  # `dataclasses.replace` would run `__post_init__` again.
    for name, part in changes.items():
        object.__setattr__(record, name, part)
    return record
