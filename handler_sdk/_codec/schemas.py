"""Describes a type as JSON Schema: what it reads, what it writes, and what Airflow writes for it.

`coordinator.model.schema` explains the keywords that start with `x-`.
"""

import json
import warnings
from enum import Flag
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode
from pydantic_core import to_jsonable_python

from handler_sdk._codec import nodes
from handler_sdk._codec.foreign_classes import may_have_json_form
from handler_sdk._codec.nodes import Node, Rewriter, Tree

_WIDENED = "x-widened"
"""Marks a schema while it is being made. At the end, it gets a branch that stands for its validator."""
_ALIASES = "x-aliases"
"""A list of pairs until the end, since pydantic would take a key such as `$ref` for the keyword."""
_PLAIN_KINDS = {"none", "bool", "int", "float", "str", "nullable", "list", "dict", "typed-dict", "typed-dict-field"}
_PLAIN_KEYS = {
    *("type", "schema", "items_schema", "keys_schema", "values_schema", "fields", "required"),
    *("cls", "ref", "config", "extra_behavior", "is_read_by_pydantic"),
}
_BY_AIRFLOW, _BY_MODEL, _BY_MODEL_WITH_ALIASES = "airflow", "model", "aliases"


def json_schema(schema: Any, mode: JsonSchemaMode) -> bytes:
    """Empty, which stands for any value, if pydantic cannot describe the type."""
    try:
        with warnings.catch_warnings(action="ignore"):
            described = _finished(to_jsonable_python(_Generator().generate(schema, mode)))
        text = json.dumps(described, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        return text.encode() if described else b""
    except Exception:
        return b""


def is_written_as_read(node: Node) -> bool:
    """True only for the plainest types, which have one schema for both. It need then be made only once."""
    if node.get("type") not in _PLAIN_KINDS or any(value for key, value in node.items() if key not in _PLAIN_KEYS):
        return False
    children = [node[key] for key in ("schema", "items_schema", "keys_schema", "values_schema") if key in node]
    is_plain_config = node.get("config", {}).keys() <= {"title", "validate_by_alias", "validate_by_name"}
    return is_plain_config and all(map(is_written_as_read, [*children, *node.get("fields", {}).values()]))


def as_airflow_writes(tree: Tree) -> Any:
    """The core schema of a plain task's result, which Airflow serialises in its own way."""
    return _AsAirflowWrites(tree).run(_BY_AIRFLOW)


class _Methods(dict[str, Any]):
    """A generator's method for each kind of node, looked up when it is needed."""

    def __init__(self, generator: GenerateJsonSchema) -> None:
        self._generator = generator

    def __missing__(self, kind: str) -> Any:
        return getattr(self._generator, f"{kind.replace('-', '_')}_schema")


class _Generator(GenerateJsonSchema):
    def build_schema_type_to_method(self) -> Any:
        """Pydantic's own looks them all up, for each schema."""
        return _Methods(self)

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        if self.mode == "serialization" and nodes.is_secret(schema):
            return {"type": "string", "format": "password", "writeOnly": True, "x-secret": True}
        return super().generate_inner(schema)

    def ser_schema(self, schema: Any) -> dict[str, Any] | None:
        """A serializer with no return annotation may write anything."""
        return {} if nodes.is_own_serializer(schema) and "return_schema" not in schema else super().ser_schema(schema)

    def field_is_required(self, field: Any, total: bool) -> bool:
        """An object's field with a default may be left out of an argument, but is always in a result."""
        if self.mode == "serialization" and field["type"] != "typed-dict-field":
            return not field.get("serialization_exclude") and not field.get("serialization_exclude_if")
        return super().field_is_required(field, total)

    def field_is_present(self, field: Any) -> bool:
        return super().field_is_present(field) and not (self.mode == "serialization" and field.get("init_only"))

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_fields_schema(self, schema: Any) -> dict[str, Any]:
        return self._with_keys(schema, super().model_fields_schema(schema))

    def dataclass_args_schema(self, schema: Any) -> dict[str, Any]:
        return self._with_keys(schema, super().dataclass_args_schema(schema))

    def typed_dict_schema(self, schema: Any) -> dict[str, Any]:
        return self._with_keys(schema, super().typed_dict_schema(schema))

    def _with_keys(self, node: Node, described: dict[str, Any]) -> dict[str, Any]:
        """Adds the other keys that a record reads or passes over."""
        if self.mode == "serialization":
            return described
        properties = described["properties"]
        for name, field in nodes.fields_of(node).items():
            paths = field.get("validation_alias", [[name]])
            own, *others = [path[0] for path in paths if len(path) == 1] or [name]
            if others:
                described.setdefault(_ALIASES, []).append([own, others])
            # A schema cannot say that a field may be found deep within another.
            for path in (path for path in paths if len(path) > 1):
                properties.setdefault(path[0], {})
                described["required"] = [key for key in described.get("required", ()) if key != own]
        for key in node.get("ignored_keys", ()):
            properties.setdefault(key, {"readOnly": True})
        return described

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        return self._under_validator(schema, super().function_before_schema(schema))

    def function_wrap_schema(self, schema: Any) -> dict[str, Any]:
        return self._under_validator(schema, super().function_wrap_schema(schema))

    def _under_validator(self, node: Node, described: dict[str, Any]) -> dict[str, Any]:
        is_undescribed = nodes.is_own_validator(node) and "json_schema_input_schema" not in node
        return self._widened(described) if is_undescribed else described

    def _widened(self, described: dict[str, Any]) -> dict[str, Any]:
        return described | {_WIDENED: True} if self.mode == "validation" else described

    def model_schema(self, schema: Any) -> dict[str, Any]:
        described = super().model_schema(schema)
        return self._widened(described) if schema.get("custom_init") else described

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        described = super().decimal_schema(schema)
        for branch in described.get("anyOf", ()):
            branch |= {"x-decimal": True} if branch.get("type") == "number" else {}
        return described

    def enum_schema(self, schema: Any) -> dict[str, Any]:
        if issubclass(schema["cls"], Flag):
            return {"type": "integer", "title": schema["cls"].__name__}
        described = super().enum_schema(schema)
        return self._widened(described) if schema.get("missing") else described

    def json_schema(self, schema: Any) -> dict[str, Any]:
        described = super().json_schema(schema)
        if self.mode == "serialization":
            return described
        return {"anyOf": [described.pop("contentSchema"), described]}

    def dict_schema(self, schema: Any) -> dict[str, Any]:
        """Keys are text, so the schema of a key of another type would refuse them all."""
        described = super().dict_schema(schema)
        key_type = self.resolve_ref_schema(described.get("propertyNames", {})).get("type", "string")
        return described if key_type == "string" else nodes.without(described, "propertyNames")

    def union_schema(self, schema: Any) -> dict[str, Any]:
        """A member that only takes Python's objects is never the one that reads an argument."""
        readers = [choice for choice in nodes.choices_of(schema) if choice["type"] != "is-instance"]
        return super().union_schema(schema | {"choices": readers} if readers and self.mode == "validation" else schema)

    def any_schema(self, schema: Any) -> dict[str, Any]:
        if "unknown_class" in schema and self.mode == "serialization":
            return self.is_instance_schema({"cls": schema["unknown_class"]})
        return {}

    def is_instance_schema(self, schema: Any) -> dict[str, Any]:
        if self.mode == "serialization" and may_have_json_form(schema["cls"]):
            return {}
        return {"x-unsendable": getattr(schema["cls"], "__name__", str(schema["cls"]))}

    def is_subclass_schema(self, schema: Any) -> dict[str, Any]:
        return {"x-unsendable": "type"}

    def callable_schema(self, schema: Any) -> dict[str, Any]:
        return {"x-unsendable": "Callable"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}


def _finished(part: Any) -> Any:
    if isinstance(part, list):
        return list(map(_finished, part))
    if not isinstance(part, dict):
        return part
    part = {key: _finished(value) for key, value in part.items()}
    if isinstance(part.get(_ALIASES), list):
        part[_ALIASES] = dict(part[_ALIASES])
    if part.get(_WIDENED) is not True:
        return part
    definitions = {"$defs": part["$defs"]} if "$defs" in part else {}
    return definitions | {"anyOf": [nodes.without(part, _WIDENED, "$defs"), {"x-validator": True}]}


class _AsAirflowWrites(Rewriter):
    """Airflow has a model dump itself, without aliases. It takes any other value apart, and ignores annotations."""

    def rewrite(self, node: Node, mode: str) -> Node:
        kind, cls = node.get("type"), node.get("cls") or node.get("attrs_class")
        if kind == "model" or (mode != _BY_AIRFLOW and "config" in node):
            mode = _BY_MODEL_WITH_ALIASES if node.get("config", {}).get("serialize_by_alias") else _BY_MODEL
        if mode != _BY_MODEL_WITH_ALIASES:
            node = nodes.without(node, "serialization_alias", "alias")
        if mode != _BY_AIRFLOW or "python_class" in node or nodes.is_secret(node):
            return super().rewrite(node, mode)
        if kind == "decimal":
            return {"type": "float", "metadata": {"pydantic_js_updates": {"x-rounded": True}}}
        if hasattr(cls, "serialize") or kind in ("any", "is-instance", "function-plain"):
            return dict(nodes.ANY)
        if "attrs_class" in node:
            return self.visit(node["serialization"]["return_schema"], mode)
        if attrs_class := getattr(cls, "attrs_class", None):
            fields = {own.name: node["fields"][own.alias] for own in attrs_class.__attrs_attrs__ if own.init}
            node = node | {"fields": fields}
        if "serialization" in node and not nodes.without(node.get("metadata", {}), "pydantic_js_updates"):
            node = nodes.without(node, "serialization")
        elif nodes.changes_form(node):
            node = nodes.without(node, "serialization", "metadata")
        return super().rewrite(nodes.without(node, "serialization_exclude", "computed_fields"), mode)
