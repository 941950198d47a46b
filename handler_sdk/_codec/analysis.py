"""Works out, once for each type, which Python classes it holds where, and whether its JSON can be misread."""

import collections
import dataclasses
import functools
import inspect
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from pydantic_core import to_jsonable_python

from handler_sdk._codec import nodes
from handler_sdk._codec.forms import UNKNOWN_JSON, UNTYPED, Form, Slot, secret_classes
from handler_sdk._codec.nodes import Node, Tree

_SCALARS: dict[str, tuple[type, str]] = {
    "none": (type(None), "null"),
    "bool": (bool, "boolean"),
    "int": (int, "integer"),
    "float": (float, "float"),
    "str": (str, "string"),
    "bytes": (bytes, "string"),
    "uuid": (UUID, "string"),
    "decimal": (Decimal, "string"),
    "date": (date, "string"),
    "datetime": (datetime, "string"),
    "time": (time, "string"),
    "timedelta": (timedelta, "string"),
}
_LISTS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset, "deque": collections.deque}
_JSON_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "float", list: "array", dict: "object"}
_NO_CONSTRAINT = frozenset(
    {"type", "ref", "metadata", "serialization", "strict", "microseconds_precision", "variadic_item_index"}
    | {"items_schema", "keys_schema", "values_schema"}
)


class _Place(NamedTuple):
    is_in_model: bool = False
    """A model checks its fields when it is made, and brings its own serializer."""
    has_own_init: bool = False
    """A model with an `__init__` is read by pydantic's validator, and not by ours."""


class Analysis:
    """The forms of one type, and what they say about how its values must be written."""

    def __init__(self, tree: Tree) -> None:
        self.can_be_misread = False
        """Two different values may have the same JSON, as two members of a union may."""
        self.has_clashing_names = False
        """A field is read under another's name, which matters if it is written without aliases."""
        self.has_checks = False
        """A value of the right classes may still be invalid."""
        self.may_be_one_way = False
        """The type may write JSON that it would not read."""
        self.needs_schema = False
        """A value does not know how it is to be written, since a serializer or an alias is only in the annotation."""
        self.needs_exact_classes = False
        """A stand-in, such as a tuple for a list, would slip past such a serializer."""
        self.has_serializers = False
        """The type's own code writes some part."""
        self.has_converters = False
        """The type's own code runs when a value is read, and may change it."""
        self.classes: set[type] = set()
        """Those that pydantic does not know and we do."""
        self.unknown_classes: dict[type, None] = {}
        self._definitions = tree.definitions
        self._slots: dict[tuple[str, _Place], Slot] = {}
        self._records: dict[tuple[int, _Place], Form] = {}
        self.root = self._slot(tree.root, _Place())

    def _slot(self, node: Node, place: _Place) -> Slot:
        if nodes.is_secret(node):
            self.may_be_one_way = True
            return Slot([Form("secret", cls, "string") for cls in secret_classes()])
        if node.get("serialization", {}).get("type") == "any":
            self.has_checks = True
            return UNTYPED
        slot = self._unwrapped(node, place)
        if nodes.changes_form(node):
            self.may_be_one_way = True
            if not place.is_in_model and not _is_model(node):
                self.needs_schema = self.needs_exact_classes = True
            serializer = node["serialization"]["function"] if nodes.has_own_serializer(node) else None
            self.has_serializers |= serializer is not None
            return _custom(slot, serializer)
        return slot

    def _unwrapped(self, node: Node, place: _Place) -> Slot:
        kind = node["type"]
        if "python_class" in node:
            self.classes.add(node["python_class"])
            self.has_converters |= "media_type" not in node and inspect.isfunction(node["python_class"].__new__)
            self.needs_schema |= "serialization" in node and node["media_type"] is not None and not place.is_in_model
            return Slot([Form("scalar", node["python_class"], media_type=node.get("media_type"))])
        if "attrs_class" in node:
            return Slot([self._attrs_record(node, place)])
        if kind.startswith("function-") and nodes.is_own_validator(node):
            self.has_checks |= not place.is_in_model and not _is_model(node)
            self.has_converters = True
            self.may_be_one_way |= kind != "function-after"
            inner = node.get("schema") or node.get("serialization", {}).get("schema", nodes.ANY)
            slot = self._slot(inner, place)
            if kind == "function-after" or not slot.forms:
                return slot
            # In a union, it may take the JSON of another member.
            return Slot([_with_unknown_json(form) for form in slot.forms], slot.must_be_equal)
        match kind:
            case "definition-ref":
                return self._definition(node["schema_ref"], place)
            case "default" | "custom-error":
                return self._slot(node["schema"], place)
            case "nullable":
                inner = self._slot(node["schema"], place)
                return Slot([*(inner.forms or UNTYPED.forms), Form("scalar", *_SCALARS["none"])], inner.must_be_equal)
            case "union" | "tagged-union":
                return self._union(node, place)
            case "json":
                inner = self._slot(node.get("schema", nodes.ANY), place)
                holds_text = any(form.cls in (str, object) for form in inner.forms) and place.is_in_model
                self.can_be_misread |= holds_text
                return Slot(inner.forms, holds_text)
            case "literal":
                return Slot(_choices(node["expected"]))
            case "enum":
                return Slot([dataclasses.replace(form, values=None) for form in _choices(node["members"])])
            case "model" | "dataclass" | "typed-dict":
                return Slot([self._record(node, place)])
            case "any":
                self.unknown_classes |= {node["unknown_class"]: None} if "unknown_class" in node else {}
                return UNTYPED
        if kind in (*_SCALARS, *_LISTS, "dict"):
            self.has_checks |= not place.is_in_model and not node.keys() <= _NO_CONSTRAINT
            return Slot([self._plain_form(node, place)])
        return self._other(node, place)

    def _other(self, node: Node, place: _Place) -> Slot:
        """Pydantic's own composites, such as a path or a `Sequence`. Reading back is what judges their values."""
        self.has_checks |= not place.is_in_model
        kind = node["type"]
        if kind in ("named-tuple", "call"):
            members = node.get("fields") or node["arguments_schema"]["arguments_schema"]
            positions = [self._slot(member["schema"], place) for member in members]
            return Slot([Form("list", node.get("cls") or node["function"], "array", positions=positions)])
        if kind in ("generator", "ordered-dict", "counter", "frozendict"):
            return Slot([self._plain_form(node | {"type": "list" if kind == "generator" else "dict"}, place)])
        parts = [node.get(key) for key in ("json_schema", "strict_schema", "schema")] + node.get("steps", [])[-1:]
        slot = self._slot(next(filter(None, parts), nodes.ANY), place)
        return Slot(list(map(_of_any_class, slot.forms or UNTYPED.forms)), slot.must_be_equal)

    def _definition(self, ref: str, place: _Place) -> Slot:
        if (ref, place) not in self._slots:
            node = self._definitions[ref]
            # Within its own definition, a record is known already. A recursive alias is only filled in afterwards.
            if _record_within(node):
                return self._slot(node, place)
            slot = self._slots[ref, place] = Slot()
            slot.forms += self._slot(node, place).forms
        return self._slots[ref, place]

    def _union(self, node: Node, place: _Place) -> Slot:
        members = [self._slot(choice, place) for choice in nodes.choices_of(node)]
        slot = Slot.merged([member if member.forms else UNTYPED for member in members])
        meanings = collections.defaultdict(set)
        for form in slot.forms:
            meanings[form.json_type].add(form.cls if form.kind == "scalar" else form)
        classes = {form.cls for form in slot.forms}
        is_ambiguous = UNKNOWN_JSON in meanings or any(len(same) > 1 for same in meanings.values())
        # A decimal also reads a number, and a float the value of an enum.
        is_ambiguous |= Decimal in classes or ("float" in meanings and bool(meanings["integer"] - {int}))
        is_tagged = isinstance(node.get("discriminator"), str | list) and dict not in classes
        self.can_be_misread |= is_ambiguous and not is_tagged
        return slot

    def _plain_form(self, node: Node, place: _Place) -> Form:
        kind = node["type"]
        if kind in _SCALARS:
            return Form("scalar", *_SCALARS[kind])
        if kind == "dict":
            keys, items = (self._slot(node.get(key, nodes.ANY), place) for key in ("keys_schema", "values_schema"))
            self.can_be_misread |= len(keys.forms) > 1
            self.has_checks |= any(form.cls not in (str, int, object) for form in keys.forms)
            return Form("dict", dict, "object", items, keys)
        inner = node.get("items_schema", nodes.ANY)
        if kind != "tuple":
            return Form("list", _LISTS[kind], "array", self._slot(inner, place))
        positions = [self._slot(item, place) for item in inner]
        if "variadic_item_index" in node:
            self.has_checks |= len(positions) > 1
            return Form("list", tuple, "array", Slot.merged(positions))
        return Form("list", tuple, "array", positions=positions)

    def _record(self, node: Node, place: _Place) -> Form:
        if known := self._records.get((id(node), place)):
            return known
        is_dict = node["type"] == "typed-dict"
        form = Form("typed-dict" if is_dict else "record", dict if is_dict else node["cls"], "object")
        form.is_in_model = place.is_in_model and not node.get("config", {}).get("polymorphic_serialization")
        self._records[id(node), place] = form
        if not is_dict:
            self._note_conversion(form, bool(node.get("custom_init")) or _has_post_init(form.cls))
        place = _Place(place.is_in_model or _is_model(node), place.has_own_init or bool(node.get("custom_init")))
        if node.get("root_model"):
            form.json_type, form.fields["root"] = UNKNOWN_JSON, self._slot(node["schema"], place)
            return form
        config = node.get("config", {})
        is_closed = "forbid" in (node.get("extra_behavior"), config.get("extra_fields_behavior"))
        has_rules = is_closed or node.get("post_init") or any(key.startswith("str_") for key in config)
        self.has_checks |= bool(has_rules) and not place.is_in_model
        while node["type"] not in nodes.FIELD_LISTS and "schema" in node:
            node = node["schema"]
            if "function" in node:
                form.json_type, self.may_be_one_way = UNKNOWN_JSON, True
                self.has_converters |= nodes.is_own_validator(node)
                self.has_checks |= not place.is_in_model
        if node["type"] in nodes.FIELD_LISTS:
            self._fill(form, node, place)
        return form

    def _attrs_record(self, node: Node, place: _Place) -> Form:
        cls = node["attrs_class"]
        if (id(cls), place) not in self._records:
            form = self._records[id(cls), place] = Form("record", cls, "object", is_in_model=place.is_in_model)
            twin = node["schema"]
            self._fill(form, self._definitions[twin["schema_ref"]] if "schema_ref" in twin else twin, place)
            form.fields = {own.name: form.fields[own.alias] for own in cls.__attrs_attrs__ if own.alias in form.fields}
            self.has_checks |= any(own.validator or own.converter for own in cls.__attrs_attrs__)
            self._note_conversion(form, _has_post_init(cls) or any(own.converter for own in cls.__attrs_attrs__))
        return self._records[id(cls), place]

    def _note_conversion(self, form: Form, has_own_step: bool) -> None:
        self.has_converters |= has_own_step
        form.converts_when_made = has_own_step or hasattr(form.cls, "__pydantic_validator__")

    def _fill(self, form: Form, node: Node, place: _Place) -> None:
        for name, member in nodes.fields_of(node).items():
            if member.get("init_only"):
                self.may_be_one_way = True
                continue
            is_left_out = member.get("serialization_exclude")
            is_renamed = member.get("serialization_alias", name) != name
            is_conditional = member.get("serialization_exclude_if")
            self.may_be_one_way |= bool(is_left_out or is_conditional)
            self.needs_schema |= bool(is_renamed or is_left_out or is_conditional) and not place.is_in_model
            if is_left_out:
                continue
            unknown_classes = dict(self.unknown_classes)
            slot = self._slot(member["schema"], place)
            if member.get("is_late"):
                self.unknown_classes = unknown_classes
            if is_conditional:
                slot = _custom(slot)
            self.has_clashing_names |= bool(member.get("may_be_confused_by_name"))
            if _may_be_lost(member, place):
                self.can_be_misread = True
                slot = Slot(slot.forms, must_be_equal=True)
            form.fields[name] = slot
        form.required = frozenset(name for name, own in nodes.fields_of(node).items() if own.get("required"))
        for computed in node.get("computed_fields", ()):
            self.needs_schema |= not place.is_in_model
            form.computed |= {computed["property_name"]}
            form.fields[computed["property_name"]] = self._slot(computed["return_schema"], place)


@functools.cache
def form_of_model(cls: Any) -> Form:
    """How a model is written where no annotation names it."""
    return Analysis(Tree.of(dict(cls.__pydantic_core_schema__))).root.forms[0]


def _has_post_init(cls: type) -> bool:
    hooks = (getattr(cls, name, None) for name in ("__post_init__", "__attrs_post_init__", "model_post_init"))
    return any(hook and nodes.is_own_code(hook) for hook in hooks)


def _may_be_lost(field: Node, place: _Place) -> bool:
    """Whether a field may be read as its default or another field's value, in spite of what `building` does."""
    if field.get("may_be_confused") or field.get("may_be_confused_by_name") or field.get("init") is False:
        return True
    if place.has_own_init and not field.get("is_read_by_pydantic", True):
        return True
    return place.is_in_model and bool(field.get("is_unknown_to_models"))


def _custom(slot: Slot, serializer: Any = None) -> Slot:
    return Slot([Form("custom", form.cls, serializer=serializer) for form in slot.forms or UNTYPED.forms])


def _of_any_class(form: Form) -> Form:
    """A path is a string to its schema, and a `Sequence` is a list, whatever their classes are."""
    if form.kind == "scalar" and form.media_type is None and form.cls is not type(None):
        return Form("any", object, form.json_type)
    return dataclasses.replace(form, other_classes=(tuple, collections.deque)) if form.cls is list else form


def _with_unknown_json(form: Form) -> Form:
    """The copy shares its fields with the form, which may not be complete yet."""
    return form if form in UNTYPED.forms else dataclasses.replace(form, json_type=UNKNOWN_JSON)


def _choices(values: list[Any]) -> list[Form]:
    groups = collections.defaultdict(list)
    for value in values:
        groups[type(value), _JSON_TYPES.get(type(to_jsonable_python(value, fallback=str)), "string")].append(value)
    return [Form("scalar", cls, json_type, values=frozenset(same)) for (cls, json_type), same in groups.items()]


def _record_within(node: Node) -> Node | None:
    """The record that a node is, under any validators."""
    while node["type"].startswith("function-") and "schema" in node:
        node = node["schema"]
    return node if node["type"] in ("model", "dataclass", "typed-dict") else None


def _is_model(node: Node) -> bool:
    record = _record_within(node)
    return record is not None and "ref" in node and hasattr(record.get("cls"), "__pydantic_serializer__")
