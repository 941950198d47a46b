"""Takes pydantic's core schemas apart. A core schema is a tree of dicts, each with a `type`."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Node = dict[str, Any]

ANY: Node = {"type": "any"}
FIELD_LISTS = ("model-fields", "dataclass-args", "typed-dict")
"""The nodes that hold a record's fields."""
_CHILDREN = (
    *("schema", "items_schema", "keys_schema", "values_schema", "extras_schema", "fields", "choices", "steps"),
    *("lax_schema", "strict_schema", "json_schema", "python_schema", "arguments_schema", "return_schema"),
    *("json_schema_input_schema", "computed_fields"),
)


@dataclass(frozen=True)
class Tree:
    """A type's node, with those that its `definition-ref` nodes point to."""

    root: Node
    definitions: dict[str, Node]

    @classmethod
    def of(cls, schema: Any) -> "Tree":
        if schema["type"] == "definitions":
            return cls(schema["schema"], {node["ref"]: node for node in schema["definitions"]})
        return cls(schema, {})

    @property
    def schema(self) -> Any:
        """In the form that pydantic takes."""
        if not self.definitions:
            return self.root
        return {"type": "definitions", "schema": self.root, "definitions": list(self.definitions.values())}


class Rewriter:
    """Makes a changed copy of a tree. A definition is copied once for each `mode` in which it is reached."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._made: dict[str, Node] = {}

    def run(self, mode: str) -> Any:
        return Tree(self.visit(self._tree.root, mode), self._made).schema

    def visit(self, node: Node, mode: str) -> Node:
        return self.rewrite(without(node, "ref"), mode)

    def rewrite(self, node: Node, mode: str) -> Node:
        """Subclasses change the nodes that concern them, and leave the rest to this."""
        if node.get("type") != "definition-ref":
            return map_children(node, lambda child: self.visit(child, mode))
        ref = f"{node['schema_ref']}-{mode}"
        if ref not in self._made:
            self._made[ref] = ANY
            self._made[ref] = self.visit(self._tree.definitions[node["schema_ref"]], mode) | {"ref": ref}
        return node | {"schema_ref": ref}


def map_children(node: Node, change: Callable[[Node], Node]) -> Node:
    """A copy of a node, with each node directly under it changed."""

    def each(part: Any) -> Any:
        if isinstance(part, list | tuple):
            return type(part)(map(each, part))
        if not isinstance(part, dict):
            return part
        is_node = isinstance(part.get("type"), str) or isinstance(part.get("name"), str)
        return change(part) if is_node else {key: each(child) for key, child in part.items()}

    changed = node | {key: each(node[key]) for key in _CHILDREN if key in node}
    if "serialization" in node:
        changed["serialization"] = map_children(node["serialization"], change)
    return changed


def without(node: Node, *keys: str) -> Node:
    return {key: value for key, value in node.items() if key not in keys}


def after(function: Callable[[Any], Any], inner: Node) -> Node:
    return {"type": "function-after", "function": {"type": "no-info", "function": function}, "schema": inner}


def before(function: Callable[[Any], Any], inner: Node) -> Node:
    return {"type": "function-before", "function": {"type": "no-info", "function": function}, "schema": inner}


def plain(function: Callable[[Any], Any]) -> Node:
    return {"type": "function-plain", "function": {"type": "no-info", "function": function}}


def reference(read: Callable[[Any], Any], cls: type, media_type: str | None) -> Node:
    """The node of a file or a table, which `read` makes of the protocol's reference to it."""
    metadata = {"pydantic_js_functions": [_describe_reference]}
    return plain(read) | {"python_class": cls, "media_type": media_type, "metadata": metadata}


def _describe_reference(node: Node, handler: Any) -> dict[str, Any]:
    described = {"type": "object", "format": "file"}
    if node["media_type"]:
        described["contentMediaType"] = node["media_type"]
    if columns := node.get("columns"):
        described |= columns.accepted if handler.mode == "validation" else columns.produced
    return described


def fields_of(node: Node) -> dict[str, Node]:
    """The fields of one of `FIELD_LISTS`, by name."""
    fields = node["fields"]
    return fields if isinstance(fields, dict) else {field["name"]: field for field in fields}


def with_fields(node: Node, fields: dict[str, Node]) -> Node:
    return node | {"fields": fields if isinstance(node["fields"], dict) else list(fields.values())}


def choices_of(union: Node) -> Iterator[Node]:
    choices = union["choices"]
    for choice in choices.values() if isinstance(choices, dict) else choices:
        yield choice[0] if isinstance(choice, tuple) else choice


def is_own_validator(node: Node) -> bool:
    """Whether a `function-*` node runs the type's own code."""
    return is_own_code(node["function"]["function"])


def is_own_code(function: Any) -> bool:
    """Whether a function is a type's own, and not pydantic's or ours."""
    return not _module_of(function).startswith(("pydantic.", "handler_sdk."))


def has_own_serializer(node: Node) -> bool:
    """Whether the type's own code decides how a node is written."""
    return is_own_serializer(node.get("serialization", {}))


def is_own_serializer(serializer: Node) -> bool:
    return "function" in serializer and is_own_code(serializer["function"])


def changes_form(node: Node) -> bool:
    """Whether a node is written otherwise than its value would be with no annotation, as `Base64Bytes` is."""
    serializer = node.get("serialization", {})
    if is_own_serializer(serializer) or serializer.get("type") in ("format", "to-string"):
        return True
    return _module_of(serializer.get("function")) == "pydantic.types" and not is_secret(node)


def is_secret(node: Node) -> bool:
    """Whether a node is written as asterisks."""
    if "serialization" not in node:
        return node.get("type") == "lax-or-strict" and is_secret(node["strict_schema"])
    function = node["serialization"].get("function")
    return _module_of(function) == "pydantic.types" and function.__name__.startswith("_serialize_secret")


def _module_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__module__", None) or ""
