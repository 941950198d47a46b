"""Reads a table's columns from what other libraries let people write. Never imports those libraries.

Those are pandera's `DataFrame[Model]`, and `Annotated` with a schema of pyarrow, polars or pandera.
"""

import contextlib
import functools
import operator
import sys
import types
import typing
from collections.abc import Iterator
from typing import Annotated, Any

from handler_sdk._codec import tables
from handler_sdk._codec.nodes import Node
from handler_sdk._columns import Columns, Keywords
from handler_sdk._files import File

_HOOK = "__get_pydantic_core_schema__"
_BY_CLASS = {
    "boolean": ("Bool", "Boolean"),
    "integer": ("Int", "IntegerType"),
    "float": ("Float", "FloatType"),
    "decimal": ("Decimal",),
    "string": ("String",),
    "binary": ("Binary",),
    "timestamp": ("Timestamp", "Datetime"),
    "date": ("Date",),
    "time": ("Time",),
    "duration": ("Timedelta", "Duration"),
    "list": ("List", "Array", "PythonList", "ArrowList"),
    "struct": ("Struct", "PythonTypedDict", "ArrowStruct"),
}
"""The classes from which the types of pandera and polars derive."""
_BY_ARROW_NAME = {
    "boolean": ("bool",),
    "integer": ("int", "uint"),
    "float": ("halffloat", "float", "double"),
    "decimal": ("decimal",),
    "string": ("string", "large_string"),
    "binary": ("binary", "large_binary", "fixed_size_binary"),
    "timestamp": ("timestamp",),
    "date": ("date",),
    "time": ("time32", "time64"),
    "duration": ("duration",),
    "list": ("list", "large_list", "fixed_size_list", "map"),
    "struct": ("struct",),
}
"""How the names of pyarrow's types start."""


def with_columns(annotation: Any) -> Any:
    """The annotation, with each table in it as a class that pydantic takes as it is, and its `Columns`."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if type(annotation).__name__ == "TypeAliasType" and _table_class(annotation.__value__):
        return with_columns(annotation.__value__)
    if origin is Annotated:
        inner, *marks = parts
        columns = next(filter(None, map(_columns_of_schema, marks)), None)
        if columns and (declared := _declared(inner, columns)) is not None:
            rest = [mark for mark in marks if not _columns_of_schema(mark)]
            return Annotated[declared, *rest] if rest else declared
        return annotation if (changed := with_columns(inner)) is inner else Annotated[changed, *marks]
    if cls := _table_class(annotation):
        columns = next(filter(None, map(_columns_of_schema, parts)), None)
        return Annotated[cls, columns] if columns else cls
    changed = tuple(map(with_columns, parts)) if origin is not typing.Literal else parts
    if all(map(operator.is_, changed, parts)):
        return annotation
    return functools.reduce(operator.or_, changed) if _is_union(annotation) else origin[changed]


def only_columns_in(annotation: Any) -> Columns | None:
    """Those of the one table in a field's annotation, which pydantic has read without `with_columns`."""
    found = list(_declarations(with_columns(annotation)))
    return found[0] if len(found) == 1 else None


@contextlib.contextmanager
def without_panderas_hooks() -> Iterator[None]:
    """In this block, pydantic reads pandera's frames as tables. Pandera's own hooks raise for many column types."""
    modules = filter(None, map(sys.modules.get, ("pandera.typing.pandas", "pandera.typing.polars")))
    hooks = {module.DataFrame: vars(module.DataFrame).get(_HOOK) for module in modules if hasattr(module, "DataFrame")}
    try:
        for cls in filter(hooks.get, hooks):
            setattr(cls, _HOOK, staticmethod(lambda source, handler: handler.generate_schema(with_columns(source))))
        yield
    finally:
        for cls in filter(hooks.get, hooks):
            setattr(cls, _HOOK, hooks[cls])


def of_pandera(node: Node) -> Node | None:
    """For the node that pandera's hook has made in a model, which takes JSON: that of a table, with its columns."""
    function = node["function"]["function"] if node.get("type") == "function-plain" else None
    if not isinstance(function, functools.partial) or "schema_model" not in function.keywords:
        return None
    cls, columns = _table_class(getattr(function.func, "__self__", None)), function.keywords["schema_model"]
    return cls and {"type": "is-instance", "cls": cls, "columns": _columns_of_schema(columns)}


def _declarations(annotation: Any) -> Iterator[Columns | None]:
    parts = typing.get_args(annotation)
    if typing.get_origin(annotation) is Annotated and (_table_class(parts[0]) or parts[0] is File):
        yield next((mark for mark in parts if isinstance(mark, Columns)), None)
    elif _table_class(annotation):
        yield None
    else:
        for part in parts:
            yield from _declarations(part)


def _is_union(annotation: Any) -> bool:
    return typing.get_origin(annotation) in (typing.Union, types.UnionType)


def _declared(annotation: Any, columns: Columns) -> Any:
    """A table, a file or a union with such members, with those columns. None for any other annotation."""
    if _is_union(annotation):
        members = {member: _declared(member, columns) for member in typing.get_args(annotation)}
        declared = (member if own is None else own for member, own in members.items())
        return functools.reduce(operator.or_, declared) if any(members.values()) else None
    cls = File if annotation is File else _table_class(annotation)
    return cls and Annotated[cls, columns]


def _table_class(annotation: Any) -> Any:
    """Pandera's classes are only for annotations, so they stand for their bases."""
    cls = typing.get_origin(annotation) or annotation
    if cls is Annotated:
        return _table_class(typing.get_args(annotation)[0])
    base = tables.table_class_of(cls) if isinstance(cls, type) else None
    return base and (base if _library(cls) == "pandera" else cls)


def _library(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _columns_of_schema(schema: Any) -> Columns | None:
    if isinstance(schema, Columns):
        return schema
    if isinstance(schema, type):
        is_model = any(_library(base) == "pandera" for base in schema.__mro__) and hasattr(schema, "to_schema")
        return _of_pandera(schema.to_schema(), [*getattr(schema, "__fields__", ())]) if is_model else None  # type: ignore[attr-defined]
    match _library(type(schema)), type(schema).__name__:
        case "pandera", "DataFrameSchema":
            return _of_pandera(schema, [])
        case "polars", "Schema":
            columns = [{"name": name, "type": _type_by_class(kind)} for name, kind in schema.items()]
        case "pyarrow", "Schema":
            # A field is nullable unless its author said otherwise, so that is no claim that it has nulls.
            columns = [
                {"name": field.name, "type": _type_in_arrow(field.type)}
                | ({} if field.nullable else {"nullable": False})
                for field in schema
            ]
        case _:
            return None
    return Columns._of({"x-columns": columns}, {"x-columns": columns})


def _of_pandera(schema: Any, field_names: list[Any]) -> Columns:
    """A consumer's schema may convert, fill in or drop what it is given, and then asks for less than it produces."""
    accepted, produced = [], []
    index = getattr(schema, "index", None)
    levels = getattr(index, "indexes", [index]) if index else []
    parts = [(name, part) for name, part in schema.columns.items() if not part.regex]
    for name, part in [*parts, *((level.name, level) for level in levels if level.name is not None)]:
        column = {"name": str(name), "type": _type_by_class(schema.dtype or part.dtype), "nullable": part.nullable}
        column |= {} if getattr(part, "required", True) else {"optional": True}
        produced.append(column)
        has_default = part.default is not None
        if schema.coerce or part.coerce or part.parsers:
            column = column | {"type": "any"}
        if has_default or part.parsers or part.drop_invalid_rows or schema.drop_invalid_rows:
            column = column | {"nullable": True}
        if schema.add_missing_columns and (has_default or part.nullable):
            column = column | {"optional": True}
        accepted.append(column)
    # An index is a column for other libraries if it has a name, which a model need not insist on.
    named = {str(name) for name in schema.columns} | {column["name"] for column in produced}
    produced += [{"name": str(name), "type": "any", "optional": True} for name in field_names if str(name) not in named]
    more: Keywords = {"x-more-columns": True} if len(parts) < len(schema.columns) else {}
    return Columns._of({} if schema.parsers else {"x-columns": accepted}, {"x-columns": produced} | more)


def _type_by_class(dtype: Any) -> str:
    """Categories may be of any type, so they are `any` too."""
    names = (cls.__name__ for cls in type(dtype).__mro__)
    return next((kind for name in names for kind, known in _BY_CLASS.items() if name in known), "any")


def _type_in_arrow(arrow_type: Any) -> str:
    name = str(arrow_type)
    if name.startswith(("dictionary", "run_end_encoded")):
        return _type_in_arrow(arrow_type.value_type)
    return next((kind for kind, starts in _BY_ARROW_NAME.items() if name.startswith(starts)), "any")
