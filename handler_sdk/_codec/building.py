"""Turns an annotation into a core schema that reads back whatever it writes."""

import dataclasses
import functools
import sys
import warnings
from typing import Any, is_typeddict

from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic._internal import _decorators, _generate_schema

from handler_sdk._codec import attrs_classes, foreign_classes, nodes, table_annotations
from handler_sdk._codec.names import Names
from handler_sdk._codec.nodes import Node, Tree

if sys.version_info < (3, 12):
    # Pydantic refuses this release's `typing.TypedDict` only because it may not record its base classes. Their
    # fields are inherited all the same.
    _generate_schema._SUPPORTS_TYPEDDICT = True
    _get_bases = _decorators.get_bases
    _decorators.get_bases = lambda tp: getattr(tp, "__orig_bases__", ()) if is_typeddict(tp) else _get_bases(tp)

_CONFIG = ConfigDict(arbitrary_types_allowed=True, defer_build=True)
_NOT_SENT = object()


def build_tree(annotation: Any, names: Names) -> Tree:
    """`names` has resolved the annotation. Raises whatever pydantic does for a type that it refuses."""
    for record, hints in names.records.items():
        if attrs_classes.is_attrs(record):
            attrs_classes.teach_pydantic(record, hints)
        elif names.may_import:
            _complete(record, names.found)
    # Pydantic leaves out some fields that `__init__` does not take, so their types are built beside the annotation.
    late = {(cls, field.name): hints[field.name] for cls, hints in names.records.items() for field in _late_fields(cls)}
    together: Any = tuple.__class_getitem__(tuple(map(table_annotations.with_columns, (annotation, *late.values()))))
    adapter: TypeAdapter[Any] = TypeAdapter(together, config=_CONFIG)
    with warnings.catch_warnings(action="ignore"), table_annotations.without_panderas_hooks():
        adapter.rebuild(force=True, _types_namespace=names.found)
    tree = Tree.of(adapter.core_schema)
    root, *late_nodes = tree.root["items_schema"]
    adapt = _Adapter(dict(zip(late, late_nodes, strict=True)), names.records).visit
    return Tree(adapt(root), {ref: adapt(node) for ref, node in tree.definitions.items()})


def _complete(record: Any, found: dict[str, Any]) -> None:
    """A model with a name that it could not resolve cannot even be constructed."""
    if issubclass(record, BaseModel):
        record.model_rebuild(raise_errors=False, _types_namespace=found)
    elif "__pydantic_complete__" in vars(record):
        from pydantic.dataclasses import rebuild_dataclass

        rebuild_dataclass(record, raise_errors=False, _types_namespace=found)


class _Adapter:
    def __init__(self, late_nodes: dict[tuple[type, str], Node], hints: dict[type, dict[str, Any]]) -> None:
        self._late_nodes = late_nodes
        self._hints = hints

    def visit(self, node: Node, record: Node = nodes.ANY, is_converted: bool = False) -> Node:
        """`record` is the nearest one around the node. `is_converted` says that other code makes the node's value."""
        node = table_annotations.of_pandera(node) or node
        kind = node.get("type")
        if kind == "is-instance" and not is_converted and not nodes.has_own_serializer(node):
            is_strict = record["type"] == "model" or "__pydantic_complete__" in vars(record.get("cls", object))
            return foreign_classes.replace(node, keep_unknown=is_strict)
        if kind == "model" and node["cls"] is BaseModel and record["type"] != "model":
            return nodes.ANY | {"unknown_class": BaseModel} | ({"ref": node["ref"]} if "ref" in node else {})
        if kind in ("model", "dataclass", "typed-dict"):
            record = node
        if kind in nodes.FIELD_LISTS:
            node, is_converted = self._with_late_fields(node, record), False
            node = _with_keys(node, record.get("config", {}))
        elif kind in ("function-before", "function-wrap", "chain", "json-or-python") or nodes.has_own_serializer(node):
            is_converted = True
        elif kind == "union":
            node = node | {"choices": [foreign_classes.mark_choice(choice) for choice in node["choices"]]}
        node = nodes.map_children(node, lambda child: self.visit(child, record, is_converted))
        if "config" in node:
            node["config"] = _reading_config(node["config"])
        if kind in nodes.FIELD_LISTS:
            fields = nodes.fields_of(node).items()
            node = nodes.with_fields(node, {name: self._with_columns(own, name, record) for name, own in fields})
        return _restoring_late_fields(node) if kind == "dataclass" and _late_fields(node["cls"]) else node

    def _with_columns(self, node: Node, name: str, record: Node) -> Node:
        """Gives the table in a field the columns of its annotation. Pydantic passes over another library's schema."""
        if node.get("type") in nodes.FIELD_LISTS or "columns" in node:
            return node
        if not node.get("media_type"):
            return nodes.map_children(node, lambda child: self._with_columns(child, name, record))
        cls: Any = record.get("cls", object)
        own = getattr(cls, "__pydantic_fields__", {}).get(name)
        hint = own.rebuild_annotation() if own else self._hints.get(cls, getattr(cls, "__annotations__", {})).get(name)
        return node | {"columns": table_annotations.only_columns_in(hint)}

    def _with_late_fields(self, node: Node, record: Node) -> Node:
        if node["type"] != "dataclass-args":
            return node
        fields = dict(nodes.fields_of(node))
        for late in _late_fields(record["cls"]):
            known = fields.get(late.name, {"type": "dataclass-field", "name": late.name})
            inner = known.get("schema") or self._late_nodes.get((record["cls"], late.name), nodes.ANY)
            optional = {"type": "default", "schema": inner, "default_factory": lambda: _NOT_SENT}
            fields[late.name] = known | {"schema": optional, "init": True, "kw_only": True, "is_late": True}
            fields[late.name]["is_unknown_to_models"] = "schema" not in known
        return nodes.with_fields(node, fields)


def _late_fields(cls: Any) -> list[dataclasses.Field[Any]]:
    """The fields of a dataclass that its `__init__` does not take, if they can be set after `__post_init__`."""
    if not dataclasses.is_dataclass(cls):
        return []
    code = getattr(getattr(cls, "__post_init__", None), "__code__", None)
    takes_init_variables = code is not None and code.co_argcount > 1
    return [] if takes_init_variables else [field for field in dataclasses.fields(cls) if not field.init]


def _restoring_late_fields(node: Node) -> Node:
    restore = functools.partial(_restore, _late_fields(node["cls"]), node.get("post_init", False))
    outer = nodes.after(restore, nodes.without(node, "ref") | {"post_init": False})
    return outer | ({"ref": node["ref"]} if "ref" in node else {})


def _restore(late: list[dataclasses.Field[Any]], has_post_init: bool, instance: Any) -> Any:
    """Builds the instance as `__init__` would, and then gives its late fields the values that were sent."""
    sent = {field.name: getattr(instance, field.name) for field in late}
    for field in late:
        if field.default_factory is not dataclasses.MISSING:
            object.__setattr__(instance, field.name, field.default_factory())
        elif field.default is not dataclasses.MISSING:
            object.__setattr__(instance, field.name, field.default)
        else:
            object.__delattr__(instance, field.name)
    if has_post_init:
        instance.__post_init__()
    for name, value in sent.items():
        if value is not _NOT_SENT:
            object.__setattr__(instance, name, value)
    return instance


def _with_keys(node: Node, config: dict[str, Any]) -> Node:
    """Has each field read under its name and the key that it is written with, besides those that its author gave it."""
    fields = nodes.fields_of(node)
    paths = {name: _paths(name, field, config) for name, field in fields.items()}
    taken = {path[0] for own in paths.values() for path in own}
    written = {name: field.get("serialization_alias", name) for name, field in fields.items()}
    computed = [field.get("alias", field["property_name"]) for field in node.get("computed_fields", ())]
    names = {*fields, *(field["property_name"] for field in node.get("computed_fields", ()))}
    adapted = {}
    for name, field in fields.items():
        others = {key for other, key in written.items() if other != name}.union(computed)
        wanted = [written[name], name]  # Airflow writes a model without aliases.
        added = [[key] for key in dict.fromkeys(wanted) if key not in taken and key not in others]
        adapted[name] = field | {
            "is_read_by_pydantic": [written[name]] in paths[name],
            "may_be_confused": [written[name]] not in paths[name] + added or any(p[0] in others for p in paths[name]),
            "may_be_confused_by_name": [name] not in paths[name] + added
            or any(path[0] != name and path[0] in names for path in paths[name]),
        }
        if added and (own_keys := [path[0] for path in paths[name] if len(path) == 1]):
            adapted[name]["renamed"] = {key: own_keys[0] for [key] in added}
        if "validation_alias" in field or added:
            adapted[name]["validation_alias"] = paths[name] + added
    extra = node.get("extra_behavior") or config.get("extra_fields_behavior", "ignore")
    ignored = [key for key in computed if key not in taken] if extra != "ignore" else []
    return nodes.with_fields(node, adapted) | {"ignored_keys": ignored}


def _paths(name: str, field: Node, config: dict[str, Any]) -> list[list[str | int]]:
    """Where pydantic looks for a field, in order."""
    alias = field.get("validation_alias")
    if alias is None or not config.get("validate_by_alias", True):
        return [[name]]
    paths: list[Any] = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
    return [*paths, [name]] if config.get("validate_by_name") and [name] not in paths else list(paths)


def _reading_config(config: dict[str, Any]) -> dict[str, Any]:
    """Each field's `validation_alias` now lists all its keys, and bytes are read as they are written."""
    encoding = {"val_json_bytes": config["ser_json_bytes"]} if "ser_json_bytes" in config else {}
    return encoding | config | {"validate_by_alias": True, "validate_by_name": False}
