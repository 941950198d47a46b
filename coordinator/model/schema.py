"""Takes a JSON Schema apart into the branches that a value could follow, and names it as a Python type.

Besides the standard keywords, a schema may have these:

- `x-aliases`, on a record: for each property, the other keys under which it is read.
- `x-validator`, on a branch of a union: the handler's own code may accept values that the other branches do not.
- `x-columns`, on a table: its `Column`s. With `x-more-columns`, it has others whose names are not known.
- `x-decimal`, on a number: it is read with all its digits.
- `x-rounded`, on a number: it is a decimal that Airflow stores as a float.
- `x-secret`: the value is a secret, and only asterisks are sent.
- `x-unsendable`: the name of a type that has no JSON form.
"""

import json
from typing import Any
from urllib.parse import unquote

import msgspec

from coordinator.model.columns import Column, read_columns
from coordinator.model.contract import Schema, Signature

ANY = "any"
TABLE = "application/vnd.apache.arrow.file"
"""The media type of a table."""
_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_NAMES = {"null": "None", "boolean": "bool", "integer": "int", "number": "float", "string": "str", ANY: "Any"}
_FORMAT_NAMES = {"date": "date", "date-time": "datetime", "time": "time", "duration": "timedelta", "uuid": "UUID"}
_DEEPEST_NAME = 6


class SchemaView(msgspec.Struct, frozen=True):
    """Part of a schema, with the whole schema that its `$ref`s point into."""

    schema: Any
    root: Schema

    @classmethod
    def of(cls, schema: Schema) -> "SchemaView":
        return cls(schema, schema)

    def branches(self) -> list["Variant"]:
        """Unions are flattened and local references followed. Whatever is not understood is `ANY`."""
        found: list[Variant] = []
        pending: list[tuple[Any, str | None]] = [(self.schema, None)]
        visited = set()
        while pending:
            schema, name = pending.pop()
            if schema is False or id(schema) in visited:
                continue
            visited.add(id(schema))
            if not isinstance(schema, dict):
                found.append(Variant(ANY, {}, self.root))
            elif isinstance(reference := schema.get("$ref"), str):
                pending.append((self.follow(reference), unquote(reference.rpartition("/")[2]).strip("#") or None))
            elif "type" not in schema and isinstance(options := schema.get("anyOf", schema.get("oneOf")), list):
                pending += ((option, None) for option in reversed(options))
            elif isinstance(parts := schema.get("allOf"), list) and len(parts) == 1 and "type" not in schema:
                pending.append((parts[0], name))
            else:
                found += _plain_branches(schema, self.root, name)
        return found

    def declared_branches(self) -> list["Variant"]:
        """The branches that the author wrote, without the one that stands for a validator."""
        return [branch for branch in self.branches() if not branch.is_validator]

    def follow(self, reference: str) -> Any:
        """The schema that a `$ref` points to, or True if it points outside."""
        target: Any = self.root
        if reference != "#" and not reference.startswith("#/"):
            return True
        for step in reference.split("/")[1:]:
            step = unquote(step).replace("~1", "/").replace("~0", "~")
            if isinstance(target, list):
                target = {str(index): item for index, item in enumerate(target)}
            target = target.get(step, True) if isinstance(target, dict) else True
        return target

    def name(self, depth: int = 0) -> str:
        return " | ".join(dict.fromkeys(branch.name(depth) for branch in self.declared_branches())) or "Never"


class Variant(msgspec.Struct, frozen=True):
    """One JSON type, perhaps narrowed to a few `values`."""

    type: str
    schema: dict[str, Any]
    root: Schema
    values: tuple[Any, ...] | None = None
    referred_as: str | None = None

    def part(self, keyword: str) -> SchemaView:
        """`items` or `additionalProperties`."""
        return SchemaView(self.schema.get(keyword, True), self.root)

    @property
    def fields(self) -> dict[str, SchemaView]:
        properties = self.schema.get("properties")
        return (
            {key: SchemaView(value, self.root) for key, value in properties.items()}
            if isinstance(properties, dict)
            else {}
        )

    @property
    def required(self) -> list[str]:
        names = self.schema.get("required")
        return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []

    def keys_of(self, field: str) -> list[str]:
        """Each key under which a field is read, starting with its own."""
        aliases = self.schema.get("x-aliases")
        others = aliases.get(field) if isinstance(aliases, dict) else None
        return [field, *map(str, others)] if isinstance(others, list) else [field]

    @property
    def field_names(self) -> dict[str, str]:
        """The field that each key is read into."""
        return {key: field for field in self.fields for key in self.keys_of(field)}

    @property
    def is_closed(self) -> bool:
        return self.schema.get("additionalProperties") is False

    @property
    def is_validator(self) -> bool:
        return self.schema.get("x-validator") is True

    @property
    def is_file(self) -> bool:
        return self.type == "object" and self.schema.get("format") == "file"

    @property
    def media_type(self) -> str | None:
        """A file's, if it is declared."""
        declared = self.schema.get("contentMediaType")
        return declared if isinstance(declared, str) else None

    @property
    def columns(self) -> tuple[Column, ...] | None:
        """A table's, if they are declared."""
        return read_columns(self.schema["x-columns"]) if self.is_file and "x-columns" in self.schema else None

    @property
    def has_more_columns(self) -> bool:
        return self.schema.get("x-more-columns") is True

    @property
    def positions(self) -> list[SchemaView]:
        """The items of a tuple."""
        items = self.schema.get("prefixItems")
        return [SchemaView(item, self.root) for item in items] if isinstance(items, list) else []

    @property
    def title(self) -> str | None:
        title = self.schema.get("title")
        return title if isinstance(title, str) else self.referred_as

    def name(self, depth: int = 0) -> str:
        if self.values is not None and self.type != "null":
            return f"Literal[{', '.join(map(_literal, self.values[:6]))}{', ...' * (len(self.values) > 6)}]"
        if columns := self.columns:
            return f"Table[{', '.join(map(str, columns))}{', ...' * self.has_more_columns}]"
        if self.is_file:
            return {None: "File", TABLE: "Table"}.get(self.media_type, f"File[{self.media_type}]")
        if "x-unsendable" in self.schema:
            return str(self.schema["x-unsendable"])
        if self.type not in ("array", "object"):
            return _FORMAT_NAMES.get(str(self.schema.get("format"))) or _NAMES[self.type]
        if self.fields:
            return self.title or f"{{{', '.join(list(self.fields)[:6])}{', ...' * (len(self.fields) > 6)}}}"
        if depth >= _DEEPEST_NAME:
            return "..."
        if self.positions:
            return f"tuple[{', '.join(position.name(depth + 2) for position in self.positions)}]"
        item = self.part("items" if self.type == "array" else "additionalProperties").name(depth + 2)
        if self.type == "array":
            return "list" if item == "Any" else f"list[{item}]"
        return "dict" if item in ("Any", "Never") else f"dict[str, {item}]"


def json_type(value: Any) -> str:
    return next((name for kind, name in _TYPES.items() if isinstance(value, kind)), ANY)


def covers_media_type(wide: str | None, narrow: str | None) -> bool:
    """Whether each file of type `narrow` is of type `wide`, which may be like `image/*`. None stands for any type."""
    wide_parts, narrow_parts = ((text or "*/*").partition(";")[0].strip().lower().split("/") for text in (wide, narrow))
    return all(part in ("*", other) for part, other in zip(wide_parts, narrow_parts, strict=False))


def show_signature(signature: Signature, *, with_result: bool = True) -> str:
    parameters = []
    for parameter in signature.parameters.values():
        kind = SchemaView.of(parameter.schema).name()
        default = "" if parameter.required else f" = {_default(parameter.default)}"
        parameters.append(parameter.name + ("" if kind == "Any" else f": {kind}") + default)
    result = SchemaView.of(signature.returns).name()
    return f"{signature.name}({', '.join(parameters)})" + (f" -> {result}" if with_result and result != "Any" else "")


def _default(text: str | None) -> str:
    if text is None or len(text) > 40:
        return "..."
    return {"null": "None", "true": "True", "false": "False"}.get(text, text)


def _literal(value: Any) -> str:
    return _default(json.dumps(value, ensure_ascii=False))


def _plain_branches(schema: dict[str, Any], root: Schema, name: str | None) -> list[Variant]:
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    if isinstance(values, list):
        kinds = dict.fromkeys(map(json_type, values))
        return [Variant(kind, schema, root, tuple(v for v in values if json_type(v) == kind), name) for kind in kinds]
    declared = schema.get("type", "object" if "properties" in schema else ANY)
    return [
        Variant(kind if kind in _TYPES.values() else ANY, schema, root, None, name)
        for kind in (declared if isinstance(declared, list) else [declared])
    ]
